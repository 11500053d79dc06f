-- IQ5_K, 5.5 bits a weight: 32 levels. Each sixteen weights have a 6-bit scale, and a bit that raises the levels by 2.
-- The format and its levels are Iwan Kawrakow's, from ik_llama.cpp (MIT licence).
local levels = lg.codebook { values = {
  -126, -114, -103, -92, -83, -74, -65, -57, -50, -43, -36, -30, -24, -18, -12, -6,
  -1, 5, 11, 17, 23, 29, 36, 43, 51, 59, 68, 77, 87, 97, 109, 121,
} }

return lg.format {
  name = "iq5_k", ggml_type = 140, weights = 256, bytes = 176,
  layout = {
    { "d", f16 }, { "extra", u16 }, { "scales_h", u8, 4 }, { "scales_l", u8, 8 }, { "qs", u8, 128 }, { "qh", u8, 32 },
  },
  lanes = 8,
  lane = function(block, i)
    local pair, half = i // 2, i % 2
    local qs, qh = block.qs:slice(32 * pair + 16 * half, 16), block.qh:slice(16 * half, 16)
    return lg.map(2, function(n)
      local g = 4 * pair + 2 * n + half
      local s = block.scales_l:packed(4)[g] + 16 * block.scales_h:packed(2)[g]
      local codes = levels[qs:bits(4 * n, 4) + 16 * qh:bits(2 * pair + n, 1)] + 2 * block.extra:bits(g, 1)
      return lg.group { at = 16 * g, codes = codes, scale = block.d * (s - 32) }
    end)
  end,
}
