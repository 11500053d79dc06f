-- Q4_K, 4.5 bits a weight: four bits each, with a 6-bit scale and a 6-bit minimum for every 32.
local packing = require "helpers.packing"

return lg.format {
  name = "q4_k", ggml_type = 12, hrx_format = 4, weights = 256, bytes = 144, partner = "q6_k",
  layout = { { "d", f16 }, { "dmin", f16 }, { "scales", u8, 12 }, { "qs", u8, 128 } },
  lanes = 8,
  lane = function(block, i)
    return packing.k_nibbles(block, i, function()
      return 0
    end)
  end,
}
