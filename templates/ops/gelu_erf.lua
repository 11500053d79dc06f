-- GELU as it is defined: x times the normal distribution up to x.
local elementwise = require "helpers.elementwise"

return elementwise.unary {
  name = "gelu_erf", kind = 52, ggml = "UNARY GELU_ERF",
  tests = { "x=32:-3..1" },
  element = function(x)
    return 0.5 * x * lg.erfc(-math.sqrt(0.5) * x)
  end,
}
