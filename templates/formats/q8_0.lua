-- Q8_0, 8.5 bits a weight: a signed byte each.
local quantizing = require "helpers.quantizing"

return lg.format {
  name = "q8_0", ggml_type = 8, hrx_format = 80, weights = 32, bytes = 34, kv_cache = true,
  layout = { { "d", f16 }, { "qs", i8, 32 } },
  lanes = 1,
  lane = function(block)
    return lg.group { at = 0, codes = block.qs:slice(0, 32), scale = block.d }
  end,
  encode = function(x)
    local d = quantizing.greatest(x:abs()) / 127
    return { d = d, qs = quantizing.round(x * quantizing.inverse(d)) }
  end,
}
