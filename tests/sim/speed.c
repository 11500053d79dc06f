// Real layers are practical only while the simulator stays fast.
#include "support.h"

#include <time.h>

// Shaped like a decode loop: wide loads of weights, table lookups in workgroup memory, and dot products.
static const char body[] = "v_lshlrev_b32 v1, 4, v0\nds_write_b32 v10, v0\nwait_lds 0\nbarrier\ns_movk_i32 s12, 63\n"
                           "1: global_load_dwordx4 v[4:7], v1, s[4:5]\nv_add_nc_u32 v1, 4096, v1\nwait_loads 0\n"
                           ".irp n, 4, 5, 6, 7\n"
                           "v_and_b32 v2, 0x3f8, v\\n\nds_read_b64 v[8:9], v2\nv_lshrrev_b32 v3, 16, v\\n\nwait_lds 0\n"
                           "v_xad_u32 v8, v8, v3, v3\nv_dot4_i32_iu8 v11, v8, v3, 0 neg_lo:[1,1,0]\n"
                           "v_dot4_i32_iu8 v11, v9, v3, v11 neg_lo:[1,1,0]\nv_cvt_f32_i32 v11, v11\n"
                           "v_fma_mix_f32 v12, v3, v11, v12 op_sel_hi:[1,0,0]\n"
                           ".endr\ns_sub_u32 s12, s12, 1\ns_cbranch_scc0 1b";

static void runs_five_million_instructions_a_second(void **state) {
  (void)state;
  static uint32_t weights[64 * 1024];
  uint64_t random = 1;
  for (size_t i = 0; i < COUNT(weights); i++)
    weights[i] = next_random(&random);
  test_module module = assemble(&targets[0], &(const char *){body}, 1);
  test_run run = {.workgroups = 200, .workgroup_size = 256, .input = weights, .input_size = sizeof weights};
  clock_t start = clock();
  assert_null(run_kernel(&module, &run));
  double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
  const lg_sim_dispatch *counts = &run.counts;
  uint64_t instructions = counts->vector_instructions + counts->scalar_instructions + counts->global_instructions +
                          counts->lds_instructions;
  double rate = (double)instructions / seconds;
  print_message("%.1f million wave instructions a second\n", rate / 1e6);
  assert_true(rate >= 5e6);
  close_module(&module);
}

// As the second pass of a SwiGLU pair does, each lane reads back its own stores, which crossed a barrier in flight.
static double seconds_to_read_back(const char *before_barrier) {
  char text[512];
  (void)snprintf(text, sizeof text,
                 "v_lshl_add_u32 v1, s2, 16, v10\nv_mov_b32 v2, v1\n"
                 ".rept 60\nglobal_store_dword v1, v0, s[6:7]\nv_add_nc_u32 v1, 1024, v1\n.endr\n%s\nbarrier\n"
                 ".rept 60\nglobal_load_dword v3, v2, s[6:7]\nv_add_nc_u32 v2, 1024, v2\n.endr",
                 before_barrier);
  test_module module = assemble(&targets[0], &(const char *){text}, 1);
  test_run run = {.workgroups = 32, .workgroup_size = 256, .output_size = 32 << 16};
  clock_t start = clock();
  assert_null(run_kernel(&module, &run));
  double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
  close_module(&module);
  return seconds;
}

static void unfenced_stores_are_searched_quickly(void **state) {
  (void)state;
  assert_true(seconds_to_read_back("") < 40 * seconds_to_read_back("wait_stores"));
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(runs_five_million_instructions_a_second),
                                     cmocka_unit_test(unfenced_stores_are_searched_quickly)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
