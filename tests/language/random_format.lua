-- lua random_format.lua SEED [KIND]: invents a format, and writes it twice: as the template randomSEED.lua, and as
-- randomSEED.c, a dequantizer in plain C that works on one bit and one weight at a time. KIND is of all its codes.
local seed = assert(math.tointeger(tonumber(arg[1])), "usage: random_format.lua SEED [KIND]")
local name, only_kind = "random" .. seed, arg[2]
math.randomseed(seed)
local random = math.random

local function pick(...)
  return (select(random(select("#", ...)), ...))
end

local function chance(percent)
  return random(100) <= percent
end

-- An expression in both languages. $1 to $4 stand for the arguments: other expressions, or text common to both.
local function both(lua, c, ...)
  local args = { ... }
  local function fill(text, language)
    return (text:gsub("%$(%d)", function(n)
      local value = args[tonumber(n)]
      return type(value) == "table" and value[language] or tostring(value)
    end))
  end
  return { lua = "(" .. fill(lua, "lua") .. ")", c = "(" .. fill(c or lua:gsub("//", "/"), "c") .. ")" }
end

local function alike(text, ...)
  return both(text, nil, ...)
end

-- These formats are as regular as real ones, so that their cost says something.
local is_regular = only_kind == "lookups"
local weights = is_regular and 256 or pick(1, 4, 8, 16, 32, 32, 32, 64, 64, 128, 256, 256, 256, 256, 256, 512)
local share = is_regular and 32 or math.min(weights, pick(2, 4, 8, 16, 16, 32, 32, 32, 32))
local lanes = weights // share
local regions = { block = { fields = {}, bytes = 0 }, row = { fields = {}, bytes = 0 } }
local books = { lua = {}, c = {} }

