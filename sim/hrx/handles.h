// What lies behind libhrx's opaque handles.
#ifndef LG_SIM_HANDLES_H
#define LG_SIM_HANDLES_H

#include "hrx/hrx.h"
#include "machine/settings.h"
#include "run/dispatch.h"

#include <pthread.h>
#include <stdatomic.h>

#define LG_HRX_DEVICE_NAME "lanegen simulator"
enum { LG_HRX_FAMILIES = 2 };

struct hrx_queue {
  hrx_device_t device;
};

struct hrx_device_group {
  hrx_device_t device;
};

struct hrx_device {
  const lg_processor *processor;
  struct hrx_device *next;
  int index;
  struct hrx_device_group group;
  struct hrx_queue queues[LG_HRX_FAMILIES];
  char fault[LG_FAULT_SIZE]; // its first, or ""
  char architecture[];       // as the environment gave it, with any feature suffixes
};

struct hrx_stream {
  atomic_int references;
  hrx_device_t device;
  struct lg_hrx_command *first, **end;
  bool submitted; // it holds work that the real library would have started without a flush
};

struct hrx_buffer {
  atomic_int references;
  int device_index;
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

// device.c
hrx_status_t lg_hrx_check_host(void);
hrx_status_t lg_hrx_read_setting(const char *name, uint64_t *value); // leaves `value` if the variable is not set
hrx_status_t lg_hrx_count_devices(int *count);
hrx_status_t lg_hrx_find_device(const char *target, int index, hrx_device_t *device);
bool lg_hrx_is_device(const void *handle);
hrx_status_t lg_hrx_earlier_fault(hrx_device_t device); // under the lock

// The calls whose signatures differ between versions come down to these.
typedef enum { LG_HRX_DISPATCH, LG_HRX_FILL, LG_HRX_COPY, LG_HRX_UPLOAD, LG_HRX_DOWNLOAD } lg_hrx_command_kind;
hrx_status_t lg_hrx_create_stream(hrx_device_t device, uint32_t flags, hrx_stream_t *stream);
hrx_status_t lg_hrx_transfer(hrx_stream_t stream, lg_hrx_command_kind kind, void *host, hrx_buffer_ref_t range);
hrx_status_t lg_hrx_write(hrx_device_t device, const void *from, hrx_buffer_t to, size_t offset, size_t size);
hrx_status_t lg_hrx_read(hrx_device_t device, hrx_buffer_t from, size_t offset, void *to, size_t size);
hrx_status_t lg_hrx_instantiate(hrx_graph_t graph, uint32_t flags, hrx_graph_exec_t *executable);

// For graphs, which keep their commands in a stream of their own.
hrx_status_t lg_hrx_repeat_commands(hrx_stream_t stream, hrx_stream_t kept);
void lg_hrx_discard_commands(hrx_stream_t stream);

#define LG_REQUIRE(condition)                                                                                          \
  do {                                                                                                                 \
    if (!(condition))                                                                                                  \
      return lg_hrx_error(HRX_STATUS_INVALID_ARGUMENT, "%s requires %s", __func__, #condition);                        \
  } while (0)

#endif
