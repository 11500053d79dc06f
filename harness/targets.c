#include "harness/targets.h"

#include "base/text.h"

#include <lanegen_internal.h>
#include <string.h>

int lg_best_target(const lg_names *targets, const char *architecture) {
  int best = -1, best_fit = 0;
  for (size_t i = 0; i < targets->count; i++) {
    int fit = lg_target_fit(architecture, targets->items[i]);
    if (fit > best_fit) {
      best = (int)i;
      best_fit = fit;
    }
  }
  return best;
}

// "GFX-1030" and "1030" give gfx1030, and "sm75" and "sm_90a" give sm_75 and sm_90. NULL if it is no GPU's name.
static const char *architecture_of(const char *name) {
  name = lg_lower_case(name);
  const char *number = name + strcspn(name, "0123456789");
  size_t digits = strspn(number, "0123456789"), length = strspn(number, "0123456789abcdef");
  if (digits < 2 || length > 4 || strstr(number, "gen"))
    return NULL;
  bool nvidia = name[0] == 's' || name[0] == 'c'; // sm_ or compute_
  return nvidia ? lg_string("sm_%.*s", (int)digits, number) : lg_string("gfx%.*s", (int)length, number);
}

const char *lg_target_hint(const lg_names *targets, const char *name) {
  const char *architecture = architecture_of(name);
  if (!architecture)
    return lg_names_hint(targets, name);
  int best = lg_best_target(targets, architecture);
  if (best >= 0)
    return lg_string("that GPU runs the code of '%s'", targets->items[best]);
  return lg_string("that GPU runs the code of none of %s", lg_names_join(targets, ", "));
}
