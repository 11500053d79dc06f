-- Copies x into another tensor, converting it: between floats and ints, and to or from a format that has an `encode`.
local copy = require "helpers.copy"

local TYPES = copy.types .. " format"

return copy.op {
  name = "cpy", kind = 15, ggml = "CPY", formats = "encode",
  inputs = { { "x", TYPES, indexed = true } },
  result = { types = TYPES, may_be = "x" },
  tests = {
    "x=16x3x2 dst=16x3x2:f16", "x=16x3x2:f16 dst=48x2:f32", "x=9x3:view dst=9x3:bf16", "x=12x2:bf16 dst=12x2:f16",
    "x=12x3:-99..99 dst=12x3:i32", "x=12x3:i32:-99..99 dst=12x3:f32", "x=8x3:i32 dst=24:i32",
    "x=16x3:f16 dst=16x3:f16:view", "x=6x4x2:view dst=8x6:view", "x=20x24 dst=20x24:transposed",
    "x=128x3 dst=128x3:format", "x=128x2x2:view dst=128x2x2:format",
    "x=128x3:format dst=128x3:f32",
  },
  bench = "x=kxtokens dst=kxtokens:f16",
}
