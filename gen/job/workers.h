// Runs each piece of work in a process of its own: LLVM aborts on what it cannot compile, and templates may run wild.
#ifndef LG_WORKERS_H
#define LG_WORKERS_H

#include "job/common.h"

#include <stdnoreturn.h>

typedef struct lg_work {
  size_t count;
  long long workers; // 0: one a processor
  void *context;
  bool (*perform)(void *context, size_t index, lg_text *result); // in the worker
  // In this process, as each ends. `result` is NULL after a failure, which is recorded. False stops all the work.
  bool (*collect)(void *context, size_t index, const lg_text *result);
} lg_work;

bool lg_workers_run(const lg_work *work);

// For a worker: what a crash from now on is blamed on.
void lg_worker_doing(const char *activity);
// These end a worker with a failure. A signal handler may call them.
noreturn void lg_worker_fail(const char *message);
noreturn void lg_worker_fail_doing(const char *message); // names the activity too

#endif
