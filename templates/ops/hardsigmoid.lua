-- The sigmoid as three straight lines.
local elementwise = require "helpers.elementwise"

return elementwise.unary {
  name = "hardsigmoid", kind = 48, ggml = "UNARY HARDSIGMOID",
  element = function(x)
    return ((x + 3) * (1 / 6)):max(0):min(1)
  end,
}
