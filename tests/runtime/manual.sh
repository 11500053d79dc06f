#!/usr/bin/env bash
# shellcheck source=tests/support.sh
source "$LG_SOURCE_DIR/tests/support.sh"

test_the_manuals_program_runs_as_c99() {
  example docs/runtime.md c >main.c
  exits 0 lanegen build --format q8_0 --op mul_mat -o kernels
  exits 0 cc -std=c99 -pedantic -Wall -Wextra -Werror -I "$LG_SOURCE_DIR/runtime/include" -I kernels main.c \
    kernels/kernels.c "$LG_RUNTIME" -ldl -pthread -o main
  exits 0 ./main
  equal "$said" "32 64"
  LANEGEN_SIM_TARGET=gfx1100 exits 1 ./main
  says "built for gfx1151" "is gfx1100"
}

test_the_manuals_graph_is_fused_and_gives_the_same_unfused() {
  example docs/fusion.md c >main.c
  exits 0 lanegen build --format f32 --op mul_mat,rms_norm,mul,add -o kernels
  exits 0 cc -std=c99 -pedantic -Wall -Wextra -Werror -I "$LG_SOURCE_DIR/runtime/include" -I kernels main.c \
    kernels/kernels.c "$LG_RUNTIME" -ldl -pthread -o main
  exits 0 ./main
  equal "$said" "7, with 4 nodes in one op"
  LANEGEN_DISABLE_FUSION=all exits 0 ./main
  equal "$said" "7, with 1 nodes in one op"
}

run_tests "$@"
