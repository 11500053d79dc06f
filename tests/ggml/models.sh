# Whole models under llama.cpp, on the simulator, against llama.cpp's CPU backend.
source "$LG_SOURCE_DIR/tests/support.sh"

work=$PWD/models shared_cache=${LANEGEN_CACHE_DIR-}
export GGML_BACKEND_PATH=$LG_BINARY_DIR/lib/libggml-lanegen.so LANEGEN_KERNELS=$work/kernels GGML_NO_BACKTRACE=1
export LANEGEN_HRX_LIBRARY=$LG_BINARY_DIR/lib/liblanegen-sim.so LANEGEN_SIM_TARGET=gfx1151
export LANEGEN_HIP_LIBRARY=$work/no-such-hip.so LANEGEN_CUDA_LIBRARY=$work/no-such-cuda.so
mkdir -p "$work"
lanegen build --target gfx1151 --format f32,f16,q8_0,q4_0,q4_k -o "$LANEGEN_KERNELS" >/dev/null || exit

# compare FAMILY FORMAT [OPTION...]: the logits must be the CPU's.
compare() {
  exits 0 "$LG_BINARY_DIR/tests/llama_make_model" "$1" "$2" model.gguf --lora lora.gguf
  exits 0 "$LG_BINARY_DIR/tests/llama_compare_model" model.gguf "${@:3}"
  echo "$*: ${said##*$'\n'}"
}

# The same, with nothing on the host but the lookup of the embeddings.
compare_whole() {
  compare "$@"
  says $'graph splits = 2\n'
  does_not_say declined
}

test_every_family() {
  local family
  for family in $("$LG_BINARY_DIR/tests/llama_make_model" --list); do
    compare_whole "$family" f16
  done
}

test_with_no_fusion() {
  local family
  for family in qwen3 qwen3moe gpt-oss gemma3; do
    LANEGEN_DISABLE_FUSION=all compare_whole "$family" f16
  done
  LANEGEN_DISABLE_FUSION=all compare_whole qwen3 q4_k --bound 2e-3
}

# launches FAMILY LAYERS: of a decode step, in one format.
launches() {
  exits 0 "$LG_BINARY_DIR/tests/llama_make_model" "$1" q4_k model.gguf --keys "block_count=$2"
  exits 0 "$LG_BINARY_DIR/tests/llama_count_step" model.gguf
  [[ $said =~ ([0-9]+)\ dispatches ]] || fail "there is no count in: $said"
  echo "${BASH_REMATCH[1]}"
}

test_a_decode_step_has_few_launches() {
  local family most two three
  for family in llama:6 qwen3:6 qwen3moe:7 gpt-oss:7; do
    most=${family#*:} family=${family%:*}
    two=$(launches "$family" 2)
    three=$(launches "$family" 3)
    local layer=$((three - two))
    echo "$family: $layer launches a layer, and $((two - 2 * layer)) more"
    ((layer <= most && two - 2 * layer <= 5)) || fail "$family may have $most launches a layer, and 5 more"
  done
}

test_a_profile_lists_every_launch() {
  local counted
  counted=$(launches qwen3 2)
  LANEGEN_PROFILE=1 exits 0 "$LLAMA_PREFIX/bin/llama-bench" -m model.gguf -fa 1 -p 0 -n 1 -r 1 -t 1
  says "nodes in $counted launches" "FLASH_ATTN_EXT of f32 128x1x4, f16 128x256x2" "nodes by place_heads"
}

test_without_flash_attention() {
  compare_whole llama f16 --no-flash
  compare_whole gpt-oss f16 --no-flash --unified
}

# Here both backends round, each in its own way.
test_quantized_weights() {
  compare_whole qwen3 q4_k --bound 2e-3
}

test_quantized_caches() {
  compare_whole qwen3 f16 --cache-k q8_0 --cache-v q8_0 --bound 1e-3
  compare_whole llama f16 --cache-k q8_0 --cache-v q4_0 --bound 5e-3
  compare_whole llama f16 --cache-k q8_0 --no-flash --bound 1e-3
}

test_the_kernels_built_for_a_model_are_enough() {
  exits 0 "$LG_BINARY_DIR/tests/llama_make_model" deepseek2 q8_0 model.gguf
  LANEGEN_CACHE_DIR=$shared_cache exits 0 lanegen build --target gfx1151 --model model.gguf --kv q4_0 -o kernels
  LANEGEN_KERNELS=kernels exits 0 "$LLAMA_PREFIX/bin/llama-bench" -m model.gguf -fa 1 -ctk q4_0 -ctv q4_0 -p 8 -n 1 -r 1 -t 1 -v
  says $'graph splits = 2\n'
  does_not_say declined
}

test_lora() {
  compare_whole qwen3moe f16 --lora lora.gguf
}

test_a_callback_that_stops_at_each_product() {
  compare_whole qwen3 f16 --callback
}

test_some_layers_on_the_host() {
  compare llama f16 --layers 2
  does_not_say declined
}

test_experts_on_the_host() {
  compare qwen3moe f16 --on-host _exps
  does_not_say declined
}

test_layers_split_over_two_gpus() {
  LANEGEN_SIM_DEVICES=2 compare gemma4 f16
  does_not_say $'graph splits = 2\n'
  does_not_say declined
}

test_a_write_to_the_cache_without_a_kernel() {
  LANEGEN_DISABLE=set_rows compare llama f16
  says "declined SET_ROWS of f32, i64, f16: " LANEGEN_DISABLE
}

# CLAMP works in place: on our memory when we decline it, and on the CPU's when we decline the node before it.
test_an_op_in_place_beside_a_declined_one() {
  LANEGEN_DISABLE=clamp compare qwen3moe f16
  says "declined CLAMP"
  LANEGEN_DISABLE=sum_rows compare qwen3moe f16
  says "declined SUM_ROWS"
}

test_a_format_that_was_not_built_is_named_once_with_its_command() {
  compare llama q5_0 --bound 2e-3
  says "declined MUL_MAT of q5_0, f32: no kernels were built for q5_0" "lanegen build --target gfx1151 --format all"
  equal "$(grep -c "declined MUL_MAT of q5_0" <<<"$said")" 1
}

test_llama_cpp_takes_the_gpu_by_itself() {
  exits 0 "$LG_BINARY_DIR/tests/llama_make_model" llama f16 model.gguf
  exits 0 "$LLAMA_PREFIX/bin/llama-bench" -m model.gguf -p 8 -n 2 -r 1 -t 1 -mmp 0 -v
  says "using device LANEGEN0" "offloaded 3/3 layers" "LANEGEN0 KV buffer" "LANEGEN0_Host" "using async uploads"
}

test_what_is_missing_is_named() {
  LANEGEN_SIM_TARGET=gfx942 exits 0 "$LLAMA_PREFIX/bin/llama-bench" --list-devices
  says "not using HRX device 0" gfx942 gfx1151
  LANEGEN_HRX_LIBRARY=no-such-hrx.so exits 0 "$LLAMA_PREFIX/bin/llama-bench" --list-devices
  says no-such-hrx.so no-such-cuda.so
  LANEGEN_KERNELS=nowhere exits 0 "$LLAMA_PREFIX/bin/llama-bench" --list-devices
  says "LANEGEN_KERNELS: nowhere"
}

run_tests "$@"
