-- 1, -1 or 0, by the sign.
local elementwise = require "helpers.elementwise"

return elementwise.unary {
  name = "sgn", kind = 37, ggml = "UNARY SGN",
  max_nmse = 0,
  tests = { "x=3:[0,-2,1e-30] dst=:[0,-1,1]" },
  element = function(x)
    return lg.select(x:gt(0), 1.0, lg.select(x:lt(0), -1.0, 0.0))
  end,
}
