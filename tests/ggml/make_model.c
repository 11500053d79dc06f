// Writes a small model with random weights of a realistic size, so that a wrong layer shows in its logits.
#include "families.h"

#include <gguf.h>
#include <llama.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: make_model FAMILY|SHAPES.gguf FORMAT MODEL.gguf [--keys 'KEY=VALUE ...'] [--lora LORA.gguf]\n"
    "       make_model --list\n";

enum { MAX_TENSORS = 4096, LORA_RANK = 16 };

typedef struct {
  struct ggml_context *tensors; // without data
  const char *omitted;
} shapes;

static void stop(const char *what, const char *name) {
  fprintf(stderr, "make_model: %s %s\n", what, name);
  exit(1);
}

static struct ggml_context *new_context(void) {
  return ggml_init((struct ggml_init_params){.mem_size = MAX_TENSORS * ggml_tensor_overhead(), .no_alloc = true});
}

// Whether the name contains any of these words.
static bool mentions(const char *name, const char *words) {
  char word[64];
  for (int length; sscanf(words, "%63s%n", word, &length) == 1; words += length)
    if (strstr(name, word))
      return true;
  return false;
}

static void set_keys(struct gguf_context *file, const char *architecture, const char *words) {
  char key[64], value[64], full_key[160];
  for (int length; sscanf(words, " %63[^=]=%63s%n", key, value, &length) == 2; words += length) {
    snprintf(full_key, sizeof full_key, "%s.%s", architecture, key);
    if (strchr(value, ',')) {
      int32_t list[16];
      size_t count = 0;
      for (const char *item = strtok(value, ","); item; item = strtok(NULL, ","))
        list[count++] = (int32_t)strtol(item, NULL, 10);
      gguf_set_arr_data(file, full_key, GGUF_TYPE_INT32, list, count);
    } else if (mentions(value, "true false")) {
      gguf_set_val_bool(file, full_key, value[0] == 't');
    } else if (value[0] > '9') {
      gguf_set_val_str(file, full_key, value);
    } else if (strchr(value, '.')) {
      gguf_set_val_f32(file, full_key, strtof(value, NULL));
    } else {
      gguf_set_val_u32(file, full_key, (uint32_t)strtoul(value, NULL, 10));
    }
  }
}

static void note_shape(struct ggml_tensor *tensor, void *data) {
  const shapes *found = data;
  // Any product may have scales, but only files of NVFP4 do. Gemma 4's router needs its own.
  bool is_scale = mentions(tensor->name, ".scale .input_scale") && !mentions(tensor->name, "ffn_gate_inp.scale");
  if (!is_scale && !mentions(tensor->name, found->omitted) && !ggml_get_tensor(found->tensors, tensor->name))
    ggml_set_name(ggml_dup_tensor(found->tensors, tensor), tensor->name);
}

// llama.cpp lists the family's tensors as it builds a model from the metadata alone.
static struct gguf_context *describe_family(const family *chosen, const char *keys, struct ggml_context **tensors) {
  struct gguf_context *file = gguf_init_empty();
  gguf_set_val_str(file, "general.architecture", chosen->architecture);
  gguf_set_val_str(file, "tokenizer.ggml.model", "no_vocab");
  set_keys(file, chosen->architecture, common_keys);
  set_keys(file, chosen->architecture, chosen->keys);
  set_keys(file, chosen->architecture, keys);
  shapes found = { *tensors = new_context(), chosen->omitted};
  struct llama_model_params parameters = llama_model_default_params();
  parameters.devices = (ggml_backend_dev_t[]){NULL};
  parameters.use_extra_bufts = false;
  struct llama_model *model = llama_model_init_from_user(file, note_shape, &found, parameters);
  if (!model)
    stop("llama.cpp cannot build", chosen->name);
  llama_model_free(model);
  return file;
}

typedef struct {
  float mean, deviation;
} spread;

static spread spread_of(const struct ggml_tensor *tensor) {
  const char *name = tensor->name;
  if (mentions(name, ".bias"))
    return (spread){0, 0.1f};
  if (mentions(name, "rope_f"))
    return (spread){1.5f, 0.15f};
  if (mentions(name, "ssm_a") && !mentions(name, "ssm_alpha"))
    return (spread){-0.7f, 0.2f};
  if (mentions(name, "embd.weight sinks"))
    return (spread){0, 1};
  if (mentions(name, "norm scale") || ggml_n_dims(tensor) == 1 || tensor->ne[0] == 1)
    return (spread){1, 0.1f};
  return (spread){0, 1 / sqrtf((float)tensor->ne[0])};
}

// Bell-shaped, and within three deviations of the mean.
static float draw(spread from) {
  return from.mean + from.deviation * (float)(2 * (drand48() + drand48() + drand48()) - 3);
}

