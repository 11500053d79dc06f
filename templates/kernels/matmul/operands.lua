-- What the matrix units are given for a format. It must keep as many bits as ggml's CPU backend does.
--
--   Weights          Operands
--   F32              both sides as two planes of bf16, which add up to them; three of the four products count
--   F16              f16, with a gain for each token
--   integer codes    bf16, if the target can make that by packed arithmetic; else f16, with gains for rows too
--   other floats     bf16
local gain = require "kernels.matmul.gain"
local halves = require "kernels.common.halves"
local k = require "lanegen.kernel"

---@class lg.Operands
---@field target lg.Target
---@field kind "f16"|"bf16"
---@field planes integer
---@field terms { weights: integer, activations: integer }[] the planes of each product, the smallest first
---@field shrinks boolean
---@field repayment number the factor that makes a sum the product, but for gains
local Operands = {}
Operands.__index = Operands

local ONE_TERM = { { weights = 1, activations = 1 } }
local THREE_TERMS = { { weights = 2, activations = 1 }, { weights = 1, activations = 2 }, ONE_TERM[1] }

-- Shrunk weights meet enlarged activations, so that neither small sums underflow nor large activations overflow.
local ENLARGE = 0x1p16

---@param run lg.Run
---@param plane integer
---@return lg.List words of that plane's pairs; not for rows that need gains
function Operands:weights(run, plane)
  if self.planes > 1 then
    return (select(plane, halves.split(self.target, assert(halves.stored(run.groups, "f32")):as_f32())))
  end
  return self.kind == "f16" and halves.stored(run.groups, "f16") or halves.from_run(self.target, run, self.shrinks)
end

---@param floats lg.List for f16, already multiplied by their gain
---@return lg.List[] planes of pairs
function Operands:activations(floats)
  local target = self.target
  if self.kind == "f16" then
    return { halves.join(k.to_f16(floats)) }
  end
  local high = halves.rounded(target, self.shrinks and floats * ENLARGE or floats)
  if self.planes == 1 then
    return { high }
  end
  -- Rounded and not cut, so that the product of the low planes, which is left out, has no sign of its own.
  return { high, halves.rounded(target, floats - high:fields(16, 2):as_bf16()) }
end

---@param sums lg.List a lane's, of one fragment or more
---@param scales lg.Value[] the `row_scale` of each of the lane's rows
---@return lg.List scales one for each sum
function Operands:scales_of_sums(sums, scales)
  local matrix, by_row = self.target.matrix, {}
  for i, row in ipairs(matrix.a_lines) do
    by_row[row] = scales[i]
  end
  return k.map(#sums, function(i)
    return by_row[matrix.sum_place(0, i % matrix.sums)]
  end)
end

---Makes one token's sums its products; not for rows that have gains.
---@param sums lg.List
---@param exponents? lg.Value of the tokens' gains, if the kind is f16
---@param token fun(): lg.Value its place among them
---@return lg.List
function Operands:repay(sums, exponents, token)
  if not exponents then
    return sums * self.repayment
  end
  return sums * gain.factor(-k.load(exponents + k.long(token()) * 4, "int"))
end

---@param decoder lg.Decoder
---@return lg.Operands
return function(decoder)
  local target, is_split = decoder.target, halves.stored(decoder.groups, "f32")
  local is_f16 = halves.stored(decoder.groups, "f16") or not decoder.is_float and not target.bf16_fma
  local shrinks = halves.shrinks(decoder)
  return setmetatable({
    target = target, kind = is_f16 and "f16" or "bf16", planes = is_split and 2 or 1,
    terms = is_split and THREE_TERMS or ONE_TERM,
    shrinks = shrinks, repayment = shrinks and 1 / (halves.SHRINK * ENLARGE) or 1,
  }, Operands)
end
