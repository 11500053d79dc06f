-- The whole number at or below x.
local elementwise = require "helpers.elementwise"

return elementwise.unary {
  name = "floor", kind = 54, ggml = "UNARY FLOOR",
  max_nmse = 0,
  element = function(x)
    return lg.floor(x)
  end,
}
