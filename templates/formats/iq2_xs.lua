-- IQ2_XS, 2.3125 bits a weight: a 9-bit grid index and seven sign bits for every eight, a scale for every sixteen.
local grid = lg.codebook("iq2_xs", { table = "iq2xs_grid" })

return lg.format {
  name = "iq2_xs", ggml_type = 17, hrx_format = 25, weights = 256, bytes = 74, partner = "q4_k",
  layout = { { "d", f16 }, { "qs", u16, 32 }, { "scales", u8, 8 } },
  lanes = 16,
  lane = function(block, i)
    local words = block.qs:slice(2 * i, 2)
    local codes = lg.signed(grid[words:bits(0, 9)], lg.even_parity(words:bits(9, 7)))
    return lg.group { at = 16 * i, codes = codes, scale = block.d * (2 * block.scales:packed(4)[i] + 1) / 8 }
  end,
}
