#!/usr/bin/env bash
# The steps of docs/amd.md, on AMD's own HIP and ROCr: a small model under llama.cpp gives the CPU's logits. Run it
# through with-hip.sh.
# shellcheck source=../support.sh
source "$LG_SOURCE_DIR/tests/support.sh"

shared_cache=$LANEGEN_CACHE_DIR

test_a_model_with_experts_runs_whole() {
  export LANEGEN_HRX_LIBRARY=none LANEGEN_CUDA_LIBRARY=none
  exits 0 "$LG_BINARY_DIR/tests/llama_make_model" qwen3moe f16 model.gguf
  LANEGEN_CACHE_DIR=$shared_cache exits 0 lanegen build --target native --model model.gguf -o kernels
  export LANEGEN_KERNELS=$PWD/kernels GGML_BACKEND_PATH=$LG_BINARY_DIR/lib/libggml-lanegen.so
  exits 0 "$LG_BINARY_DIR/tests/llama_compare_model" model.gguf
  says "graph splits = 2" decode
  LANEGEN_HIP_LIBRARY=none exits 1 "$LG_BINARY_DIR/tests/llama_compare_model" model.gguf
}

run_tests "$@"
