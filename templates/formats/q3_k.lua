-- Q3_K, 3.4375 bits a weight: two low bits and a high bit, with a signed 6-bit scale for every sixteen.
local packing = require "helpers.packing"

return lg.format {
  name = "q3_k", ggml_type = 11, hrx_format = 11, weights = 256, bytes = 110, partner = "q5_k",
  layout = { { "hmask", u8, 32 }, { "qs", u8, 64 }, { "scales", u8, 12 }, { "d", f16 } },
  lanes = 8,
  lane = function(block, i)
    local half, high = i // 4, block.hmask:slice(8 * (i % 4), 8)
    return packing.bit_pairs(block.qs, i, function(at, low, run)
      local h = at // 16 % 8 -- which sixteen of this half of the block
      local s = block.scales[h]:bits(4 * half, 4) + 16 * block.scales[8 + h % 4]:bits(4 * half + 2 * (run // 2), 2)
      return lg.group { at = at, codes = low + 4 * high:bits(4 * half + run, 1) - 4, scale = block.d * (s - 32) }
    end)
  end,
}
