-- x above zero, and a slope below.
local elementwise = require "helpers.elementwise"

return elementwise.unary {
  name = "leaky_relu", kind = 35, ggml = "LEAKY_RELU",
  params = { { "slope", "f32" } }, test_params = "slope=0.1",
  element = function(x, p)
    return x:max(0) + p.slope * x:min(0)
  end,
}
