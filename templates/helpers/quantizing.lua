-- Steps that the formats' `encode` functions share. Each rounds exactly as ggml's reference quantizers do.
local quantizing = {}

---@param values lg.List
---@param combine fun(so_far: lg.Value, value: lg.Value): lg.Value
---@return lg.Value result of combining them in order
function quantizing.fold(values, combine)
  local result = values[1]
  for i = 2, #values do
    result = combine(result, values[i])
  end
  return result
end

---@param values lg.List
---@return lg.Value first of those with the greatest magnitude; +0 if all are zero
function quantizing.extreme(values)
  return quantizing.fold(lg.select(values[1]:abs():gt(0), values[1], 0.0) .. values, function(so_far, value)
    return lg.select(value:abs():gt(so_far:abs()), value, so_far)
  end)
end

---@param values any a list
---@return lg.Value
function quantizing.greatest(values)
  return quantizing.fold(values, function(so_far, value)
    return so_far:max(value)
  end)
end

---@param values lg.List
---@return lg.Value
function quantizing.sum(values)
  return quantizing.fold(values, function(so_far, value)
    return so_far + value
  end)
end

---@param scale lg.Value
---@return lg.Value inverse or 0, for a block of zeros
function quantizing.inverse(scale)
  return lg.select(scale:eq(0), 0.0, 1 / scale)
end

---@param x any a list
---@return lg.List ints nearest, and halves away from zero
function quantizing.round(x)
  local under_half = 0x1.fffffep-2 -- a whole half would carry the float just below it up too
  return (x + lg.select(x:lt(0), -under_half, under_half)):int()
end

---Codes of `bits` bits about zero, with the extreme weight at the most negative.
---@param x lg.List
---@param bits integer
---@return lg.List codes
---@return lg.Value scale
function quantizing.centred(x, bits)
  local zero = 1 << bits - 1
  local scale = quantizing.extreme(x) / -zero
  return (x * quantizing.inverse(scale) + (zero + 0.5)):int():min(2 * zero - 1), scale
end

---Codes of `bits` bits from the least weight to the greatest.
---@param x lg.List
---@param bits integer
---@return lg.List codes
---@return lg.Value scale
---@return lg.Value least
function quantizing.above_least(x, bits)
  local least = quantizing.fold(x, function(so_far, value)
    return lg.select(value:lt(so_far), value, so_far)
  end)
  local greatest = quantizing.fold(x, function(so_far, value)
    return lg.select(value:gt(so_far), value, so_far)
  end)
  local top = (1 << bits) - 1
  local scale = (greatest - least) / top
  return ((x - least) * quantizing.inverse(scale) + 0.5):int():min(top), scale, least
end

---Codes of the nearest of some ascending levels, with the extreme weight at the first. The scale is then the one with
---the least error, in which each weight counts by its square.
---@param x lg.List
---@param levels any a codebook
---@return lg.List codes
---@return lg.Value scale
function quantizing.to_levels(x, levels)
  local extreme = quantizing.extreme(x)
  local scaled, is_zero = x * (1 / (extreme / levels[0])), extreme:abs():lt(1e-15)
  local codes = 0 ---@type any
  for i = 1, #levels - 1 do
    codes = codes + scaled:ge((levels[i - 1] + levels[i]) / 2):int()
  end
  local level = levels[codes]:float()
  local products, squares = quantizing.sum(x * x * level * x), quantizing.sum(x * x * level * level)
  return lg.select(is_zero, 0, codes), lg.select(~is_zero & squares:gt(0), products / squares, 0.0)
end

---The inverse of packing.nibbles: the low four bits of 32 codes, as sixteen bytes.
---@param codes lg.List
---@return lg.List
function quantizing.nibbles(codes)
  return lg.map(16, function(i)
    return codes[i + 1] & 15 | (codes[i + 17] & 15) << 4
  end)
end

return quantizing
