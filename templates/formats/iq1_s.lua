-- IQ1_S, 1.5625 bits a weight: 11-bit grid indices. A word of qh holds four indices' high bits and the scale.
local iq1 = require "helpers.iq1"
local grid = lg.codebook("iq1_s", { table = "iq1s_grid" })

return lg.format {
  name = "iq1_s", ggml_type = 19, hrx_format = 26, weights = 256, bytes = 50, partner = "q4_k",
  layout = { { "d", f16 }, { "qs", u8, 32 }, { "qh", u16, 8 } },
  lanes = 8,
  lane = function(block, i)
    local entries = block.qs:slice(4 * i, 4) + 256 * block.qh[i]:fields(3, 4)
    return iq1.group(block, i, grid, entries, block.qh[i]:bits(12, 4))
  end,
}
