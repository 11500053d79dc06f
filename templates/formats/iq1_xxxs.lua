-- IQ1_XXXS, 1.1875 bits a weight: 8-bit grid indices. From Unsloth's fork of ggml.
local iq1 = require "helpers.iq1"
local grid = lg.codebook("iq1_xxxs", { table = "iq1_xxxs_grid" })

return lg.format {
  name = "iq1_xxxs", ggml_type = 66, weights = 256, bytes = 38, partner = "q4_k",
  layout = { { "d", f16 }, { "qs", u8, 32 }, { "sc", u8, 4 } },
  lanes = 8,
  lane = function(block, i)
    return iq1.group(block, i, grid, block.qs:slice(4 * i, 4), block.sc:packed(4)[i])
  end,
}
