#!/usr/bin/env bash
# Formats that lanegen does not ship: the examples, the manual's, and some that stretch the language.
# shellcheck source=../support.sh
source "$LG_SOURCE_DIR/tests/support.sh"
# shellcheck source=cost.sh
source "$LG_SOURCE_DIR/tests/language/cost.sh"

examples=$LG_SOURCE_DIR/examples/formats

# runs_on TARGET FILE: its products agree with its get_rows, on a target of tests/templates.
runs_on() {
  exits 0 lanegen build --target "$LG_SOURCE_DIR/tests/templates/$1.lua" --format "$2" --op get_rows,mul_mat -o kernels
  exits 0 "$LANEGEN-run" check --kernels kernels --device sim
}

# The cases hold what the forks' own dequantizers give (cases/README.md).
test_examples() {
  local all=("$examples"/*.lua) name
  exits 0 lanegen check --device sim --format "$(IFS=, && echo "${all[*]}")" --cases "$LG_SOURCE_DIR/tests/language/cases"
  says "${#all[@]} passed"
  for name in iq2_kt iq5_k tq4_1s iq4_nl_r4; do
    runs_on lean_amd "$examples/$name.lua"
  done
  for name in iq4_ks iq3_ks iq5_k iq2_kl turbo3_0 tq4_1s iq4_nl_r4; do
    runs_on lean_nvidia "$examples/$name.lua"
  done
}

# IQ4_NL's levels, but with a scale for each half of a byte.
write_halves() {
  cat >halves.lua <<'LUA'
local levels = lg.codebook "iq4_nl"
return lg.format {
  name = "halves", ggml_type = 300, weights = 32, bytes = 18, lanes = 1, layout = { { "d", f16 }, { "qs", u8, 16 } },
  lane = function(block)
    return lg.map(2, function(n)
      return lg.group { at = 16 * n, codes = levels[block.qs:slice(0, 16):bits(4 * n, 4)], scale = block.d * (n + 1) }
    end)
  end,
}
LUA
}

test_examples_cost_little_more_than_their_nearest_relatives() {
  local target pair file
  write_halves
  for target in gfx1151 sm_90; do
    for pair in halves:iq4_nl iq3_ks:q3_k turbo3_0:q3_k iq5_k:q5_k iq2_kl:iq2_s tq4_1s:iq4_nl \
      iq4_nl_r4:iq4_nl iq4_ks:iq4_xs; do
      file=$examples/${pair%:*}.lua
      [[ -f $file ]] || file=${pair%:*}.lua
      costs_at_most 1.4 $target "$file" "${pair#*:}"
    done
  done
}

test_a_slow_path_is_explained() {
  write_halves
  exits 0 lanegen show --format halves.lua --op mul_mat --variant decode1
  says "halves.lua:6: a group of 16 codes" "16 levels in registers" "bound             memory"
  does_not_say because
  exits 0 lanegen build --format halves.lua --op get_rows -o kernels
  does_not_say notice

  edit halves.lua 's/lg.codebook "iq4_nl"/lg.codebook { values = lg.map(16, function(i) return 1.7 ^ i end) }/'
  exits 0 lanegen show --format halves.lua --op mul_mat --variant decode1
  says "floats, with a load for each weight (slow)" "no one step makes its values bytes" "bound             loads"
  exits 1 lanegen show --target sm_90 --format halves.lua --op mul_mat --variant decode1
  says "no one step makes its values bytes" "no variant 'decode1'"
  exits 0 lanegen build --format halves.lua --op get_rows -o kernels
  says "halves.lua:6: notice: halves takes a slow path"
}

test_new_knows_interleaved_rows_by_their_name() {
  printf '%s\n' '#define QK4_NL 32' 'typedef struct { unsigned short d[4]; unsigned char qs[2 * QK4_NL]; } block_iq4_nl_r4;' >common.h
  exits 0 lanegen new iq4_nl_r4 --header common.h -o new.lua
  said=$(<new.lua)
  says "4.5 bits a weight" "rows = 4," "function(block, i, row, r)"
  sed 's/_r4/x4/' common.h >repacked.h
  exits 0 lanegen new iq4_nlx4 --header repacked.h -o repacked.lua
  said=$(<repacked.lua)
  says "4.5 bits a weight" "rows = 4,"
  sed 's/_r4/_x4/' common.h >joined.h
  exits 0 lanegen new iq4_nl_x4 --header joined.h -o joined.lua
  said=$(<joined.lua)
  says "4.5 bits a weight" "weights = 128,"
  does_not_say "rows = "
}

# Bundles of 2 rows lie at every even address, and those of 16 are more rows than a thread takes at once.
test_bundles_of_any_size_with_a_header() {
  local rows
  for rows in 2 16; do
    cat >bundled.lua <<LUA
return lg.format {
  name = "bundled", ggml_type = 300, weights = 32, rows = $rows, bytes = 17 * $rows, lanes = 1,
  header = { { "d", f16, $rows } }, layout = { { "s", u8, $rows }, { "qs", u8, 16 * $rows } },
  lane = function(block, _, row, r)
    return lg.group { at = 0, codes = block.qs:packed(4):slice(32 * r, 32) - 8, scale = row.d[r] * block.s[r] }
  end,
}
LUA
    runs_on lean_nvidia bundled.lua
  done
  exits 0 lanegen show --target sm_90 --ptxas none --format bundled.lua --op mul_mat --plan
  says decode1 decode8 prefill128
}

# get_rows runs the lane function as it is written, and so checks what the products make of it.
test_a_rotation_is_found_in_the_lane_function() {
  cat >spelt.lua <<'LUA'
local levels = lg.codebook "iq4_nl"
return lg.format {
  name = "spelt", ggml_type = 300, weights = 32, bytes = 20, lanes = 1, layout = { { "d", f16, 2 }, { "qs", u8, 16 } },
  lane = function(block)
    local v = lg.map(32, function(j) return block.d[j % 2] * levels[block.qs:packed(4)[j]] end)
    return lg.group { at = 0, scale = 0.5, codes = lg.map(16, function(j)
      return (0.6 * v[j + 1] - 0.8 * v[32 - j]) .. (v[j + 1] * 0.8 + v[32 - j] * 0.6)
    end) }
  end,
}
LUA
  runs_on lean_nvidia spelt.lua
  exits 0 lanegen show --format spelt.lua --op mul_mat --variant decode1
  says "16 levels in registers; the activations take the block's rotation"
  edit spelt.lua 's/- 0.8/+ 0.8/' # no longer orthogonal
  exits 0 lanegen show --format spelt.lua --op mul_mat --variant decode1
  says "(slow)" "'rotate'"
}

# Sixteen lanes share a Hadamard transform of 128 weights. In another order it is a map that one thread must take.
test_long_rotations() {
  local weights order
  for weights in 128:j 64:'j * 5 % 64'; do
    order=${weights#*:} weights=${weights%:*}
    cat >long.lua <<LUA
return lg.format {
  name = "long", ggml_type = 300, weights = $weights, bytes = 2 + $weights // 2, lanes = $weights // 32,
  layout = { { "d", f16 }, { "qs", u8, $weights // 2 } },
  lane = function(block, i)
    return lg.group { at = 32 * i, codes = 2 * block.qs:packed(4):slice(32 * i, 32) - 15, scale = block.d }
  end,
  rotate = function(values)
    values = lg.map(#values, function(j) return j % 3 == 0 and -values[j + 1] or values[j + 1] end)
    for level = 1, math.log(#values, 2) do
      local before, step = values, 1 << level - 1
      values = lg.map(#before, function(j)
        local low, high = before[(j & ~step) + 1], before[(j | step) + 1]
        return j & step == 0 and low + high or low - high
      end)
    end
    return lg.map(#values, function(j) return values[($order) + 1] * (j % 7 < 3 and 0.1 or -0.1) end)
  end,
}
LUA
    runs_on lean_nvidia long.lua
  done
}

# NF4's levels (Dettmers et al., QLoRA) are not symmetric, so their errors need a bias to cancel. So do the second set's.
test_lopsided_float_levels() {
  local levels
  for levels in '-1, -0.6961928, -0.5250731, -0.3949175, -0.2844414, -0.1847734, -0.09105, 0, 0.0795803, 0.1609302,
    0.2461123, 0.3379152, 0.4407098, 0.562617, 0.7229568, 1' '-2.031965, -1.224151, -0.949027, -0.837531, -0.632732,
    -0.398033, -0.194945, -0.089619, 0.051716, 0.229679, 0.354690, 0.548464, 0.768553, 1.009335, 1.260418, 1.735315'; do
    cat >lopsided.lua <<LUA
local levels = lg.codebook { values = { $levels } }
return lg.format {
  name = "lopsided", ggml_type = 300, weights = 32, bytes = 20, lanes = 1, layout = { { "d", f32 }, { "qs", u8, 16 } },
  lane = function(block)
    return lg.group { at = 0, codes = levels[block.qs:packed(4):slice(0, 32)], scale = block.d }
  end,
}
LUA
    runs_on lean_nvidia lopsided.lua
    costs_at_most 1.4 gfx1151 lopsided.lua iq4_nl
  done
}

test_a_rotation_must_be_linear() {
  sed 's/low + high or/low * high or/' "$examples/tq4_1s.lua" >product.lua
  exits 1 lanegen build --format product.lua --op get_rows -o kernels
  says product.lua "'rotate' may only add and subtract" "'*'"
}

# tests/harness/commands.sh takes this format through the other ops.
test_a_row_header_and_a_float_codebook_in_attention() {
  exits 0 lanegen check --device sim --format "$LG_SOURCE_DIR/tests/harness/row_scaled.lua" --ggml "$STAND_IN_GGML" \
    --op flash_attn_ext
  says "row_scaled flash_attn_ext" " 0 failed"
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
