#!/usr/bin/env bash
# Naming a GPU: --target native, every current card, and the hints for the rest.
# shellcheck source=tests/support.sh
source "$LG_SOURCE_DIR/tests/support.sh"

export LANEGEN_HRX_LIBRARY=/none LANEGEN_CUDA_LIBRARY=/none LANEGEN_HIP_LIBRARY=/none

test_native_is_what_the_driver_reports() {
  LANEGEN_HRX_LIBRARY=$LG_SIMULATOR LANEGEN_SIM_TARGET=gfx942:sramecc+:xnack- \
    exits 0 lanegen build --target native --format q8_0 --op get_rows -o kernels
  equal "$(cd kernels && echo ./*/)" ./gfx942/
  LANEGEN_HRX_LIBRARY=$LG_SIMULATOR LANEGEN_SIM_TARGET=gfx942 exits 0 "$LG_BINARY_DIR/bin/lanegen-run" check --kernels kernels --target native
  exits 1 lanegen build --target native --format q8_0 --op get_rows -o nothing
  says "no driver finds a GPU" "HRX: " "CUDA: " "HIP: "
  absent nothing
}

test_each_nvidia_card_has_its_own_ptx() {
  local card
  exits 0 lanegen build --target sm_86,sm_89,sm_100,sm_120 --format q8_0 --op get_rows -o kernels
  for card in sm_86 sm_89 sm_100 sm_120; do
    equal "$(grep -h '^\.target' kernels/$card/*.ptx | sort -u)" ".target $card"
  done
}

test_a_hint_offers_only_code_that_the_card_loads() {
  local pair
  for pair in sm_87=sm_86 sm_103=sm_100 sm_121=sm_120 sm89=sm_89 sm_90a=sm_90 1151=gfx1151 gfx1154=gfx11-generic; do
    exits 2 lanegen build --target "${pair%=*}" -o out
    says "runs the code of '${pair#*=}'"
  done
  for card in gfx1030 gfx1010 gfx1250 gfx940 gfx90a GFX-1032 sm_75 sm70; do
    exits 2 lanegen build --target $card -o out
    says "runs the code of none of"
    does_not_say "did you mean"
  done
  exits 0 lanegen build --target gfx1102 --format q8_0 --op get_rows -o kernels
  exits 1 "$LG_BINARY_DIR/bin/lanegen-run" check --kernels kernels --target gfx1152
  says "runs the code of none of gfx1102"
}

run_tests "$@"
