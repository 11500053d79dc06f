-- 1 / (1 + e^-x).
local elementwise = require "helpers.elementwise"

return elementwise.unary {
  name = "sigmoid", kind = 43, ggml = "UNARY SIGMOID",
  tests = { "x=32:-150..150" },
  element = function(x)
    return lg.sigmoid(x)
  end,
}
