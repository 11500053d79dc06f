-- Q2_K, 2.625 bits a weight: two bits each, with a 4-bit scale and a 4-bit minimum for every sixteen.
local packing = require "helpers.packing"

return lg.format {
  name = "q2_k", ggml_type = 10, hrx_format = 12, weights = 256, bytes = 84, partner = "q4_k",
  layout = { { "scales", u8, 16 }, { "qs", u8, 64 }, { "d", f16 }, { "dmin", f16 } },
  lanes = 8,
  lane = function(block, i)
    return packing.bit_pairs(block.qs, i, function(at, codes)
      local scale, minimum = block.scales[at // 16]:bits(0, 4), block.scales[at // 16]:bits(4, 4)
      return lg.group { at = at, codes = codes, scale = block.d * scale, bias = -block.dmin * minimum }
    end)
  end,
}
