// Runs a trial on ggml's CPU backend. ggml aborts on what it does not take, so this happens in a process of its own.
#include "trial/ggml.h"

#include "base/files.h"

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

// The process ends after this, so nothing is freed.
static bool compute(const lg_ggml *ggml, const lg_signatures *ops, lg_trial *trial, uint8_t *results,
                    lg_problem *problem) {
  void *backend = open_cpu(ggml), *context = lg_ggml_context(ggml, TENSORS);
  if (!backend)
    return lg_problem_set(problem, "ggml has no CPU backend beside it");
  lg_ggml_tensor *tensors[LG_DST + 1] = {0};
  for (lg_operand i = 0; i <= LG_DST; i++) {
    lg_input *input = lg_trial_operand(trial, i);
    if (!lg_ggml_has_type(ggml, input, problem))
      return false;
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
    lg_ggml_write(ggml, tensors[i], lg_trial_operand(trial, i));
  if (lg_trial_shared(trial))
    lg_ggml_write(ggml, tensors[LG_DST], lg_trial_shared(trial));
  if (ggml->compute(backend, graph) != 0)
    return lg_problem_set(problem, "ggml's CPU backend failed");
  ggml->synchronize(backend);
  for (lg_operand i = 0; i <= LG_DST; results += result_size(trial, i++))
    if (result_size(trial, i))
      ggml->read(tensors[i], results, 0, result_size(trial, i));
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
