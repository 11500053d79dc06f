-- Q5_0, 5.5 bits a weight: -16 to 15, with the fifth bits kept apart.
local packing = require "helpers.packing"
local quantizing = require "helpers.quantizing"

return lg.format {
  name = "q5_0", ggml_type = 6, hrx_format = 50, weights = 32, bytes = 22, kv_cache = true,
  layout = { { "d", f16 }, { "qh", u8, 4 }, { "qs", u8, 16 } },
  lanes = 1,
  lane = function(block)
    local codes = packing.nibbles(block.qs, 0) + 16 * block.qh:packed(1):slice(0, 32)
    return lg.group { at = 0, codes = codes - 16, scale = block.d }
  end,
  encode = function(x)
    local codes, d = quantizing.centred(x, 5)
    return { d = d, qh = codes >> 4, qs = quantizing.nibbles(codes) }
  end,
}
