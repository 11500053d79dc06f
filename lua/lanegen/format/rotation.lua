-- A format's `rotate`: a linear map R from a block's decoded values v to its weights. Since (R v) . x = v . (R' x), a
-- product may leave the weights as they are, and apply the transpose R' once to the activations.
local check = require "lanegen.check"
local core = require "lanegen.core"
local guards = require "lanegen.format.guards"
local id_of = require("lanegen.format.value").id
local list = require "lanegen.format.list"
local matrix = require "lanegen.format.matrix"

local TOLERANCE = 1e-6 -- of a constant, which is a float

---One operation of the map. Each term says how much of an earlier value it takes.
---@class lg.LinearStep
---@field id integer
---@field terms { id: integer, times: fun(x: lg.Value): lg.Value }[]

---@class lg.Rotation
---@field inputs lg.List
---@field outputs lg.List
---@field steps lg.LinearStep[] each after those that it uses
---@field hadamard? { before: number[], after: number[] } if the transpose is a Hadamard transform between such factors
local Rotation = {}
Rotation.__index = Rotation

---@param x lg.Value
---@return lg.Value
local function same(x)
  return x
end

---@param x lg.Value
---@return lg.Value
local function negated(x)
  return -x
end

---@param op string
---@param args lg.Value[]
---@param varies boolean[] for each of them
---@return table[]? terms none unless the operation is linear in those that vary
local function terms_of(op, args, varies)
  if op == "negation" then
    return { { id = id_of(args[1]), times = negated } }
  elseif (op == "+" or op == "-") and varies[1] and varies[2] then
    return { { id = id_of(args[1]), times = same }, { id = id_of(args[2]), times = op == "+" and same or negated } }
  elseif op == "*" and varies[1] ~= varies[2] or op == "/" and not varies[2] then
    local factor = args[varies[1] and 2 or 1]
    return { {
      id = id_of(args[varies[1] and 1 or 2]),
      times = function(x)
        return op == "*" and x * factor or x / factor
      end,
    } }
  end
end

---@param self lg.Rotation
---@param value lg.Value
---@param varies table<integer, boolean> by id, for the values met so far
---@return boolean varies
local function add_steps(self, value, varies)
  local op, args, id = core.inspect(value)
  if varies[id] ~= nil then
    return varies[id]
  end
  local of_args, any = {}, false
  for i, arg in ipairs(args) do
    of_args[i] = add_steps(self, arg, varies)
    any = any or of_args[i]
  end
  if any then
    local terms = terms_of(op, args, of_args)
    check.that(terms, "'rotate' may only add and subtract the values, and scale them by constants; this has '%s'", op)
    self.steps[#self.steps + 1] = { id = id, terms = terms or {} }
  end
  varies[id] = any
  return any
end

---@param values lg.Value[] a block's, as its groups give them
---@return lg.Value[] weights
function Rotation:apply(values)
  return core.substitute(self.outputs, self.inputs, values)
end

---Walks the steps backward, and hands each one's share on to its terms.
---@param activations lg.Value[] a block's worth
---@return lg.List
function Rotation:transpose(activations)
  local shares = {}
  local function give(id, share)
    shares[id] = shares[id] and shares[id] + share or share
  end
  for i, output in ipairs(self.outputs) do
    give(id_of(output), activations[i])
  end
  for i = #self.steps, 1, -1 do
    for _, term in ipairs(self.steps[i].terms) do
      give(term.id, term.times(shares[self.steps[i].id]))
    end
  end
  return list.map(#self.inputs, function(i)
    return shares[id_of(self.inputs[i + 1])] or core.value(0.0):float()
  end)
end

---In Sylvester's order, entry (i, j) of a Hadamard matrix is -1 where `i & j` has an odd number of bits.
---@param rows number[][]
---@return table? factors
local function as_hadamard(rows)
  local before, after = {}, {}
  for i, row in ipairs(rows) do
    before[i], after[i] = row[1], rows[1][i] / rows[1][1]
  end
  local signs = { [0] = 1 }
  for i = 1, #rows - 1 do
    signs[i] = -signs[i & i - 1]
  end
  for i, row in ipairs(rows) do
    for j, entry in ipairs(row) do
      local is_near = math.abs(entry / (before[i] * after[j]) - signs[i - 1 & j - 1]) < TOLERANCE -- never of a NaN
      if not is_near then
        return nil
      end
    end
  end
  return { before = before, after = after }
end

---@param rotate any the template's
---@param count integer weights in a block
---@return lg.Rotation
return function(rotate, count)
  check.that(type(rotate) == "function", "'rotate' must be a function")
  check.that(count >= 32 and count <= 128, "'rotate' needs a block of 32 to 128 weights, not %d", count)
  local self, varies = setmetatable({ steps = {} }, Rotation), {}
  self.inputs = list.map(count, function()
    local input = core.make("input", "float", 1, {})
    varies[id_of(input)] = true
    return input
  end)
  self.outputs = list.of(rotate(list.of { self.inputs }) or {})
  guards.check_keys()
  check.that(#self.outputs == count, "'rotate' must return a list of %d weights, not %d", count, #self.outputs)
  for i, output in ipairs(self.outputs) do
    check.that(type(output) == "userdata" and add_steps(self, output, varies),
      "weight %d of what 'rotate' returns does not depend on the values", i - 1)
  end
  self.hadamard = as_hadamard((matrix(self.outputs, self.inputs)))
  return self
end
