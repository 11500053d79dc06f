-- Q4_0, 4.5 bits a weight: -8 to 7.
local packing = require "helpers.packing"
local quantizing = require "helpers.quantizing"

return lg.format {
  name = "q4_0", ggml_type = 2, hrx_format = 40, weights = 32, bytes = 18, kv_cache = true,
  layout = { { "d", f16 }, { "qs", u8, 16 } },
  lanes = 1,
  lane = function(block)
    return lg.group { at = 0, codes = packing.nibbles(block.qs, 0) - 8, scale = block.d }
  end,
  encode = function(x)
    local codes, d = quantizing.centred(x, 4)
    return { d = d, qs = quantizing.nibbles(codes) }
  end,
}
