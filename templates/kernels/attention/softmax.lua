-- The running softmax of the rows that a lane has a part in, in registers.
--
-- A row's weights are 2^(score - reference). The reference lies HEADROOM under a maximum that the row once had, and
-- moves only when a weight would pass 2^CEILING. So the sums are seldom rescaled, and small weights stay normal f16s.
local cache = require "kernels.attention.cache"
local k = require "lanegen.kernel"
local queries = require "kernels.attention.queries"
local reduce = require "kernels.common.reduce"
local scores = require "kernels.attention.scores"

local HEADROOM, CEILING = 7, 15
local CHAINS = 4 -- independent operations that keep a wave busy while each waits for the one before

---Where a tile's scores lie in the lanes.
---@class lg.ScoreLayout
---@field rows lg.Value[] this lane's, among the workgroup's
---@field first_key lg.Value
---@field keys integer[] from that key to each of the lane's scores in a row
---@field partners integer[] distances to the lanes that have the row's other scores

---@class lg.Softmax
---@field group lg.AttentionGroup
---@field layout lg.ScoreLayout
---@field loss number
---@field gains lg.List
---@field references table variables, one for each row
---@field sums table the same, of this lane's weights
local Softmax = {}
Softmax.__index = Softmax

---@param group lg.AttentionGroup whose queries are stored
---@param layout lg.ScoreLayout
---@return lg.Softmax
function Softmax.new(group, layout)
  local count = #layout.rows
  return setmetatable({
    group = group, layout = layout, loss = cache.loss(group.target, group.shape.value_kind),
    gains = k.map(count, function(r)
      return queries.note(group, layout.rows[r + 1]).gain
    end),
    references = k.variables(k.repeated(scores.LOWEST, count)), sums = k.variables(k.repeated(0.0, count)),
  }, Softmax)
end

---@param values lg.List
---@param how lg.Reduction
---@return lg.Value
local function within_lane(values, how)
  local length = math.max(#values // CHAINS, math.min(#values, 2 * CHAINS))
  return reduce.fold(k.map(#values // length, function(chain)
    return reduce.fold({ table.unpack(values, chain * length + 1, (chain + 1) * length) }, how)
  end), how)
end

---@param value lg.Value
---@param how lg.Reduction
---@return lg.Value
function Softmax:across_row(value, how)
  for _, distance in ipairs(self.layout.partners) do
    value = reduce.fold({ value, self.group.target.exchange(value, distance) }, how)
  end
  return value
end

---@param r integer which of the lane's rows
---@param scaled lg.List its products times its gain
---@return lg.List
function Softmax:capped(r, scaled)
  local group = self.group
  return k.either(group.a.softcap:ne(0), function()
    local offset = queries.note(group, self.layout.rows[r]).offset
    return scores.softcap(group.target, scaled + offset, group.a.softcap * k.LOG2_E)
  end, scaled)
end

---@param maxima lg.List of the lane's own scores in each row
---@return lg.List shrinks
function Softmax:move_references(maxima)
  local before = self.references:get()
  local references = k.map(#maxima, function(r)
    local maximum = self:across_row(maxima[r + 1], "max")
    -- With the loss, a key that takes all the weight is left with just that when it is cut to 16 bits.
    local moved = maximum - (HEADROOM + math.log(self.loss, 2))
    return k.select((maximum - before[r + 1]):gt(CEILING), moved, before[r + 1])
  end)
  local shrinks = k.map(#maxima, function(r)
    return self.group.target.exp2(before[r + 1] - references[r + 1])
  end)
  self.references:set(references)
  self.sums:set(self.sums:get() * shrinks)
  return shrinks
end

---Takes in a tile. Every lane of the wave calls it.
---@param rows lg.List[] for each of the lane's rows, its scores over its gain
---@param gains lg.Operand[] powers of two
---@param rescale fun(shrinks: lg.List) multiplies each row's sums so far, if the references move
---@return lg.List[] weights
function Softmax:weigh(rows, gains, rescale)
  local target, weights = self.group.target, {}
  local maxima = k.map(#rows, function(r)
    return within_lane(rows[r + 1], "max") * gains[r + 1]
  end)
  k.when(target.any(reduce.fold(maxima - self.references:get(), "max"):gt(CEILING)), function()
    rescale(self:move_references(maxima))
  end)
  local references, sums = self.references:get(), self.sums:get()
  for r, row in ipairs(rows) do
    local exponents = k.fma(row, gains[r], -references[r])
    weights[r] = k.map(#row, function(i)
      return target.exp2(exponents[i + 1])
    end)
    sums[r] = sums[r] + within_lane(weights[r], "sum")
  end
  self.sums:set(sums)
  return weights
end

---Every lane of the wave calls it.
---@param r integer
---@return lg.Value reference
---@return lg.Value sum of the weights, as the matrix units got them
function Softmax:totals(r)
  return self.references:get()[r], self:across_row(self.sums:get()[r], "sum") * (1 / self.loss)
end

return Softmax
