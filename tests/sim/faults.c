// Each check, on a kernel with that fault planted and on its nearest correct twin, for every family and several orders.
#include "support.h"

// Every kernel runs as two workgroups of 128, with bindings of 512 bytes (input) and 1024 (output).
enum { WORKGROUPS = 2, WORKGROUP_SIZE = 128, INPUT_BYTES = 512, OUTPUT_BYTES = 1024 };

// v11 is the work-item's own word of the output, v12 the LDS word of its twin in another wave, and v13 the twin's word
// of the output.
#define ADDRESSES "v_lshl_add_u32 v11, s2, 9, v10\nv_xor_b32 v12, 0x100, v10\nv_xor_b32 v13, 0x100, v11\n"
#define SKIP_UNLESS_FIRST_WAVE "v_readfirstlane_b32 s12, v0\ns_cmp_lg_u32 s12, 0\ns_cbranch_scc1 1f\n"
#define ZERO_WMMA_INPUTS ".irp n, 16, 17, 18, 19, 20, 21, 22, 23\nv_mov_b32 v\\n, 0\n.endr\n"

// clang-format off
// The counter starts as poison, which is -1.
#define HAND_OVER(wait, release, returns, acquire) \
  ADDRESSES "global_store_dword v11, v0, s[6:7]\n" wait "\nbarrier\n" SKIP_UNLESS_FIRST_WAVE release \
  "\ns_mov_b64 exec, 1\nv_mov_b32 v2, 1\nglobal_atomic_add v3, v10, v2, s[4:5] " returns "\n" acquire \
  "\nv_readfirstlane_b32 s12, v3\ns_cmp_eq_u32 s12, 0\ns_cbranch_scc0 1f\nv_xor_b32 v11, 512, v11\n" \
  "global_load_dword v1, v11, s[6:7] offset:508\nglobal_store_dword v10, v2, s[4:5]\n1:"

