-- IQ2_XXS, 2.0625 bits a weight: eight weights are one grid entry and seven sign bits.
local grid = lg.codebook("iq2_xxs", { table = "iq2xxs_grid" })

return lg.format {
  name = "iq2_xxs", ggml_type = 16, hrx_format = 24, weights = 256, bytes = 66, partner = "q4_k",
  layout = { { "d", f16 }, { "qs", u16, 32 } },
  lanes = 8,
  lane = function(block, i)
    local entries, word = block.qs:packed(8):slice(8 * i, 4), block.qs:packed(32)[2 * i + 1]
    local codes = lg.signed(grid[entries], lg.even_parity(word:fields(7, 4)))
    return lg.group { at = 32 * i, codes = codes, scale = block.d * (2 * word:bits(28, 4) + 1) / 8 }
  end,
}
