// Builds small kernels with clang and runs them through the simulator's libhrx interface.
#ifndef LG_TESTS_SIM_SUPPORT_H
#define LG_TESTS_SIM_SUPPORT_H

#include "hrx/hrx.h"
#include "lanegen_sim.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum { GFX11 = 1, GFX12 = 2, GFX942 = 4, GFX950 = 8, RDNA = GFX11 | GFX12, CDNA = GFX942 | GFX950, ALL = RDNA | CDNA };

typedef struct {
  const char *name;
  unsigned bit, lanes;
} test_target;

// One processor for each bit above.
extern const test_target targets[4];

typedef struct {
  const test_target *target;
  hrx_device_t device;
  hrx_stream_t stream;
  hrx_executable_t executable;
  uint8_t *file;
  size_t file_size;
} test_module;

// The status's message, which lasts until this thread's next call, or NULL for success. Frees the status.
const char *message_of(hrx_status_t status);
void expect_ok(hrx_status_t status);
void expect_message(const char *message, const char *part);

test_module compile_c(const test_target *target, const char *path);

// Wraps each body as the kernel k<index>; a NULL body gives an empty one. A body starts with the input's address in
// s[4:5], the output's in s[6:7], the workgroup's index in s2, the work-item's in v0 and four times that in v10. It has
// 1024 bytes of LDS and 16 of scratch. The macros wait_loads N, wait_stores, wait_lds N, wait_scalar and barrier stand
// for each family's own instructions, and settle outlasts any hazard.
test_module assemble(const test_target *target, const char *const *bodies, size_t count);
void close_module(test_module *module);

typedef struct {
  const char *name; // or NULL, and the kernel is k<index>
  size_t index;
  uint32_t workgroups, workgroup_size;
  const void *input; // NULL leaves it poison
  void *output;
  size_t input_size, output_size;
  lg_sim_dispatch counts; // set by run_kernel
} test_run;

// Runs a kernel of two bindings. Returns the fault, as message_of does.
const char *run_kernel(const test_module *module, test_run *run);

uint32_t next_random(uint64_t *state);

#endif