static const struct {
  unsigned families;
  const char *body;
  const char *expected[3]; // parts of the message; none for a correct kernel
} cases[] = {
    // Bounds
    {ALL, "global_load_dword v1, v10, s[4:5]", {0}},
    {ALL, "global_load_dword v1, v10, s[4:5] offset:1", {"outside a binding: 4 bytes at offset 509 of binding 0", "`global_load_", "workgroup ("}},
    {ALL, "global_load_ubyte v1, v10, s[4:5] offset:-1", {"at offset -1 of binding 0", "wave 0, lane 0,"}},
    {ALL, ADDRESSES "global_store_dword v11, v0, s[6:7] offset:488", {"outside a binding", "workgroup (1, 0, 0)"}},
    {ALL, SKIP_UNLESS_FIRST_WAVE "global_store_dword v10, v0, s[6:7] offset:1004\n1:", {"of binding 1", "wave 0, lane 5,"}},
    {ALL, "s_mov_b64 exec, 0\nglobal_load_dword v1, v40, s[4:5]", {0}},
    {ALL, "global_load_dword v1, v40, s[4:5]", {"outside a binding"}},
    {ALL, "s_add_u32 s4, s4, 0x2000\nglobal_load_dword v1, v10, s[4:5]", {"outside a binding"}},
    {ALL, "s_load_dwordx4 s[12:15], s[4:5], 496", {0}},
    {ALL, "s_load_dwordx4 s[12:15], s[4:5], 500", {"outside a binding: 16 bytes at offset 500"}},
    {ALL, "s_load_dword s12, s[4:5], 2", {"misaligned scalar load"}},
    {ALL, "s_getpc_b64 s[12:13]\nglobal_store_dword v10, v0, s[12:13]", {"outside a binding", "constants"}},
    {ALL, "ds_read_b32 v1, v10 offset:512", {0}},
    {ALL, "ds_read_b64 v[2:3], v10 offset:512", {"outside workgroup memory: 8 bytes at offset 1020 of 1024"}},
    {ALL, "ds_write2_b32 v10, v0, v0 offset1:255", {"outside workgroup memory"}},
    {ALL, "scratch_store_dword off, v0, off offset:12", {0}},
    {ALL, "scratch_store_dword off, v0, off offset:16", {"outside scratch"}},
    {ALL, "v_mov_b32 v64, 0", {"outside those that the kernel's descriptor allocates"}},

    // Waits
    {ALL, "global_load_dword v1, v10, s[4:5]\nv_mov_b32 v2, v1", {"before its load was waited for: `global_load_", "`v_mov_b32"}},
    {ALL, "global_load_dword v1, v10, s[4:5]\nv_mov_b32 v1, 0", {"before its load was waited for"}},
    {ALL, "global_load_dword v1, v10, s[4:5]\nwait_lds 0\nv_mov_b32 v2, v1", {"before its load was waited for"}},
    {ALL, "global_load_dword v1, v10, s[4:5]\nglobal_load_dword v2, v10, s[4:5]\nwait_loads 1\nv_mov_b32 v3, v1", {0}},
    {ALL, "global_load_dword v1, v10, s[4:5]\nglobal_load_dword v2, v10, s[4:5]\nwait_loads 1\nv_mov_b32 v3, v2", {"before its load was waited for"}},
    {GFX11 | CDNA, "global_load_dword v1, v10, s[4:5]\nglobal_load_dword v1, v10, s[4:5]", {0}},
    {GFX12, "global_load_dword v1, v10, s[4:5]\nglobal_load_dword v1, v10, s[4:5]", {"before its load was waited for"}},
    {ALL, "ds_read_b32 v1, v10\nds_read_b32 v1, v10", {0}},
    {ALL, "global_load_dword v1, v10, s[4:5]\nds_read_b32 v1, v10", {"before its load was waited for"}},
    {CDNA, ADDRESSES "global_load_dword v1, v10, s[4:5]\nglobal_store_dword v11, v0, s[6:7]\nwait_loads 1\nv_mov_b32 v2, v1", {0}},
    {RDNA, ADDRESSES "global_load_dword v1, v10, s[4:5]\nglobal_store_dword v11, v0, s[6:7]\nwait_loads 1\nv_mov_b32 v2, v1", {"before its load was waited for"}},
    {GFX11, "global_load_d16_hi_b16 v1, v10, s[4:5]\nv_mov_b16 v2.l, v1.l", {"before its load was waited for"}},
    {GFX11, "ds_load_u16_d16 v1, v10\nv_mov_b16 v1.h, 0", {"before its load was waited for"}},
    {GFX11, "global_load_d16_hi_b16 v1, v10, s[4:5]\nv_mov_b16 v2.l, v1.h", {"before its load was waited for"}},
    {GFX11, "global_load_d16_hi_b16 v1, v10, s[4:5]\nglobal_load_d16_b16 v1, v10, s[4:5]", {0}},
    {GFX12, "global_load_d16_hi_b16 v1, v10, s[4:5]\nds_write_b16 v10, v1", {"before its load was waited for"}},
    {ALL, "ds_read_b128 v[4:7], v10\nwait_loads 0\nv_mov_b32 v2, v7", {"before its load was waited for"}},
    {ALL, "ds_bpermute_b32 v1, v10, v0\nv_mov_b32 v2, v1", {"before its load was waited for"}},
    {ALL, "s_load_dword s12, s[4:5], 0\nv_mov_b32 v1, s12", {"before its load was waited for"}},
    {GFX11 | CDNA, "s_load_dword s12, s[4:5], 0\ns_load_dword s13, s[4:5], 0\ns_waitcnt lgkmcnt(1)\ns_mov_b32 s14, s12", {"before its load was waited for"}},
    {GFX12, "s_load_dword s12, s[4:5], 0\ns_load_dword s13, s[4:5], 0\ns_wait_kmcnt 1\ns_mov_b32 s14, s12", {"before its load was waited for"}},
    {GFX12, "global_load_dword v1, v10, s[4:5]\nds_read_b32 v2, v10\ns_wait_loadcnt_dscnt 0x100\nv_mov_b32 v3, v2", {0}},
    {GFX12, "global_load_dword v1, v10, s[4:5]\nds_read_b32 v2, v10\ns_wait_loadcnt_dscnt 0x100\nv_mov_b32 v3, v1", {"before its load was waited for"}},
    {GFX12, "global_load_dword v1, v10, s[4:5]\nglobal_inv\nwait_loads 1\nv_mov_b32 v2, v1", {0}},

    // Races in workgroup memory
    {ALL, ADDRESSES "ds_write_b32 v10, v0\nwait_lds 0\nbarrier\nds_read_b32 v1, v12", {0}},
    {ALL, ADDRESSES "ds_write_b32 v10, v0\nwait_lds 0\nds_read_b32 v1, v12", {"a race", "another wave"}},
    {ALL, ADDRESSES "ds_write_b32 v10, v0\nbarrier\nds_read_b32 v1, v12", {"not waited for before the barrier"}},
    {ALL, ADDRESSES "barrier\nds_read_b32 v1, v12\nwait_lds 0\nds_write_b32 v10, v0", {"a race", "another wave"}},
    {ALL, ADDRESSES "ds_write_b8 v10, v0\nds_write_b8 v12, v0 offset:1", {0}},
    {ALL, ADDRESSES "ds_write_b16 v10, v0\nds_write_b8 v12, v0 offset:1", {"a race", "written by another wave"}},
    {ALL, "v_mov_b32 v1, 0\nds_write_b32 v1, v1", {0}},
    {ALL, "v_mov_b32 v1, 0\nds_add_u32 v1, v0", {0}},
    {ALL, "v_mov_b32 v1, 0\nds_add_u32 v1, v0\nds_read_b32 v2, v1", {"a race"}},
    {ALL, "v_mov_b32 v1, 64\nds_read_u8 v2, v1\n" SKIP_UNLESS_FIRST_WAVE "v_mov_b32 v1, 61\nds_write_b32 v1, v1\n1:", {"a race"}},
    {GFX12, "s_barrier_signal -1\nds_write_b32 v10, v0\ns_barrier_wait -1", {"a race", "signalled"}},

    // Races in global memory
    {ALL, ADDRESSES "global_store_dword v11, v0, s[6:7]\nwait_stores\nbarrier\nglobal_load_dword v1, v13, s[6:7]", {0}},
    {ALL, ADDRESSES "global_store_dword v11, v0, s[6:7]\nwait_stores\nglobal_load_dword v1, v13, s[6:7]", {"a race", "another wave"}},
    {RDNA, ADDRESSES "global_store_dword v11, v0, s[6:7]\nbarrier\nglobal_load_dword v1, v13, s[6:7]", {"a race", "did not fence global memory"}},
    {RDNA, "v_lshlrev_b32 v1, 9, s2\n" SKIP_UNLESS_FIRST_WAVE "global_store_dwordx4 v1, v[4:7], s[6:7]\n1: barrier\nglobal_load_ubyte v2, v1, s[6:7] offset:15", {"did not fence global memory"}},
    {RDNA, "v_lshlrev_b32 v1, 9, s2\n" SKIP_UNLESS_FIRST_WAVE "global_store_byte v1, v0, s[6:7] offset:15\n1: barrier\nglobal_load_dwordx4 v[4:7], v1, s[6:7]", {"did not fence global memory"}},
    {CDNA, ADDRESSES "global_store_dword v11, v0, s[6:7]\nbarrier\nglobal_load_dword v1, v13, s[6:7]", {0}},
    {ALL, ADDRESSES "global_store_dword v11, v0, s[6:7]\nbarrier\nglobal_load_dword v1, v11, s[6:7]", {0}},
    {ALL, ADDRESSES "global_store_dword v10, v11, s[6:7]", {"a race", "written by another workgroup"}},
    {ALL, ADDRESSES "global_store_dword v11, v0, s[6:7]\nv_xor_b32 v1, 0x200, v11\nglobal_load_dword v1, v1, s[6:7]", {"a race", "another workgroup"}},
    {ALL, "v_or_b32 v1, s2, v10\nglobal_store_byte v1, v1, s[6:7]", {0}},
    {ALL, "global_atomic_add v10, v0, s[6:7]", {0}},
    {ALL, "global_atomic_add v10, v0, s[6:7]\ns_load_dword s12, s[6:7], 0", {"a race"}},

    // Barriers and loops
    {ALL, SKIP_UNLESS_FIRST_WAVE "barrier\n1:", {"not all waves reach this barrier", "wave 0,", "`s_barrier"}},
    {GFX12, "s_barrier_wait -1", {"has not signalled"}},
    {ALL, "s_movk_i32 s12, 1000\n1: s_sub_u32 s12, s12, 1\ns_cbranch_scc0 1b", {0}},
    {ALL, "1: s_branch 1b", {"an endless loop", "`s_branch"}},
    {ALL, "1: barrier\ns_branch 1b", {"an endless loop"}},
    {ALL, "s_setpc_b64 s[4:5]", {"a jump outside the code"}},
    {ALL, "s_trap 2", {"traps"}},

    // Each workgroup stores a part and counts itself. The last reads the other's part.
    {GFX11, HAND_OVER("wait_stores", "", "glc", "wait_loads 0\nbuffer_gl1_inv\nbuffer_gl0_inv"), {0}},
    {GFX11, HAND_OVER("", "", "glc", "wait_loads 0\nbuffer_gl1_inv\nbuffer_gl0_inv"), {"a race"}},
    {GFX11, HAND_OVER("wait_stores", "", "glc", "wait_loads 0\nbuffer_gl0_inv"), {"another workgroup"}},
    {GFX11, HAND_OVER("wait_stores", "", "glc", "buffer_gl1_inv\nbuffer_gl0_inv\nwait_loads 0"), {"another workgroup"}},
    {GFX12, HAND_OVER("wait_stores", "", "th:TH_ATOMIC_RETURN", "wait_loads 0\nglobal_inv scope:SCOPE_DEV"), {0}},
    {GFX12, HAND_OVER("wait_stores", "", "th:TH_ATOMIC_RETURN", "wait_loads 0\nglobal_inv scope:SCOPE_SE"), {"another workgroup"}},
    {CDNA, HAND_OVER("wait_stores", "buffer_wbl2 sc1\nwait_loads 0", "sc0", "wait_loads 0\nbuffer_inv sc1"), {0}},
    {CDNA, HAND_OVER("wait_stores", "", "sc0", "wait_loads 0\nbuffer_inv sc1"), {"another workgroup"}},
    {CDNA, HAND_OVER("wait_stores", "buffer_wbl2 sc1\nwait_loads 0", "sc0", "wait_loads 0\nbuffer_inv sc0"), {"another workgroup"}},

    // Instructions
    {ALL, "v_cubeid_f32 v1, v0, v0, v0", {"unknown instruction", "`v_cubeid_f32 v1, v0, v0, v0`"}},
    {ALL, ".long 0xffffffff, 0xffffffff", {"unknown instruction"}},
    {CDNA, "v_mfma_f32_16x16x16_f16 a[0:3], v[2:3], v[4:5], 0 blgp:1", {"unknown instruction", "`blgp:1`"}},
    {GFX11, ZERO_WMMA_INPUTS "v_wmma_f32_16x16x16_f16 v[24:31], v[16:23], v[16:23], v[24:31]", {0}},
    {GFX11, ZERO_WMMA_INPUTS "v_writelane_b32 v23, 1, 3\nv_wmma_f32_16x16x16_f16 v[24:31], v[16:23], v[16:23], v[24:31]", {"must repeat lanes 0 to 15", "lane 19,"}},
    {GFX12, "s_mov_b32 exec_lo, 0xff\nv_wmma_f32_16x16x16_f16 v[24:31], v[16:19], v[16:19], 0", {"all lanes active", "lane 8,"}},
};
// clang-format on

