-- Inside a kernel: which matrix and which columns a workgroup has, and where its results go.
local grouping = require "kernels.matmul.grouping"
local k = require "lanegen.kernel"

---@class lg.Site
---@field target lg.Target
---@field a table<string, lg.Value>
---@field tokens lg.Value how many it has; 0 for a group's spare workgroup, which must do nothing
---@field matrix lg.Value[] its index along axes 2 and 3 of the weights
---@field exists lg.Value false for an id out of range, whose products are zero
---@field place fun(token: lg.Operand): lg.Value[] a token's index along axes 1 to 3 of dst
---@field source fun(token: lg.Operand): lg.Value[] the same for the activations
local Site = {}
Site.__index = Site

local LOG2_E = 1.4426950408889634

---@param a table<string, lg.Value>
---@param name string
---@param index lg.Value[]
---@return lg.Value
local function address(a, name, index)
  return a[name] + (index[1] * a[name .. "_step1"] + index[2] * a[name .. "_step2"] + index[3] * a[name .. "_step3"])
end

---A token's column among all the prepared activations.
---@param token lg.Operand below `tokens`
---@return lg.Value
function Site:column(token)
  local index = self.source(token)
  return index[1] + self.a.columns1 * (index[2] + self.a.columns2 * index[3])
end

---@param format integer
---@param is_gate lg.Value
---@return lg.Pass
function Site:pass(format, is_gate)
  local a, target = self.a, self.target
  ---@param i integer
  local function matrix(i)
    local name = "weights" .. i
    return a[name] + (self.matrix[1] * a[name .. "_step2"] + self.matrix[2] * a[name .. "_step3"])
  end

  local function store(row, token, product)
    local index = self.place(token)
    local out = address(a, "dst", index) + row * 4
    local gated = a.epilogue and a.epilogue:eq(2) or is_gate
    product = k.select(self.exists, product, 0)
    k.store(out, k.either(a.epilogue and a.epilogue:ne(0) or is_gate, function()
      local other = k.load(a.addend and address(a, "addend", index) + row * a.addend_step0 or out, "float")
      return { k.select(gated, product * target.reciprocal(1 + target.exp2(product * -LOG2_E)) * other, product + other) }
    end, { product })[1])
  end
  return {
    format = format,
    weights = a.weights2 and k.select(is_gate, matrix(2), matrix(1)) or matrix(1),
    stride = a.weights2 and k.select(is_gate, a.stride2, a.stride1) or a.stride1,
    store = store,
  }
end

---@param site lg.Site
---@param tile integer
local function locate_batch(site, tile)
  local a, zero = site.a, k.value(0)
  local first, batch = site.target.workgroup(2) * tile, site.target.workgroup(3)
  -- Most products have one batch, and need not wait for three divisions.
  local found = k.either(batch:ne(0), function()
    local outer = batch // a.columns2
    local inner = batch - outer * a.columns2
    return { inner, outer, inner // a.repeats2, outer // a.repeats3 }
  end, { zero, zero, zero, zero })
  site.tokens, site.exists = tile == 1 and k.value(1) or (a.tokens - first):min(tile), k.value(true)
  site.matrix = { found[3], found[4] }
  function site.place(token)
    return { first + token, found[1], found[2] }
  end
  site.source = site.place
end

---@param site lg.Site
---@param expert lg.Value
---@param pair fun(token: lg.Operand): lg.Value, lg.Value which of a token's experts, and which token
local function locate_expert(site, expert, pair)
  local zero = k.value(0)
  site.exists = k.below(expert, site.a.experts)
  site.matrix = { k.select(site.exists, expert, 0), zero }
  function site.place(token)
    local choice, owner = pair(token)
    return { choice, owner, zero }
  end
  function site.source(token)
    local choice, owner = pair(token)
    return { choice % site.a.columns1, owner, zero }
  end
end

---For experts this reads the ids, and so awaits the inputs.
---@param problem lg.Problem
---@param a table<string, lg.Value>
---@return lg.Site
return function(problem, a)
  local target = problem.target
  local site = setmetatable({ target = target, a = a }, Site)
  if not problem.ids then
    locate_batch(site, problem.strategy.tokens)
    return site
  end
  target.await_inputs()
  if problem.groups then
    local expert, tokens, pair = grouping.tile(target, a, target.workgroup(2))
    site.tokens = tokens
    locate_expert(site, expert, pair)
  else
    local choice, owner = target.workgroup(2), target.workgroup(3)
    site.tokens = k.value(1)
    locate_expert(site, target.uniform(k.load(a.ids + (choice * a.id_step0 + owner * a.id_step1), "int")), function()
      return choice, owner
    end)
  end
  return site
end
