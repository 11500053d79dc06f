-- The functions of floats that formulas are written in. Each takes values or lists alike, is right to a few units in
-- the last place unless it says otherwise, and keeps a NaN.
local k = require "lanegen.kernel"
local list = require "lanegen.format.list"

---@param x any
---@param coefficients number[] highest power first
---@return any
local function polynomial(x, coefficients)
  local sum = coefficients[1] + 0.0 ---@type any
  for i = 2, #coefficients do
    sum = k.fma(sum, x, coefficients[i] + 0.0)
  end
  return sum
end

---@param callee fun(...: any): lg.Value
---@return fun(...: any): any
local function on_each(callee)
  return function(...)
    return list.each(callee, ...)
  end
end

-- The turns in a radian, as the sum of two floats.
local TURNS = string.unpack("f", string.pack("f", 0.5 / math.pi))
local TURNS_REST = 0.5 / math.pi - TURNS

---@param target? lg.Target
---@return table<string, function>
return function(target)
  local maths = { fma = k.fma }
  for _, name in ipairs { "floor", "ceil", "trunc", "round", "sqrt" } do
    maths[name] = on_each(k.pure("llvm." .. name .. ".f32", "f32(f32)"))
  end
  -- These take a subnormal for zero; log2 is right to 2^-22 near 1.
  for _, name in ipairs { "exp2", "log2", "reciprocal", "rsqrt" } do
    maths[name] = on_each(function(x)
      return (target --[[@as lg.Target]])[name](x)
    end)
  end
  local nearest = on_each(k.pure("llvm.rint.f32", "f32(f32)"))
  local with_sign = on_each(k.pure("llvm.copysign.f32", "f32(f32,f32)"))

  function maths.exp(x)
    return maths.exp2(x * k.LOG2_E)
  end

  function maths.log(x)
    return maths.log2(x) * math.log(2)
  end

  function maths.expm1(x)
    local near_zero = x * polynomial(x, { 1 / 5040, 1 / 720, 1 / 120, 1 / 24, 1 / 6, 1 / 2, 1 })
    return k.select(x:abs():lt(0.35), near_zero, maths.exp(x) - 1)
  end

  function maths.tanh(x)
    local grown = maths.expm1(2 * x:abs())
    return with_sign(k.select(x:abs():gt(10), 1.0, grown * maths.reciprocal(grown + 2)), x)
  end

  function maths.sigmoid(x)
    return maths.reciprocal(1 + maths.exp(-x))
  end

  -- Formula 7.1.26 of Abramowitz and Stegun, which is right to 2e-7.
  function maths.erfc(x)
    local t = maths.reciprocal(k.fma(x:abs(), 0.3275911, 1.0))
    local tail = t * polynomial(t, { 1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592 })
      * maths.exp(-x * x)
    return k.select(x:lt(0), 2 - tail, tail)
  end

  ---The cosine and sine of x times y. Whole turns come off before the product is rounded, so an angle of 10^9 is still
  ---right to 10^-5.
  function maths.cos_sin(x, y)
    y = y or k.value(1.0)
    local rate = y * TURNS
    local rate_rest, turns = k.fma(y, TURNS_REST, k.fma(y, TURNS, -rate)), x * rate
    local part = turns - nearest(turns) + k.fma(x, rate_rest, k.fma(x, rate, -turns))
    local quarters = nearest(4 * part)
    local angle = k.fma(quarters, -0.25, part) * (2 * math.pi)
    local cos = polynomial(angle * angle, { 1 / 40320, -1 / 720, 1 / 24, -1 / 2, 1 })
    local sin = angle * polynomial(angle * angle, { 1 / 362880, -1 / 5040, 1 / 120, -1 / 6, 1 })
    local quadrant = quarters:int()
    local odd = (quadrant & 1):ne(0)
    cos, sin = k.select(odd, -sin, cos), k.select(odd, cos, sin)
    local opposite = (quadrant & 2) << 30
    return (cos:as_int() ~ opposite):as_f32(), (sin:as_int() ~ opposite):as_f32()
  end
  return maths
end
