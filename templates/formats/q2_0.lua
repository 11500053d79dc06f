-- Q2_0, 2.25 bits a weight: -1 to 2, four to a byte.
return lg.format {
  name = "q2_0", ggml_type = 42, hrx_format = 42, weights = 64, bytes = 18,
  layout = { { "d", f16 }, { "qs", u8, 16 } },
  lanes = 2,
  lane = function(block, i)
    return lg.group { at = 32 * i, codes = block.qs:packed(2):slice(32 * i, 32) - 1, scale = block.d }
  end,
}
