-- Pairs of 16-bit floats, for the matrix units. Bf16 has f32's range; f16 is finer, and needs a gain.
local core = require "lanegen.core"
local k = require "lanegen.kernel"

local halves = { UNSHRINK = 0x1p33 } -- the factor that repays a shrunk run

local BYTES = 0x01010101
local BF16_128 = 0x43 -- the high byte of 128: with a low byte n below 128, that is 128 + n
local BF16_ONES, BF16_MINUS_ONES, BF16_MINUS_ZEROS = 0x3f803f80, 0xbf80bf80, 0x80008000

---@param target lg.Target
---@param x lg.Value
---@return lg.Value word with that float in each half
local function both(target, x)
  return target.bf16_pair(x, x)
end

---A byte becomes a bf16 by a permute and an exact subtraction; one packed FMA then scales two.
---@param target lg.Target
---@param group lg.LoweredGroup
---@return lg.List
local function by_packed_arithmetic(target, group)
  local words, offset = k.list(group.values), group.offset * (1 << group.shift)
  local is_wide = group.low < -64 or (group.low < 0 and group.high > 63)
  if group.low < 0 and not is_wide then
    words, offset = (words ~ 0x40 * BYTES) & 0x7f * BYTES, offset - 64
  end
  local least, most = k.range(offset)
  local offset_is_exact = not is_wide and least >= -128 and most <= 128
  local scale, bias = group.scale / (1 << group.shift), group.bias
  if not offset_is_exact and k.constant(offset) ~= 0 then
    bias = k.fma(offset, scale, bias or 0)
  end
  local function widen(word, half)
    return target.permute(BF16_128 * BYTES, word, k.join({ 2 * half + 4, 0, 2 * half + 5, 0 }, target.selector_bits))
  end
  return k.map(#group.order // 2, function(pair)
    local word, half = words[pair // 2 + 1], pair % 2
    local codes
    if is_wide then -- the sign bit picks 128 or 256 to subtract
      codes = target.bf16_fma(widen(word & 0x80 * BYTES, half), BF16_MINUS_ONES, widen(word & 0x7f * BYTES, half))
    else
      codes = target.bf16_fma(widen(word, half), BF16_ONES,
        both(target, ((offset_is_exact and offset or k.value(0)) - 128):float()))
    end
    return target.bf16_fma(codes, both(target, scale), bias and both(target, bias) or BF16_MINUS_ZEROS)
  end)
end

---A byte under a zero byte is a subnormal bf16, `n * 2^-133`, which one packed FMA scales and offsets. The scale cannot
---make up all of that power of two, so the weights come out 2^-33 of their value.
---@param target lg.Target
---@param run lg.Run
---@param group lg.LoweredGroup
---@return lg.List
local function by_subnormals(target, run, group)
  local words, offset = k.list(group.values), group.offset * (1 << group.shift)
  if group.low < 0 then -- the offset's rounding shows in every weight, so it is kept small
    local half = 1
    while group.low < -half or group.high >= half do
      half = 2 * half
    end
    words, offset = (words ~ half * BYTES) & (2 * half - 1) * BYTES, offset - half
  end
  local scale = group.own_scale * (run.common_scale * (run.scale_constant * 0x1p100 / (1 << group.shift)))
  local bias = group.bias and group.own_bias * (run.common_bias * (run.bias_constant / halves.UNSHRINK))
  local addend, fixed = bias and both(target, bias) or BF16_MINUS_ZEROS, k.constant(offset)
  if fixed and fixed < 0 and fixed > -256 then
    addend = target.bf16_fma((0x8000 - fixed) * 0x10001, both(target, scale), addend) -- the offset is a subnormal too
  elseif fixed ~= 0 then
    addend = both(target, k.fma(scale, offset * 0x1p-133, bias or -0.0))
  end
  return k.map(#group.order // 2, function(pair)
    local low = pair % 2 * 2
    local codes = target.permute(words[pair // 2 + 1], 0, k.join({ low, 4, low + 1, 4 }, target.selector_bits))
    return target.bf16_fma(codes, both(target, scale), addend)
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

---@param group lg.LoweredGroup of integer codes
---@param gain lg.Value
---@return lg.Value bound on its weights' magnitudes under that gain, whatever the codes are
local function bound(group, gain)
  local least, most = group.offset + group.low // (1 << group.shift), group.offset + group.high // (1 << group.shift)
  local code, scale = most:max(-least):float(), (group.scale * gain):abs()
  return group.bias and k.fma(code, scale, (group.bias * gain):abs()) or code * scale
end

---@param bits lg.Value[] of 16-bit floats
---@return lg.List words
function halves.join(bits)
  return k.map(#bits // 2, function(pair)
    return k.join({ bits[2 * pair + 1], bits[2 * pair + 2] }, 16)
  end)
end

---@param target lg.Target
---@param floats lg.Value[] already multiplied by `bf16_gain`; an odd one at the end is left out
---@return lg.List words
function halves.from_floats(target, floats)
  return k.map(#floats // 2, function(pair)
    return target.bf16_pair(floats[2 * pair + 1], floats[2 * pair + 2])
  end)
end

---@param groups lg.LoweredGroup[]
---@param kind "f16"|"bf16"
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
  return halves.join(bits)
end

---A run's weights as bf16.
---@param target lg.Target
---@param run lg.Run
---@param shrink? boolean give 2^-33 of each weight, which is faster; only if `decoder:shrinks()`
---@return lg.List words word `i` holds slots `2i` and `2i + 1`
function halves.from_run(target, run, shrink)
  if shrink then
    return k.map(#run.groups, function(i)
      return by_subnormals(target, run, run.groups[i + 1])
    end)
  end
  local words, waiting = k.list {}, k.list {}
  for _, group in ipairs(run.groups) do
    local whole_pairs = #waiting == 0 and #group.order % 2 == 0
    local direct = whole_pairs
      and (halves.stored({ group }, "bf16") or group.offset and target.bf16_fma and by_packed_arithmetic(target, group))
    local floats = waiting .. (direct and k.list {} or as_floats(target, group, target.bf16_gain))
    words = words .. (direct or halves.from_floats(target, floats))
    waiting = k.list { floats[#floats % 2 == 1 and #floats or 0] }
  end
  return words
end

---@param target lg.Target
---@param floats lg.List already multiplied by `f16_gain`
---@return lg.List words
function halves.f16_from_floats(target, floats)
  return k.map(#floats // 2, function(pair)
    return target.f16_pair(floats[2 * pair + 1], floats[2 * pair + 2])
  end)
end

---A run's weights as f16.
---@param target lg.Target
---@param run lg.Run of integer codes
---@param factor lg.Value for every weight
---@return lg.List words as for `from_run`
---@return lg.List bounds on the magnitudes that they hold, one for each group
function halves.f16_from_run(target, run, factor)
  local floats, bounds, gain = k.list {}, k.list {}, factor * target.f16_gain
  for _, group in ipairs(run.groups) do
    floats, bounds = floats .. as_floats(target, group, gain), bounds .. bound(group, gain)
  end
  return halves.f16_from_floats(target, floats), bounds
end

local F32_EXPONENT, F32_AS_BF16 = 0x7f800000, -0x10000 -- masks
---@param items lg.Value[] an odd one at the end is left out
---@param pair fun(low: lg.Value, high: lg.Value): lg.Value
---@return lg.List words
local function in_pairs(items, pair)
  return k.map(#items // 2, function(i)
    return pair(items[2 * i + 1], items[2 * i + 2])
  end)
end

---The nearest bf16s, also on a target whose conversion cuts. There it costs two instructions a value.
---@param target lg.Target
---@param floats lg.List
---@return lg.List words
function halves.rounded(target, floats)
  if target.bf16_gain ~= 1 then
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

return halves
