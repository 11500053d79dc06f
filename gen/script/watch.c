// Stops a template that takes too much time or memory. A timer does the looking, so Lua runs at full speed.
#include "job/workers.h"
#include "script/host.h"

#include <lauxlib.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/time.h>

enum { TICKS_A_SECOND = 50, MOST_SECONDS = 5, MOST_MEBIBYTES = 512, LARGEST_BLOCK = 128 << 20, GRACE_TICKS = 10 };

static lua_State *watched;
static long kibibytes_at_start;
static volatile sig_atomic_t ticks, tick_of_breach;
static char breach[128];

static long peak_kibibytes(void) {
  struct rusage usage = {0};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

static void set_timer(long microseconds) {
  struct timeval period = {.tv_usec = microseconds};
  setitimer(ITIMER_PROF, &(struct itimerval){period, period}, NULL);
}

// The worker ends here, since a template could catch an error and go on.
static void stop_at_safe_point(lua_State *L, lua_Debug *frame) {
  (void)frame;
  set_timer(0);
  lg_place place = lg_place_to_blame(L);
  if (!place.source)
    lg_worker_fail_doing(breach);
  lg_worker_fail(lg_error_explain(breach, place));
}

// Lua is stuck where hooks do not run, such as in a pattern match. The heap may be in any state.
static void stop_at_once(void) {
  static char message[4400];
  lg_place place = lg_place_to_blame(watched);
  if (!place.source)
    lg_worker_fail_doing(breach);
  snprintf(message, sizeof message, "%s:%d: %s", place.source->shown_path, place.line, breach);
  lg_worker_fail(message);
}

static void on_tick(int signal_number) {
  (void)signal_number;
  ticks++;
  long mebibytes = (peak_kibibytes() - kibibytes_at_start) / 1024;
  if (tick_of_breach && (ticks > tick_of_breach + GRACE_TICKS || mebibytes > 2L * MOST_MEBIBYTES))
    stop_at_once();
  if (tick_of_breach || (mebibytes <= MOST_MEBIBYTES && ticks <= MOST_SECONDS * TICKS_A_SECOND))
    return;
  if (mebibytes > MOST_MEBIBYTES)
    snprintf(breach, sizeof breach, "the template was stopped at its memory limit of %d MiB", MOST_MEBIBYTES);
  else
    snprintf(breach, sizeof breach, "the template was stopped at its time limit of %d s; does it loop forever?",
             MOST_SECONDS);
  tick_of_breach = ticks;
  lua_sethook(watched, stop_at_safe_point, LUA_MASKCOUNT | LUA_MASKRET, 1);
}

static void *allocate(void *context, void *block, size_t old_size, size_t size) {
  (void)context, (void)old_size;
  if (size > LARGEST_BLOCK) { // more than Lua's stack can be, so the stack is not being moved
    snprintf(breach, sizeof breach, "the template was stopped at its memory limit of %d MiB for one value",
             LARGEST_BLOCK >> 20);
    stop_at_safe_point(watched, NULL);
  }
  if (size)
    return realloc(block, size);
  free(block);
  return NULL;
}

lua_State *lg_watched_state(void) {
  sigaction(SIGPROF, &(struct sigaction){.sa_handler = on_tick, .sa_flags = SA_RESTART}, NULL);
  watched = lua_newstate(allocate, NULL);
  return watched;
}

void lg_watch_start(void) {
  kibibytes_at_start = peak_kibibytes();
  ticks = tick_of_breach = 0;
  lua_gc(watched, LUA_GCRESTART);
  set_timer(1000000 / TICKS_A_SECOND);
}

void lg_watch_stop(void) {
  set_timer(0);
  lua_gc(watched, LUA_GCSTOP); // so that no finalizer runs unwatched
}
