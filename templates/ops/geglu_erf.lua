-- The exact GELU of the gate, times up.
local elementwise = require "helpers.elementwise"
local gelu_erf = require "ops.gelu_erf"

return elementwise.glu {
  name = "geglu_erf", kind = 62, ggml = "GLU GEGLU_ERF",
  tests = { "gate=24x3:f16:-150..150" },
  element = function(gate, up)
    return gelu_erf.formula(gate) * up
  end,
}
