-- Traced values: Lua's operators on them record operations instead of computing.
local check = require "lanegen.check"
local core = require "lanegen.core"
local guards = require "lanegen.format.guards"
local list = require "lanegen.format.list"
local surface = require "lanegen.format.surface"

local apply = core.apply

---@class lg.Value
---@field eq fun(self: lg.Value, other: lg.Operand): lg.Value
---@field ne fun(self: lg.Value, other: lg.Operand): lg.Value
---@field lt fun(self: lg.Value, other: lg.Operand): lg.Value
---@field le fun(self: lg.Value, other: lg.Operand): lg.Value
---@field min fun(self: lg.Value, other: lg.Operand): lg.Value
---@field max fun(self: lg.Value, other: lg.Operand): lg.Value
---@field abs fun(self: lg.Value): lg.Value
---@field popcount fun(self: lg.Value): lg.Value
---@field float fun(self: lg.Value): lg.Value the int's value as a float
---@field int fun(self: lg.Value): lg.Value the float, cut toward zero
---@field as_int fun(self: lg.Value): lg.Value the float's bits
---@field as_f32 fun(self: lg.Value): lg.Value the float that these bits spell
---@field as_f16 fun(self: lg.Value): lg.Value
---@field as_bf16 fun(self: lg.Value): lg.Value
---@operator add(any): lg.Value
---@operator sub(any): lg.Value
---@operator mul(any): lg.Value
---@operator div(any): lg.Value
---@operator idiv(any): lg.Value
---@operator mod(any): lg.Value
---@operator band(any): lg.Value
---@operator bor(any): lg.Value
---@operator bxor(any): lg.Value
---@operator shl(any): lg.Value
---@operator shr(any): lg.Value
---@operator concat(any): lg.List
---@operator unm: lg.Value
---@operator bnot: lg.Value
local Value = {}

for name in ("eq ne lt le min max abs popcount float int as_int as_f32 as_f16 as_bf16"):gmatch "%S+" do
  Value[name] = function(...)
    return list.each(apply, name, ...)
  end
end

---@param other lg.Operand
---@return lg.Value
function Value:gt(other)
  return list.each(apply, "lt", other, self)
end

---@param other lg.Operand
---@return lg.Value
function Value:ge(other)
  return list.each(apply, "le", other, self)
end

---The unsigned number in `count` bits from bit `position`; bit 0 is the lowest.
---@param position lg.Operand
---@param count integer
---@return lg.Value
function Value:bits(position, count)
  check.that(core.type(self) == "int", "bits are taken from an int, not from a %s", core.type(self))
  check.integer(count, "a number of bits", 1, 32)
  if type(position) == "number" then
    check.integer(position, ("the position of %d bits"):format(count), 0, 32 - count)
  end
  return self >> position & (1 << count) - 1
end

---The same bits as a two's complement number.
---@param position lg.Operand
---@param count integer
---@return lg.Value
function Value:signed_bits(position, count)
  return list.each(function(bits)
    return count == 32 and bits or core.make("extend", "int", 1, { bits }, 0, count)
  end, self:bits(position, count))
end

---`count` consecutive fields of `bits` bits each, lowest first.
---@param bits integer
---@param count integer
---@return lg.List
function Value:fields(bits, count)
  return list.map(count, function(i)
    return self:bits(bits * i, bits)
  end)
end

---@param x lg.Operand
---@param y lg.Operand
---@return lg.Value
local function divide_floats(x, y)
  return apply("/", apply("float", x), y)
end

---@param x lg.Operand
---@param y lg.Operand
---@return lg.Value
local function divide_ints(x, y)
  check.that(core.type(x) ~= "float" and core.type(y) ~= "float", "'//' divides ints; use '/' for floats")
  return apply("/", x, y)
end

---@type table<string, function>
local operators = {
  __div = function(x, y)
    return list.each(divide_floats, x, y)
  end,
  __idiv = function(x, y)
    return list.each(divide_ints, x, y)
  end,
  __pow = function()
    check.fail "in Lua '^' is a power, which traced values lack; exclusive or is '~'"
  end,
  __unm = function(x)
    return list.each(apply, "negation", x)
  end,
  __bnot = function(x)
    return list.each(function(one)
      return one ~ (core.type(one) == "bool" or -1)
    end, x)
  end,
}
for name, symbol in ("add + sub - mul * mod % band & bor | bxor ~ shl << shr >>"):gmatch "(%S+) (%S+)" do
  operators["__" .. name] = function(x, y)
    if type(x) == "table" or type(y) == "table" then
      if guards.is(y) then
        return guards.pass(x, y)
      end
      return list.each(apply, symbol, x, y)
    end
    return apply(symbol, x, y)
  end
end
surface.offer(surface.value_methods, Value)
list.inherit(operators, Value)

local metatable = core.value_metatable
for name, operator in pairs(operators) do
  metatable[name] = operator
end
for _, name in ipairs { "__eq", "__lt", "__le" } do
  metatable[name] = function()
    check.fail "a traced value is not known yet, so Lua cannot compare it: use x:eq(y) or x:lt(y), with lg.select"
  end
end

---@param first any
---@param second any
---@return lg.List
function metatable.__concat(first, second)
  return list.of { first, second }
end

---@param _ lg.Value
---@param name any
---@return function?
function metatable.__index(_, name)
  check.that(type(name) == "string", "a single value cannot be indexed: take some of it with x:bits(position, count)")
  return Value[name] or check.fail("a traced value has no method '%s'", name)
end

---@param self lg.Value
---@return string
function metatable.__tostring(self)
  return "a traced " .. core.type(self)
end

local value = {}

---@param x lg.Operand
---@return integer? constant the int's value, if it has only one
function value.constant(x)
  local low, high = core.range(x)
  return low == high and low or nil
end

---@param x lg.Value a float
---@return number? constant its value, if it has only one
function value.float_constant(x)
  local bits = value.constant(x:as_int())
  return bits and (string.unpack("f", string.pack("i4", bits)))
end

---@param x lg.Operand
---@return integer id the same for values that are the same; a later value has a greater one
function value.id(x)
  return (select(3, core.inspect(x)))
end

---@param x? lg.Operand
---@param y? lg.Operand
---@return boolean
function value.same(x, y)
  if x == nil or y == nil then
    return x == nil and y == nil
  end
  return value.id(x) == value.id(y)
end

---@param x lg.Operand
---@return integer alignment the largest power of two known to divide the int
function value.alignment(x)
  return (select(3, core.range(x)))
end

return value
