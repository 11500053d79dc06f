-- The sum. y repeats to fill the shape of x.
local elementwise = require "helpers.elementwise"

return elementwise.binary {
  name = "add", kind = 23, ggml = "ADD",
  max_nmse = 0,
  commutes = true,
  element = function(x, y)
    return x + y
  end,
}
