#!/usr/bin/env bash
# Random lane functions, compiled and run on the simulator, against the same functions in plain C. To try others:
#   AMD_SEEDS="$(seq 100 199)" NVIDIA_SEEDS="$(seq 200 299)" ctest --test-dir build -V -R language_random
# The emulated NVIDIA GPU has two waves, which is too few for some blocks of 512 weights: their build fails.
# shellcheck source=../support.sh
source "$LG_SOURCE_DIR/tests/support.sh"
# shellcheck source=cost.sh
source "$LG_SOURCE_DIR/tests/language/cost.sh"

# [kind=KIND] agree TARGET OPS SEED...
agree() {
  local seed here=$LG_SOURCE_DIR/tests/language
  for seed in "${@:3}"; do
    lua5.4 "$here/random_format.lua" "$seed" ${kind-}
    cc -O1 -w -fwrapv -ffp-contract=off -shared -fPIC -I"$here" "random$seed.c" -o "random$seed.so" -lm
    exits 0 lanegen build --target "$LG_SOURCE_DIR/tests/templates/$1.lua" --format "random$seed.lua" --op "$2" -o kernels
    exits 0 "$LANEGEN-run" check --kernels kernels --device sim --format "random$seed" --op "$2" --ggml "./random$seed.so"
    says "get_rows against ggml on random blocks" " 0 failed"
  done
}

test_amd() {
  # shellcheck disable=SC2086
  agree lean_amd get_rows,mul_mat ${AMD_SEEDS-500 501 509 514 524 525}
}

test_nvidia() {
  # shellcheck disable=SC2086
  agree lean_nvidia get_rows,mul_mat ${NVIDIA_SEEDS-711 720 723 724 1184}
}

test_nvidia_books_of_two_halves() {
  kind=two_halves agree lean_nvidia get_rows,mul_mat 843 846 885
}

# Lookups of up to 64 levels, however they are stored and spelt.
test_lookups_are_right_and_cheap() {
  local seed
  for seed in ${LOOKUP_SEEDS-1 2 3 4}; do
    kind=lookups agree "$( ((seed % 2)) && echo lean_amd || echo lean_nvidia)" get_rows,mul_mat "$seed"
    costs_at_most 1.6 gfx1151 "random$seed.lua" q5_k
    costs_at_most 1.6 sm_90 "random$seed.lua" q5_k
  done
}

run_tests "$@"
