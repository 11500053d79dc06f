-- MXFP4, 4.25 bits a weight: 4-bit floats under a power of two.
local packing = require "helpers.packing"
-- The levels are the E2M1 values doubled, which makes them integers; the scale is halved to match.
local levels = lg.codebook("fp4", { table = "kvalues_mxfp4" })

return lg.format {
  name = "mxfp4", ggml_type = 39, hrx_format = 39, weights = 32, bytes = 17,
  layout = { { "e", u8 }, { "qs", u8, 16 } },
  lanes = 1,
  lane = function(block)
    -- 2^(e - 128), subnormal below 2.
    local power = lg.select(block.e:lt(2), 0x200000 << (block.e & 1), block.e - 1 << 23)
    return lg.group { at = 0, codes = levels[packing.nibbles(block.qs, 0)], scale = power:as_f32() }
  end,
}
