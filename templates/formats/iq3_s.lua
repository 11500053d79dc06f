-- IQ3_S, 3.4375 bits a weight: a 9-bit grid index for every four, and a sign bit for each.
local grid = lg.codebook("iq3_s", { table = "iq3s_grid" })

return lg.format {
  name = "iq3_s", ggml_type = 21, hrx_format = 21, weights = 256, bytes = 110, partner = "q4_k",
  layout = { { "d", f16 }, { "qs", u8, 64 }, { "qh", u8, 8 }, { "signs", u8, 32 }, { "scales", u8, 4 } },
  lanes = 8,
  lane = function(block, i)
    local entries = block.qs:slice(8 * i, 8) + 256 * block.qh[i]:fields(1, 8)
    local codes = lg.signed(grid[entries], block.signs:slice(4 * i, 4))
    return lg.group { at = 32 * i, codes = codes, scale = block.d * (2 * block.scales:packed(4)[i] + 1) }
  end,
}
