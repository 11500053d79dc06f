// Compares the runtime's declarations of the CUDA driver with the toolkit's own header.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <cuda.h>

#define LG_CU_TYPES_GIVEN
#include "cuda_api.h"

static void calls_and_values_agree(void **state) {
  (void)state;
  // NOLINTNEXTLINE(bugprone-macro-parentheses)
#define SAME_CALL(name, parameters) assert_true(__builtin_types_compatible_p(__typeof__(name), CUresult parameters));
#define SAME_VALUE(name, value) assert_int_equal(name, value);
#define SAME_SHARED_CALL(name, hip_name, parameters) SAME_CALL(name, parameters)
  LG_CU_LIKE_CALLS(SAME_SHARED_CALL)
  LG_CU_CALLS(SAME_CALL)
  LG_CU_VALUES(SAME_VALUE)
}

static void layouts_agree(void **state) {
  (void)state;
#define SAME_PLACE(ours, field, theirs, their_field)                                                                   \
  assert_int_equal(offsetof(ours, field), offsetof(theirs, their_field))
  assert_int_equal(sizeof(lg_cu_launch_config), sizeof(CUlaunchConfig));
  SAME_PLACE(lg_cu_launch_config, grid[2], CUlaunchConfig, gridDimZ);
  SAME_PLACE(lg_cu_launch_config, block[0], CUlaunchConfig, blockDimX);
  SAME_PLACE(lg_cu_launch_config, shared_bytes, CUlaunchConfig, sharedMemBytes);
  SAME_PLACE(lg_cu_launch_config, stream, CUlaunchConfig, hStream);
  SAME_PLACE(lg_cu_launch_config, attributes, CUlaunchConfig, attrs);
  SAME_PLACE(lg_cu_launch_config, attribute_count, CUlaunchConfig, numAttrs);
  assert_int_equal(sizeof(lg_cu_launch_attribute), sizeof(CUlaunchAttribute));
  SAME_PLACE(lg_cu_launch_attribute, value, CUlaunchAttribute, value.programmaticStreamSerializationAllowed);
  assert_int_equal(sizeof(CUdeviceptr), sizeof(unsigned long long));
  assert_int_equal(sizeof(CUjit_option), sizeof(unsigned));
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(calls_and_values_agree), cmocka_unit_test(layouts_agree)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
