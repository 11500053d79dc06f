// Runs a trial on ggml's CPU backend. ggml aborts on what it does not take, so this happens in a process of its own.
#include "trial/ggml.h"

#include "base/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TENSORS = LG_MAX_SOURCES + 2 };

typedef struct {
  bool ok;
  lg_problem problem;
  uint8_t result[];
} outcome;

static void *open_cpu(const lg_ggml *ggml) {
  void *device = ggml->device_named("CPU"), *backend = device ? ggml->device_backend(device, NULL) : NULL;
  void *set_threads =
      backend ? ggml->registry_function(ggml->device_registry(device), "ggml_backend_set_n_threads") : NULL;
  if (set_threads) // a child process has none of its parent's
    ((void (*)(void *, int))set_threads)(backend, 1);
  return backend;
}

// The process ends after this, so nothing is freed.
static bool compute(const lg_ggml *ggml, lg_trial *trial, uint8_t *result, size_t size, lg_problem *problem) {
  void *backend = open_cpu(ggml), *context = lg_ggml_context(ggml, TENSORS);
  if (!backend)
    return lg_problem_set(problem, "ggml has no CPU backend beside it");
  // A result does not depend on the strides, and ggml refuses many.
  for (lg_operand i = 0; i <= LG_DST; i++) {
    lg_input *input = lg_trial_operand(trial, i);
    if (!lg_ggml_has_type(ggml, input, problem))
      return false;
    if (input->layout)
      lg_input_make_contiguous(input);
  }
  lg_ggml_tensor *sources[LG_MAX_SOURCES];
  for (int i = 0; i < LG_MAX_SOURCES; i++)
    sources[i] = lg_ggml_tensor_like(ggml, context, &trial->src[i]);
  lg_ggml_tensor *node = lg_ggml_node(ggml, context, trial, sources, problem);
  if (!node || !size)
    return node;
  void *graph = ggml->new_graph(context, TENSORS, false), *buffer = ggml->allocate(context, backend);
  if (!buffer)
    return lg_problem_set(problem, "ggml is out of memory");
  if (!ggml->supports(backend, node))
    return lg_problem_set(problem, "ggml's CPU backend declines it");
  ggml->add_to_graph(graph, node);
  ggml->fill_buffer(buffer, LG_POISON);
  for (int i = 0; i < LG_MAX_SOURCES; i++)
    lg_ggml_write(ggml, sources[i], &trial->src[i]);
  if (lg_trial_shared(trial))
    lg_ggml_write(ggml, node, lg_trial_shared(trial));
  if (ggml->compute(backend, graph) != 0)
    return lg_problem_set(problem, "ggml's CPU backend failed");
  ggml->synchronize(backend);
  ggml->read(node, result, 0, size);
  return true;
}

uint8_t *lg_ggml_result(const lg_ggml *ggml, const lg_trial *trial, lg_problem *problem) {
  size_t size = (size_t)lg_input_rows(&trial->dst) * lg_input_row_bytes(&trial->dst);
  outcome *shared = mmap(NULL, sizeof *shared + size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  fflush(NULL);
  pid_t child = shared == MAP_FAILED ? -1 : fork();
  if (child == 0) {
    lg_trial own = *trial;
    setenv("GGML_NO_BACKTRACE", "1", 1);
    shared->ok = compute(ggml, &own, shared->result, size, &shared->problem);
    _exit(0);
  }
  int status = 0;
  uint8_t *result = NULL;
  if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
    lg_problem_set(problem, "cannot run ggml: %s", strerror(errno));
  else if (status)
    lg_problem_set(problem, "ggml's CPU backend %s", lg_process_ending(status));
  else if (!shared->ok)
    *problem = shared->problem;
  else
    result = memcpy(lg_must_allocate(size, 1), shared->result, size);
  if (shared != MAP_FAILED)
    munmap(shared, sizeof *shared + size);
  return result;
}
