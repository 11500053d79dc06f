-- Division by a number that only the plan knows, as a multiplication. A short op's time is mostly the latency of its
-- index arithmetic, and a true division is a chain of some twenty instructions.
local k = require "lanegen.kernel"

local divisors = {}

---Adds a divisor to a dispatch's ints. Quotients are exact while the dividend times the divisor is at most 2^31.
---@param ints table<string, any>
---@param name string
---@param divisor lg.Expression
function divisors.add(ints, name, divisor)
  ints[name], ints[name .. "_inverse"] = divisor, ((1 << 31) + divisor - 1) // divisor
end

---@param a table<string, lg.Value> the kernel's arguments
---@param name string
---@param dividend lg.Value
---@return lg.Value quotient
---@return lg.Value remainder
function divisors.divide(a, name, dividend)
  local quotient = k.int(k.long(dividend) * (k.long(a[name .. "_inverse"]) & 0xffffffff) >> 31)
  return quotient, dividend - quotient * a[name]
end

return divisors
