-- For a format that rotates its blocks, the activations take the transposed rotation as they are read, after the norm.
-- A Hadamard transform leaves a block spread over neighbouring lanes, which exchange their sums. Any other map takes a
-- thread that holds the whole block. `resident` rotates in registers, and the kernels that prepare do so in workgroup
-- memory, since they want the results in another order.
local formats = require "lanegen.format"
local k = require "lanegen.kernel"
local list = require "lanegen.format.list"
local reduce = require "kernels.common.reduce"
local source = require "kernels.matmul.source"

local rotation = {}

local RUN, WINDOW = source.run, formats.window

---@param numbers number[] one for each place in a block
---@param first lg.Value
---@param count integer
---@return lg.List|number factors from there on, or the one that all places have
local function load_factors(numbers, first, count)
  local bytes = ("<f"):rep(#numbers):pack(table.unpack(numbers))
  local are_alike = bytes == bytes:sub(1, 4):rep(#numbers)
  return are_alike and numbers[1] + 0.0 or k.load_words(k.data(bytes) + first * 4, "float", count, 4 * RUN)
end

---Loads its constants, so call it before the inputs are awaited.
---@param target lg.Target
---@param turn lg.Rotation
---@param count integer activations that each lane has, in the lanes' order
---@return fun(values: lg.List): lg.List rotate the whole wave must call it
function rotation.across_lanes(target, turn, count)
  local lanes, hadamard = #turn.inputs // count, assert(turn.hadamard)
  local lane = target.thread() % lanes
  local before = load_factors(hadamard.before, lane * count, count)
  local after = load_factors(hadamard.after, lane * count, count)
  return function(values)
    values = values * before
    local step = 1
    while step < count * lanes do
      local last, distance = values, step // count
      local sign = k.select((lane & distance):eq(0), 1.0, -1.0)
      values = k.map(count, function(i)
        if distance > 0 then
          return k.fma(last[i + 1], sign, target.exchange(last[i + 1], distance))
        end
        local low, high = last[(i & ~step) + 1], last[(i | step) + 1]
        return i & step == 0 and low + high or low - high
      end)
      step = 2 * step
    end
    return values * after
  end
end

---A load takes a turn for each line of the cache that it touches. So two lanes read the window of one of them together,
---then the other's, and swap halves.
---@param target lg.Target
---@param floats lg.Value
---@param first lg.Value where the lane's window starts among them
---@return lg.List
local function load_in_pairs(target, floats, first)
  local is_odd, other = (target.thread() % 2):ne(0), target.exchange(first, 1)
  local even = floats + k.select(is_odd, other + RUN, first) * 4
  local odd = floats + k.select(is_odd, first + RUN, other) * 4
  local loaded = {}
  for at = 0, 4 * (WINDOW - 1), 8 * RUN do
    table.insert(loaded, { k.load_words(even + at, "float", RUN, 16), k.load_words(odd + at, "float", RUN, 16) })
  end
  return k.map(#loaded, function(i)
    local of_even, of_odd = table.unpack(loaded[i + 1])
    local given = list.each(target.exchange, k.select(is_odd, of_even, of_odd), 1)
    return k.select(is_odd, given, of_even) .. k.select(is_odd, of_odd, given)
  end)
end

---@param target lg.Target
---@param a lg.Arguments
---@param floats lg.Value
---@param first lg.Value
---@return lg.List
local function load_window(target, a, floats, first)
  return k.either(a.x_is_wide:ne(0), function()
    return load_in_pairs(target, floats, first)
  end, function()
    return k.load_words(floats + first * 4, "float", WINDOW, 4)
  end, k.repeated(0.0, WINDOW))
end

---One thread's block, straight from a source of f32. The whole wave must call this, for blocks of one column.
---@param target lg.Target
---@param turn lg.Rotation
---@param a lg.Arguments
---@param column lg.Value
---@param first lg.Value where the block starts in it
---@return lg.List activations that the block's unrotated values meet, but for the norm's factor
---@return lg.Value squares the sum of those of the source, if there is a norm
function rotation.read(target, turn, a, column, first)
  local windows, squares = {}, k.variable(0.0)
  for i = 1, #turn.inputs // WINDOW do
    windows[i] = load_window(target, a, column, first + (i - 1) * WINDOW)
  end
  local values = k.map(#windows, function(i)
    return source.normed(a, windows[i + 1], function()
      local norm_weights = load_window(target, a, a.norm, first + i * WINDOW)
      squares:set(source.add_squares(squares:get(), windows[i + 1]))
      return norm_weights
    end, k.value(1.0))
  end)
  return turn:transpose(values), squares:get()
end

---Four floats of padding after every window keep the threads that take blocks in different banks.
---@param position any
---@return any bytes
local function padded(position)
  return (position + position // WINDOW * RUN) * 4
end

---@param count integer activations
---@return integer bytes of workgroup memory for `rotation.share`
function rotation.bytes(count)
  return padded(count)
end

---Some activations of a column, which a workgroup converts together.
---@class lg.Stretch
---@field first lg.Value
---@field count integer

---@param memory lg.Value
---@param values lg.Value[]
local function store_runs(memory, values)
  for at = 0, #values - 1, RUN do
    k.store_words(memory + padded(at), { table.unpack(values, at + 1, at + RUN) }, 4 * RUN)
  end
end

---A workgroup rotates a stretch of a column in its memory, for its threads to read in any order.
---@param column lg.Prepared
---@param stretch lg.Stretch
---@param positions lg.List inside it; every thread has as many
---@return lg.List activations zeros past the column's end
function rotation.share(column, stretch, positions)
  local target, a, turn = column.target, column.a, assert(column.rotation)
  local thread, memory, count = target.thread(), a.shared + a.rotated_at, #positions
  local rotate = turn.hadamard and rotation.across_lanes(target, turn, count)
  local given = source.read(a, column.column, k.map(count, function(i)
    return stretch.first + thread * count + i
  end), column.factor)
  store_runs(memory + padded(thread * count), rotate and rotate(given) or given)
  if not rotate then
    target.shared_barrier()
    k.when(thread:lt(stretch.count // #turn.inputs), function()
      local block = memory + thread * padded(#turn.inputs)
      store_runs(block, turn:transpose(k.map(#turn.inputs // RUN, function(run)
        return k.load_words(block + padded(run * RUN), "float", RUN, 4 * RUN)
      end)))
    end)
  end
  target.shared_barrier()
  local values = k.map(#positions, function(i)
    return k.load(memory + padded(positions[i + 1] - stretch.first), "float")
  end)
  target.shared_barrier()
  return k.select(positions:lt(a.length), values, 0)
end

---As `source.find_largest`, after the rotation.
---@param column lg.Prepared
---@param threads integer
---@param count integer activations that there is room to rotate at once
---@return lg.Value
function rotation.find_largest(column, threads, count)
  local target, a, largest = column.target, column.a, k.variable(0)
  k.loop(0, a.length, count, function(first)
    local values = rotation.share(column, { first = first, count = count }, k.map(count // threads, function(i)
      return first + target.thread() + i * threads
    end))
    largest:set(reduce.fold(largest:get() .. values:abs():as_int(), "max"))
  end)
  return reduce.workgroup(target, largest:get(), "max", a.shared, threads)
end

return rotation
