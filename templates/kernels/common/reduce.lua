-- Sums and maxima across the lanes of a wave.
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

---@alias lg.Reduction "sum"|"max"

---@param x any
---@param y any
---@param how lg.Reduction
---@return any
local function combine(x, y, how)
  return how == "max" and x:max(y) or x + y
end

---@param values lg.Value[] one lane's
---@param how lg.Reduction
---@return lg.Value
function reduce.fold(values, how)
  local result = values[1]
  for i = 2, #values do
    result = combine(result, values[i], how)
  end
  return result
end

---Reduces each value over `lanes` neighbouring lanes, which all get the result.
---@param target lg.Target
---@param values lg.List
---@param lanes integer
---@param how lg.Reduction
---@return lg.List
function reduce.across(target, values, lanes, how)
  if lanes == 1 then
    return values
  end
  return reduce.across(target, combine(values, k.map(#values, function(i)
    return target.exchange(values[i + 1], lanes // 2)
  end), how), lanes // 2, how)
end

return reduce
