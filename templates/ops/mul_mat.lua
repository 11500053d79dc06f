-- Weights times activations, batched and broadcast, plus a bias and an addend. Up to two more matrices may be stacked
-- on the same activations, each with a result of its own, as those of Q, K and V are.
local product = require "helpers.product"

return lg.op {
  name = "mul_mat", kind = 1, ggml = "MUL_MAT", family = "product", max_nmse = 1e-4,
  inputs = {
    { "weights", "format" }, { "x", product.activations },
    { "weights2", "format", optional = true }, { "weights3", "format", optional = true }, product.norm,
    { "bias", "f32", optional = true }, { "bias2", "f32", optional = true }, { "bias3", "f32", optional = true },
    { "dst2", "f32", optional = true, written = true }, { "dst3", "f32", optional = true, written = true },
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
    for i = 2, 3 do
      local weights, bias, dst = t["weights" .. i], t["bias" .. i], t["dst" .. i]
      rule.expect(weights.absent:eq(dst.absent) & weights.absent:le(bias.absent) & t.weights2.absent:le(weights.absent),
        "a stacked matrix needs its result, and the matrix before it")
      rule.require(weights.absent | (t.x.ne2 * t.x.ne3):eq(1) & t.weights.ne1:gt(0),
        "a stack takes one batch, and its first matrix must have rows")
      rule.shape(weights, { t.weights.ne0, weights.ne1 })
      rule.shape(bias, { weights.ne1 })
      rule.shape(dst, { weights.ne1, t.x.ne1 })
    end
  end,
  stands_for = function(pattern, op, t)
    product.each_combination("norm bias addend", function(has, names)
      local x = product.source(op, t, has)
      local first = product.node(op, t.weights, x, has.bias and t.bias)
      if has.addend or has.norm and not has.bias then -- a lone bias is an addend too
        pattern { name = names, dst = has.addend and op.add { first, t.addend } or first }
      end
      for count = 2, has.addend and 0 or 3 do
        pattern {
          name = names .. "product_stack", dst = first, dst2 = product.node(op, t.weights2, x, has.bias and t.bias2),
          dst3 = count == 3 and product.node(op, t.weights3, x, has.bias and t.bias3) or nil,
        }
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
