-- IQ2_S, 2.5625 bits a weight: a 10-bit grid index and a byte of signs for every eight, a scale for every sixteen.
local grid = lg.codebook("iq2_s", { table = "iq2s_grid" })

return lg.format {
  name = "iq2_s", ggml_type = 22, hrx_format = 22, weights = 256, bytes = 82, partner = "q4_k",
  layout = { { "d", f16 }, { "qs", u8, 64 }, { "qh", u8, 8 }, { "scales", u8, 8 } },
  lanes = 16,
  lane = function(block, i)
    local entries = block.qs:slice(2 * i, 2) + 256 * block.qh:packed(2):slice(2 * i, 2)
    local codes = lg.signed(grid[entries], block.qs:slice(32 + 2 * i, 2))
    return lg.group { at = 16 * i, codes = codes, scale = block.d * (2 * block.scales:packed(4)[i] + 1) / 8 }
  end,
}
