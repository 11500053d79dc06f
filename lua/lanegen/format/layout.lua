-- A block's fields, and the reads that a lane function makes of them.
local check = require "lanegen.check"
local core = require "lanegen.core"
local guards = require "lanegen.format.guards"
local list = require "lanegen.format.list"
local surface = require "lanegen.format.surface"
require "lanegen.format.value" -- gives traced values their methods

local layout = {}

---@class lg.FieldType
---@field name string
---@field bits integer
---@field signed? boolean
---@field convert? string the method that turns its bits into a float

---@type table<string, lg.FieldType>
layout.types = {
  u8 = { name = "u8", bits = 8 },
  i8 = { name = "i8", bits = 8, signed = true },
  u16 = { name = "u16", bits = 16 },
  i16 = { name = "i16", bits = 16, signed = true },
  u32 = { name = "u32", bits = 32 },
  i32 = { name = "i32", bits = 32, signed = true },
  f16 = { name = "f16", bits = 16, convert = "as_f16" },
  bf16 = { name = "bf16", bits = 16, convert = "as_bf16" },
  f32 = { name = "f32", bits = 32, convert = "as_f32" },
}

---@class lg.Field
---@field name string
---@field type string
---@field count integer
---@field offset integer
---@field is_array boolean

---@param entries any the template's list of { name, type, count }
---@param what string
---@return lg.Field[] fields
---@return integer bytes
function layout.parse(entries, what)
  check.that(type(entries) == "table", "%s must be a list of { name, type, count }", what)
  local fields, seen, bytes = {}, {}, 0
  for i, entry in ipairs(entries) do
    check.that(type(entry) == "table" and type(entry[1]) == "string", "item %d of %s must start with a name", i, what)
    local name, kind, count = entry[1], entry[2], entry[3]
    local known = type(kind) == "table" and layout.types[kind.name] == kind
    check.that(known, "field '%s' needs a type: %s", name, table.concat(check.sorted_keys(layout.types), ", "))
    check.that(not seen[name], "%s has two fields named '%s'", what, name)
    seen[name] = true
    check.integer(count or 1, ("the count of field '%s'"):format(name), 1, 65536)
    fields[i] = { name = name, type = kind.name, count = count or 1, offset = bytes, is_array = count ~= nil }
    bytes = bytes + (count or 1) * kind.bits // 8
  end
  return fields, bytes
end

---@class lg.Source
---@field bit integer where the block starts, when a run covers several
---@field is_header? boolean

---A field, seen as an array of items of one type.
---@class lg.Array
---@field [any] lg.Value
---@field slice fun(self: lg.Array, first: lg.Operand, count: integer): lg.List
---@field packed fun(self: lg.Array, bits: integer): lg.Array

local array_methods = {}

---@param field lg.Field
---@param kind lg.FieldType
---@param source lg.Source
---@return lg.Array
local function array(field, kind, source)
  local items = field.count * layout.types[field.type].bits // kind.bits
  -- Single fields may share a word; an array's words start where the array does.
  local family = source.is_header and -1 or field.is_array and field.offset + 1 or 0

  ---@param index lg.Operand
  ---@return lg.Value
  local function read(index)
    check.that(core.type(index) == "int", "'%s' is indexed by an int, not by a %s", field.name, core.type(index))
    if check.strict then
      local low, high = core.range(index)
      check.that(low == high, "an index into '%s' may depend on the lane's index alone, not on data", field.name)
      check.that(low >= 0 and low < items, "item %d is outside '%s', which has %d items of %d bits",
        low, field.name, items, kind.bits)
    end
    local position = core.value(index) * kind.bits + (source.bit + 8 * field.offset)
    local bits = core.make("read", "int", 1, { position }, family, kind.bits)
    return kind.convert and bits[kind.convert](bits) or kind.signed and bits:signed_bits(0, kind.bits) or bits
  end

  local this = { read = read, field = field, source = source }
  return setmetatable({}, {
    __name = "whole array",
    __len = function()
      return items
    end,
    __index = function(_, key)
      if type(key) == "string" then
        local method = array_methods[key]
        check.that(method, "'%s' is an array: it has [index], slice and packed, not '%s'", field.name, key)
        return function(_, ...)
          return method(this, ...)
        end
      end
      guards.claim_key()
      return list.each(read, key)
    end,
  })
end

function array_methods.slice(this, first, count)
  return list.map(count, function(i)
    return this.read(first + i)
  end)
end

function array_methods.packed(this, bits)
  local kind = { name = "packed", bits = check.integer(bits, "an item's size in bits", 1, 32) }
  return array(this.field, kind, this.source)
end

surface.offer(surface.array_methods, array_methods)

---What a lane function sees as its block, or as the row's header.
---@param fields lg.Field[]
---@param source lg.Source
---@return table<string, any>
function layout.view(fields, source)
  return setmetatable({}, {
    __index = function(_, name)
      local names = {}
      for i, field in ipairs(fields) do
        if field.name == name then
          local items = array(field, layout.types[field.type], source)
          return field.is_array and items or items[0]
        end
        names[i] = field.name
      end
      check.fail("the %s has no field '%s'; it has %s", source.is_header and "header" or "block", tostring(name),
        #names > 0 and table.concat(names, ", ") or "none")
    end,
  })
end

-- From a float to the bits of a field, rounding to nearest even.
local float_bits = {
  f32 = function(x)
    return x:as_int()
  end,
  f16 = function(x)
    return core.apply("to_f16", x)
  end,
  bf16 = function(x)
    local bits = x:as_int()
    return core.apply("select", x:eq(x), bits + 0x7fff + bits:bits(16, 1) >> 16, bits >> 16 | 64) -- NaN stays NaN
  end,
}
layout.float_bits = float_bits

---@param field lg.Field
---@param given any a value for each item, or more ints, which then share the field's bits evenly
---@param where string
---@return lg.List bytes
local function field_bytes(field, given, where)
  local items, convert = list.each(core.value, list.of(given)), float_bits[field.type]
  local total = field.count * layout.types[field.type].bits
  check.that(#items == field.count or not convert and #items > field.count and total % #items == 0,
    "%s: 'encode' gives %d values for '%s', which has %d of %s", where, #items, field.name, field.count, field.type)
  local width = total // #items
  items = list.each(function(item)
    check.that(convert or core.type(item) == "int", "%s: 'encode' gives a %s for '%s', which holds ints: use x:int()",
      where, core.type(item), field.name)
    return convert and convert(item:float()) or item
  end, items)
  return list.map(total // 8, function(byte)
    local sum = core.value(0)
    for i = 8 * byte // width, (8 * byte + 7) // width do
      local from, to = math.max(8 * byte, i * width), math.min(8 * byte + 8, (i + 1) * width)
      sum = sum | items[i + 1]:bits(from - i * width, to - from) << from - 8 * byte
    end
    return sum
  end)
end

---The bytes of a block whose fields have these values.
---@param fields lg.Field[]
---@param values any what `encode` gave
---@param where string
---@return lg.List
function layout.bytes(fields, values, where)
  local names = {}
  for _, field in ipairs(fields) do
    names[field.name] = true
  end
  check.options(values, "what 'encode' gives", names)
  return list.map(#fields, function(i)
    return field_bytes(fields[i + 1], values[fields[i + 1].name], where)
  end)
end

return layout
