-- IQ1_XXS, 1.3125 bits a weight: 9-bit grid indices. From Unsloth's fork of ggml.
local iq1 = require "helpers.iq1"
local grid = lg.codebook("iq1_xxs", { table = "iq1_xxs_grid" })

return lg.format {
  name = "iq1_xxs", ggml_type = 65, weights = 256, bytes = 42, partner = "q4_k",
  layout = { { "d", f16 }, { "qs", u8, 32 }, { "qh", u8, 8 } },
  lanes = 8,
  lane = function(block, i)
    local entries = block.qs:slice(4 * i, 4) + 256 * block.qh[i]:fields(1, 4)
    return iq1.group(block, i, grid, entries, block.qh[i]:bits(4, 4))
  end,
}
