-- IQ1_XS, 1.4375 bits a weight: 10-bit grid indices. From Unsloth's fork of ggml.
local iq1 = require "helpers.iq1"
local grid = lg.codebook("iq1_xs", { table = "iq1_xs_grid" })

return lg.format {
  name = "iq1_xs", ggml_type = 64, weights = 256, bytes = 46, partner = "q4_k",
  layout = { { "d", f16 }, { "qs", u8, 32 }, { "qh", u8, 8 }, { "sc", u8, 4 } },
  lanes = 8,
  lane = function(block, i)
    local entries = block.qs:slice(4 * i, 4) + 256 * block.qh[i]:fields(2, 4)
    return iq1.group(block, i, grid, entries, block.sc:packed(4)[i])
  end,
}
