-- IQ4_XS, 4.25 bits a weight: IQ4_NL's levels, with a signed 6-bit scale for every 32.
local packing = require "helpers.packing"
local levels = lg.codebook("iq4_nl", { table = "kvalues_iq4nl" })

return lg.format {
  name = "iq4_xs", ggml_type = 23, hrx_format = 23, weights = 256, bytes = 136, partner = "q5_k",
  layout = { { "d", f16 }, { "scales_h", u16 }, { "scales_l", u8, 4 }, { "qs", u8, 128 } },
  lanes = 8,
  lane = function(block, i)
    local s = block.scales_l:packed(4)[i] + 16 * block.scales_h:bits(2 * i, 2)
    return lg.group { at = 32 * i, codes = levels[packing.nibbles(block.qs, 16 * i)], scale = block.d * (s - 32) }
  end,
}
