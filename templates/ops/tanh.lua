-- The hyperbolic tangent.
local elementwise = require "helpers.elementwise"

return elementwise.unary {
  name = "tanh", kind = 40, ggml = "UNARY TANH",
  tests = { "x=32:-150..150", "x=32:-1e-5..1e-5" },
  element = function(x)
    return lg.tanh(x)
  end,
}
