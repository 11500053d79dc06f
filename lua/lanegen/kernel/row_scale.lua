-- Takes the factors that come from a row's header out of a decoder's scales, for a kernel to apply to its sums. What is
-- left often has a small range, which makes the weights cheaper to convert.
local core = require "lanegen.core"
local k = require "lanegen.kernel"

---@param x lg.Value a float
---@param visit fun(factor: lg.Value)
local function each_factor(x, visit)
  local op, args = core.inspect(x)
  if op ~= "*" then
    return visit(x)
  end
  each_factor(args[1], visit)
  each_factor(args[2], visit)
end

---@param x lg.Value a float
---@param factor lg.Value
---@return lg.Value? rest none if it is no product with that factor
local function without(x, factor)
  if k.same(x, factor) then
    return k.value(1.0)
  end
  local op, args = core.inspect(x)
  for i = 1, (op == "*" or op == "negation") and #args or 0 do
    local rest = without(args[i], factor)
    if rest then
      return op == "*" and rest * args[3 - i] or -rest
    end
  end
end

---@param decoder lg.Decoder
---@param x lg.Value a function of the part
---@return boolean is_fixed it is the same for all runs of a row
local function is_fixed_in_row(decoder, x)
  local function at(part)
    return core.substitute({ x }, { decoder.part }, { part })[1]
  end
  for part = 0, decoder.format.rows * decoder.parts - 1 do
    if not k.same(at(part), at(part - part % decoder.parts)) then
      return false
    end
  end
  return true
end

---@param decoder lg.Decoder
---@param x lg.Value
---@return boolean is_of_header it is the one float that the header stores for a row
local function is_stored_in_header(decoder, x)
  local op, args = core.inspect(x)
  if not op:match "^as_" then
    return false
  end
  local inner, inner_args = core.inspect(args[1])
  local word = inner == "field" and inner_args[1] or args[1]
  for _, piece in ipairs(decoder.pieces) do
    if piece.in_header and k.same(piece.word, word) then
      return is_fixed_in_row(decoder, piece.variable)
    end
  end
  return false
end

---@param decoder lg.Decoder gains `row_scale`, if all of its weights have such a factor
return function(decoder)
  local factor
  each_factor(decoder.common_scale, function(x)
    factor = factor or is_stored_in_header(decoder, x) and x
  end)
  if not factor or decoder.is_float then
    return
  end
  for _, group in ipairs(decoder.groups) do
    if not without(group.scale, factor) or group.bias and not without(group.bias, factor) then
      return
    end
  end
  for _, group in ipairs(decoder.groups) do
    group.scale, group.bias = assert(without(group.scale, factor)), group.bias and without(group.bias, factor)
  end
  decoder.row_scale, decoder.common_scale = factor, assert(without(decoder.common_scale, factor))
end
