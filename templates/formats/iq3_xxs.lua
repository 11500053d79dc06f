-- IQ3_XXS, 3.0625 bits a weight: a grid entry for every four, then signs and scales as in IQ2_XXS.
local grid = lg.codebook("iq3_xxs", { table = "iq3xxs_grid" })

return lg.format {
  name = "iq3_xxs", ggml_type = 18, hrx_format = 28, weights = 256, bytes = 98, partner = "q4_k",
  layout = { { "d", f16 }, { "qs", u8, 96 } },
  lanes = 8,
  lane = function(block, i)
    local word = block.qs:packed(32)[16 + i]
    local codes = lg.signed(grid[block.qs:slice(8 * i, 8)], lg.even_parity(word:fields(7, 4)))
    return lg.group { at = 32 * i, codes = codes, scale = block.d * (2 * word:bits(28, 4) + 1) / 4 }
  end,
}
