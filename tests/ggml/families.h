// Small models of the families that the backend promises to run, as GGUF metadata. llama.cpp derives the tensors.
#ifndef FAMILIES_H
#define FAMILIES_H

typedef struct {
  const char *name, *architecture;
  // KEY=VALUE words, which follow `common_keys`. A value is an integer, a number with a point, a list of integers with
  // commas, true, false or a word.
  const char *keys;
  const char *omitted; // parts of the names of optional tensors that real files of the family lack
} family;

static const char common_keys[] =
    "vocab_size=160 context_length=512 embedding_length=256 feed_forward_length=256 block_count=2 "
    "attention.head_count=4 attention.head_count_kv=2 attention.key_length=64 attention.value_length=64 "
    "attention.layer_norm_rms_epsilon=0.000001 attention.layer_norm_epsilon=0.00001 rope.freq_base=10000.0";

#define EXPERTS "expert_count=8 expert_used_count=2 expert_feed_forward_length=256 "
#define YARN "rope.scaling.type=yarn rope.scaling.factor=4.0 rope.scaling.original_context_length=128 "
#define SIGMOID_EXPERTS                                                                                                \
  EXPERTS "expert_gating_func=2 expert_shared_count=1 expert_weights_norm=true expert_weights_scale=2.5 "              \
          "leading_dense_block_count=1 "
#define DELTA_NET                                                                                                      \
  "full_attention_interval=2 ssm.conv_kernel=4 ssm.state_size=64 ssm.group_count=2 ssm.time_step_rank=4 "              \
  "ssm.inner_size=256 rope.dimension_count=32 "

static const family families[] = {
    {"llama", "llama", "", ".bias rope_factors"},
    {"qwen2", "qwen2", "", "output.bias"},
    {"qwen3", "qwen3", "attention.key_length=128 attention.value_length=128", ".bias cls."},
    {"qwen3moe", "qwen3moe", EXPERTS, ".bias"},
    {"qwen3next", "qwen3next", EXPERTS DELTA_NET "expert_shared_feed_forward_length=256",
     "_q.bias _k.bias _v.bias ssm_in"},
    {"qwen35", "qwen35", DELTA_NET "rope.dimension_sections=6,5,5,0", "_q.bias _k.bias _v.bias"},
    {"gemma3", "gemma3", "attention.sliding_window=16 attention.sliding_window_pattern=2 final_logit_softcapping=30.0",
     ".bias"},
    {"gemma4", "gemma4",
     EXPERTS
     "block_count=4 attention.sliding_window=16 attention.sliding_window_pattern=1,0,1,0 "
     "attention.shared_kv_layers=2 attention.key_length=128 attention.value_length=128 attention.key_length_swa=64 "
     "attention.value_length_swa=64 rope.dimension_count_swa=64 embedding_length_per_layer_input=64 "
     "final_logit_softcapping=30.0",
     ".bias"},
    {"gpt-oss", "gpt-oss", EXPERTS YARN "attention.sliding_window=16", ""},
    {"deepseek2", "deepseek2",
     SIGMOID_EXPERTS YARN
     "expert_group_count=4 expert_group_used_count=2 attention.head_count_kv=1 "
     "attention.key_length=576 attention.value_length=512 attention.key_length_mla=192 attention.value_length_mla=128 "
     "attention.q_lora_rank=256 attention.kv_lora_rank=512 rope.dimension_count=64",
     ""},
    {"glm4moe", "glm4moe", SIGMOID_EXPERTS "rope.dimension_count=32", ""},
    {"phi3", "phi3", "attention.head_count_kv=4 rope.scaling.original_context_length=128", ".bias"},
    {"gpt2", "gpt2", "attention.head_count_kv=4", ""},
    {"mamba2", "mamba2",
     "attention.head_count=8 ssm.conv_kernel=4 ssm.inner_size=512 ssm.state_size=128 "
     "ssm.time_step_rank=8 ssm.group_count=2",
     ""},
};

#endif
