-- GELU, by the sigmoid approximation.
local elementwise = require "helpers.elementwise"

return elementwise.unary {
  name = "gelu_quick", kind = 45, ggml = "UNARY GELU_QUICK",
  test_with = ":-150..150", -- ggml's CPU backend rounds to f16 near zero, so there the values are given
  tests = { "x=5:[-2,-0.7,0.1,0.9,1.5] dst=:[-0.06434138,-0.163106,0.05424476,0.7400426,1.391662]" },
  element = function(x)
    return x * lg.sigmoid(1.702 * x)
  end,
}
