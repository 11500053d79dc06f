-- F16 has three more bits than bf16, but little range. So a token's activations, or a row of weights, are multiplied by
-- a power of two on their way there, which the results repay. That is their gain.
local k = require "lanegen.kernel"

local gain = {}

local USUAL = 8
-- Exponents for a line's largest value. At the least, f16's finest step is 2^-20 of that value.
local LEAST, AIM, MOST = -4, 14, 15
local F32_BIAS, LIMIT = 127, 126 -- a gain is a normal f32

---@param exponent lg.Value
---@return lg.Value power of two
function gain.factor(exponent)
  return (exponent + F32_BIAS << 23):as_f32()
end

---@param largest lg.Value the bits of a line's greatest magnitude
---@param tried lg.Operand the exponent of the gain that it has already
---@return lg.Value exponent of the best gain
function gain.best(largest, tried)
  return (tried + AIM - (largest:bits(23, 8) - F32_BIAS)):max(-LIMIT):min(LIMIT)
end

---@param tried lg.Value
---@param largest lg.Value the bits of the line's greatest magnitude under that gain
---@return lg.Value exponent the same one if it served, or if none can serve better
function gain.refit(tried, largest)
  local serves = k.below(largest:bits(23, 8) - F32_BIAS - LEAST, MOST - LEAST + 1) | largest:eq(0)
  return k.select(serves, tried, gain.best(largest, tried))
end

---A row of weights is too long to read twice, and the usual gain suits real models. So a workgroup tries that, and
---starts again only if it overflowed or came out small. Three attempts are the most that any data needs.
---@param attempt fun(exponent: lg.Value, factor: lg.Value): lg.Value, lg.Value gets this thread's gain, and returns
---what `refit` makes of it, and whether any of the workgroup's has changed
function gain.search(attempt)
  local exponent = k.variable(USUAL)
  k.repeat_while(function()
    local tried = exponent:get()
    local wanted, again = attempt(tried, gain.factor(tried))
    exponent:set(wanted)
    return again
  end)
end

return gain
