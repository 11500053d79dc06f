// Fills function pointers from a library that is already open.
#ifndef LG_SYMBOLS_H
#define LG_SYMBOLS_H

#include "base/error.h"

#include <dlfcn.h>
#include <string.h>

typedef struct {
  const char *name; // NULL ends a list
  void *pointer;    // the address of the function pointer
} lg_symbol;

static inline bool lg_symbols_find(void *library, const char *described, const lg_symbol *symbol, lg_problem *problem) {
  for (; symbol->name; symbol++) {
    void *function = dlsym(library, symbol->name);
    if (!function)
      return lg_problem_set(problem, "%s lacks %s", described, symbol->name);
    memcpy(symbol->pointer, (const void *)&function, sizeof function);
  }
  return true;
}

#endif
