-- x times its hard sigmoid.
local elementwise = require "helpers.elementwise"
local hardsigmoid = require "ops.hardsigmoid"

return elementwise.unary {
  name = "hardswish", kind = 47, ggml = "UNARY HARDSWISH",
  element = function(x)
    return x * hardsigmoid.formula(x)
  end,
}
