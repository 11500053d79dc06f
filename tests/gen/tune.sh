# `lanegen tune`, on the simulator and through a folder of candidates.
source "$(dirname "$0")/common.sh"

search=(tune --format q8_0 --device sim --shape 64x512 --budget 5)

# The cost and name of each candidate that was measured, best first.
measured() {
  awk '$1 ~ /^[0-9.]+$/ && $2 ~ /=/ { print $1, $2 }' <<<"$said" | LC_ALL=C sort -n
}

test_the_winner_is_the_cheapest_and_reaches_a_build() {
  printf -- '-- Mine.\r\nreturn { version = 1, sm_90 = { q4_0 = { mul_mat = { ["x.y"] = 3 } } } }\r\n' >tuned.lua
  exits 0 lanegen "${search[@]}" -o tuned.lua
  (($(measured | wc -l) >= 3)) || fail "too few candidates: $said"
  local winner winner_cost
  winner=$(sed -n 's/.*best of 5: \([^ ]*\), at.*/\1/p' <<<"$said")
  winner_cost=$(measured | awk -v winner="$winner" '$2 == winner { print $1 }')
  measured | awk -v best="$winner_cost" '$1 < 0.995 * best { exit 1 }' || fail "$winner is not the best: $said"

  said=$(<tuned.lua)
  says "-- Mine." '["x.y"] = 3'
  local show=(show --format q8_0 --op mul_mat --variant "${winner%%.*}" --asm)
  lanegen "${show[@]}" --knob "$winner" >by_knob.s
  lanegen "${show[@]}" --tuning tuned.lua | cmp - by_knob.s
  lanegen "${show[@]}" >default.s
  exits 1 cmp default.s by_knob.s
}

test_candidates_travel_to_a_machine_without_llvm() {
  exits 0 lanegen tune --format q8_0 --shape 64x512 --budget 3 --candidates tries
  equal "$(find tries -name lanegen.index | wc -l)" 3
  LANEGEN_HRX_LIBRARY=$LG_BINARY_DIR/lib/liblanegen-sim.so \
    exits 0 "$LG_BINARY_DIR/bin/lanegen-run" tune tries --format q8_0 --rows 64 --k 512
  local winner
  winner=$(grep -o -m 1 '[a-z0-9_]*\.[a-z_]*=[a-z0-9_=,]*' <<<"$said")
  [[ -d tries/$winner ]] || fail "no folder is named in: $said"
  exits 0 lanegen tune --format q8_0 --record --knob "$winner" -o tuned.lua
  said=$(tr -d '[]" ' <tuned.lua)
  says "${winner%%,*},"
}

test_a_machine_without_llvm_writes_a_tuning_file() {
  local runner=$LG_BINARY_DIR/bin/lanegen-run
  exits 0 lanegen tune --format q8_0 --shape 64x512 --budget 2 --candidates all/one
  exits 0 lanegen tune --format q8_0 --shape 64x512 --tokens 4 --budget 2 --candidates all/four
  exits 0 "$runner" tune all/one all/four --device sim -o tuned.lua
  exits 1 "$runner" tune all/one --device sim -o tuned.lua
  says "tuned.lua exists"
  said=$(lua5.4 -e 'for knob, value in pairs(dofile("tuned.lua").gfx1151.q8_0.mul_mat) do print(knob .. "=" .. value) end')
  says decode1.rows= decode4.rows=
  exits 0 lanegen build --format q8_0 --op mul_mat,get_rows --tuning tuned.lua -o kernels
  exits 0 "$runner" report --kernels kernels --device sim --rows 64 --k 512 --tokens 1 --candidates all
  equal "$(<lanegen-tuning.lua)" "$(<tuned.lua)"
  said=$(<lanegen-report.md)
  says "$(<tuned.lua)" valu_per_weight=
}

test_each_format_adds_to_the_file() {
  exits 0 lanegen tune --format q4_0,q4_1,q5_0,q8_0 --record --knob decode1.rows=1 -o tuned.lua
  equal "$(grep -c decode1.rows tuned.lua)" 4
}

record_rows() {
  lanegen tune --format "${2-q8_0}" --record --knob "decode1.rows=$1" -o tuned.lua
}

# has_rows N FORMAT: the file gives the plan that the knob gives.
has_rows() {
  local show=(show --format "$2" --op mul_mat --plan)
  cmp <(lanegen "${show[@]}" --tuning tuned.lua) <(lanegen "${show[@]}" --knob "decode1.rows=$1")
}

test_a_file_written_by_hand_changes_only_in_its_numbers() {
  printf '%s\r\n' $'\xef\xbb\xbf--[[ Mine,' 'return { ]]' 'local function f(a, b) return a, b end' \
    'return { version = f(1); GFX1151 = { -- "}", measured in May' \
    "  Q8_0 = { mul_mat = { ['Decode1.Rows'] = 2 --[[ not 4 ]] } } -- last" '} }; -- the end' >tuned.lua
  chmod 600 tuned.lua
  sed 's/= 2 --/= 1 --/' tuned.lua >expected
  exits 0 record_rows 1
  cmp tuned.lua expected
  exits 0 record_rows 4 q4_0
  equal "$(diff expected tuned.lua | grep '^<')" "< $(grep -e '-- last' expected)"
  grep -q '} }, -- last' tuned.lua
  equal "$(grep -vc $'\r$' tuned.lua) $(stat -c %a tuned.lua)" "0 600"
  has_rows 1 q8_0
  has_rows 4 q4_0
}

