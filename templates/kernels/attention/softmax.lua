-- The query rows of a workgroup and their running softmax. Neighbouring lanes share a row, and each takes a few keys of
-- a tile. Scores are in units of log 2.
local k = require "lanegen.kernel"
local mask = require "kernels.attention.mask"
local reduce = require "kernels.common.reduce"

local MOST_PAIRS = 12 -- of Q, in flight in a lane
local LOWEST = -0x1.fffffep127 -- a finite maximum keeps infinity minus infinity away from rows that see nothing

---@class lg.Softmax
---@field group lg.AttentionGroup
---@field lanes integer in a row
---@field keys integer of a tile, in a lane
---@field lane lg.Value in the row
---@field line lg.Value the row's place in workgroup memory
---@field token lg.Value
---@field head lg.Value
---@field mask_row lg.Value
---@field slope lg.Value
---@field gain lg.Variable from a product to a score
---@field maximum lg.Variable
---@field sum lg.Variable this lane's share
---@field entries table the mask's, for the next tile
local Softmax = { LOWEST = LOWEST }
Softmax.__index = Softmax

---Runs `body` in the waves that have a row. Their lanes past the last row repeat it, on lines of their own.
---@param body fun()
function Softmax:in_rows(body)
  k.when((self.group.wave * (self.group.target.wave // self.lanes)):lt(self.group.rows), body)
end

---@param floats lg.List the same count in each lane of a row
---@return lg.Value
function Softmax:row_maximum(floats)
  return reduce.across(self.group.target, k.list { reduce.fold(floats, "max") }, self.lanes, "max")[1]
end

---Stores the row of Q, scaled by a power of two so that 16 bits hold it whatever its size.
function Softmax:stage_query()
  local group, a = self.group, self.group.a
  local row = a.q + group.sequence * a.q_step3 + (self.token * a.q_step1 + self.head * a.q_step2)
  local count = group.shape.key_size // (2 * self.lanes)
  local at_once = math.min(count, MOST_PAIRS)
  while count % at_once ~= 0 do
    at_once = at_once - 1
  end
  -- Neighbouring lanes take neighbouring pairs of slots.
  local function each_part(take)
    local function part(index)
      local first = (index * at_once * self.lanes + self.lane) * 2
      take(first, k.map(2 * at_once, function(i)
        local position = group.keys:position(first + (i // 2 * 2 * self.lanes + i % 2))
        return k.load(row + position:min(a.key_size - 1) * 4, "float")
      end))
    end
    if at_once == count then
      part(0)
    else
      k.loop(0, count // at_once, 1, part)
    end
  end

  self:in_rows(function()
    local largest = k.variable(0x1p-126)
    each_part(function(_, floats)
      largest:set(reduce.fold(floats:abs() .. largest:get(), "max"))
    end)
    local power = (self:row_maximum(k.list { largest:get() }):as_int() & 0x7f800000):min(0x7e800000)
    self.gain:set(power:as_f32() * a.scale)
    each_part(function(first, floats)
      local place = group.memory.queries + (self.line * group.memory.key_pitch + first * 2)
      for i, pair in ipairs(group.keys:pack(k.list(floats * (0x7f000000 - power):as_f32()))) do
        local distance = (i - 1) * 2 * self.lanes
        k.store(place + distance * 2, k.select((first + distance):lt(a.key_size), pair, 0))
      end
    end)
  end)
end

---@param first lg.Value a tile's first key
---@param last lg.Value
function Softmax:fetch_mask(first, last)
  k.when(self.group.a.mask_heads:gt(0), function()
    self.entries:set(k.map(self.keys, function(i)
      return k.load(self.mask_row + (first + self.lane * self.keys + i):min(last) * 2, "u16")
    end))
  end)
end

---Stamps the keys that this row sees with the tile's first key.
---@param first lg.Value
---@param last lg.Value
---@return lg.List entries the mask's, with keys past the last hidden
function Softmax:mark_seen(first, last)
  local entries = self.entries:get()
  for i = 0, self.keys - 1 do
    local key = self.lane * self.keys + i
    entries[i + 1] = k.select(key:le(last - first), entries[i + 1], mask.HIDDEN)
    k.when(entries[i + 1]:ne(mask.HIDDEN), function()
      k.store(self.group.memory.seen + key * 4, first)
    end)
  end
  return entries
end

---@param target lg.Target
---@param x lg.Value
---@return lg.Value
local function tanh(target, x)
  local large = 1 - 2 * target.reciprocal(target.exp2(x * (2 * k.LOG2_E)) + 1)
  return k.select(x:abs():lt(0.05), k.fma(x * x, x * (-1 / 3), x), large) -- near 0 the difference cancels
end

---Turns a tile's products into weights, and tells by how much the sums so far must shrink.
---@param entries lg.List
function Softmax:weigh(entries)
  local group, target, memory, a = self.group, self.group.target, self.group.memory, self.group.a
  self:in_rows(function()
    local place = self.lane * self.keys
    local products = memory.products + (self.line * memory.product_pitch + place * 4)
    local scores = k.load_words(products, "float", self.keys, 4 * self.keys) * self.gain:get()
    scores = k.either(a.softcap:eq(0), function()
      return scores
    end, function()
      return k.map(self.keys, function(i)
        return tanh(target, scores[i + 1] * target.reciprocal(a.softcap)) * a.softcap
      end)
    end, scores)
    scores = k.select(entries:eq(mask.HIDDEN), -math.huge, k.fma(entries:as_f16(), self.slope, scores) * k.LOG2_E)

    local before = self.maximum:get()
    local maximum = self:row_maximum(scores):max(before)
    local shrink = target.exp2(before - maximum)
    local weights = k.map(self.keys, function(i)
      return target.exp2(scores[i + 1] - maximum)
    end)
    self.maximum:set(maximum)
    self.sum:set(k.fma(self.sum:get(), shrink, reduce.fold(weights, "sum")))
    k.store_words(memory.weights + (self.line * memory.weight_pitch + place * 2),
      group.values:pack(weights), 2 * self.keys)
    k.store(memory.factors + self.line * 4, shrink)
  end)
end

---A row that sees a key whose values were dropped for not being finite has no result.
---@param first lg.Value
---@param entries lg.List
function Softmax:heed_spoilt(first, entries)
  local stamps = k.load_words(self.group.memory.spoilt + self.lane * self.keys * 4, "int", self.keys, 4 * self.keys)
  local sum = self.sum:get()
  for i, stamp in ipairs(stamps) do
    sum = k.select(stamp:eq(first) & entries[i]:ne(mask.HIDDEN), k.value(0x7fc00000):as_f32(), sum)
  end
  self.sum:set(sum)
end

---Adds the sink, which belongs to the first split.
---@param take fun(factor: lg.Value, maximum: lg.Value, sum: lg.Value) `factor` makes the row's sums a weighted mean
function Softmax:finish(take)
  local group, target, a = self.group, self.group.target, self.group.a
  self:in_rows(function()
    local sink = k.either(a.sink_count:gt(0) & group.split:eq(0), function()
      local _, head = group:recall(self.line)
      return { k.load(a.sinks + head * a.sink_step, "float") * k.LOG2_E }
    end, { -math.huge })[1]
    local maximum = self.maximum:get():max(sink)
    local shrink = target.exp2(self.maximum:get() - maximum)
    local sum = reduce.across(target, k.list { self.sum:get() }, self.lanes, "sum")[1]
    sum = k.fma(sum, shrink, target.exp2(sink - maximum))
    k.when(self.lane:eq(0), function()
      take(k.select(sum:eq(0), 0, shrink * target.reciprocal(sum)), maximum, sum)
    end)
  end)
end

---ALiBi's slope, which is 1 when `max_bias` is 0.
---@param group lg.AttentionGroup
---@param head lg.Value
---@return lg.Value
local function slope_of(group, head)
  local power = 1 << 31 - k.leading_zeros(group.a.heads)
  local rank = k.select(head:lt(power), head:float() + 1, (head - power):float() + 0.5)
  return group.target.exp2(-group.a.max_bias * rank * group.target.reciprocal(power:float()))
end

---@param group lg.AttentionGroup
---@return lg.Softmax
function Softmax.new(group)
  local shape = group.shape
  local lanes = math.min(shape.threads // shape.rows, shape.keys // 2, group.target.wave)
  local line = group.thread // lanes
  local token, head = group:locate(line:min(group.rows - 1))
  k.when(line:lt(shape.rows), function()
    k.store_words(group.memory.owners + line * 8, { token, head }, 8)
  end)
  return setmetatable({
    group = group, lanes = lanes, keys = shape.keys // lanes, lane = group.thread % lanes, line = line,
    token = token, head = head, mask_row = mask.row(group, token, head), slope = slope_of(group, head),
    gain = k.variable(0.0), maximum = k.variable(LOWEST), sum = k.variable(0.0),
    entries = k.variables(k.repeated(0, shape.keys // lanes)),
  }, Softmax)
end

return Softmax
