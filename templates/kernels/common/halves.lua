-- Turns weights and activations into pairs of 16-bit floats, for the matrix units. Bf16 has f32's range and 8 bits;
-- f16 has 11 bits, and needs a gain.
--
-- A weight may be rounded, but only by a share of its own value. An error that a whole group shares, such as that of a
-- rounded bias, adds up over activations of one sign. So what is subtracted from a code is always subtracted exactly,
-- before the scale is applied. These are the ways from a group of integer codes to bf16:
--
--   by_subnormals   a permute and one packed FMA a pair; for codes that lie a power of two above their values
--   by_picking      a dot product and a permute; for codes of two bits with a bias
--   by_centring     a permute and two packed FMAs; for any other offset or bias. It has a wide form, for whole bytes
--   as_floats       each weight in f32, rounded last; for the rest, and for targets without packed arithmetic
local core = require "lanegen.core"
local k = require "lanegen.kernel"

local halves = { SHRINK = 0x1p-33 } -- what `by_subnormals` leaves of a weight

local BYTES, HALVES = 0x01010101, 0x00010001 -- a one in each
local SUBNORMAL_STEP = 0x1p-133 -- of bf16: a byte under a zero byte is that many steps
local WIDE_STEP = SUBNORMAL_STEP * 0x1p127
local SCALE_ROOM = 0x1p27 -- a smaller scale stays finite when it makes up all but SHRINK of that step
local SMALL_STEP = 1 / 16
local BF16_128 = 0x43 -- the high byte of 128: with a low byte n below 128, that is 128 + n
local BF16_SIGN, BF16_ONE, BF16_TOP_POWER = 0x8000, 0x3f80, 0x7f00 -- the last is 2^127
local ROUNDER = 0x1.8p23 -- a small f32 that is added to this becomes whole
local ONES, MINUS_ZEROS = BF16_ONE * HALVES, BF16_SIGN * HALVES
local F32_EXPONENT, F32_AS_BF16 = 0x7f800000, -0x10000 -- masks

---@param items lg.Value[] an odd one at the end is left out
---@param pair fun(low: lg.Value, high: lg.Value): lg.Value
---@return lg.List words
local function in_pairs(items, pair)
  return k.map(#items // 2, function(i)
    return pair(items[2 * i + 1], items[2 * i + 2])
  end)
end

---@param bits lg.Value[] of 16-bit floats
---@return lg.List words
function halves.join(bits)
  return in_pairs(bits, function(low, high)
    return k.join({ low, high }, 16)
  end)
end

---@param target lg.Target
---@param floats lg.Value[] already multiplied by `bf16_nudge`
---@return lg.List words
function halves.from_floats(target, floats)
  return in_pairs(floats, target.bf16_pair)
end

---@param target lg.Target
---@param floats lg.Value[] already multiplied by `f16_nudge`
---@return lg.List words
function halves.f16_from_floats(target, floats)
  return in_pairs(floats, target.f16_pair)
end

---The nearest bf16s, also on a target whose conversion cuts. There it costs two instructions a value.
---@param target lg.Target
---@param floats lg.List
---@return lg.List words
function halves.rounded(target, floats)
  if target.bf16_nudge ~= 1 then
    local power = (floats:as_int() & (F32_EXPONENT | 1 << 31)):as_f32()
    floats = k.fma(power, 0x1p-8, floats) -- half of bf16's last place
  end
  return halves.from_floats(target, floats)
end

---Each float as the sum of two bf16s, which keeps 16 of its bits. The first is cut, and so never overflows.
---@param target lg.Target
---@param floats lg.List
---@return lg.List high words
---@return lg.List low words
function halves.split(target, floats)
  local bits = floats:as_int()
  local high = in_pairs(bits, function(low, high)
    return target.permute(low, high, k.join({ 2, 3, 6, 7 }, target.selector_bits))
  end)
  return high, halves.rounded(target, floats - (bits & F32_AS_BF16):as_f32())
end

