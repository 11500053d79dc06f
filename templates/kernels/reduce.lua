-- Sums across the lanes of a wave.
local k = require "lanegen.kernel"

local reduce = {}

---Sums each value over `lanes` neighbouring lanes. At each step a lane keeps one of a pair of values and hands its
---partner the other, so all the sums together cost about one exchange a value.
---@param target lg.Target
---@param values lg.Value[] a power of two of them
---@param lane lg.Value
---@param lanes integer
---@return lg.Value[] sums item `i` is the sum of value `lane % lanes % #values + (i - 1) * lanes`, counted from 0
function reduce.transposed(target, values, lane, lanes)
  local distance = 1
  while distance < lanes do
    local upper, before = (lane & distance):ne(0), values
    values = k.map(k.ceildiv(#before, 2), function(i)
      local even, odd = before[2 * i + 1], before[2 * i + 2] or before[1]
      return k.select(upper, odd, even) + target.exchange(k.select(upper, even, odd), distance)
    end)
    distance = 2 * distance
  end
  return values
end

return reduce
