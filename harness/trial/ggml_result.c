// Runs a trial on ggml's CPU backend. ggml aborts on what it does not take, so this happens in a process of its own.
#include "trial/ggml.h"

#include "base/files.h"
#include "trial/decode.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TENSORS = LG_DST + LG_GGML_TENSORS_AN_OP };

typedef struct {
  bool ok;
  lg_problem problem;
  uint8_t results[]; // one after another
} outcome;

static void *open_cpu(const lg_ggml *ggml) {
  void *device = ggml->device_named("CPU"), *backend = device ? ggml->device_backend(device, NULL) : NULL;
  void *set_threads =
      backend ? ggml->registry_function(ggml->device_registry(device), "ggml_backend_set_n_threads") : NULL;
  if (set_threads) // a child process has none of its parent's
    ((void (*)(void *, int))set_threads)(backend, 1);
  return backend;
}

static size_t result_size(lg_trial *trial, lg_operand operand) {
  const lg_input *input = lg_trial_operand(trial, operand);
  return lg_trial_writes(trial, operand) ? (size_t)lg_input_rows(input) * lg_input_row_bytes(input) : 0;
}

// On some processors the CPU backend quantizes otherwise than ggml's reference does. So it gives such a result as
// floats, for the reference to quantize. Blocks that are only copied are left to it.
static lg_quantizer *quantizer_for(const lg_ggml *ggml, lg_trial *trial, lg_operand result) {
  for (lg_operand i = 0; i < LG_DST; i++) {
    const lg_format_facts *layout = lg_trial_operand(trial, i)->layout;
    if (layout && layout->block_weights > 1 && !lg_trial_writes(trial, i))
      return NULL;
  }
  const lg_format_facts *layout = lg_trial_operand(trial, result)->layout;
  bool is_blocks = lg_trial_writes(trial, result) && layout->block_weights > 1 && !layout->header_bytes;
  return is_blocks ? lg_reference_quantizer_of(ggml->library, layout) : NULL;
}

static void read_quantized(const lg_ggml *ggml, const lg_ggml_tensor *floats, lg_quantizer *quantize,
                           const lg_format_facts *layout, uint8_t *blocks, size_t size) {
  size_t float_bytes = layout->block_weights * sizeof(float);
  float *values = lg_must_allocate(float_bytes, 1);
  uint8_t *untouched = memset(lg_must_allocate(float_bytes, 1), LG_POISON, float_bytes);
  memset(blocks, LG_POISON, size);
  for (size_t i = 0; i < size / layout->block_bytes; i++) {
    ggml->read(floats, values, i * float_bytes, float_bytes);
    if (memcmp((const uint8_t *)values, untouched, float_bytes) != 0)
      quantize(values, blocks + i * layout->block_bytes, layout->block_weights);
  }
  free(values);
  free(untouched);
}

// The process ends after this, so nothing is freed.
static bool compute(const lg_ggml *ggml, const lg_signatures *ops, lg_trial *asked, uint8_t *results,
                    lg_problem *problem) {
  lg_trial own = *asked, *trial = &own;
  void *backend = open_cpu(ggml), *context = lg_ggml_context(ggml, TENSORS);
  if (!backend)
    return lg_problem_set(problem, "ggml has no CPU backend beside it");
  lg_ggml_tensor *tensors[LG_DST + 1] = {0};
  for (lg_operand i = 0; i <= LG_DST; i++) {
    lg_input *input = lg_trial_operand(trial, i);
    if (!lg_ggml_has_type(ggml, input, problem))
      return false;
    if (quantizer_for(ggml, asked, i))
      lg_input_shape(input, lg_gguf_plain_type(LG_TYPE_F32), lg_trial_operand(asked, i)->tensor.ne);
    if (input->layout) // a result does not depend on the strides, and ggml refuses many
      lg_input_make_contiguous(input);
    if (!lg_trial_writes(trial, i))
      tensors[i] = lg_ggml_tensor_like(ggml, context, input);
  }
  void *graph = ggml->new_graph(context, TENSORS, false);
  if (!lg_ggml_add_nodes(ggml, backend, context, graph, ops, trial, tensors, problem))
    return false;
  void *buffer = ggml->allocate(context, backend);
  if (!buffer)
    return lg_problem_set(problem, "ggml is out of memory");
  ggml->fill_buffer(buffer, LG_POISON);
  for (lg_operand i = 0; i < LG_DST; i++)
    if (!lg_trial_writes(trial, i))
      lg_ggml_write(ggml, tensors[i], lg_trial_operand(trial, i));
  if (lg_trial_shared(trial))
    lg_ggml_write(ggml, tensors[LG_DST], lg_trial_shared(trial));
  if (ggml->compute(backend, graph) != 0)
    return lg_problem_set(problem, "ggml's CPU backend failed");
  ggml->synchronize(backend);
  for (lg_operand i = 0; i <= LG_DST; results += result_size(asked, i++))
    if (quantizer_for(ggml, asked, i))
      read_quantized(ggml, tensors[i], quantizer_for(ggml, asked, i), lg_trial_operand(asked, i)->layout, results,
                     result_size(asked, i));
    else if (result_size(asked, i))
      ggml->read(tensors[i], results, 0, result_size(asked, i));
  return true;
}

static bool compute_apart(const lg_ggml *ggml, const lg_signatures *ops, lg_trial *trial, outcome *shared,
                          lg_problem *problem) {
  fflush(NULL);
  pid_t child = fork();
  if (child == 0) {
    setenv("GGML_NO_BACKTRACE", "1", 1);
    shared->ok = compute(ggml, ops, trial, shared->results, &shared->problem);
    _exit(0);
  }
  int status = 0;
  if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
    return lg_problem_set(problem, "cannot run ggml: %s", strerror(errno));
  if (status)
    return lg_problem_set(problem, "ggml's CPU backend %s", lg_process_ending(status));
  return shared->ok || lg_problem_set(problem, "%s", shared->problem.text);
}

bool lg_ggml_expect(const lg_ggml *ggml, const lg_signatures *ops, lg_trial *trial, lg_problem *problem) {
  size_t size = sizeof(outcome);
  for (lg_operand i = 0; i <= LG_DST; i++)
    size += result_size(trial, i);
  outcome *shared = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED)
    return lg_problem_set(problem, "cannot run ggml: %s", strerror(errno));
  bool ok = size == sizeof(outcome) || compute_apart(ggml, ops, trial, shared, problem);
  const uint8_t *result = shared->results;
  for (lg_operand i = 0; ok && i <= LG_DST; result += result_size(trial, i++))
    if (lg_trial_writes(trial, i))
      lg_trial_operand(trial, i)->expected =
          memcpy(lg_must_allocate(result_size(trial, i), 1), result, result_size(trial, i));
  munmap(shared, size);
  return ok;
}
