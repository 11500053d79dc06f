#include "job/workers.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_WORKERS = 256, STATUS_FAILED = 3, ACTIVITY_SIZE = 256, LONGEST_LOG = 4000 };

// A worker writes to files in memory, so it never waits for its parent, and a kill leaves nothing behind.
typedef struct worker {
  pid_t process;
  size_t index;
  int result, log;
  char *activity; // shared with the process
} worker;

static worker self;

void lg_worker_doing(const char *activity) {
  snprintf(self.activity, ACTIVITY_SIZE, "%s", activity);
}

noreturn void lg_worker_fail(const char *message) {
  lg_descriptor_write(self.result, message, strlen(message));
  _exit(STATUS_FAILED);
}

noreturn void lg_worker_fail_doing(const char *message) {
  lg_descriptor_write(self.result, self.activity, strlen(self.activity));
  lg_descriptor_write(self.result, ": ", 2);
  lg_worker_fail(message);
}

static noreturn void serve(const lg_work *work, pid_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent || dup2(self.log, STDERR_FILENO) < 0)
    _exit(1);
  lg_text result = {0};
  if (!work->perform(work->context, self.index, &result))
    lg_worker_fail(lg_failure_text());
  if (!lg_descriptor_write(self.result, result.data, result.size)) {
    perror("cannot write the result");
    _exit(1);
  }
  _exit(0);
}

static void release(worker *slot) {
  close(slot->result);
  close(slot->log);
  slot->process = 0;
}

static bool start(const lg_work *work, size_t index, worker *slot) {
  slot->index = index;
  slot->activity[0] = 0;
  slot->result = memfd_create("result", MFD_CLOEXEC);
  slot->log = memfd_create("log", MFD_CLOEXEC);
  pid_t parent = getpid();
  fflush(NULL);
  slot->process = slot->result < 0 || slot->log < 0 ? -1 : fork();
  if (slot->process == 0) {
    self = *slot;
    serve(work, parent);
  }
  if (slot->process > 0)
    return true;
  lg_failure("cannot start a worker: %s", strerror(errno));
  release(slot);
  return false;
}

static bool finish(const lg_work *work, worker *slot, int status) {
  lg_text result = {0}, log = {0};
  lg_descriptor_read(slot->result, &result);
  lg_descriptor_read(slot->log, &log);
  release(slot);
  bool succeeded = WIFEXITED(status) && WEXITSTATUS(status) == 0;
  if (succeeded || (WIFEXITED(status) && WEXITSTATUS(status) == STATUS_FAILED)) {
    fputs(log.data, stderr);
    if (!succeeded)
      lg_failure("%s", result.data);
  } else {
    lg_failure("%s: the worker process %s%s%.*s", slot->activity, lg_process_ending(status), log.size ? ":\n" : "",
               LONGEST_LOG, log.data);
  }
  bool go_on = work->collect(work->context, slot->index, succeeded ? &result : NULL);
  lg_text_free(&result);
  lg_text_free(&log);
  return go_on;
}

static size_t worker_count(const lg_work *work) {
  cpu_set_t processors;
  long long count = work->workers;
  if (!count)
    count = sched_getaffinity(0, sizeof processors, &processors) == 0 ? CPU_COUNT(&processors) : 1;
  return count < MOST_WORKERS ? (size_t)count : MOST_WORKERS;
}

static bool keep_busy(const lg_work *work, worker *slots, size_t slot_count) {
  for (size_t started = 0, finished = 0; finished < work->count;) {
    for (size_t i = 0; i < slot_count && started < work->count; i++)
      if (!slots[i].process && !start(work, started++, &slots[i]))
        return false;
    int status = 0;
    pid_t process = wait(&status);
    if (process < 0 && errno != EINTR)
      return lg_failure("cannot wait for a worker: %s", strerror(errno));
    for (size_t i = 0; i < slot_count; i++) {
      if (slots[i].process != process)
        continue;
      finished++;
      if (!finish(work, &slots[i], status))
        return false;
    }
  }
  return true;
}

bool lg_workers_run(const lg_work *work) {
  worker slots[MOST_WORKERS] = {{0}};
  size_t count = worker_count(work);
  char *activities = mmap(NULL, count * ACTIVITY_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (activities == MAP_FAILED)
    return lg_failure("cannot start a worker: %s", strerror(errno));
  for (size_t i = 0; i < count; i++)
    slots[i].activity = activities + i * ACTIVITY_SIZE;

  signal(SIGCHLD, SIG_DFL); // if it was inherited as ignored, no child could be waited for
  bool ok = keep_busy(work, slots, count);
  for (size_t i = 0; i < count; i++)
    if (slots[i].process > 0) {
      kill(slots[i].process, SIGKILL);
      waitpid(slots[i].process, NULL, 0);
      release(&slots[i]);
    }
  munmap(activities, count * ACTIVITY_SIZE);
  return ok;
}
