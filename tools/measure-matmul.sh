#!/usr/bin/env bash
# Measures the figures of performance.md on an NVIDIA GPU, and writes OUT/times.json, OUT/tables.md and OUT/matmul.svg.
#   usage: tools/measure-matmul.sh KERNELS PEER OUT
# KERNELS is a kernel folder with mul_mat and get_rows for every format; PEER is a ggml build with its CUDA backend.
# SUSTAIN is the milliseconds of work before each figure at 512 tokens, 1000 unless set. Fewer tokens get a part of that.
set -euo pipefail
kernels=$1 peer=$2 out=$3 sustain=${SUSTAIN:-1000}

# The quantized formats that ggml's CUDA backend multiplies, and F16.
formats=q1_0,iq1_xxxs,iq1_xxs,iq1_xs,iq1_s,iq1_m,iq2_xxs,q2_0,iq2_xs,iq2_s,q2_k,iq3_xxs,iq3_s,q3_k
formats+=,iq4_xs,mxfp4,nvfp4,iq4_nl,q4_0,q4_k,q4_1,q5_0,q5_k,q5_1,q6_k,q8_0,f16

# measure TOKENS MILLISECONDS
measure() {
  local bench=(lanegen-run bench --device cuda --kernels "$kernels" --peer "$peer" --format "$formats" --tokens "$1" --json)
  "${bench[@]}" --rows 1024 --k 2560 --sustain $((sustain / 100 + 1))
  "${bench[@]}" --rows 4096,9728,28672 --k 14336,2560,8192 --sustain "$2"
}

mkdir -p "$out"
{
  measure 1,2,4,8 $((sustain / 50))
  measure 16,64 $((sustain / 20))
  measure 512 "$sustain" # long enough to reach the power limit
} >"$out/times.json"
lua5.4 "$(dirname "$0")/report-matmul.lua" "$out/times.json" "$out/matmul.svg" >"$out/tables.md"
