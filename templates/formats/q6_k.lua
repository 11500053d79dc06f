-- Q6_K, 6.5625 bits a weight: four low bits and two high bits, with a signed byte of scale for every sixteen.
local packing = require "helpers.packing"

return lg.format {
  name = "q6_k", ggml_type = 14, hrx_format = 6, weights = 256, bytes = 210,
  layout = { { "ql", u8, 128 }, { "qh", u8, 64 }, { "scales", i8, 16 }, { "d", f16 } },
  lanes = 8,
  lane = function(block, i)
    return packing.bit_pairs(block.qh, i, function(at, high, run)
      local low = block.ql:slice(64 * (i // 4) + at % 64, 8):bits(4 * (run // 2), 4)
      return lg.group { at = at, codes = low + 16 * high - 32, scale = block.d * block.scales[at // 16] }
    end)
  end,
}
