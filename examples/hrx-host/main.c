// A host that owns its HRX device, stream and buffers, as an inference engine does, and calls the generated stubs.
// It multiplies a Q8_0 matrix by a vector and checks the result.
#include "host_kernels.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

// What it needs of libhrx. A program with HRX installed includes hrx_runtime.h instead.
typedef void *hrx_status_t, *hrx_device_t, *hrx_stream_t, *hrx_buffer_t;
enum { HRX_MEMORY_TYPE_DEVICE_LOCAL = 0x30, HRX_BUFFER_USAGE_DEFAULT = 0xC03 };
hrx_status_t hrx_gpu_initialize(uint32_t flags);
hrx_status_t hrx_gpu_device_get(int index, hrx_device_t *device);
hrx_status_t hrx_stream_create(hrx_device_t device, uint32_t flags, hrx_stream_t *stream);
hrx_status_t hrx_stream_synchronize(hrx_stream_t stream);
hrx_status_t hrx_buffer_allocate(hrx_stream_t stream, size_t size, uint32_t type, uint32_t usage, hrx_buffer_t *buffer);
hrx_status_t hrx_synchronous_h2d(hrx_device_t device, const void *from, hrx_buffer_t to, size_t offset, size_t size);
hrx_status_t hrx_synchronous_d2h(hrx_device_t device, hrx_buffer_t from, size_t offset, void *to, size_t size);
hrx_status_t hrx_status_to_string(hrx_status_t status, char **message, size_t *length);
void hrx_buffer_release(hrx_buffer_t buffer);
void hrx_stream_release(hrx_stream_t stream);

enum { GGML_TYPE_Q8_0 = 8, BLOCK = 32, ROWS = 64, K = 512, F16_ONE_SIXTEENTH = 0x2c00 };

typedef struct {
  uint16_t scale;
  int8_t codes[BLOCK];
} block_q8_0;

static block_q8_0 weights[ROWS][K / BLOCK];
static float input[K], output[ROWS];
static hrx_device_t gpu;
static hrx_stream_t stream;

static void check_hrx(hrx_status_t status) {
  char *message = "unknown error";
  size_t length;
  if (!status)
    return;
  hrx_status_to_string(status, &message, &length);
  fprintf(stderr, "HRX: %s\n", message);
  exit(1);
}

static void check(lg_status status) {
  if (status == LG_OK)
    return;
  fprintf(stderr, "lanegen: %s\n", lg_status_message());
  exit(1);
}

// An lg_buffer is just the host's own handle and its size.
static lg_buffer make_buffer(const void *data, size_t size) {
  lg_buffer buffer = {NULL, size};
  check_hrx(hrx_buffer_allocate(stream, size, HRX_MEMORY_TYPE_DEVICE_LOCAL, HRX_BUFFER_USAGE_DEFAULT, &buffer.handle));
  check_hrx(hrx_stream_synchronize(stream));
  if (data)
    check_hrx(hrx_synchronous_h2d(gpu, data, buffer.handle, 0, size));
  return buffer;
}

static lg_tensor make_matrix(int32_t type, int64_t k, int64_t rows, size_t block_size, const void *data, size_t size) {
  return (lg_tensor){type, {k, rows, 1, 1}, {block_size, size / rows, size, size}, make_buffer(data, size), 0};
}

static void multiply(lg_context *kernels) {
  lg_tensor w = make_matrix(GGML_TYPE_Q8_0, K, ROWS, sizeof(block_q8_0), weights, sizeof weights);
  lg_tensor x = make_matrix(LG_TYPE_F32, K, 1, sizeof(float), input, sizeof input);
  lg_tensor y = make_matrix(LG_TYPE_F32, ROWS, 1, sizeof(float), NULL, sizeof output);
  lg_op op = {.kind = LG_OP_MUL_MAT, .src = {&w, &x}, .dst = &y};

  uint64_t workspace_size;
  check(lg_workspace_size(kernels, &op, &workspace_size));
  lg_buffer workspace = make_buffer(NULL, workspace_size ? workspace_size : 1);
  check(lg_launch(kernels, &op, workspace, 0));

  // The launch only recorded work on the host's stream, among whatever else the host puts there.
  check_hrx(hrx_stream_synchronize(stream));
  check_hrx(hrx_synchronous_d2h(gpu, y.buffer.handle, 0, output, sizeof output));
  hrx_buffer_release(w.buffer.handle);
  hrx_buffer_release(x.buffer.handle);
  hrx_buffer_release(y.buffer.handle);
  hrx_buffer_release(workspace.handle);
}

int main(void) {
  double expected[ROWS] = {0};
  for (int i = 0; i < K; i++) {
    input[i] = sinf((float)i);
    for (int row = 0; row < ROWS; row++) {
      block_q8_0 *block = &weights[row][i / BLOCK];
      block->scale = F16_ONE_SIXTEENTH;
      block->codes[i % BLOCK] = (int8_t)((i * i + 37 * row * i) % 255 - 127);
      expected[row] += block->codes[i % BLOCK] / 16.0 * input[i];
    }
  }

  check_hrx(hrx_gpu_initialize(0));
  check_hrx(hrx_gpu_device_get(0, &gpu));
  check_hrx(hrx_stream_create(gpu, 0, &stream));

  lg_device *device;
  lg_context *kernels;
  check(lg_device_adopt_hrx(gpu, stream, &device));
  check(lg_context_create(device, host_kernels_library(), &kernels));
  multiply(kernels);

  double error = 0, norm = 0;
  for (int row = 0; row < ROWS; row++) {
    error += pow(output[row] - expected[row], 2);
    norm += pow(expected[row], 2);
  }
  printf("%s: normalized squared error %.1e\n", lg_device_describe(device)->name, error / norm);

  lg_context_destroy(kernels);
  lg_device_close(device);
  hrx_stream_release(stream);
  return error / norm < 5e-4 ? 0 : 1;
}
