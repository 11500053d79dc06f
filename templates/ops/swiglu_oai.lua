-- gpt-oss's SwiGLU: both sides are limited, and up is one more.
local elementwise = require "helpers.elementwise"

return elementwise.glu {
  name = "swiglu_oai", kind = 61, ggml = "GLU SWIGLU_OAI",
  params = { { "alpha", "f32" }, { "limit", "f32" } }, test_params = "alpha=1.702 limit=7",
  element = function(gate, up, p)
    gate = gate:min(p.limit)
    return gate * lg.sigmoid(p.alpha * gate) * (up:max(-p.limit):min(p.limit) + 1)
  end,
}
