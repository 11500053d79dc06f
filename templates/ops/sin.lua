-- The sine.
local elementwise = require "helpers.elementwise"

return elementwise.unary {
  name = "sin", kind = 33, ggml = "SIN",
  tests = { "x=32:-1e7..1e7", "x=32:-1e-5..1e-5" },
  element = function(x)
    return (select(2, lg.cos_sin(x)))
  end,
}
