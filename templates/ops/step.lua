-- 1 above zero, else 0.
local elementwise = require "helpers.elementwise"

return elementwise.unary {
  name = "step", kind = 39, ggml = "UNARY STEP",
  max_nmse = 0,
  tests = { "x=3:[0,-2,1e-30] dst=:[0,0,1]" },
  element = function(x)
    return lg.select(x:gt(0), 1.0, 0.0)
  end,
}
