-- The ReLU of the gate, times up.
local elementwise = require "helpers.elementwise"
local relu = require "ops.relu"

return elementwise.glu {
  name = "reglu", kind = 58, ggml = "GLU REGLU",
  tests = { "gate=24x3:f16:-150..150" },
  element = function(gate, up)
    return relu.formula(gate) * up
  end,
}
