#!/usr/bin/env bash
# run, check, bench and tune, as a user calls them.
# shellcheck source=tests/support.sh
source "$LG_SOURCE_DIR/tests/support.sh"

golden=$LG_SOURCE_DIR/tests/golden
case=$golden/mul_mat/q4_0.k96.gguf
ggml=$LG_BINARY_DIR/lib/libstand_in_ggml.so
kernels=$PWD/kernels
shared_cache=$LANEGEN_CACHE_DIR
unset LANEGEN_HRX_LIBRARY

lanegen() {
  LANEGEN_CACHE_DIR=$shared_cache "$LANEGEN" "$@"
}

runner() {
  "$LG_BINARY_DIR/bin/lanegen-run" "$@"
}

make_model() {
  "$LG_BINARY_DIR/tests/make_model" "$@"
}

# between KEY LOW HIGH: of the JSON line in $said.
between() {
  local value
  value=$(sed -n "s/.*\"$1\": \([-0-9.e+]*\).*/\1/p" <<<"$said")
  awk -v value="$value" -v low="$2" -v high="$3" 'BEGIN { exit !(value != "" && value >= low && value <= high) }' ||
    fail "$1 is '$value', not from $2 to $3"
}

test_run_gives_ggml_s_rows_from_either_program() {
  local rows=$golden/get_rows/iq2_xxs.batched.gguf
  exits 0 lanegen run "$rows" --device sim -o "the result's é.gguf"
  says "device: sim" "target gfx1151"
  exits 0 runner run "$rows" --kernels "$kernels" --device SIM --target GFX1151 -o other.gguf
  cmp "the result's é.gguf" other.gguf
  cmp <(tail -c 1024 other.gguf) <(tail -c 1024 "$rows")
}

test_a_failed_run_leaves_earlier_output_whole() {
  echo earlier >out.gguf
  head -c 3000 "$case" >cut.gguf
  exits 1 runner run cut.gguf --kernels "$kernels" -o out.gguf
  says cut.gguf incomplete
  exits 1 runner run "$golden/mul_mat/q1_0.k128.gguf" --kernels "$kernels" -o out.gguf
  says "'src0'" "type, 41"
  LANEGEN_DISABLE=mul_mat exits 1 runner run "$case" --kernels "$kernels" -o out.gguf
  says declined
  (
    trap '' XFSZ
    ulimit -f 1
    exits 1 runner run "$golden/get_rows/q4_0.bits.gguf" --kernels "$kernels" -o out.gguf
    says "cannot write out.gguf"
  )
  exits 2 runner run out.gguf --kernels "$kernels" -o ./out.gguf
  equal "$(cat out.gguf; ls -A)" $'earlier\ncut.gguf\nout.gguf'
}

test_a_result_goes_through_links_and_may_have_any_name() {
  local long
  long=$(printf 'a%.0s' {1..250}).gguf
  exits 0 runner run "$case" --kernels "$kernels" -o "$long"
  echo earlier >old.gguf
  for name in old new; do
    ln -s $name.gguf link
    exits 0 runner run "$case" --kernels "$kernels" -o link
    equal "$(readlink link)" $name.gguf
    cmp $name.gguf "$long"
    rm link
  done
}

test_paths_stay_text_in_json() {
  local odd=$'k "é\\\t\xff\xed\xa0\x80'
  ln -s "$kernels" "$odd"
  exits 0 runner bench --kernels "$kernels" --kernels "$odd" --format q4_0 --rows 8 --k 32 --json
  says '"kernels": "k \"é\\\u0009\ufffd\ufffd\ufffd\ufffd"'
}

test_operands_that_the_host_cannot_hold_are_refused_at_once() {
  exits 1 runner bench --kernels "$kernels" --device sim --format f32 --rows 1000000 --k 65536
  says "244.1 GiB" limit
}

