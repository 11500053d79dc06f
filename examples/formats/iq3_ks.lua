-- IQ3_KS, 3.1875 bits a weight: eight levels, chosen by two low bits and a high one. Each 32 weights have a 5-bit
-- scale, and a bit that raises the levels by 4.
-- The format is Iwan Kawrakow's, from ik_llama.cpp (MIT licence).
local levels = lg.codebook { values = { -63, -40, -23, -10, 1, 13, 28, 47 } }

return lg.format {
  name = "iq3_ks", ggml_type = 156, weights = 256, bytes = 102,
  header = { { "d", f16 } },
  layout = { { "extra", u16 }, { "scales", u8, 4 }, { "qs", u8, 64 }, { "qh", u8, 32 } },
  lanes = 8,
  lane = function(block, i, row)
    local index = block.qs:slice(32 * (i // 4), 32):bits(2 * (i % 4), 2) + 4 * block.qh:slice(0, 32):bits(i, 1)
    local s = block.scales[i % 4]:bits(4 * (i // 4), 4) + 16 * block.extra:bits(i, 1)
    return lg.group { at = 32 * i, codes = levels[index] + 4 * block.extra:bits(8 + i, 1), scale = row.d * (s - 16) }
  end,
}
