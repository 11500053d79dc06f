-- The difference. y repeats to fill the shape of x.
local elementwise = require "helpers.elementwise"

return elementwise.binary {
  name = "sub", kind = 24, ggml = "SUB",
  max_nmse = 0,
  element = function(x, y)
    return x - y
  end,
}
