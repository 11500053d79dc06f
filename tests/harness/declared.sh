#!/usr/bin/env bash
# Ops that the harness knows only by their declarations. expected/pick.gguf holds ggml's results for pick.lua.
# shellcheck source=tests/support.sh
source "$LG_SOURCE_DIR/tests/support.sh"

here=$LG_SOURCE_DIR/tests/harness
pick=(--op "$here/pick.lua")
shared_cache=$LANEGEN_CACHE_DIR
unset LANEGEN_HRX_LIBRARY

lanegen() {
  LANEGEN_CACHE_DIR=$shared_cache "$LANEGEN" "$@"
}

test_an_op_of_one_s_own_is_checked_against_recorded_results() {
  exits 0 lanegen check "${pick[@]}" --format q8_0,f16 --expected "$here/expected"
  says "ok    q8_0 pick table=64x9:format" "ok    f16 pick" "4 passed, 0 failed"
  exits 0 lanegen build "${pick[@]}" --format q8_0 -o kernels
  exits 0 "$LG_BINARY_DIR/bin/lanegen-run" check --kernels kernels --expected "$here/expected"
  says "2 passed, 0 failed"
}

test_a_wrong_kernel_fails_against_them() {
  cp "$LG_SOURCE_DIR/templates/formats/q4_0.lua" .
  edit q4_0.lua 's/- 8/- 7/'
  exits 1 lanegen check "${pick[@]}" --format q4_0.lua --expected "$here/expected"
  says "FAIL  q4_0 pick" "dst["
}

test_no_reference_is_no_pass() {
  exits 1 lanegen check "${pick[@]}" --format q8_0
  says "no reference" "0 passed" "nothing was checked"
  head -c 200 "$here/expected/pick.gguf" >pick.gguf
  exits 1 lanegen check "${pick[@]}" --format q8_0 --expected .
  says pick.gguf incomplete
}

test_given_values_are_expected() {
  local rows='table=2x3:f16:view:[1,2,2*3.5,5,inf] ids=3:[2,0,1]'
  exits 0 lanegen check "${pick[@]}" --trial "$rows dst=:view:[5,inf,1,_,2*3.5]"
  exits 1 lanegen check "${pick[@]}" --trial "$rows dst=:[5,inf,1,3,2*3.5]"
  says "dst[1, 1, 0, 0] is 2, not 3"
}

test_mistakes_in_a_trial_are_named() {
  local trial said_of_it
  while IFS='|' read -r trial said_of_it; do
    exits 1 lanegen check "${pick[@]}" --trial "$trial"
    says "$said_of_it"
  done <<'TEXT'
tabel=4|did you mean 'table'?
table=4:f16|the operand 'ids' is missing
table=4x2x2x2x2:f16 ids=1|table: a tensor has at most four sizes
table=4xk:f16 ids=1|table: 'k' is not a whole number
table=4:f17 ids=1|'f17' is neither a modifier nor a type
table=33:q8_0 ids=1|a row of 33 is not a whole number of q8_0 blocks
table=4x2:f16 ids=3:0..1:distinct|ids: 'distinct' needs from 3
table=4:f16:2..1 ids=1|a range runs from the lesser
table=4:f16:[1,2 ids=1|a list of values is written as
table=99999x99999:f16 ids=1|the limit of 2^31
table=4:f16 ids=1 in_place|in_place needs an operand that may be dst
TEXT
  exits 2 lanegen check --trial "x=4"
  exits 2 lanegen check "${pick[@]}" --record .
}

test_bench_goes_by_the_declaration() {
  exits 0 lanegen bench "${pick[@]}" --format q8_0 --k 256 --rows 9 --tokens 2,3 --json
  says '"op": "pick"' '"tokens": 3, "choice"' '"nmse": null' "were not checked"
  exits 2 lanegen bench "${pick[@]}"
  says "--format F is missing"
}

# Needs a ggml build, in the folder that LANEGEN_TEST_PEER names.
test_recording_gives_the_same_file() {
  [[ ${LANEGEN_TEST_PEER-} ]] || return 0
  cp -r "$here/expected" .
  exits 0 lanegen check "${pick[@]}" --format q8_0 --ggml "$LANEGEN_TEST_PEER" --record expected
  cmp "$here/expected/pick.gguf" expected/pick.gguf
  exits 1 lanegen check "${pick[@]}" --ggml "$LANEGEN_TEST_PEER" --trial "table=8x9:f16 ids=5:9..12"
  says "ggml's CPU backend was ended by signal"
}

run_tests "$@"
