-- IQ1_M, 1.75 bits a weight: IQ1_S's grid, with a direction for each entry and a scale for every two.
-- The block's f16 scale is spread over the top nibbles of the four words of scales.
local iq1 = require "helpers.iq1"
local grid = lg.codebook("iq1_s", { table = "iq1s_grid" })

return lg.format {
  name = "iq1_m", ggml_type = 29, hrx_format = 27, weights = 256, bytes = 56, partner = "q4_k",
  layout = { { "qs", u8, 32 }, { "qh", u8, 16 }, { "scales", u8, 8 } },
  lanes = 16,
  lane = function(block, i)
    local high, nibbles = block.qh:packed(4):slice(2 * i, 2), block.scales:packed(4)
    local codes = iq1.eighths(grid, block.qs:slice(2 * i, 2) + 256 * high:bits(0, 3), high:bits(3, 1))
    local d = (nibbles[3] | nibbles[7] << 4 | nibbles[11] << 8 | nibbles[15] << 12):as_f16()
    local s = block.scales:packed(16)[i // 4]:bits(3 * (i % 4), 3)
    return lg.group { at = 16 * i, codes = codes, scale = d * (2 * s + 1) / 8 }
  end,
}
