// What the environment and the host decide, behind whichever driver's interface.
#ifndef LG_SIM_SETTINGS_H
#define LG_SIM_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>

enum { LG_DEFAULT_STEP_LIMIT = 20 * 1000 * 1000 };

#define LG_UNFIT_HOST "the simulator needs a processor with AVX2, FMA and BMI2"
bool lg_host_can_simulate(void);

#define LG_UNKNOWN_TARGET "only AMD's gfx11, gfx12, gfx942 and gfx950 are simulated, not %s"
const char *lg_chosen_target(void);

// Leaves `value` if the variable is not set.
#define LG_BAD_SETTING "%s is \"%s\", which is not a whole number"
bool lg_read_setting(const char *name, uint64_t *value);

#endif
