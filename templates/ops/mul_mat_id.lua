-- Each token times the experts that its ids name, with an optional addend. An id out of range gives zeros.
local product = require "helpers.product"

return lg.op {
  name = "mul_mat_id", kind = 2, ggml = "MUL_MAT_ID", family = "product", max_nmse = 1e-4,
  inputs = {
    { "weights", "format" }, { "x", product.activations }, { "ids", "i32" },
    { "addend", "f32", addend = true, optional = true },
  },
  params = product.params, ignores = product.ignores,
  result = {
    types = "f32", may_be = "addend",
    shape = function(t)
      return product.shape(t.weights, t.x, t.ids)
    end,
  },
  rules = function(rule, t)
    product.rules(rule, t.weights, t.x, t.ids)
    rule.broadcast(t.addend, t.dst.ne)
  end,
  kernels = "mul_mat_id",
}
