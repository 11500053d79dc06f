-- mul_mat_id: each token times the experts that its ids name.
local choices = require "kernels.matmul.choices"

---@param plan lg.Plan
return function(plan)
  local t = plan.operands
  return choices(plan, {
    matrices = { { weights = t.weights, format = plan.format, dst = t.dst, bias = t.bias } },
    addend = t.addend, ids = t.ids, mix = t.mix, kinds = { "experts" },
  })
end