test_wrong_usage_exits_with_2_and_a_hint() {
  for command in run check bench; do
    exits 0 lanegen $command --help
    says "usage: lanegen $command" --device
    exits 2 runner $command
  done
  exits 2 lanegen run "$case"
  exits 2 lanegen bench --rows 8
  exits 2 lanegen bench --format q4_0 --rows 0
  exits 2 lanegen bench --format q4_0 --tokens 1,x
  exits 2 lanegen bench --format q4_0 --rows 8,16 --k 32,64,96
  exits 2 lanegen bench --format q4_0 --rows 2000000000 --k 2000000000
  exits 2 lanegen check --op mulmat
  says "did you mean 'mul_mat'?"
  exits 2 lanegen check --device cdua
  says "did you mean 'cuda'?"
  exits 2 runner check --kernel-s x
  says kernels
  exits 2 runner check --kernels "$kernels" --json
  exits 2 runner bench --kernels "$kernels" --format q4_0 --op mul_mat_swiglu --used 2
  says "--used is more than --experts"
  exits 0 runner HELP tune
  says "usage: lanegen-run tune DIR" "default 20"
  exits 1 bash -c '"$0" --version >/dev/full' "$LG_BINARY_DIR/bin/lanegen-run"
  exits 2 lanegen bench --format q4_0 --experts 4
  says "--op mul_mat_id"
  exits 2 lanegen bench --format q4_0 --op mul_mat_swiglu --second q80
  says "did you mean 'q8_0'?"
  exits 1 runner check --kernels "$kernels" --target gfx1115
  says "no kernels for the target 'gfx1115'" gfx1151
  exits 2 runner chek
  says "did you mean 'check'?"
  exits 1 runner check --kernels "$kernels" --format IQ2XXS
  says "did you mean 'iq2_xxs'?"
}

test_check_counts_wrong_broken_and_declined_cases() {
  mkdir -p cases/deeper
  exits 1 runner check --kernels "$kernels" --cases cases
  says "no .gguf case"
  cp "$case" cases/right.gguf
  exits 0 runner check --kernels "$kernels" --cases cases
  equal "${said##*$'\n'}" "1 passed, 0 failed"
  LANEGEN_DISABLE=q4_0 exits 1 runner check --kernels "$kernels" --cases cases
  says declined "0 passed, 1 failed"

  cp "$golden/get_rows/iq2_xxs.batched.gguf" cases/deeper/wrong.gguf
  printf '\x01' | dd of=cases/deeper/wrong.gguf bs=1 seek=$(($(stat -c %s cases/deeper/wrong.gguf) - 4)) conv=notrunc status=none
  echo '<html>' >cases/page.gguf
  exits 1 runner check --kernels "$kernels" --cases cases
  says "wrong.gguf: dst[" "web page" "1 passed, 2 failed"
  rm cases/page.gguf
  exits 0 runner check --kernels "$kernels" --cases cases --op MUL_MAT
  exits 0 runner check --kernels "$kernels" --cases cases --format q4_0
  exits 1 runner check --kernels "$kernels" --cases cases --format q2_k
  says "nothing was checked"
}

test_check_of_a_format_says_what_it_compared_with() {
  exits 0 lanegen check --device sim --format Q2_K --op get_rows,mul_mat
  says "q2_k get_rows against its template" "only against its own template" ", 0 failed"
  exits 0 lanegen check --device sim --format q2_k --ggml "$ggml"
  says "q2_k get_rows against ggml" "q2_k mul_mat_swiglu" ", 0 failed"
  does_not_say "own template"
  exits 1 lanegen check --device sim --format q8_0 --op get_rows --ggml "$ggml"
  says "block 3, element 17: the template gives" ", ggml "
  exits 1 lanegen check --format q4_0 --ggml "$ggml"
  says "does not export dequantize_row_q4_0"
  exits 1 lanegen check --format q4_0 --ggml absent.so
  says absent.so
}

test_a_template_with_a_row_header_is_checked_like_any_other() {
  local template=$LG_SOURCE_DIR/tests/harness/row_scaled.lua
  exits 0 lanegen check --device sim --format "$template" --ggml "$ggml"
  says "row_scaled get_rows against ggml" "row_scaled mul_mat_id" ", 0 failed"
  sed 's/code + 3/code + 4/' "$template" >wrong.lua
  exits 0 lanegen check --device sim --format wrong.lua --op get_rows
  exits 1 lanegen check --device sim --format wrong.lua --op get_rows --ggml "$ggml"
  says "element 0: the template gives" " | "
}

test_a_tile_of_no_rows_stops_generation() {
  exits 1 lanegen build --format q4_0 --op mul_mat_swiglu --knob decode1.rows=0 -o out
  says decode1.rows
  absent out
}

