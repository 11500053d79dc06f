-- Division by a number that the plan knows. A true division is a chain of some twenty instructions, so the plan passes
-- the divisor's inverse, and the kernel multiplies by that.
local expression = require "lanegen.plan.expression"
local k = require "lanegen.kernel"

local division = {}

local POINT = 62 -- bits of the inverse's fraction

---@param divisor lg.Expression|integer from 1 to 2^31
---@return lg.Expression inverse a long
function division.inverse(divisor)
  return expression.of(1 << POINT):ceildiv(divisor)
end

---@param dividend any below 2^31
---@param inverse lg.Value
---@return any
function division.quotient(dividend, inverse)
  local wide = k.long(dividend)
  return k.int(wide * (inverse >> 32) + (wide * (inverse & 0xffffffff) >> 32) >> POINT - 32)
end

return division
