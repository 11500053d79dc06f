-- What turns a product of Q and K into a score, as ggml defines it. Scores are kept in units of log 2, so that the
-- softmax is one `exp2`.
local k = require "lanegen.kernel"

local GREATEST = 0x1.fffffep127 -- finite float
local SERIES_BELOW = 0.05 -- there tanh's two exponentials cancel, and two terms of its series are exact to 2^-20

local scores = {
  HIDDEN = 0xfc00, -- the mask's minus infinity
  LOWEST = -GREATEST, -- the reference of a row that has seen nothing: minus infinity would be subtracted from itself
}

---@param target lg.Target
---@param scaled lg.List
---@param cap lg.Value in the same units
---@return lg.List capped `cap * tanh(scaled / cap)`
function scores.softcap(target, scaled, cap)
  return k.map(#scaled, function(i)
    local x = scaled[i + 1] * target.reciprocal(cap)
    local large = 1 - 2 * target.reciprocal(target.exp2(x * (2 * k.LOG2_E)) + 1)
    return k.select(x:abs():lt(SERIES_BELOW), k.fma(x * x, x * (-1 / 3), x), large) * cap
  end)
end

---@param capped lg.List
---@param entries lg.List the mask's
---@param slope lg.Value
---@return lg.List scores minus infinity for a hidden key, whatever it holds
function scores.masked(capped, entries, slope)
  return k.select(entries:eq(scores.HIDDEN), -math.huge, k.fma(entries:as_f16(), slope, capped))
end

---The factor on a head's mask: ALiBi's slope, which is 1 when `max_bias` is 0.
---@param target lg.Target
---@param a table<string, lg.Value>
---@param head lg.Value
---@return lg.Value
function scores.slope(target, a, head)
  local power = 1 << 31 - k.leading_zeros(a.heads)
  local rank = k.select(head:lt(power), head:float() + 1, (head - power):float() + 0.5)
  return target.exp2(-a.max_bias * rank * target.reciprocal(power:float())) * k.LOG2_E
end

---A sink is one more score, which has no value.
---@param a table<string, lg.Value>
---@param head lg.Value
---@return lg.Value
function scores.sink(a, head)
  local stored = k.either(a.sink_step:ne(0), function()
    return { k.load(a.sinks + k.long(head) * a.sink_step, "float") }
  end, { -math.huge })[1]
  return k.select(stored:gt(GREATEST / k.LOG2_E / 2), GREATEST, stored * k.LOG2_E)
end

---Ends a row's softmax.
---@param target lg.Target
---@param sink lg.Value
---@param reference lg.Value the score that has a weight of 1
---@param sum lg.Value of the weights
---@return lg.Value factor that makes the row's weighted sums a mean; 0 if it saw no key
function scores.finish(target, sink, reference, sum)
  local greater = reference:max(sink)
  local shrink = target.exp2(reference - greater)
  local total = k.fma(sum, shrink, target.exp2(sink - greater))
  return k.select(total:eq(0), 0, shrink * target.reciprocal(total))
end

return scores
