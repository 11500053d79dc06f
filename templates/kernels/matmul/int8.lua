-- Activations quantized to int8 in workgroup memory, in their own order. Sixteen bytes of padding after every 128 keep
-- lanes that read runs apart in different banks.
local bytes = require "kernels.common.bytes"
local formats = require "lanegen.format"
local k = require "lanegen.kernel"
local rotation = require "kernels.matmul.rotation"
local source = require "kernels.matmul.source"

local int8 = { chunk = 8 } -- a thread's part of a window

local WINDOW, CHUNK = formats.window, int8.chunk -- a window shares a scale
local NORMED_IN_FLIGHT = 2 -- chunks; the rows behind a norm are short
local LEAST_TOP = 0x1p-112 -- keeps a window's scale a normal float, whatever is folded into it

---An integer below 2^22, added to the bits of this float, adds its value to the float.
int8.magic = 12582912.0
local SCALE_BITS = -4 -- a mask: with 22 significant bits, magic * scale is exact

---@class lg.Quantized
---@field codes lg.Value
---@field scales lg.Value one for each window
local Quantized = {}
Quantized.__index = Quantized

---@param position any
---@return any
local function padded(position)
  return position + position // 128 * 16
end

---@param count any a multiple of 128
---@return any bytes
function int8.bytes(count)
  return padded(count) + count // WINDOW * 4
end

---@param memory lg.Value
---@param count lg.Operand a multiple of 128
---@return lg.Quantized
function int8.new(memory, count)
  return setmetatable({ codes = memory, scales = memory + padded(count) }, Quantized)
end

---Of two floats that are not negative. As ints, a NaN is the largest too, and so reaches the result.
---@param target lg.Target
---@param x lg.Value
---@param y lg.Value
---@return lg.Value
local function larger(target, x, y)
  return target.maximum and target.maximum(x, y) or x:as_int():max(y:as_int()):as_f32()
end

---@param target lg.Target
---@param values lg.List a chunk, or a whole window
---@return lg.Value[] words its codes, then its window's scale
local function quantize(target, values)
  local top = values[1]:abs()
  for i = 2, #values do
    top = larger(target, top, values[i]:abs())
  end
  if #values == CHUNK then
    top = larger(target, top, target.exchange(top, 1))
    top = larger(target, larger(target, top, k.value(LEAST_TOP)), target.exchange(top, 2))
  else
    top = larger(target, top, k.value(LEAST_TOP))
  end
  local scale = ((top * (1 / 127)):as_int() & SCALE_BITS):as_f32()
  local codes = k.fma(values, target.reciprocal(scale), int8.magic):as_int()
  return k.map(#values // 4, function(word)
    return bytes.gather(target, codes, { 16 * word, 16 * word + 4, 16 * word + 8, 16 * word + 12 })
  end) .. scale:as_int()
end

---@class lg.Int8Columns
---@field columns lg.Value[] in the source; they are put end to end
---@field count lg.Value of activations in each, in whole windows
---@field first? lg.Value where those start in a column
---@field factor? lg.Value the norm's, if it is known already
---@field rotation? lg.Rotation the source must then be f32, and whole columns
---@field rotate? fun(chunk: lg.List): lg.List its form for chunks, if it has one

---@class lg.Int8Team the workgroup's first waves
---@field threads integer
---@field in_flight integer chunks of each column that a thread loads at once

