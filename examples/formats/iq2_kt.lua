-- IQ2_KT, 2.125 bits a weight: a trellis code. Sixteen bits seed a generator, whose next eight states are weights.
-- There is a float for each row, and one of IQ4_NL's levels as the scale of every 32 weights.
-- The format is Iwan Kawrakow's, from ik_llama.cpp (MIT licence).
local levels = lg.codebook "iq4_nl"

---A state's weight is the sum of six bits from each of its bytes, which is close to Gaussian.
---@param seed lg.Value
---@return lg.List
local function trellis(seed)
  local state = seed + 4096
  return lg.map(8, function()
    state = state * 0xcbac1fed
    return ((state & 0x3f3f3f3f) * 0x01010101 >> 24) - 126 -- the product's top byte is the sum of all four
  end)
end

return lg.format {
  name = "iq2_kt", ggml_type = 153, weights = 256, bytes = 68,
  header = { { "d", f32 } },
  layout = { { "scales", u8, 4 }, { "ql", u8, 64 } },
  lanes = 8,
  lane = function(block, i, row)
    local codes = lg.map(4, function(j)
      return trellis(block.ql:packed(16)[4 * i + j])
    end)
    return lg.group { at = 32 * i, codes = codes, scale = row.d * levels[block.scales[i % 4]:bits(4 * (i // 4), 4)] }
  end,
}