test_check_of_a_model_names_each_tensor_with_no_kernel() {
  local tensors=(
    token_embd.weight 2 64 50 1 1800
    blk.0.attn_norm.weight 0 64 1 1 256
    blk.0.ffn_gate_exps.weight 10 256 8 3 2016
    blk.0.ffn_up_exps.weight 10 256 8 3 2016
  )
  make_model good.gguf "${tensors[@]}"
  exits 0 lanegen check --device sim --model good.gguf
  says "64 x 50" 1800 "256 x 8 x 3" 4032 "3 passed, 0 failed"
  make_model bad.gguf "${tensors[@]}" blk.0.attn_q.weight 36 64 64 1 1056
  exits 1 lanegen check --device sim --model bad.gguf
  says "blk.0.attn_q.weight: no kernel: no format has its type, 36" "3 passed, 1 failed"
  make_model doubles.gguf blk.0.attn_q.weight 28 32 4 1 1024 blk.0.positions 26 32 4 1 512
  exits 1 lanegen build --model doubles.gguf -o out
  says "'blk.0.attn_q.weight': no format has its type, 28"
  does_not_say positions
  exits 1 runner check --kernels "$kernels" --model good.gguf
  says "blk.0.ffn_up_exps.weight: mul_mat_id: declined" "1 passed, 2 failed"
}

test_bench_counts_follow_their_definitions() {
  exits 0 lanegen bench --device sim --format q4_0 --rows 256 --k 4096 --tokens 1 --json
  says '"device": "sim"' '"waves": ' '"vgprs": ' '"spills": 0' '"lds_cycles_per_weight": '
  does_not_say '"us"'
  between weight_bytes_read_ratio 1 1.2
  between matrix_share 0 0
  between valu_per_weight 0.25 8 # a dot product takes four weights
  exits 0 lanegen bench --device sim --format q4_0 --rows 256 --k 256 --tokens 256 --json
  between matrix_share 0.3 1
  between valu_per_weight 64 256 # a matrix instruction does 4096 products in 32 cycles of 32 lanes
  for op in mul_mat_id mul_mat_swiglu; do
    exits 0 lanegen bench --device sim --format q2_k --op $op --rows 256 --k 4096 --json
    between weight_bytes_read_ratio 1 1.2
  done
  exits 0 lanegen bench --device sim --format f16 --op flash_attn_ext --keys 256 --heads 4 --kv-heads 2 --json
  between weight_bytes_read_ratio 1 1.2
}

test_bench_sweeps_lists_and_carries_on_after_a_failure() {
  local lines
  exits 1 runner bench --kernels "$kernels" --format q2_k,q4_0 --rows 8,16 --k 96,256 --tokens 1,2 --json
  says "not a whole number of q2_k blocks"
  lines=$(grep -c '^{.*"valu_per_weight".*}$' <<<"$said")
  equal "$lines $(grep -c '^{.*"error".*}$' <<<"$said")" "6 2"
  exits 1 runner bench --kernels "$kernels" --format q4_0 --peer .
  says "the simulator gives none"
}

test_tune_ranks_the_right_candidates_first() {
  mkdir -p candidates/1-empty
  lanegen build --quiet --format q4_0 --op get_rows -o candidates/2-no-product
  cp -r "$kernels" candidates/3-whole
  exits 0 runner tune candidates --device sim --format q4_0 --rows 64 --k 256 --json
  equal "$(sed -n 's/^{"candidate": "\([^"]*\)", "\([a-z]*\)".*/\1 \2/p' <<<"$said" | xargs)" \
    "3-whole cost 1-empty error 2-no-product error"
  rm -r candidates/3-whole
  exits 1 runner tune candidates --device sim --format q4_0 --rows 64 --k 256
  says "no candidate gives a right result"
}

test_a_missing_device_is_named() {
  LANEGEN_HRX_LIBRARY=$PWD/absent.so exits 1 runner run "$case" --kernels "$kernels" -o out.gguf
  says absent.so
  LANEGEN_HRX_LIBRARY=$LG_BINARY_DIR/lib/liblanegen-sim.so exits 0 runner run "$case" --kernels "$kernels" -o out.gguf
  says "device: sim"
  exits 1 runner run "$case" --kernels "$kernels" --target gfx1100 --device sim -o out.gguf
  says gfx1100 gfx1151
  exits 1 runner run "$case" --kernels . -o out.gguf
  says lanegen.index
}

run_tests "$@"
