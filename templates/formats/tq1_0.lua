-- TQ1_0, 1.6875 bits a weight: a byte is a fraction of 256, and its digits in base 3 are weights of -1, 0 and 1.
-- Thirty-two bytes hold five runs of 32, sixteen more hold five runs of 16, and the four of qh four runs of 4.

---@param place lg.Value 0 to 4
---@return lg.Value
local function power(place)
  return lg.select(place:eq(4), 81, 0x1b090301 >> 8 * (place % 4) & 255)
end

return lg.format {
  name = "tq1_0", ggml_type = 34, hrx_format = 34, weights = 256, bytes = 54,
  layout = { { "qs", u8, 48 }, { "qh", u8, 4 }, { "d", f16 } },
  lanes = 8,
  lane = function(block, i)
    local wide, words = i:lt(5), block.qs:packed(32)
    local codes = lg.map(8, function(w)
      local word, place = words[lg.select(wide, w - w % 4, 8) + w % 4], lg.select(wide, i, 2 * i - 10 + w // 4)
      if w >= 4 then
        word, place = lg.select(i:eq(7), block.qh:packed(32)[0], word), lg.select(i:eq(7), w - 4, place)
      end
      -- Two bytes at a time, each with room for its product.
      local even, odd = (word & 0x00ff00ff) * power(place), (word >> 8 & 0x00ff00ff) * power(place)
      even, odd = (even & 0x00ff00ff) * 3, (odd & 0x00ff00ff) * 3
      return lg.map(2, function(pair)
        return even:bits(16 * pair + 8, 2) .. odd:bits(16 * pair + 8, 2)
      end)
    end)
    return lg.group { at = 32 * i, codes = codes - 1, scale = block.d }
  end,
}
