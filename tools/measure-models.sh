#!/usr/bin/env bash
# Times whole models under llama-bench, on lanegen and on one of llama.cpp's own backends, and writes OUT/times.json,
# OUT/table.md and OUT/models.svg.
#   usage: tools/measure-models.sh LLAMA_BENCH PEER_DEVICE OUT MODEL.gguf...
# PEER_DEVICE is such as CUDA0, ROCm0 or Vulkan0. GGML_BACKEND_PATH and LANEGEN_KERNELS are as in docs/llama-cpp.md, and
# REPETITIONS is 7 unless set.
set -euo pipefail
if (($# < 4)) || [[ -z ${GGML_BACKEND_PATH-} ]]; then
  sed -n '2,6s/^# //p' "$0" >&2
  exit 2
fi
bench=$1 peer=$2 out=$3

# measure MODEL DEVICE PROMPTS
measure() {
  "$bench" -m "$1" --device "$2" -fa 1 -p "$3" -n 128 -d 0,8192 -r "${REPETITIONS:-7}" -o jsonl
}

mkdir -p "$out"
for model in "${@:4}"; do
  measure "$model" LANEGEN0 512,8
  (unset GGML_BACKEND_PATH && measure "$model" "$peer" 512,8)
  if [[ $peer == @(CUDA|ROCm)* ]]; then # this runs Q, K and V side by side, and only for a single token
    (unset GGML_BACKEND_PATH && GGML_CUDA_GRAPH_OPT=1 measure "$model" "$peer" 0)
  fi
done >"$out/times.json"
lua5.4 "$(dirname "$0")/report-models.lua" "$out/times.json" "$out/models.svg" | tee "$out/table.md"
