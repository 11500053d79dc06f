// What lua/lanegen/advice.lua found about the paths of a format's groups, for `show` and `build`.
#ifndef LG_ADVICE_H
#define LG_ADVICE_H

#include "job/job.h"

void lg_advice_print(const lg_format_info *format);

bool lg_advice_has_lookups(const lg_format_info *format); // a load for each weight

// On standard error, if the format is on a slow path.
void lg_advice_notice(const lg_format_info *format);

#endif
