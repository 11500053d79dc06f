-- Activations quantized to int8 in workgroup memory, in their own order. Sixteen bytes of padding after every 128 keep
-- lanes that read runs apart in different banks.
local activations = require "kernels.matmul.activations"
local bytes = require "kernels.common.bytes"
local formats = require "lanegen.format"
local k = require "lanegen.kernel"

local int8 = {}

local WINDOW, CHUNK = formats.window, 8 -- a window shares a scale; a thread takes a chunk
local Q8_1 = activations.Q8_1

---An integer below 2^22, added to the bits of this float, adds its value to the float.
int8.magic = 12582912.0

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
---@param values lg.List a chunk
---@return lg.Value[] words its codes, then its window's scale
local function quantize(target, values)
  local top = values[1]:abs()
  for i = 2, #values do
    top = larger(target, top, values[i]:abs())
  end
  top = larger(target, top, target.exchange(top, 1))
  top = larger(target, larger(target, top, k.value(0x1p-112)), target.exchange(top, 2))
  -- With 22 significant bits, magic * scale is exact.
  local scale = ((top * (1 / 127)):as_int() & -4):as_f32()
  local codes = k.fma(values, target.reciprocal(scale), int8.magic):as_int()
  return k.map(CHUNK // 4, function(word)
    return bytes.gather(target, codes, { 16 * word, 16 * word + 4, 16 * word + 8, 16 * word + 12 })
  end) .. scale:as_int()
end

---@class lg.Int8Source
---@field columns lg.Value[] they are put end to end
---@field count lg.Value of activations in each, in whole windows
---@field first? lg.Value where those start in a column

---@class lg.Int8Team whole waves
---@field thread lg.Value
---@field threads integer
---@field in_flight integer chunks of each column that a thread loads at once

---@param position lg.Value
---@param words lg.Value[] a chunk's codes, then its window's scale
function Quantized:keep(position, words)
  k.store_words(self.codes + padded(position), { words[1], words[2] }, CHUNK)
  k.when((position % WINDOW):eq(0), function()
    k.store(self.scales + position // WINDOW * 4, words[3])
  end)
end

---@param source lg.Int8Source
---@param team lg.Int8Team
function Quantized:copy_q8(source, team)
  k.loop(team.thread * CHUNK, source.count, team.threads * CHUNK, function(position)
    for i, column in ipairs(source.columns) do
      local block = column + (position + (source.first or 0)) // WINDOW * Q8_1.bytes
      local codes = k.load_words(block + position % WINDOW + Q8_1.codes_at, "int", 2, 4)
      self:keep(position + (i - 1) * source.count, codes .. k.load(block, "u16"):as_f16():as_int())
    end
  end)
end

---Quantizes activations into this. A barrier must follow.
---@param target lg.Target
---@param a table<string, lg.Value>
---@param source lg.Int8Source
---@param team lg.Int8Team
---@param meanwhile? fun() runs once, while the first loads are on their way
function Quantized:fill(target, a, source, team, meanwhile)
  local span, count = team.threads * CHUNK, k.select(a.x_is_q8:ne(0), 0, source.count)
  local chunks = {}
  for i = 1, team.in_flight * #source.columns do
    chunks[i] = k.variables(k.repeated(0.0, CHUNK))
  end
  local function each_chunk(visit)
    for i, values in ipairs(chunks) do
      visit(values, (i - 1) // #source.columns * span, (i - 1) % #source.columns)
    end
  end
  local function load(position)
    local function with_alignment(alignment)
      return function()
        each_chunk(function(values, distance, column)
          k.when(position:lt(count - distance), function()
            local first = source.columns[column + 1] + (position + (source.first or 0)) * 4
            values:set(k.load_words(first + distance * 4, "float", CHUNK, alignment))
          end)
        end)
      end
    end
    k.when(a.x_is_aligned:ne(0), with_alignment(16), with_alignment(4))
  end

  local lane_start = team.thread % target.wave * CHUNK
  local wave_start = target.uniform(team.thread // target.wave) * target.wave * CHUNK
  load(team.thread * CHUNK)
  if meanwhile then
    meanwhile()
  end
  k.loop(wave_start, count, span * team.in_flight, function(start)
    k.when(start:ne(wave_start), function()
      load(start + lane_start)
    end)
    each_chunk(function(values, distance, column)
      k.when(start:lt(count - distance), function()
        local words, position = quantize(target, values:get()), start + lane_start
        k.when(position:lt(count - distance), function()
          self:from(distance):keep(position + column * source.count, words)
        end)
      end)
    end)
  end)
  k.when(a.x_is_q8:ne(0), function()
    self:copy_q8(source, team)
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
