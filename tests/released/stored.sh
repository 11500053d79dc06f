#!/usr/bin/env bash
# What users stored with a release opens, whole. 0.1.0.tar.xz was written by that release, and is never made again:
#   every-op/    lanegen build --format q8_0
#   rows/        lanegen build --format iq4_nl --op get_rows --target gfx1151,sm_80
#   cache/       the cache of that second build, and rows.cache its export
#   tuned.lua    lanegen tune --record, with every knob of q8_0 on gfx1151 and sm_90
#   h100.lua     the release's own targets/tuned/sm_90.lua
# shellcheck source=tests/support.sh
source "$LG_SOURCE_DIR/tests/support.sh"
shared_cache=$LANEGEN_CACHE_DIR
unset LANEGEN_HRX_LIBRARY

unpack() {
  tar -xf "$LG_SOURCE_DIR/tests/released/0.1.0.tar.xz" "$@"
}

runner() {
  "$LG_BINARY_DIR/bin/lanegen-run" "$@"
}

test_a_kernel_folder_runs_every_op() {
  unpack every-op rows
  exits 0 runner check --kernels every-op --device sim
  says "q8_0 "{get_rows,mul_mat,mul_mat_id,mul_mat_swiglu,flash_attn_ext}" " " 0 failed"
  exits 0 runner check --kernels every-op --device sim --format q8_0 --cases "$LG_SOURCE_DIR/tests/golden/flash_attn_ext"
  exits 0 runner bench --kernels every-op --device sim --format all --op all --rows 64 --k 256 --head-size 64
  exits 0 runner check --kernels rows --device sim --cases "$LG_SOURCE_DIR/tests/golden/get_rows/iq4_nl.bits.gguf"
}

test_a_new_op_asks_for_a_new_build() {
  unpack rows
  exits 2 runner check --kernels rows --op rms_norm
  says "unknown op 'rms_norm'" "build it again"
}

test_its_stubs_link_with_today_s_runtime() {
  # A sanitized runtime needs flags that a user's compiler would not have.
  ! nm "$LG_BINARY_DIR/lib/liblanegen_runtime.a" | grep -c __asan >/dev/null || return 0
  unpack rows
  cc -std=c99 -Wall -Werror -I rows -I "$LG_SOURCE_DIR/runtime/include" "$LG_SOURCE_DIR/tests/cmake/app.c" rows/kernels.c \
    "$LG_BINARY_DIR/lib/liblanegen_runtime.a" -ldl -pthread -o app
  equal "$(LANEGEN_HRX_LIBRARY=$LG_BINARY_DIR/lib/liblanegen-sim.so ./app)" "-254 -208 -166 -130 226"
}

test_a_build_replaces_a_kernel_folder_by_its_manifest() {
  unpack every-op
  echo mine >every-op/notes.txt
  LANEGEN_CACHE_DIR=$shared_cache exits 0 lanegen build --format iq4_nl --op get_rows -o every-op
  absent every-op/gfx1151/q8_0.mul_mat.plan
  equal "$(<every-op/notes.txt)" mine
}

test_a_cache_and_its_archive_keep_every_entry() {
  unpack cache rows.cache
  exits 0 lanegen cache verify
  exits 0 lanegen cache export again.cache
  cmp rows.cache again.cache
  LANEGEN_CACHE_DIR=$PWD/imported exits 0 lanegen cache import rows.cache
  diff -r cache/v1 imported/v1
  # Its kernels are another generator's, so they stay beside the new ones.
  exits 0 lanegen build --format iq4_nl --op get_rows -o kernels
  says " 0 reused"
  exits 1 diff -r cache/v1 imported/v1
  does_not_say "Only in imported" differ
}

test_tuning_files_set_every_knob() {
  unpack tuned.lua h100.lua
  local target op
  for target in gfx1151 sm_90; do
    for op in mul_mat mul_mat_id mul_mat_swiglu flash_attn_ext; do
      exits 0 lanegen show --plan --format q8_0 --op $op --target $target --tuning tuned.lua
      does_not_say warning
    done
  done
  exits 0 lanegen show --plan --format q6_k --op mul_mat --target sm_90 --tuning h100.lua
  does_not_say warning
  cp tuned.lua before.lua
  exits 0 lanegen tune --format q4_0 --record --knob decode1.rows=2 -o tuned.lua
  exits 1 diff before.lua tuned.lua
  does_not_say $'\n<'
}

run_tests "$@"
