// Which devices the backend offers, and what it logs.
#include "devices.h"
#include "graph_kernels.h"
#include "once.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static char warnings[4096];
static lg_gpu gpus[4];

static void remember(const char *line) {
  size_t length = strlen(warnings);
  snprintf(warnings + length, sizeof warnings - length, "%s\n", line);
}

static size_t open_gpus(const char *hrx, const char *architecture) {
  warnings[0] = '\0';
  setenv("LANEGEN_HRX_LIBRARY", hrx, 1);
  setenv("LANEGEN_CUDA_LIBRARY", LG_BINARY_DIR "/no-such-cuda.so", 1);
  setenv("LANEGEN_SIM_TARGET", architecture, 1);
  return lg_gpus_open(graph_kernels_library(), gpus, 4, remember);
}

static const char simulator[] = LG_BINARY_DIR "/lib/liblanegen-sim.so";

static void offers_the_simulator_and_is_quiet_about_cuda(void **state) {
  (void)state;
  assert_int_equal(open_gpus(simulator, "gfx1151"), 1);
  assert_string_equal(gpus[0].name, "LANEGEN0");
  assert_string_equal(gpus[0].description, "lanegen simulator (gfx1151)");
  assert_string_equal(warnings, "");
  lg_gpus_close(gpus, 1);
}

static void passes_over_a_gpu_without_kernels_and_names_both_targets(void **state) {
  (void)state;
  assert_int_equal(open_gpus(simulator, "gfx1100"), 0);
  assert_non_null(strstr(warnings, "not using HRX device 0"));
  assert_non_null(strstr(warnings, "gfx1100"));
  assert_non_null(strstr(warnings, "gfx1151"));
}

static void names_each_missing_driver(void **state) {
  (void)state;
  assert_int_equal(open_gpus(LG_BINARY_DIR "/no-such-hrx.so", "gfx1151"), 0);
  assert_non_null(strstr(warnings, "no-such-hrx.so"));
  assert_non_null(strstr(warnings, "no-such-cuda.so"));
}

static void logs_each_line_once(void **state) {
  (void)state;
  char line[] = "declined A";
  assert_true(lg_line_is_new(line));
  line[9] = 'B';
  assert_true(lg_line_is_new(line));
  assert_false(lg_line_is_new("declined A"));
  assert_false(lg_line_is_new("declined B"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(offers_the_simulator_and_is_quiet_about_cuda),
      cmocka_unit_test(passes_over_a_gpu_without_kernels_and_names_both_targets),
      cmocka_unit_test(names_each_missing_driver),
      cmocka_unit_test(logs_each_line_once),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
