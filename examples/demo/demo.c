// Multiplies real weights in eight formats by real activations, through the compiled stubs, and compares with ggml.
#include "demo_kernels.h"
#include "slices.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <lanegen_sim.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_TOKENS = 8, BLOCK_WEIGHTS = 256 }; // all eight formats have such blocks
static const double max_error = 5e-4;         // the bound of ggml's test-backend-ops

typedef struct {
  slices file;
  lg_device *device;
  lg_context *context;
  lg_sim_take_counts_fn take_counts; // NULL on a GPU
} demo;

static _Noreturn void stop(const char *subject, const char *message) {
  fprintf(stderr, "lanegen-demo: %s: %s\n", subject, message);
  exit(1);
}

static void must(lg_status status) {
  if (status != LG_OK)
    stop("the runtime", lg_status_message());
}

static const void *data_of(const demo *d, const char *name, uint64_t least_size) {
  const slice *tensor = slices_find(&d->file, name);
  if (!tensor || tensor->size < least_size)
    stop(name, "the tensor is missing or too short");
  return tensor->data;
}

static lg_tensor new_matrix(const demo *d, int32_t type, int64_t columns, int64_t rows, uint64_t block_bytes,
                            uint64_t row_bytes) {
  uint64_t bytes = row_bytes * rows;
  lg_tensor matrix = {.type = type, .ne = {columns, rows, 1, 1}, .nb = {block_bytes, row_bytes, bytes, bytes}};
  must(lg_buffer_allocate(d->device, bytes, &matrix.buffer));
  return matrix;
}

static lg_tensor new_floats(const demo *d, int64_t columns, int64_t rows) {
  return new_matrix(d, LG_TYPE_F32, columns, rows, sizeof(float), sizeof(float) * columns);
}

static void upload(const demo *d, const char *name, const lg_tensor *tensor) {
  must(lg_buffer_write(d->device, tensor->buffer, 0, data_of(d, name, tensor->buffer.size), tensor->buffer.size));
}

// The sum of squared errors, over the sum of squares of ggml's values.
static double error_of(const demo *d, const lg_tensor *result, const char *format) {
  char name[128];
  snprintf(name, sizeof name, "%s.expected", format);
  size_t count = result->buffer.size / sizeof(float);
  const float *expected = data_of(d, name, result->buffer.size);
  float *got = malloc(result->buffer.size);
  if (!got)
    stop(name, "out of memory");
  must(lg_buffer_read(d->device, result->buffer, 0, got, result->buffer.size));
  double error = 0, energy = 0;
  for (size_t i = 0; i < count; i++) {
    double difference = (double)got[i] - expected[i];
    error += difference * difference;
    energy += (double)expected[i] * expected[i];
  }
  free(got);
  return error / energy;
}

// Of all dispatches since the last call, in lanes.
static double vector_instructions(const demo *d) {
  static lg_sim_dispatch dispatches[LG_SIM_MAX_DISPATCHES];
  size_t count = d->take_counts(dispatches, LG_SIM_MAX_DISPATCHES, sizeof *dispatches);
  double total = 0;
  for (size_t i = 0; i < count && i < LG_SIM_MAX_DISPATCHES; i++)
    total += (double)(dispatches[i].vector_instructions + dispatches[i].matrix_cycles) * dispatches[i].wave_size;
  return total;
}

// Prints two columns of the table, and returns whether the product is right.
static bool multiply(const demo *d, const lg_tensor *weights, const char *format, int64_t tokens) {
  lg_tensor activations = new_floats(d, weights->ne[0], tokens), result = new_floats(d, weights->ne[1], tokens);
  upload(d, "activations", &activations);

  lg_op op = {.kind = LG_OP_MUL_MAT, .src = {weights, &activations}, .dst = &result};
  uint64_t workspace_bytes;
  lg_buffer workspace;
  must(lg_workspace_size(d->context, &op, &workspace_bytes));
  must(lg_buffer_allocate(d->device, workspace_bytes, &workspace));
  must(lg_launch(d->context, &op, workspace, 0));
  must(lg_device_synchronize(d->device));

  double error = error_of(d, &result, format);
  printf(" %11.1e", error);
  if (d->take_counts)
    printf(" %13.2f", vector_instructions(d) / (double)(weights->ne[0] * weights->ne[1]));
  else
    printf(" %13s", "-");
  lg_buffer_free(d->device, workspace);
  lg_buffer_free(d->device, result.buffer);
  lg_buffer_free(d->device, activations.buffer);
  return error <= max_error;
}

static bool show_format(const demo *d, const slice *stored) {
  char format[sizeof stored->name];
  snprintf(format, sizeof format, "%.*s", (int)strcspn(stored->name, "."), stored->name);
  uint64_t row_bytes = stored->size / stored->ne[1], block_bytes = row_bytes * BLOCK_WEIGHTS / stored->ne[0];
  lg_tensor weights = new_matrix(d, stored->type, stored->ne[0], stored->ne[1], block_bytes, row_bytes);
  upload(d, stored->name, &weights);
  printf("%-9s %5.2f %4" PRId64 " x %-4" PRId64, format, 8.0 * (double)row_bytes / (double)stored->ne[0], stored->ne[1],
         stored->ne[0]);
  bool right = multiply(d, &weights, format, 1);
  right &= multiply(d, &weights, format, MAX_TOKENS);
  printf("   %s\n", right ? "ok" : "WRONG");
  lg_buffer_free(d->device, weights.buffer);
  return right;
}

int main(int argc, char **argv) {
  if (argc != 3) {
    fputs("usage: lanegen-demo SLICES.gguf LIBHRX\nLANEGEN_HRX_LIBRARY, if set, is used in place of LIBHRX.\n", stderr);
    return 2;
  }
  static demo d;
  if (!slices_read(&d.file, argv[1]))
    stop(argv[1], "it cannot be read, or is not like gpt2-slices.gguf");

  setenv("LANEGEN_HRX_LIBRARY", argv[2], 0);
  must(lg_device_open(LG_DEVICE_HRX, 0, &d.device));
  must(lg_context_create(d.device, demo_kernels_library(), &d.context));
  d.take_counts = (lg_sim_take_counts_fn)dlsym(dlopen(getenv("LANEGEN_HRX_LIBRARY"), RTLD_NOW), LG_SIM_TAKE_COUNTS);

  const lg_device_info *info = lg_device_describe(d.device);
  printf("GPT-2's weights, quantized by ggml, times its own activations, on %s (%s)\n\n", info->name,
         info->architecture);
  printf("%-27s %25s %25s\n", "", "------- 1 token -------", "------- 8 tokens ------");
  printf("%-9s %5s %11s %11s %13s %11s %13s\n", "format", "bits", "weights", "error", "instructions", "error",
         "instructions");
  size_t passed = 0, failed = 0;
  for (const slice *tensor = d.file.tensors; tensor < d.file.tensors + d.file.count; tensor++) {
    if (!strstr(tensor->name, ".weight"))
      continue;
    if (show_format(&d, tensor))
      passed++;
    else
      failed++;
  }
  printf("\nerror: squared error over the squares of ggml's values; ggml's own tests allow %.0e.\n"
         "instructions: vector instructions a weight, for the whole op, as the simulator counts them.\n"
         "%zu passed, %zu failed\n",
         max_error, passed, failed);

  lg_context_destroy(d.context);
  lg_device_close(d.device);
  return passed > 0 && failed == 0 ? 0 : 1;
}
