-- Activations quantized to int8 in workgroup memory, in their own order. Sixteen bytes of padding after every 128 keep
-- lanes that read runs apart in different banks.
local activations = require "kernels.matmul.activations"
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

---@param target lg.Target
---@param values lg.List a chunk
---@return lg.Value[] words its codes, then its window's scale
local function quantize(target, values)
  -- As ints, a NaN is the largest magnitude, and so reaches the result.
  local magnitudes = values:as_int() & 0x7fffffff
  local top = magnitudes[1]
  for i = 2, #magnitudes do
    top = top:max(magnitudes[i])
  end
  top = top:max(target.exchange(top, 1))
  top = top:max(target.exchange(top, 2)):max(k.value(0x1p-112):as_int())
  -- With 22 significant bits, magic * scale is exact.
  local scale = ((top:as_f32() * (1 / 127)):as_int() & -4):as_f32()
  local codes = k.fma(values, target.reciprocal(scale), int8.magic):as_int()
  local function bytes(...)
    return k.join({ ... }, target.selector_bits)
  end
  return k.map(CHUNK // 4, function(word)
    local low = target.permute(codes[4 * word + 1], codes[4 * word + 2], bytes(0, 4, 0, 4))
    local high = target.permute(codes[4 * word + 3], codes[4 * word + 4], bytes(0, 4, 0, 4))
    return target.permute(low, high, bytes(0, 1, 4, 5))
  end) .. scale:as_int()
end

---Fills this with `count` activations, in whole windows. A barrier must follow.
---@param target lg.Target
---@param a table<string, lg.Value>
---@param source { count: lg.Value, find: fun(position: lg.Value): lg.Value, lg.Value } gives a column and a place in it
---@param team { thread: lg.Value, threads: integer, in_flight: integer } whole waves, and each thread's chunks at once
function Quantized:fill(target, a, source, team)
  local span = team.threads * CHUNK
  local function keep(position, words)
    k.when(position:lt(source.count), function()
      k.store_words(self.codes + padded(position), { words[1], words[2] }, CHUNK)
      k.when((position % WINDOW):eq(0), function()
        k.store(self.scales + position // WINDOW * 4, words[3])
      end)
    end)
  end

  k.when(a.x_is_q8:ne(0), function()
    k.loop(team.thread * CHUNK, source.count, span, function(position)
      local column, at = source.find(position)
      local block = column + at // WINDOW * Q8_1.bytes
      local codes = k.load_words(block + position % WINDOW + Q8_1.codes_at, "int", 2, 4)
      keep(position, codes .. k.load(block, "u16"):as_f16():as_int())
    end)
  end, function()
    local wave_start = target.uniform(team.thread // target.wave) * target.wave * CHUNK
    k.loop(wave_start, source.count, span * team.in_flight, function(start)
      local positions = k.map(team.in_flight, function(i)
        return start + team.thread % target.wave * CHUNK + i * span
      end)
      local function load(alignment)
        return function()
          return k.map(team.in_flight, function(i)
            local column, at = source.find(positions[i + 1]:min(source.count - CHUNK))
            return k.load_words(column + at * 4, "float", CHUNK, alignment)
          end)
        end
      end
      local values = k.either(a.x_is_aligned:ne(0), load(16), load(4), k.repeated(0.0, team.in_flight * CHUNK))
      for i = 0, team.in_flight - 1 do
        k.when((start + i * span):lt(source.count), function()
          keep(positions[i + 1], quantize(target, k.list { table.unpack(values, i * CHUNK + 1, (i + 1) * CHUNK) }))
        end)
      end
    end)
  end)
end

---One group's activations, in the order of its slots.
---@param at lg.Value
---@param order integer[]
---@return lg.List words
---@return lg.Value scale
function Quantized:group(at, order)
  local count = k.ceildiv(#order, 4)
  local natural = k.load_words(self.codes + padded(at), "int", count, k.alignment(at))
  return k.map(count, function(word)
    return k.join(k.map(math.min(4, #order - 4 * word), function(byte)
      local distance = order[4 * word + byte + 1]
      return natural[distance // 4 + 1]:bits(distance % 4 * 8, 8)
    end), 8)
  end), k.load(self.scales + at // WINDOW * 4, "float")
end

return int8
