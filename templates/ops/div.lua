-- The quotient. y repeats to fill the shape of x.
local elementwise = require "helpers.elementwise"

return elementwise.binary {
  name = "div", kind = 26, ggml = "DIV",
  max_nmse = 0,
  test_with = ":0.5..4",
  element = function(x, y)
    return x / y
  end,
}