---@param position lg.Value
---@param words lg.Value[] a chunk's or a window's codes, then the window's scale
function Quantized:keep(position, words)
  k.store_words(self.codes + padded(position), { table.unpack(words, 1, #words - 1) }, 4 * (#words - 1))
  k.when((position % WINDOW):eq(0), function()
    k.store(self.scales + position // WINDOW * 4, words[#words])
  end)
end

---Quantizes a window or a chunk. For chunks the whole wave must call this, with those in the lanes' order.
---@param target lg.Target
---@param position lg.Value
---@param values lg.List
function Quantized:put(target, position, values)
  self:keep(position, quantize(target, values))
end

---@param target lg.Target
---@param a lg.Arguments
---@param part lg.Int8Columns
---@param team lg.Int8Team
function Quantized:copy_q8(target, a, part, team)
  k.loop(target.thread() * CHUNK, part.count, team.threads * CHUNK, function(position)
    for i, column in ipairs(part.columns) do
      local codes, scale = source.find_q8(a, column, position + (part.first or 0))
      self:keep(position + (i - 1) * part.count, k.load_words(codes, "int", 2, 2) .. (scale:as_int() & SCALE_BITS))
    end
  end)
end

---A chunk in flight, of each column.
---@class lg.Int8Chunk
---@field distance integer from the thread's first
---@field limit lg.Value it is in use if the thread's first starts below this
---@field columns lg.Variables[]
---@field norm? lg.Variables the norm's weights

---With a norm, only the first chunks are in use, and the norm's weights take the registers of later ones.
---@param a lg.Arguments
---@param part lg.Int8Columns
---@param team lg.Int8Team
---@param count lg.Value
---@return lg.Int8Chunk[]
---@return lg.Value stride activations that the team has in flight
local function new_chunks(a, part, team, count)
  local chunks, is_normed = {}, a.is_normed:ne(0)
  for i = 1, team.in_flight do
    local distance = (i - 1) * team.threads * CHUNK
    chunks[i] = { distance = distance, limit = k.select(is_normed & (i > NORMED_IN_FLIGHT), 0, count - distance) }
    chunks[i].columns = k.map(#part.columns, function()
      return k.variables(k.repeated(0.0, CHUNK))
    end)
  end
  for i = 1, math.min(NORMED_IN_FLIGHT, #chunks) do
    local later = chunks[i + NORMED_IN_FLIGHT]
    chunks[i].norm = later and later.columns[1] or k.variables(k.repeated(0.0, CHUNK))
  end
  return chunks, k.select(is_normed, math.min(NORMED_IN_FLIGHT, #chunks), #chunks) * (team.threads * CHUNK)
end

---Past the end, what a chunk held stays.
---@param a lg.Arguments
---@param part lg.Int8Columns
---@param chunks lg.Int8Chunk[]
---@param position lg.Value
local function load_chunks(a, part, chunks, position)
  local function loads(alignment, is_normed)
    return function()
      for _, chunk in ipairs(chunks) do
        local function read(first)
          local start = first + (position + (part.first or 0)) * 4
          return k.load_words(start + chunk.distance * 4, "float", CHUNK, alignment)
        end
        k.when(position:lt(chunk.limit) & (~is_normed | (chunk.norm ~= nil)), function()
          for column, values in ipairs(chunk.columns) do
            values:set(read(part.columns[column]))
          end
          k.when(is_normed & (chunk.norm ~= nil), function()
            chunk.norm:set(read(a.norm))
          end)
        end)
      end
    end
  end
  -- Wide loads come with a norm or without, since a load waits for an earlier one into its register, even one skipped.
  k.when(a.x_is_wide:ne(0), function()
    k.when(a.is_normed:ne(0), loads(4 * source.run, k.value(true)), loads(4 * source.run, k.value(false)))
  end, loads(4, a.is_normed:ne(0)))
end

---A thread takes a block at a time, of any of the columns.
---@param target lg.Target
---@param a lg.Arguments
---@param part lg.Int8Columns
---@param team lg.Int8Team
---@return lg.List squares as for `fill`
function Quantized:fill_rotated(target, a, part, team)
  local turn, squares = assert(part.rotation), k.variables(k.repeated(0.0, #part.columns))
  local count, lane = #turn.inputs, target.thread() % target.wave
  local room = k.round_up(part.count, target.wave * count) -- for a column, so that no wave has parts of two
  k.loop(target.uniform(target.thread() - lane) * count, #part.columns * room, team.threads * count, function(start)
    local which, column = k.value(0), part.columns[1]
    for i = 1, #part.columns - 1 do
      local is_reached = start:ge(i * room)
      which, column = k.select(is_reached, i, which), k.select(is_reached, part.columns[i + 1], column)
    end
    local position = start - which * room + lane * count
    local values, sum = rotation.read(target, turn, a, column, position:min(part.count - count))
    k.when(position:lt(part.count), function()
      squares:set(squares:get() + k.map(#part.columns, function(i)
        return k.select(which:eq(i), sum, 0)
      end))
      for at = 0, count - 1, WINDOW do
        self:put(target, position + which * part.count + at, k.list { table.unpack(values, at + 1, at + WINDOW) })
      end
    end)
  end)
  return squares:get()
end

---Quantizes the source into this. A barrier must follow.
---@param target lg.Target
---@param a lg.Arguments
---@param part lg.Int8Columns
---@param team lg.Int8Team
---@param meanwhile? fun() runs once, while the first loads are on their way
---@return lg.List squares for each column, this thread's part of the sum that the norm's factor needs
function Quantized:fill(target, a, part, team, meanwhile)
  meanwhile = meanwhile or function() end
  if part.rotation and not part.rotate then
    meanwhile()
    return self:fill_rotated(target, a, part, team)
  end
  local thread, is_f32 = target.thread(), source.is_of_type(a, "f32")
  local count = k.select(is_f32, part.count, 0)
  local chunks, stride = new_chunks(a, part, team, count)
  local squares = k.map(#part.columns, function()
    return k.variable(0.0)
  end)
  local function convert(chunk, column, position)
    local is_inside, values = position:lt(chunk.limit), chunk.columns[column]:get()
    local normed = not chunk.norm and values or source.normed(a, values, function()
      local sum = squares[column]:get()
      squares[column]:set(k.select(is_inside, source.add_squares(sum, values), sum))
      return chunk.norm:get()
    end, part.factor or k.value(1.0))
    local words = quantize(target, part.rotate and part.rotate(normed) or normed)
    k.when(is_inside, function()
      self:from(chunk.distance):keep(position + (column - 1) * part.count, words)
    end)
  end

  -- Lanes exchange their maxima, so a wave goes on as long as its first lane has work.
  local lane_start = thread % target.wave * CHUNK
  local wave_start = target.uniform(thread // target.wave) * target.wave * CHUNK
  load_chunks(a, part, chunks, thread * CHUNK)
  meanwhile()
  k.loop(wave_start, count, stride, function(start)
    k.when(start:ne(wave_start), function()
      load_chunks(a, part, chunks, start + lane_start)
    end)
    for _, chunk in ipairs(chunks) do
      k.when(start:lt(chunk.limit), function()
        for column in ipairs(part.columns) do
          convert(chunk, column, start + lane_start)
        end
      end)
    end
  end)
  k.when(~is_f32 & not part.rotation, function()
    self:copy_q8(target, a, part, team)
  end)
  return k.map(#squares, function(i)
    return squares[i + 1]:get()
  end)
end

---@param position integer a multiple of 128
---@return lg.Quantized
function Quantized:from(position)
  local scales = self.scales + position // WINDOW * 4
  return setmetatable({ codes = self.codes + padded(position), scales = scales }, Quantized)
end

---One group's activations, in the order of its slots.
---@param target lg.Target
---@param at lg.Value
---@param order integer[]
---@return lg.List words
---@return lg.Value scale
function Quantized:group(target, at, order)
  local natural = k.load_words(self.codes + padded(at), "int", k.ceildiv(#order, 4), k.alignment(at))
  return k.map(#natural, function(word)
    return bytes.gather(target, natural, { table.unpack(order, 4 * word + 1, math.min(4 * word + 4, #order)) })
  end), k.load(self.scales + at // WINDOW * 4, "float")
end

return int8
