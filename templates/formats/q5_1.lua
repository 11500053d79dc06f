-- Q5_1, 6 bits a weight: 0 to 31 above a minimum, with the fifth bits kept apart.
local packing = require "helpers.packing"
local quantizing = require "helpers.quantizing"

return lg.format {
  name = "q5_1", ggml_type = 7, hrx_format = 51, weights = 32, bytes = 24, kv_cache = true,
  layout = { { "d", f16 }, { "m", f16 }, { "qh", u8, 4 }, { "qs", u8, 16 } },
  lanes = 1,
  lane = function(block)
    local codes = packing.nibbles(block.qs, 0) + 16 * block.qh:packed(1):slice(0, 32)
    return lg.group { at = 0, codes = codes, scale = block.d, bias = block.m }
  end,
  encode = function(x)
    local codes, d, m = quantizing.above_least(x, 5)
    return { d = d, m = m, qh = codes >> 4, qs = quantizing.nibbles(codes) }
  end,
}
