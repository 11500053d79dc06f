-- For a format that rotates its blocks, the activations take the transposed rotation as they are read, after the norm.
-- That may be any linear map, so a thread takes a whole block.
local formats = require "lanegen.format"
local k = require "lanegen.kernel"
local list = require "lanegen.format.list"
local reduce = require "kernels.common.reduce"
local source = require "kernels.matmul.source"

local rotation = {}

local RUN, WINDOW = source.run, formats.window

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

---One thread's block, straight from the source. The whole wave must call this, for blocks of one column.
---@param target lg.Target
---@param turn lg.Rotation
---@param a lg.Arguments
---@param column lg.Value
---@param first lg.Value where the block starts in it
---@param factor lg.Value the norm's
---@return lg.List activations that the block's unrotated values meet
---@return lg.Value squares the sum of those of the source, if there is a norm
function rotation.read(target, turn, a, column, first, factor)
  local windows, squares = {}, k.variable(0.0)
  for i = 1, #turn.inputs // WINDOW do
    local start = first + (i - 1) * WINDOW
    windows[i] = k.either(source.is_of_type(a, "f32"), function()
      return load_window(target, a, column, start)
    end, function()
      local codes, scale = source.find_q8(a, column, start)
      return k.load_words(codes, "int", WINDOW // 4, 2):fields(8, 4):signed_bits(0, 8) * scale
    end, k.repeated(0.0, WINDOW))
  end
  local values = k.map(#windows, function(i)
    return source.normed(a, windows[i + 1], function()
      local norm_weights = load_window(target, a, a.norm, first + i * WINDOW)
      squares:set(source.add_squares(squares:get(), windows[i + 1]))
      return norm_weights
    end, factor)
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

---A workgroup rotates a stretch of a column in its memory, for its threads to read in any order.
---@param column lg.Prepared
---@param stretch lg.Stretch
---@param positions lg.List inside it; every thread has as many
---@return lg.List activations zeros past the column's end
function rotation.share(column, stretch, positions)
  local target, a, turn = column.target, column.a, assert(column.rotation)
  local thread, memory, threads = target.thread(), a.shared + a.rotated_at, stretch.count // #positions
  local given = source.read(a, column.column, k.map(#positions, function(i)
    return stretch.first + thread + i * threads
  end), column.factor)
  for i, value in ipairs(given) do
    k.store(memory + padded(thread) + padded((i - 1) * threads), value)
  end
  target.shared_barrier()
  k.when(thread:lt(stretch.count // #turn.inputs), function()
    local block = memory + thread * padded(#turn.inputs)
    local values = turn:transpose(k.map(#turn.inputs // RUN, function(run)
      return k.load_words(block + padded(run * RUN), "float", RUN, 4 * RUN)
    end))
    for at = 0, #values - 1, RUN do
      k.store_words(block + padded(at), { table.unpack(values, at + 1, at + RUN) }, 4 * RUN)
    end
  end)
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
