-- x above zero, else 0.
local elementwise = require "helpers.elementwise"

return elementwise.unary {
  name = "relu", kind = 42, ggml = "UNARY RELU",
  max_nmse = 0,
  element = function(x)
    return lg.select(x:gt(0), x, 0.0)
  end,
}
