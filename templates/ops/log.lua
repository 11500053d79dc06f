-- The natural logarithm.
local elementwise = require "helpers.elementwise"

return elementwise.unary {
  name = "log", kind = 32, ggml = "LOG",
  test_with = ":0.01..100",
  tests = { "x=32:0.9..1.1", "x=2:[1e-40,3e38]" },
  element = function(x)
    local subnormal = x:lt(0x1p-126)
    return lg.log(lg.select(subnormal, x * 0x1p32, x)) - lg.select(subnormal, 32 * math.log(2), 0.0)
  end,
}
