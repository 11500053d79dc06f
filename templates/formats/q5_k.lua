-- Q5_K, 5.5 bits a weight: Q4_K with a fifth bit.
local packing = require "helpers.packing"

return lg.format {
  name = "q5_k", ggml_type = 13, hrx_format = 5, weights = 256, bytes = 176, partner = "q6_k",
  layout = { { "d", f16 }, { "dmin", f16 }, { "scales", u8, 12 }, { "qh", u8, 32 }, { "qs", u8, 128 } },
  lanes = 8,
  lane = function(block, i)
    return packing.k_nibbles(block, i, function(b)
      return 16 * block.qh:slice(16 * (i % 2), 16):bits(b, 1)
    end)
  end,
}
