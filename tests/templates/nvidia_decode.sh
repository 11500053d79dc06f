#!/usr/bin/env bash
# NVIDIA's decode kernels, under the simulator's checks. Between them these formats take every way of packing codes.
# shellcheck source=../support.sh
source "$LG_SOURCE_DIR/tests/support.sh"

# check_on TARGET FORMATS OPS
check_on() {
  exits 0 lanegen build --target "$LG_SOURCE_DIR/tests/templates/$1.lua" --format "$2" --op "get_rows,$3" -o kernels
  exits 0 "$LANEGEN-run" check --kernels kernels --device sim
}

test_every_kernel() {
  check_on emulated_nvidia iq2_xxs mul_mat,mul_mat_id,mul_mat_swiglu
}

test_every_packing() {
  local formats=q2_k,q8_0,mxfp4,iq4_nl,iq2_xs,iq3_s,iq1_s,iq1_m,f16,f32
  check_on lean_nvidia "$formats,$LG_SOURCE_DIR/examples/formats/iq2_kt.lua" mul_mat
}

# Rows that end within a team's first loads, and rows that take it several turns.
test_floats_stream() {
  local format
  exits 0 lanegen build --target "$LG_SOURCE_DIR/tests/templates/lean_nvidia.lua" --format f32,bf16 \
    --op get_rows,mul_mat -o kernels
  for format in f32 bf16; do
    exits 0 "$LANEGEN-run" bench --kernels kernels --device sim --format $format --rows 19,7,5 --k 24,1064,9000
    equal "$(grep -c stream <<<"$said")" 3
  done
}

# The two passes have runs, slabs, tables and stages of different sizes. `bench` checks each shape first.
test_a_pair_of_two_formats() {
  exits 0 lanegen build --target "$LG_SOURCE_DIR/tests/templates/lean_nvidia.lua" --format q8_0,iq2_xs --op get_rows \
    --pair iq2_xs+q8_0 -o kernels
  exits 0 "$LANEGEN-run" bench --kernels kernels --device sim --op mul_mat_swiglu --format iq2_xs --second q8_0 \
    --rows 70 --k 1280 --tokens 1,5
  says dot tiles
}

run_tests "$@"
