-- The magnitude.
local elementwise = require "helpers.elementwise"

return elementwise.unary {
  name = "abs", kind = 36, ggml = "UNARY ABS",
  max_nmse = 0,
  element = function(x)
    return x:abs()
  end,
}
