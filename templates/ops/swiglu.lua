-- The SiLU of the gate, times up.
local elementwise = require "helpers.elementwise"
local silu = require "ops.silu"

return elementwise.glu {
  name = "swiglu", kind = 60, ggml = "GLU SWIGLU",
  tests = { "gate=24x3:f16:-150..150" },
  element = function(gate, up)
    return silu.formula(gate) * up
  end,
}
