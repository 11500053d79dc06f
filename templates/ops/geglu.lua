-- The GELU of the gate, times up.
local elementwise = require "helpers.elementwise"
local gelu = require "ops.gelu"

return elementwise.glu {
  name = "geglu", kind = 59, ggml = "GLU GEGLU",
  test_with = ":-150..150", -- ggml's CPU backend rounds to f16 near zero
  tests = { "gate=24x3:f16:-150..150" },
  element = function(gate, up)
    return gelu.formula(gate) * up
  end,
}
