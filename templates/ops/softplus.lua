-- log(1 + e^x).
local elementwise = require "helpers.elementwise"

return elementwise.unary {
  name = "softplus", kind = 51, ggml = "UNARY SOFTPLUS",
  tests = { "x=32:-150..150", "x=32:-6..-3" },
  element = function(x)
    local small = lg.exp(-x:abs())
    return x:max(0) + lg.select(small:lt(0.01), small * (1 - small * (1 / 2 - small * (1 / 3))), lg.log(1 + small))
  end,
}
