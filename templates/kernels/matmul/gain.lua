-- F16 has three more bits than bf16, but little range. So a row of weights, or a token's activations, is multiplied by
-- a power of two on its way there, which the results repay. The usual power suits real models. A workgroup tries it,
-- notes each line's largest value, and starts again with other powers if that overflowed or came out small.
local k = require "lanegen.kernel"

local gain = {}

local USUAL = 8
-- Exponents for a line's largest value. At the least, f16's finest step is 2^-20 of that value.
local LEAST, AIM, MOST = -4, 14, 15
local F32_BIAS, LIMIT = 127, 126 -- a gain is a normal f32

---@param exponent lg.Value that was tried
---@param largest lg.Value the bits of the line's greatest magnitude under that gain
---@return lg.Value exponent the same one if it served, or if none can serve better
function gain.refit(exponent, largest)
  local found = largest:bits(23, 8) - F32_BIAS
  local fits = k.below(found - LEAST, MOST - LEAST + 1) | largest:eq(0)
  return k.select(fits, exponent, (exponent + AIM - found):max(-LIMIT):min(LIMIT))
end

---Repeats `attempt`, which gets this thread's exponent and that power of two. It returns what `refit` makes of the
---exponent, and whether any of the workgroup's has changed. Three attempts are the most that any data needs.
---@param attempt fun(exponent: lg.Value, factor: lg.Value): lg.Value, lg.Value
---@return lg.Value exponent
function gain.search(attempt)
  local exponent = k.variable(USUAL)
  k.repeat_while(function()
    local tried = exponent:get()
    local wanted, again = attempt(tried, (tried + F32_BIAS << 23):as_f32())
    exponent:set(wanted)
    return again
  end)
  return exponent:get()
end

return gain