local function add_field(region, kind, bytes, count)
  local fields = regions[region].fields
  local field = { name = "f" .. #fields, region = region, at = regions[region].bytes, bytes = bytes, count = count }
  field.text = ('{ "%s", %s%s }'):format(field.name, kind, count and ", " .. count or "")
  fields[#fields + 1], regions[region].bytes = field, field.at + bytes
  return field
end

local has_header, is_aligned = chance(30), is_regular or chance(50)

-- An index tells apart `count` things: weights, entries or groups. `i` is the lane, and `j` the code of its group.
local function index(text, count)
  return { lua = "(" .. text .. ")", c = "(" .. text:gsub("//", "/") .. ")", count = count }
end

local function each_lane()
  local choices = { index("i", lanes), index("i", lanes), index(lanes - 1 .. " - i", lanes), index("0", 1),
    index("i // 2", (lanes + 1) // 2), index("i * 5 % 3", 3), index("i % 2 * 3 + i // 4", 4 + lanes // 4) }
  return choices[random(#choices)]
end

local function each_of(count, j)
  local text = chance(80) and ("%d * i + %s"):format(count, j) or ("i + %d * (%s)"):format(lanes, j)
  return index(text, count * lanes)
end

-- Items of `bits` bits, from a new field or from one that other reads use too.
local function item(bits, at)
  local skipped = not is_regular and chance(20) and random(3) or 0
  local region = has_header and at.count < 4 and chance(50) and "row" or "block"
  local bytes, field = ((at.count + skipped) * bits + 7) // 8, nil
  for _, old in ipairs(regions[region].fields) do
    field = old.count and old.bytes >= bytes and chance(25) and old or field
  end
  bytes = is_aligned and bytes + -bytes % 4 or bytes
  field = field or add_field(region, "u8", bytes, bytes)
  return both(("%s.%s:packed($1)[$2]"):format(field.region, field.name),
    ("item(%s + %d, $1, $2)"):format(field.region, field.at), bits, alike("$1 + $2", at, skipped))
end

local function bits_of(value, position, count)
  return both("$1:bits($2, $3)", "bits($1, $2, $3)", value, position, count)
end

local function add_book(entries, width, value)
  local values, book = {}, "book" .. #books.lua
  for i = 1, entries * width do
    values[i] = value()
  end
  local kind, text = math.type(values[1]) == "float" and "float" or "int", table.concat(values, ", ")
  table.insert(books.lua, ("local %s = lg.codebook { width = %d, values = { %s } }\n"):format(book, width, text))
  table.insert(books.c, ("static const %s %s[] = {%s};\n"):format(kind, book, text))
  return function(entry, element)
    return both(book .. (width == 1 and "[$1]" or "[$1][$2 + 1]"), book .. "[$1 * $3 + $2]", entry, element, width)
  end
end

local function between(low, high)
  return function()
    return random(low, high)
  end
end

local wild

local function condition(at, depth)
  local method, operator = pick("eq ==", "ne !=", "lt <", "le <=", "gt >", "ge >="):match "(%S+) (%S+)"
  local test = both("$1:" .. method .. "($2)", "$1 " .. operator .. " $2",
    chance(30) and alike "i" or wild(at, depth - 1), chance(70) and random(0, 5) or wild(at, depth - 1))
  if chance(20) then
    return chance(50) and both("~$1", "!$1", test) or both("$1 & $2", "$1 && $2", test, condition(at, 0))
  end
  return test
end

-- A number below 2^bits, stored in one of the ways that formats have.
local function unsigned(bits, at, depth)
  local way, word = random(depth > 0 and 12 or 6), pick(8, 16, 32)
  word = word < bits and 32 or word
  local in_word = word // bits
  local words = (at.count + in_word - 1) // in_word
  if way <= 2 then
    return item(bits, at)
  elseif way <= 6 then
    local which, place = alike("$1 // $2", at, in_word), alike("$1 % $2", at, in_word)
    if way > 4 then
      which, place = alike("$1 % $2", at, words), alike("$1 // $2", at, words)
    end
    which.count = words
    return bits_of(item(word, which), alike("$1 * $2 + $3", place, bits, random(0, word % bits)), bits)
  elseif way <= 8 and bits > 1 then
    local low = random(bits - 1)
    return alike(pick("$1 + $2 * (1 << $3)", "$1 | $2 << $3"), unsigned(low, at, 0), unsigned(bits - low, at, 0), low)
  elseif way == 9 then
    return bits_of(item(random(bits, 32), at), alike("$1 + $2", item(2, each_lane()), random(0, 3)), bits)
  elseif way == 10 then
    return both("lg.select($1, $2, $3)", "$1 ? $2 : $3", condition(at, 0), unsigned(bits, at, 0), unsigned(bits, at, 0))
  end
  return bits_of(wild(at, depth), random(0, 2), bits)
end

-- Any int at all.
function wild(at, depth)
  if depth <= 0 then
    return unsigned(pick(1, 2, 3, 4, 5, 7, 8, 11, 16, 19, 27, 32), chance(75) and at or each_lane(), 0)
  end
  local x, way = wild(at, depth - 1), random(14)
  local function other(...)
    return chance(50) and pick(...) or wild(at, depth - 1)
  end
  if way <= 3 then
    return alike(pick("$1 + $2", "$2 - $1", "$1 - $2", "$1 * $2"), x, other(1, 3, 4, 16, 77, -2, -128, 0x01010101))
  elseif way <= 5 then
    local operator = pick("&", "|", "^")
    return both("$1 " .. operator:gsub("%^", "~") .. " $2", "$1 " .. operator .. " $2", x, other(1, 6, 0xf0, 255, -4))
  elseif way <= 7 then
    local amount = pick(random(0, 9), random(0, 31), alike("i % 4 * 2 + 1"), item(3, at))
    return chance(50) and both("$1 << $2", "(int)((unsigned)$1 << $2)", x, amount)
      or both("$1 >> $2", "(int)((unsigned)$1 >> $2)", x, amount)
  elseif way == 8 then
    local dividend = alike("$1 * $2 + $3", bits_of(x, 0, random(12)), pick(1, 2, 3, 6, 8), pick(0, 5, 13, "i"))
    return alike(pick("$1 // $2", "$1 % $2"), dividend, pick(2, 3, 4, 6, 9, alike("$1 + 1", item(2, at))))
  elseif way == 9 then
    local method = pick("min", "max")
    return both("$1:" .. method .. "($2)", method .. "($1, $2)", x, other(0, 7, -3, 100))
  elseif way == 10 then
    return both("$1:signed_bits($2, $3)", "extend(bits($1, $2, $3), $3)", x, random(0, 3), random(1, 9))
  elseif way == 11 then
    return both("lg.select($1, $2, $3)", "$1 ? $2 : $3", condition(at, depth - 1), x, other(0, 1, -5))
  elseif way == 12 then
    return add_book(8, 1, between(-40, 300))(bits_of(chance(25) and alike "i" or x, 0, 3), 0)
  elseif way == 13 then
    return chance(50) and both("$1:abs()", "$1 < 0 ? -$1 : $1", x)
      or both("$1:popcount()", "__builtin_popcount($1)", x)
  end
  return alike(pick("-$1", "~$1"), x)
end

local function offset(codes, bits)
  local way = random(6)
  if way <= 2 then
    return codes
  elseif way == 3 then
    return alike("$1 + $2 * $3", codes, pick(1, -1, 4, -16), unsigned(random(3), each_lane(), 0))
  end
  return alike(way == 4 and pick("2 * $1 - $2", "$2 - $1") or "$1 - $2", codes, pick(1 << bits - 1, 1, -3, 1 << bits))
end

local function with_signs(codes, count)
  local bytes = each_of((count + 7) // 8, "j // 8")
  local byte = chance(50) and unsigned(8, bytes, 0)
    or both("lg.even_parity($1)", "$1 | __builtin_parity($1) << 7", unsigned(7, bytes, 0))
  return both("lg.signed($1, $2 >> j % 8)[1]", "$2 >> j % 8 & 1 ? -$1 : $1", codes, byte)
end

local kinds = {}

function kinds.fields(count)
  local bits = random(8)
  local codes = offset(unsigned(bits, each_of(count, "j"), 1), bits)
  return bits < 6 and chance(10) and with_signs(codes, count) or codes
end

function kinds.bytes(count)
  local source = wild(each_of(count, "j"), random(0, 2))
  return both("$1:signed_bits(0, $2)", "extend(bits($1, 0, $2), $2)", source, random(2, 8))
end

function kinds.levels(count)
  local bits, reach = pick(1, 2, 3, 4, 4, 4, 5), pick(3, 12, 60, 127)
  local book = add_book(1 << bits, 1, between(chance(75) and -reach - 1 or 0, reach))
  local codes = book(unsigned(bits, each_of(count, "j"), 1), 0)
  return chance(40) and offset(codes, 3) or codes
end

-- The books that take a packing of their own, and their nearest misses.
function kinds.two_halves(count)
  local entries, made = pick(9, 11, 15, 16, 16), 0
  local lower, upper = table.unpack(pick({ { -127, 0 }, { 0, 127 } }, { { -128, 0 }, { 0, 127 } },
    { { -127, 1 }, { 0, 127 } }, { { -127, 0 }, { -1, 127 } }, { { -100, 27 }, { -100, 27 } },
    { { -100, 28 }, { -100, 28 } }, { { 90, 127 }, { 0, 20 } }))
  local book = add_book(entries, 1, function()
    local range = made < 8 and lower or upper
    made = made + 1
    return range[made % 8] or random(range[1], range[2])
  end)
  return book(both("$1:min($2)", "min($1, $2)", unsigned(4, each_of(count, "j"), 0), entries - 1), 0)
end

function kinds.grid(count)
  local width, bits, signed = pick(4, 8, 8, 8, 2), pick(1, 3, 6, 8, 8, 9, 11), chance(50)
  local levels, reach = {}, pick(2, 7, 15, 62, 127)
  for i = 1, pick(2, 3, 4, 5, 8, 9, 30) do
    levels[i] = random(signed and pick(1, 1, 1, 1, 0) or -reach, reach)
  end
  local book = add_book(1 << bits, width, function()
    return levels[random(#levels)]
  end)
  local entries = each_of((count + width - 1) // width, "j // " .. width)
  local codes = book(unsigned(bits, entries, 1), "j % " .. width)
  if reach <= 15 and chance(60) then
    codes = alike("$1 * $2 + $3 + $4", codes, pick(1, 2, 7), pick(0, 1, 3),
      alike("$1 * $2", pick(-2, 1, 4), unsigned(1, chance(50) and entries or each_lane(), 0)))
  end
  return signed and with_signs(codes, count) or codes
end

-- Some bits of each of `count` things, laid out as formats do: one after another, or in planes across 16 or 32 bytes.
local function plane(bits, at, count)
  if chance(40) or at.count * bits < 256 then
    return item(bits, at)
  end
  local across = math.min(count, pick(16, 32))
  local byte = alike("$1 // $2 * $3 + $1 % $3", at, across * (8 // bits), across)
  byte.count = at.count * bits // 8
  return bits_of(item(8, byte), alike("$1 // $2 % $3 * $4", at, across, 8 // bits, bits), bits)
end

local function index_from_planes(bits, at, count)
  local low = bits >= 4 and 4 or bits >= 2 and 2 or 1
  if bits == low then
    return plane(low, at, count)
  end
  return alike(pick("$1 + $2 * (1 << $3)", "$1 | $2 << $3"), plane(low, at, count), plane(bits - low, at, count), low)
end

-- Lookups in the many spellings that should all be fast. A format has one, whatever its groups.
local lookup
function kinds.lookups(count, start)
  if not lookup then
    local way = pick("plain", "offset", "variant", "chosen", "scaled", "signed", "floats", "floats")
    local bits = way == "signed" and pick(2, 4) or random(2, 6)
    local width = way ~= "signed" and bits <= 5 and chance(25) and 2 or 1
    local size, halves, made = width << bits, {}, 0
    local function float()
      made = made + 1
      halves[made] = made <= size // 2 and (made - math.random()) / size or -halves[made - size // 2]
      return (string.unpack("f", string.pack("f", halves[made])))
    end
    local value = ({ floats = float, scaled = between(-40, 40), signed = between(0, 120) })[way] or between(-120, 120)
    lookup = { way = way, bits = bits, width = width }
    lookup.book = add_book(way == "variant" and 2 << bits or 1 << bits, width, value)
    lookup.other = way == "chosen" and add_book(1 << bits, width, value)
  end
  local way, width, book = lookup.way, lookup.width, lookup.book
  local at = index(("%d * i + (%d + j) // %d"):format(share // width, start, width), weights // width)
  lookup.index = lookup.index or index_from_planes(lookup.bits, index("AT", at.count), count // width)
  lookup.sign = lookup.sign or way == "signed" and plane(1, index("AT", at.count), count)
  local function placed(expression)
    return { lua = expression.lua:gsub("AT", at.lua), c = expression.c:gsub("AT", at.c) }
  end
  local entry, element, flag = placed(lookup.index), "j % " .. width, item(1, index("i", lanes))
  if way == "variant" then
    return book(alike("$1 + $2 * $3", entry, flag, 1 << lookup.bits), element)
  elseif way == "chosen" then
    return both("lg.select($1:ne(0), $2, $3)", "$1 ? $2 : $3", flag, book(entry, element), lookup.other(entry, element))
  elseif way == "signed" then
    local spelling = pick("lg.select($1:eq(1), -$2, $2)", "$2 * (1 - 2 * $1)")
    return both(spelling, "$1 ? -$2 : $2", placed(lookup.sign), book(entry, 0))
  end
  return alike(({ offset = "$1 + 4 * $2", scaled = "3 * $1 - 1" })[way] or "$1", book(entry, element), flag)
end

function kinds.wide(count)
  local bits = random(9, 14)
  return offset(unsigned(bits, each_of(count, "j"), 2), bits)
end

function kinds.floats(count)
  local at = each_of(count, "j")
  if chance(30) then
    return both("$1:float() / 4 - $2", "(float)$1 / 4 - $2", unsigned(4, at, 1), item(2, at))
  elseif chance(30) then
    return both("($1 + 0x3800):as_f16()", "half($1 + 0x3800)", unsigned(11, at, 1))
  end
  local width, bits = pick(1, 1, 2, 8), random(6)
  local book = add_book(1 << bits, width, function()
    return (2 * random(-99, 99) + 1) / 64
  end)
  local codes = book(unsigned(bits, each_of((count + width - 1) // width, "j // " .. width), 1), "j % " .. width)
  return chance(30) and with_signs(codes, count) or codes
end

local function scale_field(region)
  local kind = pick("f16", "f16", "f32", "bf16")
  local field = add_field(region, kind, kind == "f32" and 4 or 2)
  local decode = ({ f16 = "half($1)", f32 = "single($1)", bf16 = "single($1 << 16)" })[kind]
  return both(region .. "." .. field.name, decode, ("item(%s + %d, %d, 0)"):format(region, field.at, 8 * field.bytes))
end

-- One group of floats turns a whole run into floats, so most formats have none.
local has_floats, d = chance(15), scale_field(has_header and chance(70) and "row" or "block")

local function factor()
  local small = alike(pick("$1 + 1", "2 * $1 + 1", "$1 - 5"),
    unsigned(random(2, 4), each_lane(), is_regular and 0 or 1))
  local text = pick("$1", "$1 * $2", "-$1 * $2", "$1 * $2 / $3", "$1 * ($2 + 0.5)")
  return both(text, text:gsub("0%.5", "0.5f"), d, small, pick(8, 4, 3))
end

local groups, start, scale = { lua = {}, c = {} }, 0, factor()
local even_size = is_regular and pick(16, 32) or chance(70) and math.max(share // pick(1, 1, 2, 4), 1)
local first = not is_regular and even_size and chance(40) and "$1 * i + $2 * " .. lanes
  or ("%d * (%s) + $2"):format(share, pick("i", lanes - 1 .. " - i", "i * 3 % " .. lanes))
while start < share do
  local count = even_size or math.min(share - start, pick(1, 3, 5, 6, 8, 8, 12, 13, 16, 24))
  local kind = only_kind or has_floats and pick("floats", "floats", "wide", "fields")
    or pick("fields", "fields", "bytes", "levels", "grid", "grid")
  local at, codes = alike(first, count, start), kinds[kind](count, start)
  local bias = not is_regular and chance(30) and factor()
  scale = chance(50) and factor() or scale
  table.insert(groups.lua, ([[
      lg.group {
        at = %s,
        codes = lg.map(%d, function(j) return %s end),
        scale = %s,
        bias = %s,
      },
]]):format(at.lua, count, codes.lua, scale.lua, bias and bias.lua or "nil"))
  table.insert(groups.c, ("      for (int j = 0; j < %d; j++)\n        y[%s + j] = %s * (float)%s + %s;\n"):format(
    count, at.c, scale.c, codes.c, bias and bias.c or "0"))
  start = start + count
end
if #regions.block.fields == 0 or is_aligned and regions.block.bytes % 2 == 1 then
  add_field("block", "u8", 1)
end

local function layout(region)
  local texts = {}
  for i, field in ipairs(regions[region].fields) do
    texts[i] = field.text
  end
  return table.concat(texts, ", ")
end

local function write(suffix, text, ...)
  local file <close> = assert(io.open(name .. suffix, "w"))
  assert(file:write(text:format(...)))
end

write(".lua", [[
%sreturn lg.format {
  name = "%s", ggml_type = %d, weights = %d, bytes = %d, lanes = %d,
  header = { %s },
  layout = { %s },
  lane = function(block, i, row)
    return {
%s    }
  end,
}
]], table.concat(books.lua), name, 1000 + seed, weights, regions.block.bytes, lanes, layout "row", layout "block",
  table.concat(groups.lua))

write(".c", [[
#include "plain.h"
%svoid dequantize_row_%s(const unsigned char *row, float *y, long long count) {
  for (const unsigned char *block = row + %d; count > 0; count -= %d, y += %d, block += %d)
    for (int i = 0; i < %d; i++) {
%s    }
}
]], table.concat(books.c), name, regions.row.bytes, weights, weights, regions.block.bytes, lanes,
  table.concat(groups.c))
