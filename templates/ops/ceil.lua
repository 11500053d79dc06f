-- The whole number at or above x.
local elementwise = require "helpers.elementwise"

return elementwise.unary {
  name = "ceil", kind = 55, ggml = "UNARY CEIL",
  max_nmse = 0,
  element = function(x)
    return lg.ceil(x)
  end,
}
