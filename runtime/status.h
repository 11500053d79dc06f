// Failures. Names that only the runtime's own files use start with lg_rt_.
#ifndef LG_RT_STATUS_H
#define LG_RT_STATUS_H

#include "lanegen_internal.h"

enum { LG_RT_MESSAGE_SIZE = 1024 };

// Sets this thread's message and returns `status`. The arguments may include lg_status_message().
lg_status lg_rt_fail(lg_status status, const char *format, ...) __attribute__((format(printf, 2, 3), cold));
lg_status lg_rt_out_of_memory(void);

#define LG_RT_TRY(call)                                                                                                \
  do {                                                                                                                 \
    lg_status tried = (call);                                                                                          \
    if (tried != LG_OK)                                                                                                \
      return tried;                                                                                                    \
  } while (0)

#define LG_RT_NEED(argument)                                                                                           \
  do {                                                                                                                 \
    if (!(argument))                                                                                                   \
      return lg_rt_fail(LG_INVALID, "%s: %s is NULL", __func__, #argument);                                            \
  } while (0)

#define LG_RT_COUNT(array) (sizeof(array) / sizeof *(array))

#endif
