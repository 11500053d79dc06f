-- mul_mat_swiglu: silu(gate * x) * (up * x) in one kernel, for plain weights and for experts.
local matmul = require "kernels.matmul.choices"

---@param plan lg.Plan
return function(plan)
  local up, gate = { operand = plan.src2, format = plan.second }, { operand = plan.src0, format = plan.format }
  matmul(plan, { up, gate }, plan.src3, { "experts", "plain" })
end
