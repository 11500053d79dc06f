-- The nearest whole number; halves go away from zero.
local elementwise = require "helpers.elementwise"

return elementwise.unary {
  name = "round", kind = 56, ggml = "UNARY ROUND",
  max_nmse = 0,
  tests = { "x=5:[0.5,2.5,-1.5,0.49999997,8388609] dst=:[1,3,-2,0,8388609]" },
  element = function(x)
    return lg.round(x)
  end,
}
