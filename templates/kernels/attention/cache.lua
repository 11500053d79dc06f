-- K or V, on its way from its format to lines of 16-bit floats in workgroup memory. A line keeps the decoder's slot
-- order; Q is put in that order, and the result is taken out of it.
local halves = require "kernels.common.halves"
local k = require "lanegen.kernel"
local new_decoder = require "lanegen.kernel.decoder"
local realign = require "kernels.attention.realign"

local LINE = 128 -- bytes that one prefetch brings

---@class lg.Cache
---@field target lg.Target
---@field operand lg.PlanOperand
---@field decoder lg.Decoder
---@field kind "f16"|"bf16" halves stay as they are; all else becomes bf16, which has f32's range
---@field alignment integer of every unit, if rows are aligned so
---@field gains_by_alignment boolean
local Cache = {}
Cache.__index = Cache

---Floats as the other operand of a product with this cache.
---@param floats lg.List
---@return lg.List words
function Cache:pack(floats)
  if self.kind == "f16" then
    return halves.join(k.to_f16(floats))
  end
  return k.map(#floats // 2, function(i)
    return self.target.bf16_pair(floats[2 * i + 1] * self.target.bf16_gain, floats[2 * i + 2] * self.target.bf16_gain)
  end)
end

---@param words lg.Value[]
---@return lg.Value condition none is infinite or NaN
function Cache:is_finite(words)
  local exponents = self.kind == "f16" and 0x7c007c00 or 0x7f807f80
  local carries = k.value(0)
  for _, word in ipairs(words) do
    carries = carries | (word & exponents) + (0x80008000 - exponents)
  end
  return (carries & 0x80008000):eq(0)
end

---@param slot lg.Value
---@return lg.Value position in the head
function Cache:position(slot)
  local stored, unit = self.decoder:slot_table(), self.decoder.unit_weights
  return stored and slot - slot % unit + k.load(stored + slot % unit * 2, "u16") or slot
end

---The rows of one head.
---@class lg.CacheHead
---@field rows lg.Value
---@field stride lg.Value
---@field size lg.Value
---@field padded_size integer

---@param shape lg.AttentionShape
---@param head lg.CacheHead
---@param first lg.Value a tile's first key
---@param last lg.Value
function Cache:prefetch(shape, head, first, last)
  local decoder, thread = self.decoder, self.target.thread() % shape.threads
  local lines = k.ceildiv(head.padded_size // decoder.unit_weights * decoder.unit_bytes, LINE)
  local row_bytes = head.size:max(0) // decoder.unit_weights * decoder.unit_bytes
  for start = 0, shape.keys * lines - 1, shape.threads do
    local key, offset = (thread + start) // lines, (thread + start) % lines * LINE
    k.when(key:le((last - first):min(shape.keys - 1)) & offset:lt(row_bytes), function()
      self.target.prefetch(head.rows + k.long(first + key) * head.stride + offset)
    end)
  end
end

---A head's rows, a tile at a time. Each thread holds its runs of the next tile in registers.
---@class lg.CacheStream
---@field fetch fun(first: lg.Value) keys past the last repeat it, and so do runs past the head's end
---@field decode fun(take: fun(key: lg.Value, offset: lg.Value, words: lg.List)) `offset` is in bytes along the line

---@param shape lg.AttentionShape
---@param head lg.CacheHead
---@param last lg.Value
---@return lg.CacheStream
function Cache:stream(shape, head, last)
  local decoder, thread = self.decoder, self.target.thread() % shape.threads
  local runs, realigns = head.padded_size // decoder.weights, realign.fits(decoder)
  local shares = {}
  for first = 0, shape.keys * runs - 1, shape.threads do
    local index = thread + first
    local run = (index % runs):min(head.size:max(decoder.weights) // decoder.weights - 1)
    shares[#shares + 1] = {
      key = index // runs, offset = index % runs * (2 * decoder.weights),
      unit = run // decoder.parts, part = run % decoder.parts,
    }
  end

  local stream = {}
  function stream.fetch(first)
    first = first:min(last)
    local tile = self.target.pin_uniform(head.rows + k.long(first) * head.stride)
    for _, share in ipairs(shares) do
      local row = share.key:min((last - first):min(shape.keys - 1)) * head.stride
      local place = {
        row = tile, header = tile + row, unit = row + share.unit * decoder.unit_bytes, part = share.part,
        alignment = not shape.unaligned and self.alignment or nil,
      }
      local raw = realigns and realign.fetch(decoder, place) or decoder:fetch(place)
      share.raw = share.raw or k.variables(raw)
      share.raw:set(raw)
    end
  end
  function stream.decode(take)
    for _, share in ipairs(shares) do
      k.when(share.key:lt(shape.keys), function()
        local raw = realigns and realign.pieces(decoder, share.raw:get()) or share.raw:get()
        local run = decoder:decode(raw, share.part, decoder:global_tables(), 0)
        take(share.key, share.offset, halves.stored(run.groups, "f16") or halves.from_run(self.target, run))
      end)
    end
  end
  return stream
end

---@param target lg.Target
---@param operand lg.PlanOperand
---@param format lg.Format
---@return lg.Cache
return function(target, operand, format)
  local decoder = new_decoder(format, target, { weights = 32, float_weights = 8, use = "pairs" })
  local alignment = math.min(16, decoder.unit_bytes & -decoder.unit_bytes)
  alignment = format.header_bytes > 0 and format.alignment or math.max(alignment, format.alignment)
  return setmetatable({
    target = target, operand = operand, decoder = decoder,
    kind = halves.stored(decoder.groups, "f16") and "f16" or "bf16",
    alignment = alignment, gains_by_alignment = alignment > format.alignment,
  }, Cache)
end
