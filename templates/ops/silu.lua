-- x times its sigmoid.
local elementwise = require "helpers.elementwise"

return elementwise.unary {
  name = "silu", kind = 46, ggml = "UNARY SILU",
  tests = { "x=32:-150..150" },
  element = function(x)
    return x * lg.sigmoid(x)
  end,
}
