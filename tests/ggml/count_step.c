// Decodes one token of each model on the simulator, and prints what the step's dispatches come to.
#include "bench/cost.h"

#include <llama.h>

#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void stop(const char *what, const char *name) {
  fprintf(stderr, "count_step: %s %s\n", what, name);
  exit(1);
}

// Workgroups that touch the same line share it through the cache.
static double bytes_moved(const lg_sim_dispatch *dispatch) {
  double bytes = 0;
  for (const lg_sim_binding *b = dispatch->bindings; b < dispatch->bindings + dispatch->binding_count; b++)
    bytes += fmin((double)(b->lines_read * LG_LINE_BYTES), (double)b->length) +
             fmin((double)(b->lines_written * LG_LINE_BYTES), (double)b->length);
  return bytes;
}

static void count(const char *path, lg_sim_take_counts_fn take_counts) {
  struct llama_model *model = llama_model_load_from_file(path, llama_model_default_params());
  struct llama_context_params parameters = llama_context_default_params();
  parameters.n_ctx = 256;
  parameters.n_threads = parameters.n_threads_batch = 1;
  struct llama_context *context = model ? llama_init_from_model(model, parameters) : NULL;
  take_counts(NULL, 0, 0);
  if (!context || llama_decode(context, llama_batch_get_one(&(llama_token){0}, 1)) != 0)
    stop("cannot run", path);
  llama_synchronize(context);

  static lg_sim_dispatch dispatches[LG_SIM_MAX_DISPATCHES];
  size_t launched = take_counts(dispatches, LG_SIM_MAX_DISPATCHES, sizeof *dispatches);
  if (!launched || launched > LG_SIM_MAX_DISPATCHES)
    stop("the simulator has no record of a whole step; give fewer layers than those of", path);
  double bytes = 0, clocks = 0;
  for (const lg_sim_dispatch *dispatch = dispatches; dispatch < dispatches + launched; dispatch++) {
    bytes += bytes_moved(dispatch);
    clocks += lg_cost_issue_clocks(dispatch) / dispatch->compute_units;
  }
  printf("%s: %zu dispatches, %.0f bytes, %.0f issue cycles of each compute unit\n", path, launched, bytes, clocks);
  llama_free(context);
  llama_model_free(model);
}

static void log_errors(enum ggml_log_level level, const char *text, void *data) {
  (void)data;
  if (level == GGML_LOG_LEVEL_ERROR)
    fputs(text, stderr);
}

int main(int argument_count, char **arguments) {
  const char *path = getenv("LANEGEN_HRX_LIBRARY");
  if (argument_count < 2 || !path)
    return fputs("usage: LANEGEN_HRX_LIBRARY=liblanegen-sim.so count_step MODEL.gguf...\n", stderr), 2;
  void *simulator = dlopen(path, RTLD_NOW);
  lg_sim_take_counts_fn take_counts = simulator ? (lg_sim_take_counts_fn)dlsym(simulator, LG_SIM_TAKE_COUNTS) : NULL;
  if (!take_counts)
    stop("this is not the simulator:", path);
  llama_log_set(log_errors, NULL);
  ggml_backend_load_all();
  for (int i = 1; i < argument_count; i++)
    count(arguments[i], take_counts);
  return 0;
}
