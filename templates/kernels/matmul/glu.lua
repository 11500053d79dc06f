-- Joins a gated pair by the formula of the op that its `glu` names, as that op's own file has it.
local k = require "lanegen.kernel"
local product = require "helpers.product"

local glu = {}

local loaded = {} ---@type table<string, lg.Op>

---@param plan lg.Plan
---@param name string
---@return lg.Op
local function op_named(plan, name)
  loaded[name] = loaded[name] or plan.other_op(name)
  return loaded[name]
end

---@param plan lg.Plan
---@param spec lg.Dispatch
function glu.bind(plan, spec)
  local kind = plan.params.glu
  spec.ints.glu = kind * kind:ne(op_named(plan, product.glus[1]).kind)
  spec.floats.alpha, spec.floats.limit = plan.params.alpha, plan.params.limit
end

---@param plan lg.Plan
---@param gates lg.List
---@param ups lg.List
---@return lg.List
function glu.usual(plan, gates, ups)
  return op_named(plan, product.glus[1]).formula(gates, ups)
end

---@param plan lg.Plan
---@param a lg.Arguments
---@param gates lg.List
---@param ups lg.List
---@return lg.List
function glu.apply(plan, a, gates, ups)
  local function from(index)
    local op = op_named(plan, product.glus[index])
    if index == #product.glus then
      return op.formula(gates, ups, a)
    end
    return k.either(a.glu:eq(index == 1 and 0 or op.kind), function()
      return op.formula(gates, ups, a)
    end, function()
      return from(index + 1)
    end, gates)
  end
  return from(1)
end

return glu
