-- The cosine.
local elementwise = require "helpers.elementwise"

return elementwise.unary {
  name = "cos", kind = 34, ggml = "COS",
  tests = { "x=32:-1e7..1e7" },
  element = function(x)
    return (lg.cos_sin(x))
  end,
}
