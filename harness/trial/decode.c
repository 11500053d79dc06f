#include "trial/decode.h"

#include "base/files.h"
#include "trial/ggml_abi.h"
#include "trial/number.h"
#include "trial/trial.h"

#include <ctype.h>
#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void *lg_dequantizers_open(const char *path, lg_problem *problem) {
  char here[PATH_MAX];
  snprintf(here, sizeof here, "./%s", path); // dlopen does not look for a bare name in the current folder
  // A build that was moved, or has no run path, cannot find its own base library.
  if (strcmp(lg_path_name(path), "libggml.so") == 0)
    dlopen(lg_string("%s/libggml-base.so", lg_path_folder(path)), RTLD_NOW);
  void *library = dlopen(!strchr(path, '/') && access(here, F_OK) == 0 ? here : path, RTLD_NOW);
  if (!library) {
    lg_problem_set(problem, "cannot load ggml from %s: %s", path, dlerror());
    return NULL;
  }
  // Older forks fill their table of f16 values only when a first context is made.
  void *(*make_context)(lg_ggml_arena) = (void *(*)(lg_ggml_arena))dlsym(library, "ggml_init");
  void (*free_context)(void *) = (void (*)(void *))dlsym(library, "ggml_free");
  if (make_context && free_context)
    free_context(make_context((lg_ggml_arena){.bytes = 1024}));
  return library;
}

// ggml writes some names with a capital, as in dequantize_row_q2_K, so each tail is tried in upper case.
static void *function_of(void *ggml, const char *before, const lg_format_facts *format, const char *after) {
  char symbol[LG_NAME_SIZE + 32];
  size_t length = (size_t)snprintf(symbol, sizeof symbol, "%s%s%s", before, format->name, after) - strlen(after);
  void *function = ggml ? dlsym(ggml, symbol) : NULL;
  for (size_t tail = 1; ggml && !function && tail <= strlen(format->name); tail++) {
    symbol[length - tail] = (char)toupper((unsigned char)symbol[length - tail]);
    function = dlsym(ggml, symbol);
  }
  return function;
}

lg_dequantizer *lg_dequantizer_of(void *ggml, const lg_format_facts *format) {
  return (lg_dequantizer *)function_of(ggml, "dequantize_row_", format, "");
}

lg_quantizer *lg_reference_quantizer_of(void *ggml, const lg_format_facts *format) {
  return (lg_quantizer *)function_of(ggml, "quantize_row_", format, "_ref");
}

lg_dequantizer *lg_rig_dequantizer(const lg_rig *rig, const lg_format_facts *format) {
  if (rig->named_dequantizer && format->type == rig->chosen.items->type)
    return (lg_dequantizer *)rig->named_dequantizer;
  return lg_dequantizer_of(rig->ggml, format);
}

float *lg_weights_get_rows(lg_rig *rig, const lg_input *weights, lg_problem *problem) {
  lg_trial trial = {.op = lg_family_op(rig->ops, LG_FAMILY_ROWS, true, false)};
  const lg_kit *kit = trial.op ? lg_rig_kit_with(rig, trial.op->kind, weights->layout, NULL) : NULL;
  if (!kit) {
    lg_problem_set(
        problem,
        "the reference needs get_rows for %s, which the kernel folder lacks: build that op too, or give --ggml",
        weights->layout->name);
    return NULL;
  }
  lg_input *table = &trial.src[0], *ids = &trial.src[1];
  lg_input_shape(table, weights->layout, (int64_t[]){weights->tensor.ne[0], weights->period, 1, 1});
  table->period = weights->period;
  table->bytes = weights->bytes;
  lg_input_shape(ids, lg_gguf_plain_type(LG_TYPE_I32), (int64_t[]){weights->period, 1, 1, 1});
  lg_input_hold(ids, 0);
  for (int32_t row = 0; row < weights->period; row++)
    lg_input_ids(ids, 0)[row] = row;
  lg_input_shape(&trial.dst, lg_gguf_plain_type(LG_TYPE_F32), table->tensor.ne);

  lg_context *current = rig->context;
  rig->context = kit->context;
  float *values = lg_trial_run(rig, &trial, problem) ? lg_trial_result(rig, &trial, problem) : NULL;
  if (!values)
    lg_problem_set(problem, "get_rows of %s: %s", weights->layout->name, problem->text);
  rig->context = current;
  table->bytes = NULL; // borrowed
  lg_trial_free(rig, &trial);
  return values;
}

static float *widened(const lg_input *floats) {
  int64_t count = floats->period * floats->tensor.ne[0];
  uint64_t size = lg_format_row_bytes(floats->layout, 1);
  float *values = lg_must_allocate(count, sizeof *values);
  for (int64_t i = 0; i < count; i++)
    values[i] = (float)lg_number_get(floats->layout, floats->bytes + i * size);
  return values;
}

bool lg_weights_decode(lg_rig *rig, lg_input *weights, lg_problem *problem) {
  lg_dequantizer *dequantize = lg_rig_dequantizer(rig, weights->layout);
  const lg_provider *provider = rig->request.provider;
  if (!dequantize && provider)
    return provider->decode(provider->context, weights->layout, weights->bytes, weights->period, weights->tensor.ne[0],
                            weights->values, problem);
  if (!dequantize) {
    free(weights->values);
    bool floats = lg_type_is_float(weights->layout->type);
    weights->values = floats ? widened(weights) : lg_weights_get_rows(rig, weights, problem);
    return weights->values != NULL;
  }
  int64_t together = lg_format_rows(weights->layout);
  for (int64_t row = 0; row < weights->period; row += together)
    dequantize(weights->bytes + row * lg_input_row_bytes(weights), lg_input_values(weights, row),
               together * weights->tensor.ne[0]);
  return true;
}
