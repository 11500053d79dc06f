-- mul_mat_swiglu: the products of gate and up, joined by a GLU in one kernel, for plain weights and for experts.
local choices = require "kernels.matmul.choices"

---@param plan lg.Plan
return function(plan)
  local t = plan.operands
  return choices(plan, {
    matrices = {
      { weights = t.up, format = plan.second, dst = t.dst, bias = t.up_bias },
      { weights = t.gate, format = plan.format, bias = t.gate_bias },
    },
    is_gated = true, ids = t.ids, kinds = { "experts", "plain" },
  })
end