static bool behaves(const test_module *module, size_t index) {
  test_run run = {.index = index,
                  .workgroups = WORKGROUPS,
                  .workgroup_size = WORKGROUP_SIZE,
                  .input_size = INPUT_BYTES,
                  .output_size = OUTPUT_BYTES};
  const char *fault = run_kernel(module, &run);
  const char *const *expected = cases[index].expected;
  char kernel[32];
  (void)snprintf(kernel, sizeof kernel, "kernel k%zu, ", index);
  bool right = expected[0] ? fault && strstr(fault, kernel) : !fault;
  for (int i = 0; right && i < 3 && expected[i]; i++)
    right = strstr(fault, expected[i]) != NULL;
  if (!right)
    print_error("%s: expected %s, got %s, from\n%s\n", module->target->name, expected[0] ? expected[0] : "no fault",
                fault ? fault : "none", cases[index].body);
  return right;
}

static void planted_faults_are_found(void **state) {
  (void)state;
  static const char *const seeds[] = {"0", "1", "2", "3"};
  setenv("LANEGEN_SIM_STEPS", "5000", 1);
  int failures = 0;
  for (const test_target *target = targets; target != targets + COUNT(targets); target++) {
    const char *bodies[COUNT(cases)];
    for (size_t i = 0; i < COUNT(cases); i++)
      bodies[i] = cases[i].families & target->bit ? cases[i].body : NULL;
    test_module module = assemble(target, bodies, COUNT(cases));
    for (size_t seed = 0; seed < COUNT(seeds); seed++) {
      setenv("LANEGEN_SIM_SEED", seeds[seed], 1);
      for (size_t i = 0; i < COUNT(cases); i++)
        failures += bodies[i] && !behaves(&module, i);
    }
    close_module(&module);
  }
  assert_int_equal(failures, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(planted_faults_are_found)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
