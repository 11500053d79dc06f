#include "machine/settings.h"

#include <stdlib.h>
#include <string.h>

bool lg_host_can_simulate(void) {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
#else
  return true;
#endif
}

const char *lg_chosen_target(void) {
  const char *target = getenv("LANEGEN_SIM_TARGET");
  return target && *target ? target : "gfx1151";
}

bool lg_read_setting(const char *name, uint64_t *value) {
  const char *text = getenv(name);
  if (!text || !*text)
    return true;
  if (text[strspn(text, "0123456789")] != 0)
    return false;
  *value = strtoull(text, NULL, 10);
  return true;
}
