-- The quick GELU of the gate, times up.
local elementwise = require "helpers.elementwise"
local gelu_quick = require "ops.gelu_quick"

return elementwise.glu {
  name = "geglu_quick", kind = 63, ggml = "GLU GEGLU_QUICK",
  test_with = ":[-9,12,-0.5,37,150,-150,0.25,3,-2]", -- ggml's CPU backend rounds the gate to f16
  tests = { "gate=24x3:f16:-150..150" },
  element = function(gate, up)
    return gelu_quick.formula(gate) * up
  end,
}