// As llama-quantize chooses: only the large matrices take the format.
static enum ggml_type type_for(const struct ggml_tensor *tensor, enum ggml_type format) {
  if (ggml_n_dims(tensor) < 2 || !mentions(tensor->name, ".weight") ||
      mentions(tensor->name, "norm conv gate_inp position_embd token_types attn_rel_b time_mix altup laurel"))
    return tensor->type;
  return tensor->ne[0] % ggml_blck_size(format) ? GGML_TYPE_F16 : format;
}

static void write_file(struct gguf_context *file, struct ggml_context *tensors, enum ggml_type format,
                       const char *path) {
  struct ggml_context *stored = new_context();
  for (struct ggml_tensor *t = ggml_get_first_tensor(tensors); t; t = ggml_get_next_tensor(tensors, t)) {
    struct ggml_tensor *copy =
        ggml_set_name(ggml_new_tensor(stored, type_for(t, format), GGML_MAX_DIMS, t->ne), t->name);
    float *values = malloc(ggml_nelements(t) * sizeof(float)), *importance = malloc(t->ne[0] * sizeof(float));
    spread weights = spread_of(t);
    for (int64_t i = 0, count = ggml_nelements(t); i < count; i++)
      values[i] = draw(weights);
    for (int64_t i = 0; i < t->ne[0]; i++)
      importance[i] = 1;
    copy->data = malloc(ggml_nbytes(copy));
    ggml_quantize_chunk(copy->type, values, copy->data, 0, ggml_nrows(t), t->ne[0], importance);
    gguf_add_tensor(file, copy);
    free(values);
    free(importance);
  }
  if (!gguf_write_to_file(file, path, false))
    stop("cannot write", path);
}

// An adapter for every matrix of attention and of the feed-forward layers, experts too.
static void write_lora(const char *architecture, struct ggml_context *model, const char *path) {
  struct gguf_context *file = gguf_init_empty();
  gguf_set_val_str(file, "general.type", "adapter");
  gguf_set_val_str(file, "general.architecture", architecture);
  gguf_set_val_str(file, "adapter.type", "lora");
  gguf_set_val_f32(file, "adapter.lora.alpha", 0.5f * LORA_RANK);
  struct ggml_context *pairs = new_context();
  for (struct ggml_tensor *t = ggml_get_first_tensor(model); t; t = ggml_get_next_tensor(model, t)) {
    if (!mentions(t->name, "attn_ ffn_") || type_for(t, GGML_TYPE_F16) != GGML_TYPE_F16)
      continue;
    ggml_format_name(ggml_new_tensor_3d(pairs, GGML_TYPE_F32, t->ne[0], LORA_RANK, t->ne[2]), "%s.lora_a", t->name);
    ggml_format_name(ggml_new_tensor_3d(pairs, GGML_TYPE_F32, LORA_RANK, t->ne[1], t->ne[2]), "%s.lora_b", t->name);
  }
  write_file(file, pairs, GGML_TYPE_F16, path);
}

static enum ggml_type type_named(const char *name) {
  for (int type = 0; type < GGML_TYPE_COUNT; type++)
    if (ggml_type_name(type) && strcasecmp(ggml_type_name(type), name) == 0)
      return type;
  stop("ggml has no format", name);
  return GGML_TYPE_COUNT;
}

static void log_errors(enum ggml_log_level level, const char *text, void *data) {
  (void)data;
  if (level == GGML_LOG_LEVEL_ERROR)
    fputs(text, stderr);
}

int main(int count, char **arguments) {
  const family *end = families + sizeof families / sizeof *families, *chosen = families;
  if (count == 2 && strcmp(arguments[1], "--list") == 0) {
    while (chosen < end)
      puts(chosen++->name);
    return 0;
  }
  const char *keys = "", *lora = NULL;
  int next = 4;
  for (; next + 1 < count; next += 2) {
    if (strcmp(arguments[next], "--keys") == 0)
      keys = arguments[next + 1];
    else if (strcmp(arguments[next], "--lora") == 0)
      lora = arguments[next + 1];
    else
      break;
  }
  if (next != count)
    return fputs(usage, stderr), 2;
  llama_log_set(log_errors, NULL);
  ggml_backend_load_all();
  while (chosen < end && strcmp(chosen->name, arguments[1]) != 0)
    chosen++;
  struct ggml_context *tensors = NULL;
  struct gguf_context *source = chosen < end
                                    ? describe_family(chosen, keys, &tensors)
                                    : gguf_init_from_file(arguments[1], (struct gguf_init_params){true, &tensors});
  if (!source)
    stop("no family or GGUF file is called", arguments[1]);
  struct gguf_context *file = gguf_init_empty();
  gguf_set_kv(file, source);
  const char *architecture = gguf_get_val_str(source, gguf_find_key(source, "general.architecture"));
  set_keys(file, architecture, keys);
  srand48(1);
  write_file(file, tensors, type_named(arguments[2]), arguments[3]);
  if (lora)
    write_lora(architecture, tensors, lora);
  return 0;
}
