#!/usr/bin/env bash
# lanegen on AMD's own HIP and ROCr. Run it through with-hip.sh.
# shellcheck source=../support.sh
source "$LG_SOURCE_DIR/tests/support.sh"

shared_cache=$LANEGEN_CACHE_DIR

build_kernels() {
  LANEGEN_CACHE_DIR=$shared_cache exits 0 lanegen build --format f32 --op mul_mat,get_rows,sum_rows -o kernels "$@"
}

check_kernels() {
  "$LG_BINARY_DIR/bin/lanegen-run" check --kernels kernels --device hip
}

# Copies, fills, events, streams and graph replay. ROCm 6.3 knows no later GPU than these.
test_each_family_keeps_the_promises_of_a_driver() {
  local target
  for target in gfx1151 gfx1100 gfx1201 gfx942; do
    build_kernels --target $target --op add,cpy,scale
    LANEGEN_SIM_TARGET=$target exits 0 "$LG_BINARY_DIR/tests/test_runtime_conformance" kernels hip
  done
}

test_a_card_that_libhrx_sees_too_is_listed_once() {
  build_kernels --op add,cpy,scale
  LANEGEN_HRX_LIBRARY=$LG_BINARY_DIR/lib/liblanegen-sim.so exits 0 "$LG_BINARY_DIR/tests/test_runtime_conformance" kernels hrx
}

test_results_are_those_of_the_plain_simulator() {
  build_kernels
  exits 0 check_kernels
  local on_hip=$said
  says "device: hip" NMSE
  exits 0 "$LG_BINARY_DIR/bin/lanegen-run" check --kernels kernels --device sim
  equal "$(grep NMSE <<<"$on_hip")" "$(grep NMSE <<<"$said")"
}

test_a_fault_names_the_kernel_and_ends_the_process() {
  build_kernels
  LANEGEN_SIM_STEPS=1 exits 1 check_kernels
  says "lanegen-kfd: kernel " f32 "an endless loop"
}

report() {
  "$LG_BINARY_DIR/bin/lanegen-run" report --kernels kernels --rows 8 --k 256 --tokens 1 --sustain 1 "$@"
}

test_a_report_finds_the_gpu_and_times_it() {
  build_kernels
  exits 0 report
  said=$(<lanegen-report.md)
  says "HIP 0: lanegen simulator, gfx1151, 40 compute units" "library: libamdhip64.so." " passed, 0 failed" \
    "format=f32  op=mul_mat  rows=8" " us=" " floor_us="
  does_not_say FAILED
}

test_a_report_outlives_a_fault() {
  build_kernels
  LANEGEN_SIM_STEPS=1 exits 1 report -o faulty.md
  said=$(<faulty.md)
  says "an endless loop" "**FAILED**: the check of f32 alone" "**FAILED**: the timing"
}

test_a_report_names_the_target_that_is_missing() {
  build_kernels
  LANEGEN_SIM_TARGET=gfx1201 exits 1 report
  said=$(<lanegen-report.md)
  says gfx1201 "**FAILED**: the search for a GPU"
  does_not_say "## Checks"
}

test_generic_code_is_refused_with_advice() {
  [[ $(realpath "$LANEGEN_HIP_LIBRARY") == *.so.6.[0-3].* ]] || return 0
  build_kernels --target gfx11-generic
  exits 1 check_kernels
  says "loads no generic code" "--target gfx1151"
}

test_an_unknown_target_is_named() {
  build_kernels
  LANEGEN_SIM_TARGET=gfx1030 exits 1 check_kernels
  says "are simulated, not gfx1030"
}

run_tests "$@"