test_code_in_the_file_stays_and_keeps_its_effect() {
  local shared='local shared = { mul_mat = { ["decode1.rows"] = 2 } } -- for both' body
  for body in 'return { version = 1, gfx1151 = { q8_0 = shared, q4_0 = shared } }' \
    'local t = { version = 1, gfx1151 = {} } t.gfx1151.q8_0, t.gfx1151.q4_0 = shared, shared return t' \
    'return { version = 1, ["gfx" .. 1151] = { q8_0 = shared, q4_0 = shared } }'; do
    printf '%s\n%s' "$shared" "$body" >tuned.lua
    exits 0 record_rows 4
    exits 0 record_rows 1
    said=$(<tuned.lua)
    says "$shared" "$body"
    equal "$(grep -c 'lanegen tune' tuned.lua)" 1
    has_rows 1 q8_0
    has_rows 2 q4_0
  done

  echo 'do return { version = 1 } end' | tee expected >tuned.lua
  exits 1 record_rows 1
  says "tuned.lua: its code leaves no place"
  cmp tuned.lua expected
}

test_a_misspelt_knob_in_the_file_is_named() {
  echo 'return { version = 1, gfx1151 = { q8_0 = { mul_mat = { ["decode1.rwos"] = 1, ["decode1.rows"] = 1 } } } }' >tuned.lua
  for _ in cold warm; do
    exits 0 lanegen build --format q8_0 --op mul_mat --tuning tuned.lua -o out
    says "tuned.lua: gfx1151/q8_0.mul_mat has no knob 'decode1.rwos'; did you mean 'decode1.rows'"
    does_not_say "no knob 'decode1.rows'"
  done
}

test_names_in_the_file_ignore_case() {
  echo 'return { version = 1, GFX1151 = { Q8_0 = { MUL_MAT = { ["Decode1.Rows"] = 1 } } } }' >tuned.lua
  local show=(show --format q8_0 --op mul_mat --variant decode1 --asm)
  lanegen "${show[@]}" --tuning tuned.lua >by_file.s
  lanegen "${show[@]}" --knob decode1.rows=1 | cmp - by_file.s
  lanegen "${show[@]}" >default.s
  exits 1 cmp default.s by_file.s
}

# refuses ENTRY MESSAGE
refuses() {
  echo "return { version = 1, gfx1151 = $1 }" >tuned.lua
  exits 1 lanegen build "${small[@]}" --tuning tuned.lua -o out
  says "lanegen: tuned.lua: $2"
}

test_a_misshapen_file_is_refused() {
  refuses 3 "gfx1151 must be a table, not a number"
  refuses '{ q8_0 = {}, Q8_0 = {} }' "gfx1151 has 'q8_0' twice"
  refuses '{ q4_0 = { mulmat = {} } }' "gfx1151/q4_0: unknown op 'mulmat'; did you mean 'mul_mat'?"
  refuses '{ q8_0 = { get_rows = { 1 } } }' "gfx1151/q8_0/get_rows has an entry with no name"
  refuses '{ q4_0 = { mul_mat = { ["decode1.rows"] = "2" } } }' "gfx1151/q4_0/mul_mat/decode1.rows must be a whole number"
}

test_misspelt_targets_and_formats_in_the_file_are_named() {
  own_format mine.lua mine 200
  echo 'return { version = 1, gfx1511 = {}, sm_90 = { q80 = {}, q4_0 = {}, mine = {} } }' >tuned.lua
  exits 0 lanegen build --format mine.lua --op get_rows --tuning tuned.lua -o out
  says "tuned.lua: this command knows no target 'gfx1511'; did you mean 'gfx11" \
    "tuned.lua: sm_90: this command knows no format 'q80'; did you mean 'q8_0'?"
  equal "$(grep -c warning <<<"$said")" 2

  local file
  for file in "$LG_SOURCE_DIR"/targets/tuned/*.lua; do
    exits 0 lanegen show "${small[@]}" --tuning "$file" --plan
    does_not_say warning
  done
}

test_a_bad_value_is_blamed_on_what_gave_it() {
  local show=(show --format q8_0 --op mul_mat --plan)
  exits 1 lanegen "${show[@]}" --knob decode1.rows=3
  says "lanegen: --knob: decode1.rows takes 1, 2, 4" "not 3"
  does_not_say .lua
  echo 'return { version = 1, gfx1151 = { q8_0 = { mul_mat = { ["decode1.rows"] = 3 } } } }' >tuned.lua
  exits 1 lanegen "${show[@]}" --tuning tuned.lua
  says "tuned.lua: gfx1151/q8_0/mul_mat: decode1.rows takes 1, 2, 4"
  does_not_say templates/
  exits 0 lanegen "${show[@]}" --tuning tuned.lua --knob decode1.rows=1
}

test_mistakes_leave_the_file_alone() {
  echo 'return { version = 2 }' >tuned.lua
  exits 1 lanegen "${search[@]}" -o tuned.lua
  says tuned.lua version
  equal "$(<tuned.lua)" 'return { version = 2 }'
  exits 2 lanegen tune --format q8_0 --shape 64
  exits 2 lanegen tune --format q8_0 --tokens 0
  exits 2 lanegen tune --format q8_0 --record --knob no.such=1 -o new.lua
  exits 2 lanegen tune --format q8_0 --tokens 1,512 --candidates tries
  exits 1 lanegen tune --format q8_0 --shape 64x33
  absent new.lua
}

run_tests "$@"
