-- mul_mat and mul_mat_qkv: a stack of up to three matrices times the same activations, batched and broadcast.
local choices = require "kernels.matmul.choices"

---@param plan lg.Plan
return function(plan)
  local t = plan.operands
  return choices(plan, {
    matrices = {
      { weights = t.weights, format = plan.format, dst = t.dst, bias = t.bias },
      { weights = t.weights2, format = plan.format, dst = t.dst2, bias = t.bias2 },
      { weights = t.weights3, format = plan.second or plan.format, dst = t.dst3, bias = t.bias3 },
    },
    addend = t.addend, kinds = { "plain" }, most_tokens = plan.second and 1,
  })
end
