-- e^x - 1.
local elementwise = require "helpers.elementwise"

return elementwise.unary {
  name = "expm1", kind = 50, ggml = "UNARY EXPM1",
  tests = { "x=2:[1e-06,-3e-06] dst=:[1.000001e-06,-2.999996e-06]" },
  element = function(x)
    return lg.expm1(x)
  end,
}
