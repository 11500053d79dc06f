-- TQ4_1S, 5 bits a weight: sixteen float levels with a scale for each half of the block, and then a Hadamard transform
-- of the block, with fixed signs.
-- The format, its levels and its signs are from the llama-cpp-turboquant fork (MIT licence).
local levels = lg.codebook { values = {
  -2.732590, -2.069017, -1.618046, -1.256231, -0.942340, -0.656759, -0.388048, -0.128395,
  0.128395, 0.388048, 0.656759, 0.942340, 1.256231, 1.618046, 2.069017, 2.732590,
} }
local SIGNS = "+-+-++-+--+-++-+--+-+--+-++-+--+"

return lg.format {
  name = "tq4_1s", ggml_type = 46, weights = 32, bytes = 20,
  layout = { { "d", f16, 2 }, { "qs", u8, 16 } },
  lanes = 1,
  lane = function(block)
    return lg.map(2, function(half)
      return lg.group { at = 16 * half, codes = levels[block.qs:packed(4):slice(16 * half, 16)], scale = block.d[half] }
    end)
  end,
  rotate = function(values)
    for level = 0, 4 do
      local before, step = values, 1 << level
      values = lg.map(32, function(j)
        local low, high = before[(j & ~step) + 1], before[(j | step) + 1]
        return j & step == 0 and low + high or low - high
      end)
    end
    return lg.map(32, function(j)
      return values[j + 1] * ((SIGNS:sub(j + 1, j + 1) == "+" and 1 or -1) / math.sqrt(32))
    end)
  end,
}
