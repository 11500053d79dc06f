#include "commands/step.h"

#include "base/files.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void run_child(int (*command)(int, char **), lg_names words, unsigned seconds, int output) {
  if (dup2(output, STDOUT_FILENO) < 0 || dup2(output, STDERR_FILENO) < 0)
    _exit(LG_EXIT_FAILURE);
  (void)setvbuf(stdout, NULL, _IOLBF, 0);
  alarm(seconds);
  lg_names_add(&words, NULL);
  int status = command((int)words.count - 1, (char **)words.items);
  (void)fflush(NULL);
  _exit(status);
}

lg_step lg_step_run(int (*command)(int argc, char **argv), lg_names words, unsigned seconds) {
  (void)fflush(NULL);
  int output = memfd_create("lanegen-step", MFD_CLOEXEC), status = 0;
  pid_t child = output < 0 ? -1 : fork();
  if (child == 0)
    run_child(command, words, seconds, output);
  lg_step step = {0};
  lg_text text = {0};
  if (child < 0 || waitpid(child, &status, 0) != child || !lg_descriptor_read(output, &text)) {
    step.ending = lg_string("could not be run: %s", strerror(errno));
  } else {
    bool is_late = WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM;
    step.ok = WIFEXITED(status) && WEXITSTATUS(status) == 0;
    step.ending = is_late ? lg_string("did not end within %u s", seconds) : lg_process_ending(status);
    char *rest = lg_string("%s", text.data ? text.data : "");
    for (const char *line; (line = strsep(&rest, "\n")) && (rest || *line);)
      lg_names_add(&step.lines, line);
  }
  lg_text_free(&text);
  if (output >= 0)
    close(output);
  return step;
}
