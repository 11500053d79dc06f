-- Writes a format as C99 with the signatures of ggml's type traits.
local check = require "lanegen.check"
local program = require "lanegen.format.program"

local portable = {}

local LONGEST_INLINED = 60

---What every format's functions use. It assumes only that a float is IEEE's.
portable.prelude = [[
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Each product and sum is rounded by itself, as on the GPU. */
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("fp-contract=off")
#elif defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#pragma clang diagnostic ignored "-Wunused-function"
#endif

static inline float lg_f32(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static inline uint32_t lg_f32_bits(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static inline float lg_f16(uint32_t bits) {
  uint32_t sign = (bits & 0x8000u) << 16, rest = bits & 0x7fffu;
  if (rest < 0x400u)
    return lg_f32(sign | lg_f32_bits((float)rest * 0x1p-24f));
  return lg_f32(sign | ((rest << 13) + (rest < 0x7c00u ? 0x38000000u : 0x70000000u)));
}

/* Rounds to nearest, and ties to even. */
static inline uint32_t lg_f16_bits(float value) {
  uint32_t sign = lg_f32_bits(value) >> 16 & 0x8000u, rest = lg_f32_bits(value) & 0x7fffffffu;
  if (rest >= 0x477ff000u)
    return sign | (rest > 0x7f800000u ? 0x7e00u : 0x7c00u);
  if (rest < 0x38800000u)
    return sign | (lg_f32_bits(lg_f32(rest) + 0.5f) & 0x7ffu);
  return sign | (rest - 0x38000000u + 0xfffu + (rest >> 13 & 1u)) >> 13;
}

/* `count` bits from bit `at`, lowest first. It touches no other byte. */
static inline uint32_t lg_read(const uint8_t *bytes, uint32_t at, uint32_t count) {
  uint64_t word = 0;
  for (uint32_t i = 0; 8 * i < at % 8 + count; i++)
    word |= (uint64_t)bytes[at / 8 + i] << 8 * i;
  return (uint32_t)(word >> at % 8) & (0xffffffffu >> (32 - count));
}

static inline uint32_t lg_extend(uint32_t x, uint32_t bits) {
  return ((x & (0xffffffffu >> (32 - bits))) ^ (1u << (bits - 1))) - (1u << (bits - 1));
}

static inline uint32_t lg_popcount(uint32_t x) {
  uint32_t count = 0;
  for (; x; x &= x - 1)
    count++;
  return count;
}

static inline uint32_t lg_less(uint32_t x, uint32_t y) { return (x ^ 0x80000000u) < (y ^ 0x80000000u); }
static inline uint32_t lg_min(uint32_t x, uint32_t y) { return lg_less(x, y) ? x : y; }
static inline uint32_t lg_max(uint32_t x, uint32_t y) { return lg_less(x, y) ? y : x; }
static inline uint32_t lg_negate_if(uint32_t x, uint32_t bit) { return bit ? 0u - x : x; }
static inline uint32_t lg_abs(uint32_t x) { return lg_negate_if(x, x >> 31); }
static inline uint32_t lg_int(float x) { return x >= -0x1p31f && x < 0x1p31f ? (uint32_t)(int32_t)x : 0u; }
]]

-- How each operation is spelt, by the type of its last operand. Ints and bools are uint32_t.
local spellings = {
  any = {
    ["+"] = "($1 + $2)", ["-"] = "($1 - $2)", ["*"] = "($1 * $2)", ["/"] = "($1 / $2)", select = "($1 ? $2 : $3)",
    eq = "(uint32_t)($1 == $2)", ne = "(uint32_t)($1 != $2)",
  },
  int = {
    ["%"] = "($1 % $2)", ["&"] = "($1 & $2)", ["|"] = "($1 | $2)", ["~"] = "($1 ^ $2)",
    ["<<"] = "($1 << $2)", [">>"] = "($1 >> $2)", min = "lg_min($1, $2)", max = "lg_max($1, $2)",
    lt = "lg_less($1, $2)", le = "(1u - lg_less($2, $1))", below = "(uint32_t)($1 < $2)",
    negation = "(0u - $1)", abs = "lg_abs($1)", negate_if = "lg_negate_if($1, $2)", popcount = "lg_popcount($1)",
    field = "($1 >> $a & $m)", extend = "lg_extend($1, $b)", int = "$1", as_int = "$1", float = "(float)(int32_t)$1",
    as_f32 = "lg_f32($1)", as_f16 = "lg_f16($1)", as_bf16 = "lg_f32($1 << 16)",
    read = "lg_read($s, $1, $b)", lookup = "$l[$1][$a]",
  },
  float = {
    min = "fminf($1, $2)", max = "fmaxf($1, $2)", fma = "fmaf($1, $2, $3)", negation = "(-$1)", abs = "fabsf($1)",
    lt = "(uint32_t)($1 < $2)", le = "(uint32_t)($1 <= $2)", int = "lg_int($1)", as_int = "lg_f32_bits($1)",
    float = "$1", as_f32 = "$1", to_f16 = "lg_f16_bits($1)",
  },
}
spellings.bool = spellings.int

---@param word integer an int, or a float's bits
---@param is_float boolean
---@return string
local function literal(word, is_float)
  local bits = word & 0xffffffff
  if not is_float then
    return (bits < 0x10000 and "%du" or "0x%xu"):format(bits)
  elseif bits >> 23 & 255 == 255 then
    return bits & 0x7fffff ~= 0 and "NAN" or bits >> 31 == 0 and "INFINITY" or "(-INFINITY)"
  end
  local text = ("%.9g"):format((string.unpack("<f", string.pack("<I4", bits))))
  return (bits >> 31 == 0 and "%s%sf" or "(%s%sf)"):format(text, text:find "[.e]" and "" or ".0")
end

---@param book lg.BookWords
---@param name string
---@return string
local function table_of(book, name)
  local least, most, entries = 0, 0, {}
  for first = 1, #book.words, book.width do
    local items = {}
    for i = 1, book.width do
      local word = book.words[first + i - 1]
      least, most = math.min(least, word), math.max(most, word)
      items[i] = book.is_float and literal(word, true) or word == -0x80000000 and "INT32_MIN" or tostring(word)
    end
    local starts_line = #entries % math.max(1, 16 // book.width) == 0
    entries[#entries + 1] = ("%s{%s},"):format(starts_line and "\n  " or " ", table.concat(items, ", "))
  end
  local item = book.is_float and "float" or least >= -128 and most <= 127 and "int8_t" or "int32_t"
  return ("static const %s %s[%d][%d] = {%s\n};\n"):format(item, name, #entries, book.width, table.concat(entries))
end

---@param step lg.Step
---@param operand_type lg.Type
---@param args string[]
---@param name string the format's
---@return string
local function operation(step, operand_type, args, name)
  local spelling = spellings.any[step.op] or spellings[operand_type] and spellings[operand_type][step.op]
  check.that(spelling, "portable C has no '%s' of a %s", step.op, operand_type)
  local parts = {
    ["1"] = args[1], ["2"] = args[2], ["3"] = args[3], a = step.a, b = step.b, m = literal((1 << step.b) - 1, false),
    s = step.a < 0 and "row" or "block",
    l = step.book and ("%s%s_book%d"):format(step.type == "int" and "(uint32_t)" or "", name, step.book),
  }
  return (spelling:gsub("%$(.)", parts))
end

---The statements that store each result in `y`. A value gets a name unless it is short and used once.
---@param flat lg.Program
---@param name string the format's
---@param result_cast string
---@return string
local function statements(flat, name, result_cast)
  local uses, texts, lines = {}, {}, {}
  for _, user in ipairs { { args = flat.places }, { args = flat.results }, table.unpack(flat.steps) } do
    for _, arg in ipairs(user.args) do
      uses[arg] = (uses[arg] or 0) + 1
    end
  end
  for i, step in ipairs(flat.steps) do
    if step.op == "constant" then
      texts[i] = literal(step.a, step.type == "float")
    elseif step.op == "input" then
      texts[i] = step.type == "float" and ("x[%d]"):format(step.a) or "i"
    else
      local args = {}
      for j, arg in ipairs(step.args) do
        args[j] = texts[arg]
      end
      texts[i] = operation(step, flat.steps[step.args[#args]].type, args, name)
      if uses[i] > 1 or #texts[i] > LONGEST_INLINED then
        lines[#lines + 1] = ("  const %s t%d = %s;\n"):format(step.type == "float" and "float" or "uint32_t",
          #lines, texts[i])
        texts[i] = "t" .. #lines - 1
      end
    end
  end
  for i, result in ipairs(flat.results) do
    lines[#lines + 1] = ("  y[%s] = %s%s;\n"):format(texts[flat.places[i]], result_cast, texts[result])
  end
  return table.concat(lines)
end

local DECODE = [[
void dequantize_row_$name(const void *x, float *y, int64_t k);
void ggml_vec_dot_$name_f32(int n, float *s, size_t bs, const void *vx, size_t bx, const void *vy, size_t by, int nrc);

$books
static void $name_lane(const uint8_t *row, const uint8_t *block, uint32_t i, float *y) {
  (void)row, (void)block, (void)i;
$lane}
$rotation
static void $name_block(const uint8_t *row, int64_t b, float *y) {
  for (uint32_t i = 0; i < $lanes; i++)
    $name_lane(row, row + $header + b * $bytes, i, y);
$rotate}

void dequantize_row_$name(const void *x, float *y, int64_t k) {
  for (int64_t b = 0; b < k / $weights; b++)
    $name_block((const uint8_t *)x, b, y + b * $weights);
}

/* For vec_dot_type = GGML_TYPE_F32 and nrows = 1. */
void ggml_vec_dot_$name_f32(int n, float *s, size_t bs, const void *vx, size_t bx, const void *vy, size_t by, int nrc) {
  (void)bs, (void)bx, (void)by, (void)nrc;
  double sum = 0;
  for (int b = 0; b < n / $weights; b++) {
    float weights[$weights];
    $name_block((const uint8_t *)vx, b, weights);
    for (int j = 0; j < $weights; j++)
      sum += (double)weights[j] * (double)((const float *)vy)[b * $weights + j];
  }
  *s = (float)sum;
}
]]

-- A pointer to one row does not say which of its blocks' rows it is, so there is no vec_dot.
local DECODE_INTERLEAVED = [[
void dequantize_row_$name(const void *x, float *y, int64_t k);

$books
static void $name_lane(const uint8_t *row, const uint8_t *block, uint32_t i, float *y) {
  (void)row, (void)block, (void)i;
$lane}

/* Takes $rows rows at once: k counts the weights of them all. */
void dequantize_row_$name(const void *x, float *y, int64_t k) {
  const uint8_t *rows = (const uint8_t *)x;
  for (int64_t b = 0; b < k / $rows / $weights; b++)
    for (uint32_t i = 0; i < $rows * $lanes; i++)
      $name_lane(rows, rows + $rows * ($header + b * $bytes), i, y + i / $lanes * (k / $rows) + b * $weights);
}
]]

local ROTATION = [[

static void $name_rotate(float *y) {
  float x[$weights];
  memcpy(x, y, sizeof x);
$body}
]]

local ENCODE = [[

static void $name_encode(const float *x, uint8_t *y) {
  (void)x;
$body}

void quantize_row_$name_ref(const float *x, void *y, int64_t k);
void quantize_row_$name_ref(const float *x, void *y, int64_t k) {
  for (int64_t b = 0; b < k / $weights; b++)
    $name_encode(x + b * $weights, (uint8_t *)y + b * $bytes);
}
]]

---@param format lg.Format
---@return string
function portable.functions(format)
  local programs, name, books = program.of(format), format.name, {}
  for i, book in ipairs(programs.books) do
    books[i] = table_of(book, ("%s_book%d"):format(name, i))
  end
  local words = {
    name = name, weights = format.block_weights, bytes = format.block_bytes, header = format.header_bytes,
    lanes = format.lanes, rows = format.rows, books = table.concat(books), lane = statements(programs.lane, name, ""),
    rotate = programs.rotate and ("  %s_rotate(y);\n"):format(name) or "",
  }

  local function fill(text, flat, result_cast)
    words.body = flat and statements(flat, name, result_cast)
    return flat and text:gsub("%$(%l+)", words) or ""
  end
  words.rotation = fill(ROTATION, programs.rotate, "")
  local decode = format.rows > 1 and DECODE_INTERLEAVED or DECODE
  return decode:gsub("%$(%l+)", words) .. fill(ENCODE, programs.encode, "(uint8_t)")
end

return portable
