// Times a program's first launch, and the planning of each later one, on a kernel folder with Q8_0's mul_mat.
// The first figure is an upper bound on the runtime's own time: it includes the simulator's loader.
#include "fixture.h"

#include <time.h>

enum { Q8_0 = 8, K = 4096, ROWS = 64, REPEATS = 20000 };

static const char *folder, *simulator;

static double microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

TEST(the_first_launch_takes_under_10_ms) {
  lg_device *device;
  lg_buffer workspace;
  const uint64_t row = K / 32 * 34;
  lg_tensor w = {Q8_0, {K, ROWS, 1, 1}, .nb = {34, row, row * ROWS, row * ROWS}};
  lg_tensor x = {LG_TYPE_F32, {K, 1, 1, 1}, .nb = {4, 4 * K, 4 * K, 4 * K}};
  lg_tensor y = {LG_TYPE_F32, {ROWS, 1, 1, 1}, .nb = {4, 4 * ROWS, 4 * ROWS, 4 * ROWS}};
  lg_tensor *tensors[] = {&w, &x, &y};
  assert_ok(lg_device_open_driver(LG_DEVICE_HRX, 0, simulator, &device));
  assert_ok(lg_buffer_allocate(device, 1 << 20, &workspace));
  for (size_t i = 0; i < COUNT(tensors); i++)
    assert_ok(lg_buffer_allocate(device, tensors[i]->nb[3], &tensors[i]->buffer));
  lg_op op = {.kind = LG_OP_MUL_MAT, .src = {&w, &x}, .dst = &y};

  const lg_library *opened;
  lg_context *context;
  double start = microseconds();
  assert_ok(lg_library_open(folder, &opened));
  assert_ok(lg_context_create(device, opened, &context));
  assert_ok(lg_launch(context, &op, workspace, 0));
  double first = microseconds() - start;
  for (int i = 0; i < REPEATS; i++)
    assert_ok(lg_supports(context, &op));
  print_message("%zu files: first launch %.0f us; checking and planning an op %.2f us\n", opened->file_count, first,
                (microseconds() - start - first) / REPEATS);
  assert_true(first < 10000);

  assert_ok(lg_device_synchronize(device));
  for (size_t i = 0; i < COUNT(tensors); i++)
    lg_buffer_free(device, tensors[i]->buffer);
  lg_buffer_free(device, workspace);
  lg_context_destroy(context);
  lg_library_close(opened);
  lg_device_close(device);
}

int main(int argc, char **argv) {
  if (argc != 3)
    return fprintf(stderr, "usage: %s KERNEL_FOLDER SIMULATOR\n", argv[0]) > 0;
  folder = argv[1];
  simulator = argv[2];
  const struct CMUnitTest tests[] = {cmocka_unit_test(the_first_launch_takes_under_10_ms)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
