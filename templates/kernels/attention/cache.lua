-- K or V in its format: how it is fetched and decoded, and which 16-bit floats the matrix units get of it.
local halves = require "kernels.common.halves"
local k = require "lanegen.kernel"
local new_decoder = require "lanegen.kernel.decoder"
local realign = require "kernels.attention.realign"
local weights = require "kernels.common.weights"

local cache = {
  CHUNK = 8, -- channels in the widest access, as 16-bit floats
  RUN = 32, -- channels that a lane decodes at once, in a block format
}

---@alias lg.HalfKind "f16"|"bf16"

---Floats as an operand of a product. Where the target cuts instead of rounding, they come out `cache.loss` too small.
---@param target lg.Target
---@param kind lg.HalfKind
---@param floats lg.List
---@return lg.List words
function cache.cut(target, kind, floats)
  return (kind == "f16" and halves.f16_from_floats or halves.from_floats)(target, floats)
end

---@param target lg.Target
---@param kind lg.HalfKind
---@return number factor that repays what `cache.cut` loses on average
function cache.loss(target, kind)
  return kind == "f16" and target.f16_nudge or target.bf16_nudge
end

---The nearest 16-bit floats.
---@param target lg.Target
---@param kind lg.HalfKind
---@param floats lg.List
---@return lg.List words
function cache.round(target, kind, floats)
  if kind == "bf16" then
    return halves.rounded(target, floats)
  end
  return target.f16_nudge == 1 and halves.f16_from_floats(target, floats) or halves.join(k.to_f16(floats))
end

---The power of two at or below a magnitude, and its inverse. Both are normal floats.
---@param magnitude lg.Value
---@return lg.Value power
---@return lg.Value inverse
function cache.power_below(magnitude)
  local least, one, most = 0x00800000, 0x3f800000, 0x7e800000
  local bits = (magnitude:as_int() & 0x7f800000):max(least):min(most)
  return bits:as_f32(), (2 * one - bits):as_f32()
end

---Stores a group of 16-bit floats, as widely as its place allows.
---@param line lg.Value aligned to 16
---@param channel lg.Value of the first
---@param count integer
---@param words lg.List
function cache.store_halves(line, channel, count, words)
  if count % 2 == 0 and k.alignment(channel) >= 2 then
    return k.store_words(line + channel * 2, words, 2 * math.min(cache.CHUNK, k.alignment(channel)))
  end
  for i = 0, count - 1 do
    k.store(line + channel * 2 + 2 * i, words[i // 2 + 1]:bits(i % 2 * 16, 16), "u16")
  end
end

---@param group lg.LoweredGroup
---@return integer[] slots for each of its channels, from 0
function cache.slots(group)
  local slots = {}
  for slot, distance in ipairs(group.order) do
    slots[distance + 1] = slot - 1
  end
  return slots
end

---@class lg.Cache
---@field target lg.Target
---@field operand lg.PlanOperand
---@field decoder lg.Decoder
---@field stored? lg.HalfKind if its rows are plain 16-bit floats
---@field alignment integer of every unit, if rows are aligned so
local Cache = {}
Cache.__index = Cache

---@return lg.Expression condition its rows are whole units, and aligned for the widest loads that suit those
function Cache:is_regular()
  return weights.aligned(self.operand, self.alignment) & (self.operand.ne0 % self.decoder.unit_weights):eq(0)
end

---@param size any of a head
---@return any
function Cache:row_bytes(size)
  local format = self.decoder.format
  return size // format.block_weights * format.block_bytes + format.header_bytes
end

---Starts the loads of a run.
---@param place lg.Place
---@return lg.List raw
function Cache:fetch(place)
  return realign.fits(self.decoder) and realign.fetch(self.decoder, place) or self.decoder:fetch(place)
end

---@return integer count of what `fetch` gives
function Cache:raw_words()
  return realign.fits(self.decoder) and realign.words(self.decoder) or #self.decoder.pieces
end

---@param raw lg.List
---@param part lg.Operand
---@return lg.Run
function Cache:decode(raw, part)
  local decoder = self.decoder
  return decoder:decode(realign.fits(decoder) and realign.pieces(decoder, raw) or raw, part, decoder:global_tables(), 0)
end

---Fetches and decodes a run, of a row of any size and alignment.
---@param row lg.Value
---@param size lg.Value
---@param index lg.Value of the run in the row
---@param is_regular lg.Operand
---@return lg.Run
---@return lg.Value unit the channel that its groups count from
function Cache:read_run(row, size, index, is_regular)
  local decoder = self.decoder
  local part, unit = index % decoder.parts, index // decoder.parts
  local function fetch_any()
    local left = size - unit * decoder.unit_weights
    return self:fetch { row = row, unit = unit * decoder.unit_bytes, part = part, left = left }
  end
  local gains = decoder.ragged or self.alignment > decoder.format.alignment
  local raw = not gains and fetch_any() or k.either(is_regular, function()
    return self:fetch { row = row, unit = unit * decoder.unit_bytes, part = part, alignment = self.alignment }
  end, fetch_any, k.repeated(0, self:raw_words()))
  return self:decode(raw, part), unit * decoder.unit_weights
end

---@param group lg.LoweredGroup
---@return lg.List floats channel by channel; an odd count gains a zero
function Cache:floats(group)
  local floats, slots = self.decoder.floats(group):float(), cache.slots(group)
  return k.map(k.round_up(#slots, 2), function(i)
    return slots[i + 1] and floats[slots[i + 1] + 1] or k.value(0.0)
  end)
end

---A group in the kind that it is stored as, or else as bf16.
---@param run lg.Run
---@param group lg.LoweredGroup
---@return lg.List words channel by channel
function Cache:halves(run, group)
  local target, slots = self.target, cache.slots(group)
  if #slots % 2 == 1 then
    return halves.rounded(target, self:floats(group))
  end
  local words = self.stored and halves.stored({ group }, self.stored)
    or halves.from_run(target, setmetatable({ groups = { group } }, { __index = run }))
  return k.map(#slots // 2, function(pair)
    local low, high = slots[2 * pair + 1], slots[2 * pair + 2]
    if low % 2 == 0 and high == low + 1 then
      return words[low // 2 + 1]
    end
    local x, y = low % 2 * 2, high % 2 * 2 + 4
    return target.permute(words[low // 2 + 1], words[high // 2 + 1],
      k.join({ x, x + 1, y, y + 1 }, target.selector_bits))
  end)
end

---@param target lg.Target
---@param operand lg.PlanOperand
---@param format lg.Format
---@return lg.Cache
function cache.new(target, operand, format)
  local decoder =
    new_decoder(format, target, { weights = cache.RUN, float_weights = cache.CHUNK, use = "pairs", exact = true })
  local alignment = math.min(16, decoder.unit_bytes & -decoder.unit_bytes)
  local is_plain = format.header_bytes == 0 and decoder.unit_bytes == 2 * decoder.unit_weights
    and format.block_weights == 1
  return setmetatable({
    target = target, operand = operand, decoder = decoder,
    stored = is_plain and (halves.stored(decoder.groups, "f16") and "f16" or halves.stored(decoder.groups, "bf16")
      and "bf16") or nil,
    alignment = format.header_bytes > 0 and format.alignment or math.max(alignment, format.alignment),
  }, Cache)
end

return cache
