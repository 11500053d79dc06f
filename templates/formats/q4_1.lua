-- Q4_1, 5 bits a weight: 0 to 15, above a minimum.
local packing = require "helpers.packing"
local quantizing = require "helpers.quantizing"

return lg.format {
  name = "q4_1", ggml_type = 3, hrx_format = 41, weights = 32, bytes = 20, kv_cache = true,
  layout = { { "d", f16 }, { "m", f16 }, { "qs", u8, 16 } },
  lanes = 1,
  lane = function(block)
    return lg.group { at = 0, codes = packing.nibbles(block.qs, 0), scale = block.d, bias = block.m }
  end,
  encode = function(x)
    local codes, d, m = quantizing.above_least(x, 4)
    return { d = d, m = m, qs = quantizing.nibbles(codes) }
  end,
}
