// What to say after a misspelt name.
#ifndef LG_BASE_HINT_H
#define LG_BASE_HINT_H

#include "base/keep.h"

// "did you mean 'x'?" if a name is near, else the list of them all.
const char *lg_names_hint(const lg_names *names, const char *misspelt);

#endif
