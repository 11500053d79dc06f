-- x, kept between two bounds.
local elementwise = require "helpers.elementwise"

return elementwise.unary {
  name = "clamp", kind = 29, ggml = "CLAMP",
  max_nmse = 0,
  params = { { "min", "f32" }, { "max", "f32" } }, test_params = "min=-2 max=3",
  element = function(x, p)
    return x:min(p.max):max(p.min)
  end,
}
