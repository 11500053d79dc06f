-- mul_mat_id: each token times the experts that its ids name.
local matmul = require "kernels.matmul.choices"

---@param plan lg.Plan
return function(plan)
  matmul(plan, { { operand = plan.src0, format = plan.format } }, plan.src2, { "experts" })
end
