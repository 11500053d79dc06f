-- An op's declaration, as a file of templates/ops gives it to lg.op. docs/adding-an-op.md describes each key.
local check = require "lanegen.check"
local host = require "lanegen.host"
local types = require "lanegen.op.types"

local op = {}

local MOST_INPUTS, MOST_PARAMS = 12, 16

-- The keys of each table, and whether each is required.
local keys = {
  op = {
    name = true, kind = true, inputs = true, result = true, max_nmse = true,
    ggml = false, ignores = false, params = false, rules = false, tests = false, bench = false,
    family = false, formats = false, base = false, kernels = false,
    element = false, row = false, scan = false, sort = false,
    skeleton = false, over = false, cases = false, moves = false,
    commutes = false, stands_for = false,
  },
  input = {
    [1] = true, [2] = true, optional = false, may_be_empty = false, repeats = false, like = false,
    indexed = false, default = false, addend = false, at = false, written = false, partial = false, fused = false,
  },
  result = { types = false, like = false, shape = false, may_be = false, partial = false, unordered = false },
  param = { [1] = true, [2] = true, at = false, fused = false },
}

---@class lg.OpOperand
---@field name string
---@field buffer string src0 and so on, addend or dst
---@field types lg.PlainType[]
---@field format? "format"|"second" it may also be in that format of the plan
---@field optional? boolean
---@field may_be_empty? boolean
---@field may_be_dst? boolean
---@field written? boolean it is a further result
---@field fused? boolean only a fusion gives it
---@field partial? boolean
---@field unordered? boolean
---@field repeats? boolean along each dimension, to fill the result
---@field like? string the input whose shape and type it has
---@field indexed? boolean the formula gets at it by index, and is not handed its values
---@field default? number stands for an element that is not read

---@class lg.OpParam
---@field name string
---@field type "f32"|"i32"
---@field word integer its place in ggml's op_params
---@field fused? boolean only a fusion gives it

---@class lg.Op
---@field name string
---@field kind integer
---@field ggml? string
---@field ignores integer[]
---@field max_nmse number
---@field inputs lg.OpOperand[]
---@field result lg.OpOperand
---@field operands lg.OpOperand[] the inputs, then the result
---@field params lg.OpParam[]
---@field shape? fun(t: table<string, lg.PlanOperand>, p: table<string, lg.Expression>): any[]
---@field rules? fun(rule: lg.Rules, t: table<string, lg.PlanOperand>, p: table<string, lg.Expression>)
---@field tests string[]
---@field bench? string
---@field family? string
---@field formats? string
---@field base? string the format that is built with any other, since it has the kernels that they all share
---@field kernels? string the module of templates/kernels that plans it for a format
---@field skeleton? string the module of templates/kernels/skeletons that plans it from `formula`
---@field formula any
---@field over? fun(t: table<string, lg.PlanOperand>): any[]
---@field cases? fun(t: table<string, lg.PlanOperand>, p: table<string, lg.Expression>): table[]
---@field moves? boolean it computes nothing, so numbers that keep their type keep their bits
---@field commutes? boolean its two inputs may change places
---@field stands_for? fun(pattern: fun(spec: table), op: table, t: table, p: table) see docs/fusion.md
local Op = {}

---@param name any
---@param what string
---@return string
local function identifier(name, what)
  check.that(type(name) == "string" and name:match "^%l[%l%d_]*$" and #name <= 32,
    "%s must be a small letter and up to 31 more, digits and underscores, not '%s'", what, tostring(name))
  return name
end

---@param operand lg.OpOperand
---@param names any
local function take_types(operand, names)
  check.that(type(names) == "string" and names:match "%S", "'%s' needs its types, as in \"f32 f16\"", operand.name)
  for name in names:gmatch "%S+" do
    if name == "format" or name == "second" then
      operand.format = name
    else
      check.that(types[name], "'%s' cannot be of type '%s'; there are format, second, %s", operand.name, name,
        table.concat(types.names, ", "))
      table.insert(operand.types, types[name])
    end
  end
end

---@param inputs lg.OpOperand[]
---@param name string
---@return lg.OpOperand
local function input_named(inputs, name)
  for _, input in ipairs(inputs) do
    if input.name == name then
      return input
    end
  end
  return check.fail("there is no input '%s' above", tostring(name)) --[[@as lg.OpOperand]]
