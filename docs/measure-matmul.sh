#!/usr/bin/env bash
# Measures the figures of performance.md on an NVIDIA GPU, and writes OUT/times.json, OUT/tables.md and OUT/matmul.svg.
#   usage: docs/measure-matmul.sh KERNELS PEER OUT
# KERNELS is a kernel folder with mul_mat and get_rows for every format; PEER is a ggml build with its CUDA backend.
# If that build has prefill kernels for only some formats, list them in PREFILL_FORMATS.
set -euo pipefail
kernels=$1 peer=$2 out=$3

# The quantized formats that ggml's CUDA backend multiplies, less NVFP4: see performance.md.
formats=q1_0,iq1_xxxs,iq1_xxs,iq1_xs,iq1_s,iq1_m,iq2_xxs,q2_0,iq2_xs,iq2_s,q2_k,iq3_xxs,iq3_s,q3_k
formats+=,iq4_xs,mxfp4,iq4_nl,q4_0,q4_k,q4_1,q5_0,q5_k,q5_1,q6_k,q8_0
prefill=${PREFILL_FORMATS:-$formats}

# measure FORMATS TOKENS MILLISECONDS
measure() {
  local bench=(lanegen-run bench --device cuda --kernels "$kernels" --peer "$peer" --format "$1" --tokens "$2" --json)
  "${bench[@]}" --rows 1024 --k 2560 --sustain 10
  "${bench[@]}" --rows 4096,9728,28672 --k 14336,2560,8192 --sustain "$3"
}

mkdir -p "$out"
{
  measure "$formats,f16" 1,2,4,8 20
  measure "$prefill,f16" 16,64 50
  measure "$prefill,f16" 512 500 # long enough to reach the power limit
} >"$out/times.json"
lua5.4 "$(dirname "$0")/report-matmul.lua" "$out/times.json" "$out/matmul.svg" >"$out/tables.md"
