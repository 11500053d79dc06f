-- A decoded run times one token, in one lane: dot4 for integer codes, FMAs for floats. The token's side is a record of
-- words: its activations slot by slot, then for each group the few notes that the group's form calls for.
local int8 = require "kernels.matmul.int8"
local k = require "lanegen.kernel"

local dot = {}

local MAGIC, MAGIC_BITS = int8.magic, 0x4b400000

---@param number number
---@return boolean
local function is_power_of_two(number)
  return number ~= 0 and 2.0 ^ math.floor(math.log(math.abs(number), 2) + 0.5) == math.abs(number)
end

---The part of the scales that the token's notes carry. Only a modest power of two leaves them exact and in range.
---@param decoder lg.Decoder
---@return number
local function noted_constant(decoder)
  local constant = decoder.scale_constant
  return not decoder.is_float and is_power_of_two(constant) and constant <= 1 and constant >= 1 / 64 and constant or 1
end

---Whether a group's integer sum is small enough to start at the magic float's bits, which saves its conversion.
---@param group lg.LoweredGroup
---@return boolean
local function sums_as_float(group)
  local least, most = k.range(group.offset)
  local largest = math.max(math.abs(group.low + (least << group.shift)), math.abs(group.high + (most << group.shift)))
  return largest * 128 * #group.order < 1 << 22
end

---@param group lg.LoweredGroup
---@return boolean
local function has_offset(group)
  return k.constant(group.offset) ~= 0
end

---@param decoder lg.Decoder
---@return integer words in a record, a multiple of 4
function dot.record_words(decoder)
  local words = decoder.is_float and decoder.weights or 0
  for _, group in ipairs(decoder.is_float and {} or decoder.groups) do
    words = words + #group.values + 1 + (has_offset(group) and 1 or 0) + (group.bias and 1 or 0)
  end
  return k.round_up(words, 4)
end

---The record for one run of integer codes.
---@param decoder lg.Decoder
---@param quantized lg.Quantized
---@param run lg.Value counted from the start of `quantized`
---@param is_kept? boolean in registers, for a loop; the whole wave must then call this
---@return lg.List
function dot.record(decoder, quantized, run, is_kept)
  local codes, notes = k.list {}, k.list {}
  for i, at in ipairs(decoder:positions(run % decoder.parts)) do
    local group, sum = decoder.groups[i], k.value(0)
    local words, scale = quantized:group(decoder.target, run // decoder.parts * decoder.unit_weights + at, group.order)
    for _, word in ipairs(words) do
      sum = decoder.target.dot4(0x01010101, word, sum)
    end
    codes, notes = codes .. words, notes .. (scale * (noted_constant(decoder) / (1 << group.shift))):as_int()
    if has_offset(group) then
      local start, step = sums_as_float(group) and MAGIC_BITS or 0, sum << group.shift
      local note = k.constant(group.offset) and start + step * k.constant(group.offset) or step
      notes = notes .. (is_kept and decoder.target.remember and decoder.target.remember(note) or note)
    end
    if group.bias then
      notes = notes .. (scale * sum * decoder.bias_constant):as_int()
    end
  end
  return codes .. notes .. k.repeated(0, -(#codes + #notes) % 4)
end

---@param decoder lg.Decoder
---@param record lg.Value[]
---@param run lg.Run
---@return lg.Value[] products for each group, its codes times the activations
---@return lg.Value[] sums for each group with a bias, the sum of its activations
local function integer_products(decoder, record, run)
  local products, sums, word, note = {}, {}, 0, 0
  for _, group in ipairs(run.groups) do
    note = note + #group.values
  end
  local function next_note()
    note = note + 1
    return record[note]
  end
  for i, group in ipairs(run.groups) do
    local template = decoder.groups[i]
    local as_float, scale = sums_as_float(template), next_note():as_f32()
    local total = k.value(as_float and MAGIC_BITS or 0)
    if has_offset(template) then
      total = k.constant(template.offset) and next_note() or next_note():signed_bits(0, 24) * group.offset + total
    end
    for _, codes in ipairs(group.values) do
      word = word + 1
      total = decoder.target.dot4(codes, record[word], total, group.high > 127)
    end
    products[i] = as_float and k.fma(total:as_f32(), scale, scale * -MAGIC) or total * scale
    sums[i] = group.bias and next_note():as_f32()
  end
  return products, sums
end

---@param decoder lg.Decoder
---@param record lg.Value[]
---@param run lg.Run
---@return lg.Value[] products
---@return lg.Value[] sums
local function float_products(decoder, record, run)
  local products, sums, slot = {}, {}, 0
  for i, group in ipairs(run.groups) do
    for _, code in ipairs(group.values) do
      slot = slot + 1
      local x = record[slot]:as_f32()
      products[i] = products[i] and k.fma(code, x, products[i]) or code * x
      sums[i] = group.bias and (sums[i] and sums[i] + x or x)
    end
    sums[i] = sums[i] and sums[i] * decoder.bias_constant
  end
  return products, sums
end

---total + common * sum of (own * term). With few tokens `common` is applied once; with many, the products
---`common * own` are worth making first, since the tokens share them.
---@param total lg.Value
---@param common lg.Value
---@param terms { [1]: lg.Value, [2]: lg.Value }[]
---@param tokens integer
---@return lg.Value
local function add_scaled(total, common, terms, tokens)
  local partial
  for _, term in ipairs(terms) do
    if tokens >= #terms then
      total = k.fma(term[2], common * term[1], total)
    else
      partial = partial and k.fma(term[2], term[1], partial) or term[2] * term[1]
    end
  end
  return partial and k.fma(partial, common, total) or total
end

---@param decoder lg.Decoder
---@param run lg.Run
---@param record lg.Value[]
---@param total lg.Value
---@param tokens integer how many share this decoded run
---@return lg.Value total
function dot.accumulate(decoder, run, record, total, tokens)
  local products, sums = (decoder.is_float and float_products or integer_products)(decoder, record, run)
  local scaled, biased = {}, {}
  for i, group in ipairs(run.groups) do
    scaled[i] = { group.own_scale, products[i] }
    biased[#biased + 1] = sums[i] and { group.own_bias, sums[i] }
  end
  total = add_scaled(total, run.common_scale * (decoder.scale_constant / noted_constant(decoder)), scaled, tokens)
  return add_scaled(total, run.common_bias, biased, tokens)
end

return dot
