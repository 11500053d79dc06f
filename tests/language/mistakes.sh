#!/usr/bin/env bash
# A mistake in a template is reported at its file and line, with the line quoted, and nothing is written.
# shellcheck source=../support.sh
source "$LG_SOURCE_DIR/tests/support.sh"

sound_template() {
  cat <<'LUA'
local book = lg.codebook { values = { -3, -1, 1, 3 } }
return lg.format {
  name = "mine", ggml_type = 300, weights = 64, bytes = 18, lanes = 2,
  layout = { { "d", f16 }, { "qs", u8, 16 } },
  lane = function(block, i, row)
    local codes = book[block.qs:packed(2):slice(32 * i, 32)]
    local scale = block.d
    return lg.group { at = 32 * i, codes = codes, scale = scale }
  end,
}
LUA
}

build() {
  lanegen build --format mine.lua --op get_rows -o "${1-out}"
}

# refused SED-SCRIPT LINE MESSAGE
refused() {
  sound_template >mine.lua
  edit mine.lua "$1"
  exits 1 build
  says "mine.lua:$2: " "$3" "$(printf '%5d | ' "$2")"
  absent out
}

# scale_refused EXPRESSION MESSAGE
scale_refused() {
  refused "7c local scale = $1" 7 "$2"
}

test_wrong_types() {
  scale_refused 'block.d >> 1' "'>>' does not take a value of type float"
  scale_refused 'block.d:bits(0, 4)' "bits are taken from an int, not from a float"
  scale_refused 'block.d // 2' "'//' divides ints"
  scale_refused 'block.qs[i / 2]' "'qs' is indexed by an int, not by a float"
  scale_refused 'book[block.d]' "a codebook is indexed by an int, not by a float"
  scale_refused 'lg.select(i, 1, 2)' "must be a bool"
  scale_refused 'i:lt(1) + 1' "cannot mix bool and int"
  scale_refused 'block.qs[0] ^ 1' "exclusive or is '~'"
  scale_refused 'block.d()' "attempt to call a traced value"
  scale_refused 'lg.map(2, 3)' "a list is made by a function"
  scale_refused 'lg.even_parity(block.qs[0])' "takes seven bits, and this can be 255"
  scale_refused 'block.d * nil' "expected a number or a traced value, got nil"
  scale_refused 'block.qs + i' "expected a number or a traced value"
  scale_refused 'i + (1 << 40)' "does not fit in 32 bits"
  scale_refused 'codes + block.qs:slice(0, 4)' "lists of 32 and 4 values do not pair up"
  scale_refused 'block.qs:slice(0, i)' "must be a Lua integer"
  scale_refused 'lg.signed(codes, 0)' "32 codes need 4 bytes of signs, not 1"
  refused 's/scale = scale/scale = codes/' 8 "'scale' must be one value, not a list of 32"
  refused 's/scale = scale/scale = i:eq(0)/' 8 "'scale' must be a number, not a bool"
  refused 's/codes = codes/codes = block.qs/' 8 "a code must be one value, not a whole array"
  refused 's/at = 32 \* i/at = 64 * i \/ 2/' 8 "'at' must be an int"
}

test_unknown_names() {
  scale_refused 'block.dmin' "the block has no field 'dmin'; it has d, qs"
  scale_refused 'row.d' "the header has no field 'd'; it has none"
  scale_refused 'block.d:half()' "a traced value has no method 'half'"
  scale_refused 'block.qs:bits(0, 4)' "'qs' is an array"
  scale_refused 'block.d[0]' "a single value cannot be indexed"
  scale_refused 'codes:sum()' "a list has no method 'sum'"
  scale_refused 'book.size' "a codebook has only [index]"
  scale_refused 'lg.sum(codes)' "lg has no 'sum'"
  scale_refused 'scael' "'scael' is not defined"
  scale_refused 'require "lanegen.core"' "'lanegen.core' is internal"
  scale_refused 'require "kernels.common.weights"' "'kernels.common.weights' is internal"
  refused 's/scale = scale/scale = scale, offset = 1/' 8 "lg.group has no key 'offset'"
  refused 's/, scale = scale//' 8 "lg.group needs 'scale'"
}

test_reads_and_indices_out_of_range() {
  scale_refused 'block.qs[16 * i]' "item 16 is outside 'qs', which has 16 items of 8 bits"
  scale_refused 'block.qs[i - 1]' "item -1 is outside 'qs'"
  scale_refused 'block.qs:packed(24)[4 + i]' "item 5 is outside 'qs', which has 5 items of 24 bits"
  scale_refused 'block.qs[block.qs[0] & 7]' "may depend on the lane's index alone"
  scale_refused 'block.qs[0]:bits(30, 4)' "the position of 4 bits"
  scale_refused 'book[block.qs[0]:bits(0, 3)]' "the index can be 7, and the codebook has 4 entries"
  scale_refused 'book[block.qs[0]:bits(0, 2) - 1]' "the index can be -1"
  scale_refused 'codes[0]' "it takes a Lua integer from 1 to 32"
  scale_refused 'codes[i]' "a list cannot be indexed by a traced int"
  refused '1a local outside = book[4]' 2 "the index can be 4"
}

test_undefined_arithmetic() {
  scale_refused '1 << block.qs[0]' "a shift must be by 0 to 31 bits, and this one can be by 255"
  scale_refused 'block.qs[0] >> i - 1' "this one can be by -1"
  scale_refused '7 // block.qs[0]' "divisor must be positive, and this one can be 0"
  scale_refused '(block.qs[0] - 8) // 2' "do not divide a negative int, and this one can be -8"
  scale_refused '(block.qs[0] - 8) % 3' "do not divide a negative int"
}

