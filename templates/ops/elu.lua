-- x above zero, else e^x - 1.
local elementwise = require "helpers.elementwise"

return elementwise.unary {
  name = "elu", kind = 41, ggml = "UNARY ELU",
  tests = { "x=32:-1e-5..0" },
  element = function(x)
    return lg.select(x:gt(0), x, lg.expm1(x))
  end,
}
