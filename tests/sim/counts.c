// The counts, on kernels small enough to count by hand.
#include "support.h"

static lg_sim_dispatch count(const test_module *module, size_t index, uint32_t workgroups, uint32_t workgroup_size) {
  test_run run = {.index = index,
                  .workgroups = workgroups,
                  .workgroup_size = workgroup_size,
                  .input_size = 8192,
                  .output_size = 4096};
  const char *fault = run_kernel(module, &run);
  if (fault)
    fail_msg("%s", fault);
  return run.counts;
}

static void instructions_are_counted_by_class(void **state) {
  (void)state;
  // The wrapper adds one scalar load, one vector instruction and three scalar ones.
  const char *body = "s_mov_b32 s12, 2\n"
                     "1: v_dual_mov_b32 v2, 0 :: v_dual_mov_b32 v3, 0\nv_rcp_f32 v4, v2\n"
                     "s_sub_u32 s12, s12, 1\ns_cbranch_scc0 1b\n"
                     "ds_read_b64 v[6:7], v2\nbarrier\nglobal_load_ushort v5, v10, s[4:5]";
  test_module module = assemble(&targets[0], &body, 1);
  lg_sim_dispatch counts = count(&module, 0, 5, 40);
  assert_string_equal(counts.kernel, "k0");
  assert_int_equal(counts.workgroups, 5);
  assert_int_equal(counts.waves, 10);
  assert_int_equal(counts.wave_size, 32);
  assert_int_equal(counts.workgroup_size, 40);
  assert_int_equal(counts.vgprs, 64);
  assert_int_equal(counts.spills, 3);
  assert_int_equal(counts.scratch_bytes, 16);
  assert_int_equal(counts.lds_allocated_bytes, 1024);
  assert_int_equal(counts.vector_instructions, 10 * 7);
  assert_int_equal(counts.transcendental_instructions, 10 * 3);
  assert_int_equal(counts.scalar_instructions, 10 * 11);
  assert_int_equal(counts.scalar_loads, 10);
  assert_int_equal(counts.global_instructions, 10);
  assert_int_equal(counts.lds_instructions, 10);
  assert_int_equal(counts.barriers, 10);
  assert_int_equal(counts.lds_bytes, 5 * 40 * 8);
  assert_int_equal(counts.global_bytes_read, 5 * 40 * 2);
  assert_int_equal(lg_sim_take_counts(NULL, 0, 0), 0);
  close_module(&module);
}

static void lines_count_once_a_workgroup(void **state) {
  (void)state;
  // 256 bytes from offset 2 span five lines.
  const char *body = "global_load_dword v1, v10, s[4:5] offset:2\nbarrier\nglobal_load_dword v2, v10, s[4:5] offset:2\n"
                     "s_load_dword s12, s[4:5], 4096\n"
                     "v_lshl_add_u32 v3, s2, 8, v10\nglobal_store_dword v3, v0, s[6:7]";
  for (size_t t = 0; t < COUNT(targets); t++) {
    test_module module = assemble(&targets[t], &body, 1);
    lg_sim_dispatch counts = count(&module, 0, 3, 64);
    assert_int_equal(counts.binding_count, 2);
    assert_int_equal(counts.bindings[0].length, 8192);
    assert_int_equal(counts.bindings[0].lines_read, 3 * 6);
    assert_int_equal(counts.bindings[0].lines_written, 0);
    assert_int_equal(counts.bindings[1].lines_read, 0);
    assert_int_equal(counts.bindings[1].lines_written, 3 * 4);
    assert_int_equal(counts.global_bytes_written, 3 * 256);
    assert_int_equal(counts.global_line_requests, 3 * (2 * (targets[t].lanes == 32 ? 6 : 5) + 4));
    close_module(&module);
  }
}

static void bank_conflicts_add_cycles(void **state) {
  (void)state;
  // For 32 active lanes and 32 banks.
  static const struct {
    const char *body;
    unsigned cycles, conflicts;
  } cases[] = {
      {"ds_read_b32 v1, v10", 1, 0},
      {"v_mov_b32 v1, 8\nds_read_b32 v1, v1", 1, 0},
      {"ds_read_u8 v1, v0", 1, 0},
      {"v_lshlrev_b32 v1, 3, v0\nds_read_b32 v1, v1", 2, 1},
      {"v_lshlrev_b32 v1, 5, v0\nds_read_b32 v1, v1", 8, 7},
      {"v_and_b32 v1, 3, v0\nv_lshlrev_b32 v1, 7, v1\nds_read_b32 v1, v1", 4, 3},
      {"v_lshlrev_b32 v1, 3, v0\nds_read_b64 v[2:3], v1", 2, 0},
      {"v_lshlrev_b32 v1, 3, v0\nds_read2_b32 v[2:3], v1 offset1:1", 4, 2},
      {"v_lshlrev_b32 v1, 4, v0\nds_write_b128 v1, v[4:7]", 4, 0},
      {"v_lshlrev_b32 v1, 5, v0\nds_read_b128 v[4:7], v1", 8, 4},
      {"ds_read_b32 v1, v10 offset:2", 2, 1},
      {"v_mov_b32 v1, 8\nds_add_u32 v1, v1", 32, 31},
      {"ds_bpermute_b32 v1, v10, v0", 1, 0},
  };
  const char *bodies[COUNT(cases)];
  for (size_t i = 0; i < COUNT(cases); i++)
    bodies[i] = cases[i].body;
  test_module module = assemble(&targets[0], bodies, COUNT(cases));
  for (size_t i = 0; i < COUNT(cases); i++) {
    lg_sim_dispatch counts = count(&module, i, 1, 32);
    if (counts.lds_cycles != cases[i].cycles || counts.lds_conflict_cycles != cases[i].conflicts)
      fail_msg("%d cycles, %d of them conflicts, for %s", (int)counts.lds_cycles, (int)counts.lds_conflict_cycles,
               bodies[i]);
  }
  close_module(&module);
}

// AMD's figures for the 8060S, 9070 XT, MI300X and MI355X.
static void counts_come_with_the_figures_of_their_gpu(void **state) {
  (void)state;
  static const uint32_t expected[][9] = {{40, 2900, 256, 2, 64, 32, 16, 192, 0},
                                         {64, 2970, 640, 2, 64, 32, 16, 192, 0},
                                         {304, 2100, 5300, 4, 64, 16, 8, 128, 1},
                                         {256, 2400, 8000, 4, 160, 16, 8, 128, 1}};
  const char *body = NULL;
  for (size_t t = 0; t < COUNT(targets); t++) {
    test_module module = assemble(&targets[t], &body, 1);
    lg_sim_dispatch d = count(&module, 0, 1, 64);
    const uint32_t got[] = {d.compute_units,         d.clock_mhz,     d.memory_gbps, d.simds,
                            d.unit_lds_bytes / 1024, d.lanes_a_clock, d.simd_waves,  d.simd_vgpr_bytes / 1024,
                            d.matrix_overlaps};
    assert_memory_equal(got, expected[t], sizeof got);
    close_module(&module);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(instructions_are_counted_by_class), cmocka_unit_test(lines_count_once_a_workgroup),
      cmocka_unit_test(bank_conflicts_add_cycles), cmocka_unit_test(counts_come_with_the_figures_of_their_gpu)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
