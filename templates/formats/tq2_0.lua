-- TQ2_0, 2.0625 bits a weight: -1 to 2, packed as in Q2_K.
local packing = require "helpers.packing"

return lg.format {
  name = "tq2_0", ggml_type = 35, hrx_format = 35, weights = 256, bytes = 66,
  layout = { { "qs", u8, 64 }, { "d", f16 } },
  lanes = 8,
  lane = function(block, i)
    return packing.bit_pairs(block.qs, i, function(at, codes)
      return lg.group { at = at, codes = codes - 1, scale = block.d }
    end)
  end,
}
