// Libraries, from the stubs or from a kernel folder.
#ifndef LG_RT_LIBRARY_H
#define LG_RT_LIBRARY_H

#include "status.h"

lg_status lg_rt_library_check(const lg_library *library);

// Takes over both allocations, whatever the outcome.
lg_status lg_rt_index_parse(char *folder, char *text, size_t size, const lg_library **library);

#endif
