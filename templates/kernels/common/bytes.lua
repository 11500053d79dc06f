-- Picks bytes out of words, with as few permutes as it can.
local k = require "lanegen.kernel"

local bytes = {}

---@param target lg.Target
---@param low lg.Value
---@param high lg.Operand
---@param places integer[] for each byte of the result: 0 to 3 in `low`, 4 to 7 in `high`
---@return lg.Value
local function permute(target, low, high, places)
  return target.permute(low, high, k.join(places, target.selector_bits))
end

---@param target lg.Target
---@param words lg.Value[]
---@param places integer[] up to four, counted through the words from 0
---@return lg.Value word of those bytes, and zeros after them
function bytes.gather(target, words, places)
  local function word(i)
    return words[places[i] // 4 + 1]
  end
  local in_place = true
  for i, place in ipairs(places) do
    in_place = in_place and place == (places[1] & -4) + i - 1
  end
  if in_place or #places < 4 then
    return k.join(k.map(#places, function(i)
      return word(i + 1):bits(places[i + 1] % 4 * 8, 8)
    end), 8)
  end
  -- A pair brings its neighbours along, so that a transposition's other words find theirs made already.
  local function pair(i)
    local x, y = places[i] & 2, 4 + (places[i + 1] & 2)
    return permute(target, word(i), word(i + 1), { x, x + 1, y, y + 1 })
  end
  return permute(target, pair(1), pair(3), k.map(4, function(i)
    return 2 * i + places[i + 1] % 2
  end))
end

return bytes
