-- Weights times activations, batched and broadcast, with an optional addend.
local product = require "helpers.product"

return lg.op {
  name = "mul_mat", kind = 1, ggml = "MUL_MAT", family = "product", max_nmse = 1e-4,
  inputs = {
    { "weights", "format" }, { "x", product.activations },
    { "addend", "f32", addend = true, optional = true },
  },
  params = product.params, ignores = product.ignores,
  result = {
    types = "f32", may_be = "addend",
    shape = function(t)
      return product.shape(t.weights, t.x)
    end,
  },
  rules = function(rule, t)
    product.rules(rule, t.weights, t.x)
    rule.broadcast(t.addend, t.dst.ne)
  end,
  kernels = "mul_mat",
}