---@param groups lg.LoweredGroup[]
---@param kind "f16"|"bf16"|"f32"
---@return lg.List? words if every weight is stored as that kind of float, with no scale or bias
function halves.stored(groups, kind)
  local bits = {}
  for _, group in ipairs(groups) do
    for _, code in ipairs(group.values) do
      local op, args = core.inspect(code)
      if op ~= "as_" .. kind or group.bias or not k.same(group.scale, 1.0) then
        return nil
      end
      bits[#bits + 1] = args[1]
    end
  end
  return kind == "f32" and k.list(bits) or halves.join(bits)
end

---@param target lg.Target
---@param x lg.Value
---@return lg.Value word with that float in each half
local function both(target, x)
  return target.bf16_pair(x, x)
end

---@param target lg.Target
---@param word lg.Value
---@param pair integer its lower or upper two bytes, as this is even or odd
---@param above integer a byte to put above each
---@return lg.Value word
local function widen(target, word, pair, above)
  local low = pair % 2 * 2
  return target.permute(word, above * BYTES, k.join({ low, 4, low + 1, 4 }, target.selector_bits))
end

---Bytes that were loaded one or two at a time never become a word.
---@param target lg.Target
---@param group lg.LoweredGroup
---@param words lg.List of its bytes
---@param pair integer
---@param above integer as for `widen`
---@return lg.Value word
local function widened_pair(target, group, words, pair, above)
  local word, first = words[pair // 2 + 1], pair % 2 * 16
  if group.bytes_a_load == 1 then
    return word:bits(first, 8) + (word:bits(first + 8, 8) << 16) + (above * HALVES << 8)
  end
  return group.bytes_a_load == 2 and widen(target, word:bits(first, 16), 0, above) or widen(target, word, pair, above)
end

---@param group lg.LoweredGroup of integer codes
---@return lg.List words of unsigned bytes
---@return lg.Value offset a weight is `(byte + offset) * scale / 2^shift + bias`
---@return integer high the greatest byte
local function unsigned_bytes(group)
  local words, offset = k.list(group.values), group.offset * (1 << group.shift)
  if group.low >= 0 then
    return words, offset, group.high
  end
  local lift = 1
  while group.low < -lift or group.high >= lift do
    lift = 2 * lift
  end
  return (words ~ lift * BYTES) & (2 * lift - 1) * BYTES, offset - lift, group.high + lift
end

---@param x lg.Value a float
---@return number bound on its magnitude, for any finite data
local function magnitude(x)
  local op, args = core.inspect(x)
  if op == "constant" then
    return math.abs(assert(k.float_constant(x)))
  elseif op == "float" then
    local low, high = k.range(args[1])
    return math.max(-low, high)
  elseif op == "*" or op == "negation" then
    return magnitude(args[1]) * (args[2] and magnitude(args[2]) or 1)
  end
  return op == "as_f16" and 65504 or math.huge
end

---Whether `by_subnormals` suits every group. Offset times scale must be a bf16, so the offset is a power of two.
---@param decoder lg.Decoder
---@return boolean
function halves.shrinks(decoder)
  if not decoder.target.bf16_fma or decoder.is_float then
    return false
  end
  for _, group in ipairs(decoder.groups) do
    local lift = k.constant(-select(2, unsigned_bytes(group)))
    local is_exact = lift and lift >= 0 and lift < 256 and lift & lift - 1 == 0
    if not is_exact or group.bias or #group.order % 2 ~= 0 or magnitude(group.scale) >= SCALE_ROOM then
      return false
    end
  end
  return magnitude(decoder.common_scale) * math.abs(decoder.scale_constant) < SCALE_ROOM
end

---A byte is read as a subnormal, and one packed FMA scales and offsets two. The scale cannot make up all of a
---subnormal's step, so the weights come out shrunk.
---@param target lg.Target
---@param run lg.Run
---@param group lg.LoweredGroup
---@return lg.List words
local function by_subnormals(target, run, group)
  local words, offset = unsigned_bytes(group)
  local constant = run.scale_constant * (halves.SHRINK / SUBNORMAL_STEP) / (1 << group.shift)
  local scale, lift = both(target, group.own_scale * (run.common_scale * constant)), k.constant(-offset)
  local addend = lift == 0 and MINUS_ZEROS or target.bf16_fma((BF16_SIGN | lift) * HALVES, scale, MINUS_ZEROS)
  return k.map(#group.order // 2, function(pair)
    return target.bf16_fma(widened_pair(target, group, words, pair, 0), scale, addend)
  end)
end

---Four weights fit two words. They are worked out once, in f32, and a permute picks each pair of them.
---@param target lg.Target
---@param group lg.LoweredGroup
---@return lg.List? words none if the codes have more than two bits
local function by_picking(target, group)
  local words, offset, high = unsigned_bytes(group)
  if high >> group.shift > 3 or not group.bias or not target.dot2_unsigned or target.selector_bits ~= 4 then
    return nil
  end
  local weights = halves.from_floats(target, k.map(4, function(code)
    return k.fma(code + offset / (1 << group.shift), group.scale, group.bias)
  end))
  return k.map(#group.order // 2, function(pair)
    -- Code n picks bytes 2n and 2n + 1.
    local selectors = target.dot2_unsigned(0x22000022, words[pair // 2 + 1] >> group.shift, pair % 2, 0x1010)
    return target.permute(weights[1], weights[2], selectors)
  end)
end

---A byte under 128 is read as 128 more. One packed FMA subtracts the centre, the whole number whose weight is nearest
---to zero, and is exact. A second one scales, and adds that weight: at most half a step, or else the least of them all.
---@param target lg.Target
---@param group lg.LoweredGroup
---@return lg.List? words none if the bytes or the offset are too large
local function by_centring(target, group)
  local words, offset, high = unsigned_bytes(group)
  local least, most = k.range(offset)
  if high >= 128 or least < -128 or most > 128 then
    return nil
  end
  local scale = group.scale / (1 << group.shift)
  local minus_centre, factor, addend = both(target, (offset - 128):float()), both(target, scale), k.value(MINUS_ZEROS)
  if group.bias then
    -- The low half of this float's bits is the bf16 of -128, less the centre.
    local rounder = 0x1p23 + (BF16_SIGN | BF16_128 << 8)
    local share = target.saturated_fma(group.bias, target.reciprocal(scale * -127), offset * (-1 / 127))
    local centre = k.fma(share, 127, rounder)
    local pair = target.bf16_pair(scale, k.fma(centre + (offset - rounder), scale, group.bias))
    minus_centre = target.half_twice(centre:as_int(), 0)
    factor, addend = target.half_twice(pair, 0), target.half_twice(pair, 1)
  end
  return k.map(#group.order // 2, function(pair)
    local centred = target.bf16_fma(widened_pair(target, group, words, pair, BF16_128), ONES, minus_centre)
    return target.bf16_fma(centred, factor, addend)
  end)
end

---As `by_centring`, for any byte. It is read as a subnormal, and the first FMA makes that a 64th of a step.
---@param target lg.Target
---@param group lg.LoweredGroup
---@return lg.List? words none if the offset is too large
local function by_wide_centring(target, group)
  local words, offset = unsigned_bytes(group)
  local least, most = k.range(offset)
  if least < -256 or most > 256 then
    return nil
  end
  local scale, minus_centre, addend = group.scale / (1 << group.shift), offset:float(), k.value(MINUS_ZEROS)
  if group.bias then
    minus_centre = k.fma(group.bias, target.reciprocal(scale), offset):min(0):max(-255) + ROUNDER - ROUNDER
    addend = both(target, k.fma(offset - minus_centre, scale, group.bias))
  end
  return k.map(#group.order // 2, function(pair)
    local bytes = widened_pair(target, group, words, pair, 0)
    local centred = target.bf16_fma(bytes, BF16_TOP_POWER * HALVES, both(target, minus_centre * WIDE_STEP))
    return target.bf16_fma(centred, both(target, scale / WIDE_STEP), addend)
  end)
end

---@param target lg.Target
---@param group lg.LoweredGroup
---@param gain lg.Operand
---@return lg.List weights times the gain
local function as_floats(target, group, gain)
  local scale, bias = group.scale * gain, group.bias and group.bias * gain
  local codes = k.list(group.values)
  if group.offset then
    local lift = group.low < 0 and 128 or 0 -- only unsigned bytes convert in one instruction
    local offset, words = group.offset * (1 << group.shift) - lift, codes
    scale = scale / (1 << group.shift)
    if k.constant(offset) ~= 0 then
      bias = k.fma(offset, scale, bias or 0)
    end
    codes = k.map(#group.order, function(slot)
      return target.pin(words[slot // 4 + 1] ~ lift * BYTES):bits(slot % 4 * 8, 8):float()
    end)
  end
  return bias and k.fma(codes, scale, bias) or codes * scale
end

---A run's weights as bf16.
---@param target lg.Target
---@param run lg.Run
---@param shrink? boolean give `SHRINK` of each weight, which is faster; only if `shrinks` allows
---@return lg.List words word `i` holds slots `2i` and `2i + 1`
function halves.from_run(target, run, shrink)
  if shrink then
    return k.map(#run.groups, function(i)
      return by_subnormals(target, run, run.groups[i + 1])
    end)
  end
  local words, waiting = k.list {}, k.list {} -- a group of an odd size leaves a weight waiting for its pair
  for _, group in ipairs(run.groups) do
    -- A small step times a scale of f32's range could leave bf16's, where the weights themselves do not.
    local step = magnitude(group.scale) == math.huge and math.abs(run.scale_constant) or 1
    local packed = #waiting == 0 and #group.order % 2 == 0 and (halves.stored({ group }, "bf16")
      or group.offset and target.bf16_fma and (by_picking(target, group)
        or step >= SMALL_STEP and by_centring(target, group)
        or step / WIDE_STEP >= SMALL_STEP and by_wide_centring(target, group)))
    local floats = waiting .. (packed and k.list {} or as_floats(target, group, target.bf16_nudge))
    words = words .. (packed or halves.from_floats(target, floats))
    waiting = k.list { floats[#floats % 2 == 1 and #floats or 0] }
  end
  return words
end

---@param group lg.LoweredGroup of integer codes
---@param gain lg.Value
---@return lg.Value bound on its weights' magnitudes under that gain, whatever the codes are
local function bound(group, gain)
  local least, most = group.offset + group.low // (1 << group.shift), group.offset + group.high // (1 << group.shift)
  local code, scale = most:max(-least):float(), (group.scale * gain):abs()
  return group.bias and k.fma(code, scale, (group.bias * gain):abs()) or code * scale
end

---A run's weights as f16.
---@param target lg.Target
---@param run lg.Run of integer codes
---@param factor lg.Value for every weight
---@return lg.List words as for `from_run`
---@return lg.List bounds on the magnitudes that they hold, one for each group
function halves.f16_from_run(target, run, factor)
  local floats, bounds, gain = k.list {}, k.list {}, factor * target.f16_nudge
  for _, group in ipairs(run.groups) do
    floats, bounds = floats .. as_floats(target, group, gain), bounds .. bound(group, gain)
  end
  return halves.f16_from_floats(target, floats), bounds
end

return halves
