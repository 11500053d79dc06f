// A user's program: decodes one IQ4_NL block with the generated kernels, and prints its weights.
#include "kernels.h"

#include <stdio.h>

static lg_tensor vector(lg_device *device, int32_t type, int64_t length, uint64_t step, const void *data, size_t size) {
  lg_tensor tensor = {type, {length, 1, 1, 1}, {step, size, size, size}, {NULL, 0}, 0};
  if (lg_buffer_allocate(device, size, &tensor.buffer) == LG_OK)
    lg_buffer_write(device, tensor.buffer, 0, data, size);
  return tensor;
}

static int fail(void) {
  fprintf(stderr, "%s\n", lg_status_message());
  return 1;
}

int main(void) {
  enum { IQ4_NL = 20 };
  const uint8_t block[18] = {0x00, 0x40, 0xf0, 0xe1, 0xd2, 0xc3}; // a scale of 2, then the codes 0, 1, 2, 3
  const int32_t row = 0;
  float weights[32] = {0};
  lg_device *device = NULL;
  lg_context *context = NULL;
  if (lg_device_open(LG_DEVICE_HRX, 0, &device) || lg_context_create(device, kernels_library(), &context))
    return fail();

  lg_tensor table = vector(device, IQ4_NL, 32, sizeof block, block, sizeof block);
  lg_tensor ids = vector(device, LG_TYPE_I32, 1, sizeof row, &row, sizeof row);
  lg_tensor dst = vector(device, LG_TYPE_F32, 32, sizeof(float), weights, sizeof weights);
  const lg_op op = {LG_OP_GET_ROWS, 0, {&table, &ids}, NULL, &dst, 0, 0, 0};
  const lg_buffer no_workspace = {NULL, 0};
  if (lg_launch(context, &op, no_workspace, 0) || lg_buffer_read(device, dst.buffer, 0, weights, sizeof weights))
    return fail();
  printf("%g %g %g %g %g\n", weights[0], weights[1], weights[2], weights[3], weights[16]);

  lg_buffer_free(device, table.buffer);
  lg_buffer_free(device, ids.buffer);
  lg_buffer_free(device, dst.buffer);
  lg_context_destroy(context);
  lg_device_close(device);
  return 0;
}
