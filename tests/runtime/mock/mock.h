// A stand-in for libhrx and the CUDA driver that records launches, counts what is held, and fails on request.
// Its code objects are text: "name buffers constants;" for each kernel. One that starts with '!' is refused.
// It has no locks, so ThreadSanitizer sees any call that the runtime leaves unguarded.
#ifndef MOCK_H
#define MOCK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
  char kernel[64];
  uint32_t grid[3], workgroup_size, wave_size, shared_bytes;
  bool overlap;
  void *stream;
  uint32_t buffer_count, constant_count;
  uint64_t addresses[12], lengths[12]; // a buffer's handle is the address of its bytes
  uint32_t constants[12];
} mock_launch;

enum { MOCK_LOG_SIZE = 4096 };

typedef struct {
  const char *architecture;
  int device_count, capability, shared_limit, cuda_version;
  bool five_argument_loader, initialized, capturing;
  long fail_in; // this many calls from now, one fails; 0 for never

  const char *failed; // that call's name
  long held;          // streams, buffers, modules, statuses, contexts
  int loads, graphs_built, graphs_launched;
  bool queued; // work has not been waited for
  char last_loaded[256], load_key[64];
  size_t launch_count;
  mock_launch launches[MOCK_LOG_SIZE];
} mock_state;

extern mock_state mock;

void mock_reset(void);
bool mock_fails(const char *call);
void *mock_hold(size_t size);
void mock_release(void *held);

typedef struct {
  char name[64];
  unsigned buffer_count, constant_count;
  int shared_limit;
} mock_kernel;

typedef struct {
  int count;
  mock_kernel kernels[8];
} mock_module;

mock_module *mock_load(const char *code, size_t size);
int mock_find(const mock_module *module, const char *name); // -1 if absent
mock_launch *mock_record(const mock_kernel *kernel, const uint32_t grid[3], uint32_t workgroup_size, void *stream);

// The calling thread's CUDA context, and how many it has pushed.
extern _Thread_local void *mock_current_context;
extern _Thread_local int mock_pushed;

#endif
