#include "drivers.h"

#include <strings.h>

enum { MEMORY_BYTES = 1 << 20, MOST_VALUES = 1 << 15 };

driver_rig rig;
static float values[MOST_VALUES];

bool read_arguments(int argc, char **argv) {
  while (argc == 3 && lg_device_kind_name(rig.kind) && strcasecmp(lg_device_kind_name(rig.kind), argv[2]) != 0)
    rig.kind++;
  rig.folder = argv[1];
  if (argc == 3 && lg_device_kind_name(rig.kind))
    return true;
  fprintf(stderr, "usage: %s KERNELS hrx|cuda|hip\n", argv[0]);
  return false;
}

int open_rig(void **state) {
  (void)state;
  rig.used = 0;
  assert_ok(lg_library_open(rig.folder, &rig.library));
  assert_ok(lg_device_open(rig.kind, 0, &rig.device));
  assert_ok(lg_context_create(rig.device, rig.library, &rig.context));
  assert_ok(lg_buffer_allocate(rig.device, MEMORY_BYTES, &rig.memory));
  assert_ok(lg_buffer_allocate(rig.device, MEMORY_BYTES, &rig.workspace));
  return 0;
}

int close_rig(void **state) {
  (void)state;
  lg_buffer_free(rig.device, rig.memory);
  lg_buffer_free(rig.device, rig.workspace);
  lg_context_destroy(rig.context);
  lg_device_close(rig.device);
  lg_library_close(rig.library);
  return 0;
}

static size_t value_count(const lg_tensor *tensor) {
  size_t count = (size_t)(tensor->ne[0] * tensor->ne[1]);
  assert_true(count <= MOST_VALUES);
  return count;
}

lg_tensor filled(float value, int64_t columns, int64_t rows) {
  uint64_t row = (uint64_t)columns * sizeof value, size = row * (uint64_t)rows;
  lg_tensor tensor = {LG_TYPE_F32, {columns, rows, 1, 1}, {sizeof value, row, size, size}, rig.memory, rig.used};
  rig.used += (size + 255) / 256 * 256;
  set_all(&tensor, value);
  return tensor;
}

void set_all(const lg_tensor *tensor, float value) {
  for (size_t i = 0; i < value_count(tensor); i++)
    values[i] = value;
  assert_ok(lg_buffer_write(rig.device, tensor->buffer, tensor->offset, values, value_count(tensor) * sizeof value));
}

void assert_all(const lg_tensor *tensor, float value) {
  assert_ok(lg_buffer_read(rig.device, tensor->buffer, tensor->offset, values, value_count(tensor) * sizeof value));
  for (size_t i = 0; i < value_count(tensor); i++) {
    assert_true(values[i] == values[i]);
    assert_near(values[i], value);
  }
}

lg_op product_of(const lg_tensor *weights, const lg_tensor *x, const lg_tensor *dst) {
  return (lg_op){.kind = LG_OP_MUL_MAT, .src = {weights, x}, .dst = dst};
}
