// What to say after a misspelt name.
#ifndef LG_HARNESS_HINT_H
#define LG_HARNESS_HINT_H

#include "harness/error.h"

// Appends "; did you mean 'x'?" to the message, or else the list of names. Returns false.
bool lg_problem_hint(lg_problem *problem, const char *misspelt, const char *const *names, size_t count);

#endif