# Lua would settle each of these once, the same way for every lane and block.
test_lua_cannot_test_traced_values() {
  local test
  for test in 'i == 0 and 1 or 2' '0 ~= i and 1 or 2' 'block.qs[0] & 1 == 1' 'codes == 0' 'i:lt(1) and 1 or 2' \
    'not i:lt(1)' 'i:eq(0) or i:eq(1)' '1; if block.qs[0]:bits(0, 1) then scale = 2 end' \
    '1; if false then elseif i:eq(0) then scale = 2 end'; do
    scale_refused "$test" "Lua cannot test it"
  done
  scale_refused 'i < 1' "Lua cannot compare it"
  scale_refused 'math.max(i, 1)' "Lua cannot compare it"
  refused 's/local scale = block.d/book_calls = (rawget(_ENV, "book_calls") or 0) + 1; local scale = book_calls/' 2 \
    "a lane function may keep no state"
}

# Lua would give nil, which passes for a bias that was left out.
test_a_plain_table_has_no_traced_keys() {
  local message="a plain Lua table cannot be indexed by a traced value"
  refused 's/scale = scale/scale = scale, bias = ({ [0] = 1, 2 })[i]/' 8 "$message"
  scale_refused 'block.d; local bias = ({ 1, 2 })[block.qs[i] & 1]' "$message"
  scale_refused '({ 1, 2 })[codes] or block.qs[0]' "$message"
  scale_refused 'book[({ 1, 2 })[i]]' "$message"
}

test_lua_tests_its_own_values_as_ever() {
  sound_template >mine.lua
  exits 0 build plain
  cat >facts.lua <<'LUA'
assert(1 | 2 == 3 and 3 == 1 | 2 and "a" .. "b" == "ab" and 1.5 ~= 2 and not nil == true and not not 0)
assert(not (1 < 2 == false) and (nil or 4) == 4 and (false and 1) == false and not -2 ^ 2 == false)
assert(#"== and" == 6 and [[not]] == "n" .. "ot") -- or ==
local t = { [1] = 2, ["]"] = 1, [ [[x]] ] = 3 }
t[t[1]], t[3] = 5, t[t["]"]]
assert(t[2] == 5 and t[3] == 2 and t.x == 3 and t[table.unpack { 1, 2 }] == 2)
LUA
  edit mine.lua '7c require "facts"; local scale = block.d ~= nil and #codes == 32 and #book == 4 and block.d or 1'
  edit mine.lua 's/scale = scale/&, bias = #codes == 16 and scale/'
  exits 0 build tested
  cmp {plain,tested}/gfx1151/mine.get_rows*.hsaco
}

test_wrong_layouts() {
  refused 's/bytes = 18/bytes = 20/' 2 "the layout has 18 bytes, but 'bytes' says 20"
  refused 's/"d", f16/"d", "f16"/' 2 "field 'd' needs a type"
  refused 's/"d", f16/"qs", f16/' 2 "two fields named 'qs'"
  refused 's/u8, 16/u8, 0/' 2 "the count of field 'qs'"
  refused 's/weights = 64/weights = 96/' 2 "must be a power of two"
  refused 's/lanes = 2/lanes = 1/' 2 "equal shares of at most 32"
  refused 's/"mine"/"my format"/' 2 "a format's name"
  refused 's/ggml_type = 300, //' 2 "lg.format needs 'ggml_type'"
  refused 's/lanes = 2/lanes = 2, kv_cache = "yes"/' 2 "'kv_cache' must be true or false"
  refused 's/{ values/{ table = {}, values/' 1 "'table' must be the name of a table"
  refused 's/{ values/{ width = 3, values/' 1 "a codebook of 4 numbers cannot have entries of 3"
  refused 's/-3, -1/-3, "x"/' 1 "item 2 of the codebook is a string"
  refused 's/-3, -1, 1, 3//' 1 "a codebook has 1 to 2097152 numbers, not 0"
}

test_wrong_groups() {
  refused 's/at = 32 \* i/at = 0/' 8 "lanes 0 and 1 both give weight 0"
  refused 's/at = 32 \* i/at = 64 * i/' 8 "lane 1 gives weights 64 to 95 of a block of 64"
  refused 's/at = 32 \* i/at = 16 + 16 * i/' 8 "cross a multiple of 32"
  refused 's/at = 32 \* i/at = block.qs[0]/' 8 "'at' may depend on the lane's index alone"
  refused 's/codes = codes/codes = codes .. codes/' 8 "a group has 1 to 32 codes, not 64"
  refused 's/i, 32)/i, 16)/' 2 "lane 0 gives 16 weights, but each of 2 lanes must give 32"
  refused '8d' 2 "must return an lg.group"
  refused '8c return codes' 2 "must return an lg.group"
  sound_template | sed 's/^return lg/local format = lg/' >mine.lua
  exits 1 build
  says "mine.lua:1: a template must end with"
}

test_limits() {
  scale_refused 'block.qs[0]; for _ = 1, 5000 do scale = scale * scale + 1 end' "more than 2000 operations deep"
  scale_refused 'lg.map(1 << 20, tostring)' "a list's length"
  refused 's/lanes = 2,/lanes = 2, header = { { "d", f32, 65 } },/' 2 "a header has at most 256 bytes"
  scale_refused 'nil; local function f() return ("a"):gsub("a", f) end f()' "limit, which is 200"
  local pair
  for pair in '(/)' '{/}' 'block[/]' 'not /'; do
    sound_template | sed "7c local scale = $(printf "${pair%/*}%.0s" {1..250}) 1 $(printf "${pair#*/}%.0s" {1..250})" >mine.lua
    exits 1 build
    says "mine.lua: " "nested more deeply than the limit of about 100"
  done
}

run_tests "$@"
