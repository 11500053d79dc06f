-- IQ2_KL, 2.6875 bits a weight: five bits choose a pair of weights, and each 32 weights have a 6-bit scale.
-- The format and its pairs are Iwan Kawrakow's, from ik_llama.cpp (MIT licence).
local entries = lg.codebook { width = 2, values = {
  -63, -23, -63, 13, -40, -63, -40, -10, -40, 13, -40, 47, -23, -40, -23, -23,
  -23, 1, -23, 13, -23, 28, -10, -63, -10, 1, -10, 13, -10, 47, 1, -23,
  1, -10, 1, 1, 1, 13, 1, 28, 13, -40, 13, -23, 13, -10, 13, 1,
  13, 13, 28, -63, 28, -23, 28, 1, 28, 28, 28, 47, 47, -23, 47, 13,
} }

return lg.format {
  name = "iq2_kl", ggml_type = 157, weights = 256, bytes = 86,
  header = { { "d", f16 } },
  layout = { { "scales_h", u16 }, { "scales_l", u8, 4 }, { "qs", u8, 64 }, { "qh", u8, 16 } },
  lanes = 8,
  lane = function(block, i, row)
    local index = block.qs:slice(16 * (i // 2), 16):bits(4 * (i % 2), 4) + 16 * block.qh:slice(0, 16):bits(i, 1)
    local s = block.scales_l[i % 4]:bits(4 * (i // 4), 4) + 16 * block.scales_h:bits(2 * i, 2)
    return lg.group { at = 32 * i, codes = entries[index], scale = row.d * (s - 32) }
  end,
}
