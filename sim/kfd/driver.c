#include "kfd/driver.h"

#include "machine/settings.h"

#include <stdarg.h>
#include <stdlib.h>

enum { NANOSECONDS = 1000 * 1000 * 1000 };

pthread_mutex_t lg_kfd_lock = PTHREAD_MUTEX_INITIALIZER;

void lg_kfd_fault(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)fputs("lanegen-kfd: ", stderr);
  (void)vfprintf(stderr, format, arguments);
  (void)fputc('\n', stderr);
  va_end(arguments);
  // Not exit: the runtime's own clean-up would wait for the GPU.
  (void)fflush(stdout);
  _Exit(EXIT_FAILURE);
}

const lg_processor *lg_kfd_processor(void) {
  const lg_processor *processor = lg_find_processor(lg_chosen_target());
  if (!processor)
    lg_kfd_fault(LG_UNKNOWN_TARGET, lg_chosen_target());
  if (!lg_host_can_simulate())
    lg_kfd_fault(LG_UNFIT_HOST);
  return processor;
}

uint64_t lg_kfd_now(void) {
  struct timespec now;
  (void)clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * NANOSECONDS + (uint64_t)now.tv_nsec;
}

bool lg_kfd_sleep(pthread_cond_t *condition, uint64_t deadline) {
  const struct timespec end = {(time_t)(deadline / NANOSECONDS), (long)(deadline % NANOSECONDS)};
  return pthread_cond_clockwait(condition, &lg_kfd_lock, CLOCK_MONOTONIC, &end) == 0;
}
