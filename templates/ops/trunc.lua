-- The whole number toward zero.
local elementwise = require "helpers.elementwise"

return elementwise.unary {
  name = "trunc", kind = 57, ggml = "UNARY TRUNC",
  max_nmse = 0,
  element = function(x)
    return lg.trunc(x)
  end,
}
