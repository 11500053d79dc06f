-- The negative.
local elementwise = require "helpers.elementwise"

return elementwise.unary {
  name = "neg", kind = 38, ggml = "UNARY NEG",
  max_nmse = 0,
  element = function(x)
    return -x
  end,
}
