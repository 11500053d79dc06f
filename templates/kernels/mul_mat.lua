-- mul_mat: weights times activations, batched and broadcast, with an optional addend.
local matmul = require "kernels.matmul.choices"

---@param plan lg.Plan
return function(plan)
  matmul(plan, { { operand = plan.src0, format = plan.format } }, nil, { "plain" })
end
