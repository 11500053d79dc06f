-- Copies x into a new tensor.
local copy = require "helpers.copy"

return copy.op {
  name = "dup", kind = 17, ggml = "DUP",
  tests = {
    "x=10x3x2 dst=10x3x2", "x=10x4x2:f16 dst=10x4x2:f16", "x=8x5x3x2:permuted dst=8x5x3x2", "x=520x512",
  },
  bench = "x=kxtokens dst=kxtokens",
}
