-- The square.
local elementwise = require "helpers.elementwise"

return elementwise.unary {
  name = "sqr", kind = 30, ggml = "SQR",
  max_nmse = 0,
  element = function(x)
    return x * x
  end,
}
