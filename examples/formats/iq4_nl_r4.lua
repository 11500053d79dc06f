-- IQ4_NL_R4: IQ4_NL with four rows in each block. A row has four bytes of every sixteen, which hold two runs of four
-- weights, eight apart.
-- The format is Iwan Kawrakow's, from ik_llama.cpp (MIT licence).
local levels = lg.codebook "iq4_nl"

return lg.format {
  name = "iq4_nl_r4", ggml_type = 220, weights = 32, rows = 4, bytes = 72,
  layout = { { "d", f16, 4 }, { "qs", u8, 64 } },
  lanes = 1,
  lane = function(block, _, _, r)
    local codes = lg.map(8, function(run)
      local sixteen = 2 * (run % 2) + run // 4
      return block.qs:slice(16 * sixteen + 4 * r, 4):bits(4 * (run // 2 % 2), 4)
    end)
    return lg.group { at = 0, codes = levels[codes], scale = block.d[r] }
  end,
}
