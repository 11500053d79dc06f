-- Q1_0, 1.125 bits a weight: a sign for each.
return lg.format {
  name = "q1_0", ggml_type = 41, hrx_format = 10, weights = 128, bytes = 18,
  layout = { { "d", f16 }, { "qs", u8, 16 } },
  lanes = 4,
  lane = function(block, i)
    return lg.group { at = 32 * i, codes = 2 * block.qs:packed(1):slice(32 * i, 32) - 1, scale = block.d }
  end,
}
