-- GELU, by the tanh approximation; 1 + tanh(u) is twice the sigmoid of 2u.
local elementwise = require "helpers.elementwise"

return elementwise.unary {
  name = "gelu", kind = 44, ggml = "UNARY GELU",
  test_with = ":-150..150", -- ggml's CPU backend rounds to f16 near zero, so there the values are given
  tests = { "x=5:[-2,-0.7,0.1,0.9,1.5] dst=:[-0.04540231,-0.1694299,0.05398275,0.7342285,1.399572]" },
  element = function(x)
    return x * lg.sigmoid(2 * math.sqrt(2 / math.pi) * x * (1 + 0.044715 * x * x))
  end,
}
