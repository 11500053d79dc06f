-- IQ4_NL, 4.5 bits a weight: sixteen uneven levels.
local packing = require "helpers.packing"
local quantizing = require "helpers.quantizing"
local levels = lg.codebook("iq4_nl", { table = "kvalues_iq4nl" })

return lg.format {
  name = "iq4_nl", ggml_type = 20, hrx_format = 20, weights = 32, bytes = 18, kv_cache = true,
  layout = { { "d", f16 }, { "qs", u8, 16 } },
  lanes = 1,
  lane = function(block)
    return lg.group { at = 0, codes = levels[packing.nibbles(block.qs, 0)], scale = block.d }
  end,
  encode = function(x)
    local codes, d = quantizing.to_levels(x, levels)
    return { d = d, qs = quantizing.nibbles(codes) }
  end,
}
