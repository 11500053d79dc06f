-- Copies a view into a tensor with no gaps.
local copy = require "helpers.copy"

return copy.op {
  name = "cont", kind = 16, ggml = "CONT",
  tests = {
    "x=36x40:transposed dst=36x40", "x=19x33x2:f16:transposed dst=19x33x2:f16", "x=8x5x3x2:permuted dst=40x6",
    "x=7x3x2:view dst=7x3x2", "x=8x18:i32:transposed dst=144:i32", "x=44x132x2:f16:transposed dst=44x132x2:f16",
    "x=72x136x2:f16:transposed dst=72x136x2:f16", "x=8x16:bf16:transposed dst=8x16:bf16",
  },
  bench = "x=kxtokens:transposed dst=kxtokens",
}
