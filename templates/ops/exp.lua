-- e^x.
local elementwise = require "helpers.elementwise"

return elementwise.unary {
  name = "exp", kind = 49, ggml = "UNARY EXP",
  tests = { "x=32:-80..80" },
  element = function(x)
    return lg.exp(x)
  end,
}
