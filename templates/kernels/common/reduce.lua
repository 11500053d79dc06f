-- Sums and maxima across the lanes of a wave, and across waves.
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

---Adds floats that lie in memory, in their order. It reads a few at once.
---@param first lg.Value
---@param stride integer bytes from each to the next
---@param count lg.Value at least 1
---@param at_once integer
---@return lg.Value
function reduce.strided(first, stride, count, at_once)
  local total, start = k.variable(0.0), k.variable(0)
  k.repeat_while(function()
    local done = start:get()
    total:set(total:get() + reduce.fold(k.map(at_once, function(i)
      local item = k.load(first + (done + i):min(count - 1) * stride, "float")
      return i == 0 and item or k.select((done + i):lt(count), item, 0)
    end), "sum"))
    start:set(done + at_once)
    return (done + at_once):lt(count)
  end)
  return total:get()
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

---@param target lg.Target
---@param threads integer
---@return integer bytes of workgroup memory that a reduction across waves needs: a word for each wave
function reduce.workgroup_bytes(target, threads)
  return k.round_up(4 * threads // target.wave, 16)
end

---The first half of a reduction across waves: each leaves its own result in memory.
---@param target lg.Target
---@param value lg.Value
---@param how lg.Reduction
---@param memory lg.Value
function reduce.leave(target, value, how, memory)
  local of_wave = reduce.across(target, k.list { value }, target.wave, how)[1]
  k.when((target.thread() % target.wave):eq(0), function()
    k.store(memory + target.thread() // target.wave * 4, of_wave)
  end)
end

---The second half, after a barrier. Any thread may call it alone.
---@param target lg.Target
---@param kind "int"|"float"
---@param how lg.Reduction
---@param memory lg.Value
---@param threads integer that took part in the first
---@return lg.Value
function reduce.collect(target, kind, how, memory, threads)
  return reduce.fold(k.load_words(memory, kind, threads // target.wave, 16), how)
end

---Both halves, between barriers, so that the memory can serve again.
---@param target lg.Target
---@param value lg.Value
---@param how lg.Reduction
---@param memory lg.Value
---@param threads integer
---@return lg.Value
function reduce.workgroup(target, value, how, memory, threads)
  target.shared_barrier()
  reduce.leave(target, value, how, memory)
  target.shared_barrier()
  return reduce.collect(target, k.type(value) --[[@as "int"|"float"]], how, memory, threads)
end

return reduce
