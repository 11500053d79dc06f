-- The product. y repeats to fill the shape of x.
local elementwise = require "helpers.elementwise"

return elementwise.binary {
  name = "mul", kind = 25, ggml = "MUL",
  max_nmse = 0,
  commutes = true,
  element = function(x, y)
    return x * y
  end,
}