end

---@param specs table[]
---@return lg.OpOperand[]
local function parse_inputs(specs)
  check.that(type(specs) == "table", "'inputs' is a list")
  local inputs, place = {}, -1
  for i, spec in ipairs(specs) do
    check.options(spec, "an input", keys.input)
    if not spec.addend then
      place = check.integer(spec.at or place + 1, "an input's place", place + 1, MOST_INPUTS - 1)
    end
    local input = {
      name = identifier(spec[1], "an input's name"), buffer = spec.addend and "addend" or "src" .. place, types = {},
      written = spec.written, partial = spec.partial, indexed = spec.indexed, default = spec.default,
      fused = spec.fused,
      optional = spec.optional, may_be_empty = spec.may_be_empty, repeats = spec.repeats,
      like = spec.like and input_named(inputs, spec.like).name,
    }
    take_types(input, spec[2])
    inputs[i] = input
  end
  return inputs
end

---@param spec table
---@param inputs lg.OpOperand[]
---@return lg.OpOperand
local function parse_result(spec, inputs)
  check.options(spec, "'result'", keys.result)
  local result = { name = "dst", buffer = "dst", types = {}, partial = spec.partial, unordered = spec.unordered }
  if spec.types or not spec.like then
    take_types(result, spec.types)
  else
    result.types = input_named(inputs, spec.like).types
  end
  result.like = spec.like and input_named(inputs, spec.like).name
  for name in (spec.may_be or ""):gmatch "%S+" do
    input_named(inputs, name).may_be_dst = true
  end
  return result
end

---@param specs table[]
---@param word integer of the first
---@return lg.OpParam[]
local function parse_params(specs, word)
  local params = {}
  for i, spec in ipairs(specs) do
    check.options(spec, "a parameter", keys.param)
    check.that(spec[2] == "f32" or spec[2] == "i32", "parameter '%s' must be \"f32\" or \"i32\"", tostring(spec[1]))
    word = check.integer(spec.at or word, "a parameter's place", word, MOST_PARAMS - 1)
    params[i] = { name = identifier(spec[1], "a parameter's name"), type = spec[2], word = word, fused = spec.fused }
    word = word + 1
  end
  return params
end

---@param spec table
---@return lg.Op
function op.new(spec)
  check.options(spec, "lg.op", keys.op)
  check.that(math.type(spec.max_nmse) and spec.max_nmse >= 0, "'max_nmse' must be a number, 0 for an exact op")
  check.that(not spec.ggml or spec.ggml:match "^[%u%d_]+ ?[%u%d_]*$",
    "'ggml' is the op's name there, and for UNARY and GLU the variant's too, as in \"UNARY SILU\"")
  local self = setmetatable({}, Op) ---@type lg.Op
  for key, given in pairs(spec) do
    self[key] = given
  end
  self.name, self.kind = identifier(spec.name, "an op's name"), check.integer(spec.kind, "'kind'", 0, 0x7fffffff)
  self.inputs = parse_inputs(spec.inputs)
  self.result, self.shape = parse_result(spec.result, self.inputs), spec.result.shape
  self.operands = { table.unpack(self.inputs) }
  table.insert(self.operands, self.result)
  self.params = parse_params(spec.params or {}, spec.ggml and spec.ggml:find " " and 1 or 0)
  self.ignores, self.tests = spec.ignores or {}, spec.tests or {}
  for _, skeleton in ipairs { "element", "row", "scan", "sort" } do
    if spec[skeleton] then
      check.that(not self.formula, "an op has one formula, and this has both '%s' and '%s'", self.skeleton, skeleton)
      self.skeleton, self.formula = spec.skeleton or skeleton, spec[skeleton]
    end
  end
  check.that(self.formula or not self.skeleton or self.cases, "with 'skeleton', each of 'cases' gives a formula")
  check.that(self.skeleton or self.kernels, "an op needs a formula (element, row, scan or sort), or 'kernels'")
  return self
end

---@param path string
---@param environment table
---@return lg.Op
function op.load(path, environment)
  local loaded, shown_path = host.run(path, environment)
  check.that(getmetatable(loaded) == Op, "%s:1: an op's file must end with 'return lg.op { ... }'", shown_path)
  return loaded
end

return op
