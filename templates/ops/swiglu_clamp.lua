-- SwiGLU with both sides limited.
local elementwise = require "helpers.elementwise"
local silu = require "ops.silu"

return elementwise.glu {
  name = "swiglu_clamp", kind = 67, ggml = "GLU SWIGLU_CLAMP",
  params = { { "limit", "f32", at = 3 } }, test_params = "limit=7",
  element = function(gate, up, p)
    return silu.formula(gate:min(p.limit)) * up:max(-p.limit):min(p.limit)
  end,
}
