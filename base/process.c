#include "base/files.h"

#include <errno.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

const char *lg_process_ending(int wait_status) {
  if (WIFSIGNALED(wait_status))
    return lg_string("was ended by signal %d (%s)", WTERMSIG(wait_status), strsignal(WTERMSIG(wait_status)));
  return lg_string("exited with status %d", WEXITSTATUS(wait_status));
}

enum { STREAMS = 3 };

static bool run_on_streams(const char *const *arguments, const int streams[STREAMS], int *status) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int i = 0; i < STREAMS; i++)
    posix_spawn_file_actions_adddup2(&actions, streams[i], i);
  pid_t process = 0;
  errno = posix_spawnp(&process, arguments[0], &actions, NULL, (char *const *)arguments, environ);
  bool started = errno == 0;
  posix_spawn_file_actions_destroy(&actions);
  return started && waitpid(process, status, 0) == process;
}

bool lg_process_filter(const char *const *arguments, const lg_text *input, lg_text *output, lg_text *log) {
  int streams[STREAMS], status = 0;
  bool ok = true;
  for (int i = 0; i < STREAMS; i++) {
    streams[i] = memfd_create("stream", MFD_CLOEXEC);
    ok = ok && streams[i] >= 0;
  }
  ok = ok && lg_descriptor_write(streams[0], input->data, input->size) && lseek(streams[0], 0, SEEK_SET) == 0 &&
       run_on_streams(arguments, streams, &status) && lg_descriptor_read(streams[1], output) &&
       lg_descriptor_read(streams[2], log);
  if (!ok)
    lg_cannot("start", arguments[0], errno);
  else if (status != 0)
    ok = lg_failure("%s %s%s%.4000s", arguments[0], lg_process_ending(status), log->size ? ":\n" : "", log->data);
  for (int i = 0; i < STREAMS; i++)
    close(streams[i]);
  return ok;
}
