-- For a format that rotates its blocks, the activations take the transposed rotation as they are read, after the norm.
-- That may be any linear map, so a thread takes a whole block.
local formats = require "lanegen.format"
local k = require "lanegen.kernel"
local reduce = require "kernels.common.reduce"
local source = require "kernels.matmul.source"

local rotation = {}

local RUN, WINDOW = source.run, formats.window

---@param a lg.Arguments
---@param floats lg.Value
---@return lg.List
local function load_window(a, floats)
  local function loads(alignment)
    return function()
      return k.load_words(floats, "float", WINDOW, alignment)
    end
  end
  return k.either(a.x_is_wide:ne(0), loads(4 * RUN), loads(4), k.repeated(0.0, WINDOW))
end

---One thread's block, straight from the source.
---@param turn lg.Rotation
---@param a lg.Arguments
---@param column lg.Value
---@param first lg.Value where the block starts in it
---@param factor lg.Value the norm's
---@return lg.List activations that the block's unrotated values meet
---@return lg.Value squares the sum of those of the source, if there is a norm
function rotation.read(turn, a, column, first, factor)
  local windows, squares = {}, k.variable(0.0)
  for i = 1, #turn.inputs // WINDOW do
    local start = first + (i - 1) * WINDOW
    windows[i] = k.either(source.is_of_type(a, "f32"), function()
      return load_window(a, column + start * 4)
    end, function()
      local codes, scale = source.find_q8(a, column, start)
      return k.load_words(codes, "int", WINDOW // 4, 2):fields(8, 4):signed_bits(0, 8) * scale
    end, k.repeated(0.0, WINDOW))
  end
  local values = k.map(#windows, function(i)
    return source.normed(a, windows[i + 1], function()
      local norm_weights = load_window(a, a.norm + (first + i * WINDOW) * 4)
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
