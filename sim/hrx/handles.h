// What lies behind libhrx's opaque handles.
#ifndef LG_SIM_HANDLES_H
#define LG_SIM_HANDLES_H

#include "hrx/hrx.h"
#include "machine/dispatch.h"

#include <pthread.h>
#include <stdatomic.h>

struct hrx_device {
  const lg_processor *processor;
  struct hrx_device *next;
  char architecture[]; // as the environment gave it, with any feature suffixes
};

struct hrx_buffer {
  atomic_int references;
  bool mappable;
  lg_memory memory;
};

struct hrx_executable {
  atomic_int references;
  const lg_processor *processor;
  lg_code_object object;
  lg_program *programs; // one for each kernel
};

// Guards the list of devices, device memory, streams, and the one machine that runs all dispatches.
extern pthread_mutex_t lg_simulator_lock;

__attribute__((format(printf, 2, 3))) hrx_status_t lg_hrx_error(int code, const char *format, ...);
hrx_status_t lg_hrx_out_of_memory(void);

// Fails unless the range lies in the buffer.
hrx_status_t lg_check_range(hrx_buffer_t buffer, size_t offset, size_t size);

#define LG_REQUIRE(condition)                                                                                          \
  do {                                                                                                                 \
    if (!(condition))                                                                                                  \
      return lg_hrx_error(HRX_STATUS_INVALID_ARGUMENT, "%s requires %s", __func__, #condition);                        \
  } while (0)

#endif
