-- A stack of three matrices, as mul_mat takes it, but with the last in another format. It is for one token, where a
-- launch costs as much as a small matrix does.
local product = require "helpers.product"

return lg.op {
  name = "mul_mat_qkv", kind = 72, formats = "partner", max_nmse = 1e-4,
  inputs = {
    { "weights", "format" }, { "x", "f32" }, { "weights2", "format" }, { "weights3", "second" }, product.norm,
    { "bias", "f32", optional = true }, { "bias2", "f32", optional = true }, { "bias3", "f32", optional = true },
    { "dst2", "f32", written = true }, { "dst3", "f32", written = true },
  },
  params = product.params(),
  result = {
    types = "f32",
    shape = function(t)
      return product.shape(t, t.weights)
    end,
  },
  rules = function(rule, t)
    product.rules(rule, t, t.weights, t.bias)
    product.stack_rules(rule, t)
  end,
  stands_for = function(pattern, op, t)
    product.each_combination("norm bias", function(has, names)
      pattern(product.stack(op, t, has, names, 3))
    end)
  end,
  tests = {
    "weights=768x300:iq2_xxs weights2=768x70:iq2_xxs weights3=768x90:q4_k x=768 norm=768:1..1.5 eps=1e-6 "
      .. "dst2=70 dst3=90",
    "weights=256x5:iq2_xxs weights2=256x1:iq2_xxs weights3=256x200:q4_k x=256 bias=5 bias2=1 bias3=200 dst2=1 dst3=200",
  },
  kernels = "mul_mat",
}
