// For tests that run real kernels on whichever driver the command line names.
#ifndef DRIVERS_H
#define DRIVERS_H

#include "expect.h"

typedef struct {
  lg_device_kind kind;
  const char *folder;
  const lg_library *library;
  lg_device *device;
  lg_context *context;
  lg_buffer memory, workspace;
  uint64_t used; // of `memory`
} driver_rig;

extern driver_rig rig;

bool read_arguments(int argc, char **argv);
int open_rig(void **state);
int close_rig(void **state);
#define DRIVER_ENTRY(name) cmocka_unit_test_setup_teardown(name, open_rig, close_rig)

// A new f32 matrix in the rig's memory, with one value throughout.
lg_tensor filled(float value, int64_t columns, int64_t rows);
void set_all(const lg_tensor *tensor, float value);
void assert_all(const lg_tensor *tensor, float value);

// Within the rounding of activations to eight bits.
#define assert_near(got, wanted) assert_float_equal(got, wanted, 0.01 * (wanted))

lg_op product_of(const lg_tensor *weights, const lg_tensor *x, const lg_tensor *dst);

#endif
