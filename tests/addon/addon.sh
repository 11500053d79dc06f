#!/usr/bin/env bash
# Builds add-ons, compiles them into a stand-in for ggml-hrx, and runs what their matchers pick on the simulator.
# shellcheck source=tests/support.sh
source "$LG_SOURCE_DIR/tests/support.sh"

# configure GENERATOR ADD-ON [GPUS]
configure() {
  cmake -S "$LG_SOURCE_DIR/tests/addon/stand-in" -B backend -G "$1" "-DGGML_HRX_HIP_ADDON_DIR=$PWD/$2" \
    "-DGGML_HRX_HIP_TARGETS=${3-gfx1151}"
}

test_matchers_pick_dispatches_that_give_right_results() {
  exits 0 lanegen build --format q8_0,q4_0 --op get_rows,mul_mat,mul_mat_id,mul_mat_swiglu,flash_attn_ext --hrx-addon -o kernels
  does_not_say hrx-addon:
  mv kernels/hrx-addon "an add-on é"
  rm -r kernels
  exits 0 configure Ninja "an add-on é"
  exits 0 cmake --build backend -j 2
  cd backend || exit
  exits 0 ./graphs
  says "15 passed, 0 failed"
  GGML_HRX_LOG_DISPATCH=1 LANEGEN_DISABLE=q8_0 exits 1 ./graphs each_shape_gets_its_own_grid
  says "declines mul_mat" "turned off by LANEGEN_DISABLE" "the winners are 'built-in'"

  # The stand-in's ggml.h has no Q4_1, which shows only when the backend starts.
  cd .. || exit
  exits 0 lanegen build --format q8_0,q4_1 --op mul_mat --hrx-addon -o kernels
  cp -R kernels/hrx-addon/{kernels,lanegen-plans.cpp} "an add-on é"
  exits 0 cmake --build backend -j 2
  cd backend || exit
  exits 0 ./graphs each_shape_gets_its_own_grid
  says "q4_1 is left out: this ggml lacks it as type 3"
}

test_one_target_must_suit_every_gpu_of_the_backend() {
  local object=lg-q8_0-get_rows
  exits 0 lanegen build --target gfx1151,gfx11-generic --format q8_0 --op get_rows --hrx-addon -o kernels
  object=$(basename kernels/hrx-addon/kernels/"$object"*.hip .hip)
  exits 1 configure "Unix Makefiles" kernels/hrx-addon gfx1150
  says "does not run on gfx1150"
  exits 0 configure "Unix Makefiles" kernels/hrx-addon gfx1151
  says "kernels for gfx1151"
  exits 0 configure "Unix Makefiles" kernels/hrx-addon "gfx1100;gfx1151"
  exits 0 cmake --build backend --target ggml-hrx-hip-code-objects
  cmp "kernels/hrx-addon/kernels/$object.gfx11-generic.hsaco" "backend/embedded/$object.gfx1100.hsaco"

  echo changed >"kernels/hrx-addon/kernels/$object.gfx11-generic.hsaco"
  exits 0 cmake --build backend --target ggml-hrx-hip-code-objects
  equal "$(cat "backend/embedded/$object.gfx1151.hsaco")" changed

  exits 0 lanegen build --target gfx1151 --format q8_0 --op get_rows --hrx-addon -o kernels
  exits 1 configure "Unix Makefiles" kernels/hrx-addon "gfx1100;gfx1151"
  says "built for 'gfx1151'" "gfx1100;gfx1151"
}

test_what_the_fork_cannot_use_is_left_out_with_a_notice() {
  exits 0 lanegen build --target gfx1151,gfx1201,sm_90 --format q8_0,iq1_xs --op get_rows --hrx-addon -o kernels
  says "iq1_xs is left out" "sm_90 is left out" "gfx1201 is left out"
  exits 1 grep -rl -e iq1_xs -e 'target sm_90' kernels/hrx-addon
  exits 1 lanegen build --format iq1_xs --op get_rows --hrx-addon -o nothing
  says "nothing is left"
  absent nothing
}

test_a_type_that_fails_the_probe_gets_a_notice() {
  LANEGEN_DISABLE=q8_0 exits 0 lanegen build --format q8_0 --op mul_mat --hrx-addon -o kernels
  says "q8_0 has no mul_mat for the 512-token probe"
}

run_tests "$@"
