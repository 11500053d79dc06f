#!/usr/bin/env bash
# A template as plain C, and as the reference of checks.
# shellcheck source=../support.sh
source "$LG_SOURCE_DIR/tests/support.sh"

examples=$LG_SOURCE_DIR/examples/formats
shared_cache=$LANEGEN_CACHE_DIR
strictly=(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror)

lanegen() {
  LANEGEN_CACHE_DIR=$shared_cache "$LANEGEN" "$@"
}

# GGML_BASE is a libggml-base.so, if there is one.
test_every_format_gives_what_ggml_does() {
  exits 0 lanegen portable --format all -o all.c
  cc -std=c99 "${strictly[@]}" -shared -fPIC all.c -o all.so -lm
  c++ -std=c++17 "${strictly[@]}" -fsyntax-only -x c++ all.c
  [[ -f ${GGML_BASE-} ]] || return 0
  cc "$LG_SOURCE_DIR/tests/language/against_ggml.c" -o against_ggml -ldl -lm
  # shellcheck disable=SC2046
  exits 0 ./against_ggml ./all.so "$GGML_BASE" $(basename -s .lua "$LG_SOURCE_DIR"/templates/formats/*.lua)
  says {q8_0,q4_0,q4_1,q5_0,q5_1,iq4_nl}" quantizes" {q2_k,q6_k,iq1_m,iq2_xxs,mxfp4,tq1_0}": nothing"
}

# formats.sh holds these kernels to their forks' own results. Fused multiply-adds must not change the C's.
test_a_header_a_trellis_a_rotation_and_interleaved_rows() {
  local formats=$examples/iq4_ks.lua,$examples/iq2_kt.lua,$examples/tq4_1s.lua,$examples/iq4_nl_r4.lua,q4_1
  exits 0 lanegen portable --format "$formats" -o formats.c
  cc -O2 -march=native -ffp-contract=fast -shared -fPIC formats.c -o formats.so -lm
  exits 0 lanegen check --device sim --format "$formats" --op get_rows --ggml ./formats.so
  says {iq4_ks,iq2_kt,tq4_1s,iq4_nl_r4,q4_1}" get_rows against ggml on random blocks: equal"
  exits 0 lanegen check --device sim --format "$formats" --op get_rows
  says {iq4_ks,iq2_kt,tq4_1s,iq4_nl_r4,q4_1}" get_rows against its template on random blocks: equal"
}

test_a_fork_may_spell_the_function_otherwise() {
  exits 0 lanegen portable --format q8_0 -o q8_0.c
  cc -Ddequantize_row_q8_0=unpack -shared -fPIC q8_0.c -o fork.so -lm
  exits 1 lanegen check --format q8_0 --op get_rows --ggml ./fork.so
  says "--ggml LIB:NAME"
  exits 0 lanegen check --device sim --format q8_0 --op get_rows --ggml ./fork.so:unpack
  says "against ggml on random blocks: equal"
  exits 1 lanegen check --format q8_0 --op get_rows --ggml ./fork.so:pack
  says "does not export pack"
  exits 1 lanegen check --format q8_0,q4_0 --op get_rows --ggml ./fork.so:unpack
  says "decodes one format"
}

test_mistakes_write_nothing() {
  cp "$examples/iq4_ks.lua" mine.lua
  exits 2 lanegen portable --format mine.lua -o mine.lua
  cmp "$examples/iq4_ks.lua" mine.lua
  exits 2 lanegen portable --format q9_9 -o out.c
  edit mine.lua 's/scales\[i\]/scales[i + 1]/'
  exits 1 lanegen portable --format mine.lua -o out.c
  says "mine.lua:"
  absent out.c
}

run_tests "$@"
