#!/usr/bin/env bash
# Formats that lanegen does not ship: the examples, the manual's, and some that stretch the language.
# shellcheck source=../support.sh
source "$LG_SOURCE_DIR/tests/support.sh"

examples=$LG_SOURCE_DIR/examples/formats

# runs_on TARGET FILE: its products agree with its get_rows, on a target of tests/templates.
runs_on() {
  exits 0 lanegen build --target "$LG_SOURCE_DIR/tests/templates/$1.lua" --format "$2" --op get_rows,mul_mat -o kernels
  exits 0 "$LANEGEN-run" check --kernels kernels --device sim
}

# The cases hold what ik_llama.cpp's own dequantizers give (cases/README.md).
test_examples() {
  exits 0 lanegen check --device sim --format "$examples/iq4_ks.lua,$examples/iq2_kt.lua" \
    --cases "$LG_SOURCE_DIR/tests/language/cases"
  says "2 passed"
  runs_on lean_amd "$examples/iq2_kt.lua"
  runs_on lean_nvidia "$examples/iq4_ks.lua"
}

# tests/harness/commands.sh takes this format through the other ops.
test_a_row_header_and_a_float_codebook_in_attention() {
  exits 0 lanegen check --device sim --format "$LG_SOURCE_DIR/tests/harness/row_scaled.lua" --ggml "$STAND_IN_GGML" \
    --op flash_attn_ext
  says "2 passed"
}

# 2^13 entries are the most that get a packed table, which is then too large for workgroup memory.
test_large_codebooks() {
  local bits
  for bits in 13 16; do
    cat >large.lua <<LUA
local values = {}
for i = 1, 8 << $bits do
  values[i] = i * i % 251 % 15 - 7
end
local book = lg.codebook { values = values, width = 8 }
return lg.format {
  name = "large", ggml_type = 300, weights = 32, bytes = 10, lanes = 1, layout = { { "d", f16 }, { "qs", u16, 4 } },
  lane = function(block)
    return lg.group { at = 0, codes = book[block.qs:slice(0, 4):bits(0, $bits)], scale = block.d }
  end,
}
LUA
    runs_on lean_amd large.lua
    runs_on lean_nvidia large.lua
  done
}

# Each of the eight groups of a run has a grid of its own, and all must come from packed tables.
test_many_codebooks_in_one_run() {
  cat >many.lua <<'LUA'
local books = {}
for n = 0, 7 do
  books[n] = lg.codebook { width = 8, values = lg.map(128, function(i) return (i * i + n) % 61 + 1 end) }
end
return lg.format {
  name = "many", ggml_type = 300, weights = 64, bytes = 18, lanes = 2,
  layout = { { "d", f16 }, { "qs", u8, 8 }, { "signs", u8, 8 } },
  lane = function(block, i)
    return lg.map(4, function(j)
      local index, signs = block.qs[4 * i + j] & 15, block.signs[4 * i + j]
      local codes = lg.signed(lg.select(i:eq(0), books[j][index], books[4 + j][index]), signs)
      return lg.group { at = 32 * i + 8 * j, codes = codes, scale = block.d * (j + 1) }
    end)
  end,
}
LUA
  runs_on lean_amd many.lua
  exits 0 lanegen show --target "$LG_SOURCE_DIR/tests/templates/lean_amd.lua" --format many.lua --op mul_mat \
    --variant dot --knob dot.run=64 --traced
  says dot4
  does_not_say "getelementptr [8 x i32]"
}

# 2^31 is whole, but no int.
test_large_powers_of_two_make_a_float_codebook() {
  cat >powers.lua <<'LUA'
local powers = lg.codebook { values = lg.map(32, function(i) return 2 ^ i end) }
return lg.format {
  name = "powers", ggml_type = 300, weights = 32, bytes = 32, lanes = 1, layout = { { "qs", u8, 32 } },
  lane = function(block)
    return lg.group { at = 0, codes = powers[block.qs:slice(0, 32) & 31], scale = 1 }
  end,
}
LUA
  cat >powers.c <<'C'
void dequantize_row_powers(const unsigned char *row, float *weights, long long count) {
  while (count--)
    *weights++ = (float)(1u << (*row++ & 31));
}
C
  cc -shared -fPIC powers.c -o powers.so
  exits 0 lanegen check --device sim --format powers.lua --ggml ./powers.so --op get_rows
  says "against ggml on random blocks: equal"
}

test_positions_may_come_from_a_table() {
  sed -e '1i local order = lg.codebook { values = { 0, 1, 2, 3, 4, 5, 6, 7 } }' \
    -e 's/scales\[i\]/scales[order[i]]/; s/32 \* i/32 * (-i):abs()/' "$examples/iq4_ks.lua" >iq4_ks.lua
  exits 0 lanegen check --device sim --format iq4_ks.lua --cases "$LG_SOURCE_DIR/tests/language/cases"
}

test_the_tutorial() {
  local page=docs/adding-a-format.md
  example $page c 1 >ggml-common.h
  example $page c 2 >dequantize.c
  cc -shared -fPIC dequantize.c -o libggml-base.so
  exits 0 eval "$(example $page sh 1)"
  equal "$(<iq4_ks.lua)" "$(example $page lua 1)"

  example $page lua 2 >iq4_ks.lua
  exits 0 eval "$(example $page sh 2)"
  says "against ggml on random blocks: equal" " 0 failed"
  exits 0 lanegen check --device sim --header ggml-common.h --format iq4_ks.lua --cases "$LG_SOURCE_DIR/tests/language/cases"
  exits 0 eval "$(example $page sh 3)"
  test -s kernels/gfx1151/iq4_ks.mul_mat.plan

  cp iq4_ks.lua right.lua
  edit iq4_ks.lua 's/scales\[i\]/scales[i + 1]/'
  exits 1 eval "$(example $page sh 2)"
  says "$(example $page text 1)"
  sed 's/byte & 254/byte/' right.lua >iq4_ks.lua
  exits 1 eval "$(example $page sh 2)"
  says "$(example $page text 2)"

  [[ $(<"$examples/iq2_kt.lua") == *"$(example $page lua 3)"* ]] || fail "the trellis is not that of iq2_kt.lua"
}

test_the_reference() {
  local page=docs/template-language.md name
  example $page lua 1 >example.lua
  runs_on lean_amd example.lua
  echo 'for name in pairs(lg) do print(name) end' >names.lua
  for name in $(lanegen build --format names.lua -o out 2>&1 | grep -x '[a-z_]*'); do
    grep -q "\`lg\.$name" "$LG_SOURCE_DIR/$page" || fail "lg.$name is not in $page"
  done
  equal "$name" signed
}

test_format_files_are_short() {
  local file
  for file in "$LG_SOURCE_DIR"/templates/formats/*.lua "$examples"/*.lua; do
    (($(wc -l <"$file") <= 60)) || fail "$file has more than 60 lines"
  done
}

run_tests "$@"
