-- Weights times activations, batched and broadcast, plus a bias and an addend. Up to two more matrices may be stacked
-- on the same activations, each with a result of its own, as those of Q, K and V are.
local product = require "helpers.product"

return lg.op {
  name = "mul_mat", kind = 1, ggml = "MUL_MAT", family = "product", max_nmse = 1e-4,
  inputs = {
    { "weights", "format" }, { "x", product.activations },
    product.fused("weights2", "format"), product.fused("weights3", "format"), product.norm,
    product.fused("bias", "f32"), product.fused("bias2", "f32"), product.fused("bias3", "f32"),
    product.result("dst2"), product.result("dst3"),
    { "addend", "f32", addend = true, optional = true },
  },
  params = product.params(), ignores = product.ignores,
  result = {
    types = "f32", may_be = "addend",
    shape = function(t)
      return product.shape(t, t.weights)
    end,
  },
  rules = function(rule, t)
    product.rules(rule, t, t.weights, t.bias)
    rule.broadcast(t.addend, t.dst.ne)
    product.stack_rules(rule, t)
  end,
  stands_for = function(pattern, op, t)
    product.each_combination("norm bias addend", function(has, names)
      local one = product.node(op, t.weights, product.source(op, t, has), has.bias and t.bias)
      if has.addend or has.norm and not has.bias then -- a lone bias is an addend too
        pattern { name = names, when = product.pays(t, has), dst = has.addend and op.add { one, t.addend } or one }
      end
      if not has.addend then
        pattern(product.stack(op, t, has, names, 2))
        pattern(product.stack(op, t, has, names, 3))
      end
    end)
  end,
  tests = product.trials({ 1, 2, 5, 35 },
    "weights=1280x70:q5_1 x=1280xN:-3..5 norm=1280 eps=0.5 bias=70 addend=70xN",
    "weights=96x37:q4_0 weights2=96x5:q4_0 weights3=96x140:q4_0 x=96xN:view norm=96 eps=1e-6 bias=37 bias2=5 bias3=140 "
      .. "dst2=5xN:view dst3=140xN",
    "weights=1100x9:f32 weights2=1100x6:f32 x=1100xN norm=1100 eps=1e-6 dst2=6xN",
    "weights=264x20:f16 x=264xN:view norm=264 eps=1e-6",
    "weights=72x20x2:f16:permuted x=72xNx4:f16:permuted",
    "weights=40x20:bf16 x=40xN:bf16"),
  kernels = "mul_mat",
}
