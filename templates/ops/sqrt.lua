-- The square root.
local elementwise = require "helpers.elementwise"

return elementwise.unary {
  name = "sqrt", kind = 31, ggml = "SQRT",
  max_nmse = 0,
  test_with = ":0..100",
  element = function(x)
    return lg.sqrt(x)
  end,
}
