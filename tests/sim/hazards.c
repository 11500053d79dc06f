// Each rule on hazards, planted one step short of its distance and then kept. The distances are read from AMD's guides.
#include "support.h"

enum { GFX1100 = 16, RDNA3 = GFX1100 | GFX11, ANY_RDNA = GFX1100 | RDNA };

#define NOP "s_nop 0"
#define VALU "v_mov_b32 v63, 0"
#define MFMA(result, addend) "v_mfma_f32_16x16x16_f16 v[" result "], v[2:3], v[4:5], v[" addend "]"
#define LONG_MFMA "v_mfma_f32_32x32x8_f16 v[16:31], v[2:3], v[4:5], v[16:31]"
#define F32_MFMA "v_mfma_f32_16x16x4_f32 v[16:19], v2, v3, v[16:19]"
#define SUM MFMA("16:19", "16:19")
#define WMMA11(result, factor) "v_wmma_f32_16x16x16_f16 v[" result "], v[" factor "], v[" factor "], v[" result "]"
#define CMPX "v_cmpx_eq_u32 vcc, v0, v0"
#define DOT "v_dot4_i32_i8 v1, v2, v3, v1"
#define READ_S12 "v_mov_b32 v2, s12\n"

// clang-format off
static const struct hazard {
  unsigned families;
  const char *first, *between;
  unsigned distance; // in copies of `between`; 0 if the pair is no hazard
  const char *second, *expected;
} hazards[] = {
    {CDNA, "v_readfirstlane_b32 s12, v0", NOP, 4, "v_readlane_b32 s13, v0, s12", "a lane number"},
    {CDNA, "v_cmp_eq_u32 vcc, v0, v0", NOP, 4, "v_writelane_b32 v1, 0, vcc_lo", "a lane number"},
    {CDNA, "v_div_scale_f32 v1, vcc, v2, v2, v3", NOP, 4, "v_div_fmas_f32 v4, v5, v6, v7", "v_div_fmas"},
    {CDNA, "v_mov_b32 v1, s4\ns_nop 0\nv_readfirstlane_b32 s4, v1", NOP, 5, "global_load_dword v2, v10, s[4:5]", "a memory access reads an SGPR"},
    {CDNA, "v_readfirstlane_b32 s12, v0", NOP, 2, "v_mov_b32 v1, s12", "reads an SGPR that it has written"},
    {CDNA, "v_cmp_eq_u32 vcc, v0, v0", NOP, 2, "v_cndmask_b32 v1, v2, v3, vcc", "reads an SGPR that it has written"},
    {CDNA, "v_cmpx_eq_u32 s[12:13], v0, v0", NOP, 2, "v_mov_b32 v1, exec_lo", "reads an SGPR that it has written"},
    {CDNA, "v_add_co_u32 v1, vcc, v0, v0", NOP, 0, "v_addc_co_u32 v2, vcc, v0, v0, vcc", NULL},
    {CDNA, "global_store_dwordx3 v10, v[4:6], s[6:7]", NOP, 2, "v_mov_b32 v6, 0", "a wide store's data"},
    {CDNA, "global_store_dwordx2 v10, v[4:5], s[6:7]", NOP, 0, "v_mov_b32 v5, 0", NULL},
    {CDNA, "v_mov_b32 v1, 0", VALU, 2, "v_mov_b32_dpp v2, v1 row_shr:1", "DPP reads"},
    {CDNA, CMPX, NOP, 5, "v_mov_b32_dpp v2, v1 row_shr:1", "DPP follows"},
    {CDNA, CMPX, NOP, 4, "v_readfirstlane_b32 s12, v0", "a move between lanes"},
    {CDNA, "v_mov_b32 v1, 0", NOP, 1, "v_readlane_b32 s12, v1, 0", "one lane of a fresh result"},
    {CDNA, "v_mov_b32_sdwa v1, v0 dst_sel:WORD_1", NOP, 1, "v_mov_b32 v2, v1", "op_sel or SDWA"},
    {CDNA, "v_fma_f16 v1, v0, v0, v0 op_sel:[0,0,0,1]", NOP, 1, "v_mov_b32 v2, v1", "op_sel or SDWA"},
    {CDNA, "v_exp_f32 v1, v0", NOP, 1, "v_mov_b32 v2, v1", "a transcendental's result"},
    {CDNA, "v_exp_f32 v1, v0", NOP, 0, "v_rcp_f32 v2, v1", NULL},
    {GFX950, CMPX, NOP, 4, "v_permlane32_swap_b32 v1, v2", "a move between lanes"},
    {GFX950, "v_mov_b32 v1, 0", NOP, 2, "v_permlane16_swap_b32 v1, v2", "v_permlane reads"},
    {CDNA, "s_load_dword s12, s[4:5], 0\ns_load_dword s13, s[0:1], 0", NOP, 1, "s_load_dword s4, s[0:1], 0", "in its clause"},

    {CDNA, "v_mov_b32 v5, 0", NOP, 2, SUM, "an MFMA reads"},
    {CDNA, "v_accvgpr_write_b32 a1, 0", NOP, 2, "v_mfma_f32_16x16x16_f16 a[0:3], v[2:3], v[4:5], a[0:3]", "an MFMA reads"},
    {CDNA, CMPX, NOP, 4, SUM, "an MFMA follows"},
    {CDNA, DOT, NOP, 0, DOT, NULL},
    {CDNA, DOT, NOP, 3, "v_dot4_i32_i8 v4, v1, v3, v4", "a dot product's result"},
    {CDNA, DOT, NOP, 3, "v_dot4_u32_u8 v1, v2, v3, v1", "a dot product's result"},
    {CDNA, DOT, NOP, 3, "v_mov_b32 v1, 0", "a dot product's result"},
    {CDNA, DOT, NOP, 3, "ds_write_b32 v10, v1", "a dot product's result"},
    {CDNA, SUM, NOP, 0, SUM, NULL},
    {CDNA, SUM, NOP, 0, MFMA("18:21", "16:19") "\n" MFMA("18:21", "18:21"), NULL},
    {GFX942, SUM, NOP, 5, MFMA("24:27", "18:21"), "another's addend"},
    {GFX950, SUM, NOP, 6, MFMA("24:27", "18:21"), "another's addend"},
    {GFX942, LONG_MFMA, NOP, 9, SUM, "another's addend"},
    {CDNA, F32_MFMA, NOP, 8, "v_mfma_f32_16x16x4_f32 v[24:27], v2, v3, v[18:21]", "another's addend"},
    {GFX942, MFMA("4:7", "16:19"), NOP, 7, SUM, "another's factor"},
    {GFX950, MFMA("4:7", "16:19"), NOP, 8, SUM, "another's factor"},
    {CDNA, F32_MFMA, NOP, 10, "v_mfma_f32_16x16x4_f32 v[24:27], v19, v3, 0", "another's factor"},
    {GFX942, SUM, NOP, 7, "ds_write_b32 v10, v19", "an MFMA's result is used"},
    {GFX950, SUM, NOP, 8, "global_store_dword v10, v19, s[6:7]", "an MFMA's result is used"},
    {GFX942, LONG_MFMA, VALU, 11, "v_mov_b32 v1, v31", "an MFMA's result is used"},
    {GFX950, LONG_MFMA, VALU, 12, "v_mov_b32 v1, v31", "an MFMA's result is used"},
    {GFX942, MFMA("16:19", "20:23"), NOP, 7, "v_mov_b32 v16, 0", "an MFMA's result is used"},
    {CDNA, F32_MFMA, NOP, 10, "v_mov_b32 v1, v16", "an MFMA's result is used"},
    {CDNA, MFMA("16:19", "20:23"), NOP, 3, "v_mov_b32 v23, 0", "addend is overwritten"},
    // s_nop N is N + 1 wait states, and a branch is one. The short way counts, though no wave takes it.
    {GFX942, SUM "\ns_nop 4", NOP, 2, "v_mov_b32 v1, v16", "after 6 of 7"},
    {GFX942, "s_cmp_eq_u32 0, 1\n" SUM "\ns_cbranch_scc1 1f\ns_nop 15\n1:", NOP, 6, "v_mov_b32 v1, v16", "after 6 of 7"},
    {GFX942, "s_cmp_eq_u32 0, 1\n1:", NOP, 6, "v_mov_b32 v1, v16\n" SUM "\ns_cbranch_scc1 1b", "after 6 of 7"},

    {RDNA3, WMMA11("16:23", "32:39") "\ns_nop 15", "v_nop", 1, WMMA11("24:31", "16:23"), "the next one's factor"},
    {RDNA3, WMMA11("16:23", "32:39"), NOP, 0, WMMA11("16:23", "32:39"), NULL},
    {GFX12, WMMA11("16:23", "32:35"), VALU, 1, WMMA11("24:31", "20:23"), "the next one's factor"},
    {ANY_RDNA, "v_cmpx_eq_u32 v0, v0\nv_nop", VALU, 1, "v_permlanex16_b32 v1, v0, 0, 0", "v_permlane follows"},
    {GFX1100, "v_exp_f32 v1, v0\ns_nop 15", VALU, 6, "v_mov_b32 v2, v1", "a transcendental's result"},
    {GFX1100, "v_exp_f32 v1, v0", "v_exp_f32 v3, v0", 2, "v_mov_b32 v2, v1", "a transcendental's result"},
    {GFX1100, "v_exp_f32 v1, v0\ns_waitcnt_depctr 0xfffe", "s_waitcnt_depctr 0x0fff", 1, "v_mov_b32 v2, v1", "a transcendental's result"},
    {RDNA, "v_exp_f32 v1, v0", NOP, 0, "v_mov_b32 v2, v1", NULL},
    {GFX12, READ_S12 "s_mov_b32 s13, 0\ns_wait_alu 0xf1fd", "s_wait_alu 0xfffe", 1, "s_mov_b32 s14, s13", "written and read again"},
    {GFX12, READ_S12 "s_mov_b32 s14, 0", NOP, 0, "v_mov_b32 v1, s14", NULL},
    {GFX12, READ_S12 "v_readfirstlane_b32 s12, v0\ns_wait_alu 0xfffc", "s_wait_alu 0xf1ff", 1, "v_mov_b32 v1, s12", "written and read again"},
    {GFX12, "s_cmp_eq_u32 0, 1\n1: v_cmp_eq_u32 vcc_lo, v0, v0", "s_wait_alu 0xfffd", 1, "v_cndmask_b32 v1, v2, v3, vcc_lo\ns_cbranch_scc1 1b", "VCC, which"},
    {RDNA3, READ_S12 "s_mov_b32 s12, 0", NOP, 0, READ_S12, NULL},
};

// The assembler refuses most of these, so each is spelt as its two words: v_dual_add_f32 for both halves.
#define DUAL_ADD(x, x0, x1, y, y0, y1) \
  ".long 0xc9080100 | " #x0 " | " #x1 " << 9, 0x100 | " #y0 " | " #y1 " << 9 | " #y " >> 1 << 17 | " #x " << 24"
static const struct {
  unsigned families;
  const char *body, *expected;
} pairs[] = {
    {ANY_RDNA, DUAL_ADD(20, 0, 2, 21, 1, 3), NULL},
    {ANY_RDNA, DUAL_ADD(20, 0, 2, 21, 4, 3), "one bank"},
    {ANY_RDNA, DUAL_ADD(20, 0, 2, 21, 1, 6), "one bank"},
    {RDNA3, DUAL_ADD(20, 0, 2, 21, 2, 3), "one bank"},
    {RDNA3, DUAL_ADD(20, 0, 2, 21, 1, 4), "one bank"},
    {GFX12, DUAL_ADD(20, 0, 2, 21, 2, 4), NULL},
    {RDNA3, DUAL_ADD(20, 0, 2, 21, 0, 3), "one bank"},
    {GFX12, DUAL_ADD(20, 0, 2, 21, 0, 3), NULL},
    {GFX12, DUAL_ADD(20, 0, 2, 21, 0, 20), "overwrites a source"},
};
// clang-format on

static const struct {
  test_target target;
  unsigned family;
} generations[] = {{{"gfx1100", GFX11, 32}, GFX1100},
                   {{"gfx1151", GFX11, 32}, GFX11},
                   {{"gfx1201", GFX12, 32}, GFX12},
                   {{"gfx942", GFX942, 64}, GFX942},
                   {{"gfx950", GFX950, 64}, GFX950}};

// A hazard stays one on the second run, when no instruction is new.
static int count_failures(const test_module *module, size_t index, const char *body, const char *expected) {
  int failures = 0;
  for (int i = 0; i < 2; i++) {
    const char *fault = run_kernel(module, &(test_run){.index = index, .input_size = 512, .output_size = 512});
    if (expected ? fault && strstr(fault, "a hazard") && strstr(fault, expected) : !fault)
      continue;
    print_error("%s: expected %s, got %s, from\n%s\n", module->target->name, expected ? expected : "no fault",
                fault ? fault : "none", body);
    failures++;
  }
  return failures;
}

static void planted_hazards_are_found(void **state) {
  (void)state;
  enum { PAIRS = 2 * COUNT(hazards), KERNELS = PAIRS + COUNT(pairs) };
  static char texts[PAIRS][512];
  int failures = 0;
  for (size_t g = 0; g < COUNT(generations); g++) {
    const char *bodies[KERNELS] = {0}, *expected[KERNELS] = {0};
    for (size_t i = 0; i < PAIRS; i++) {
      const struct hazard *hazard = &hazards[i / 2];
      unsigned missing = i % 2;
      if (!(hazard->families & generations[g].family) || missing > hazard->distance)
        continue;
      (void)snprintf(texts[i], sizeof texts[i], "%s\n.rept %u\n%s\n.endr\n%s", hazard->first,
                     hazard->distance - missing, hazard->between, hazard->second);
      bodies[i] = texts[i];
      expected[i] = missing ? hazard->expected : NULL;
    }
    for (size_t i = 0; i < COUNT(pairs); i++) {
      bodies[PAIRS + i] = pairs[i].families & generations[g].family ? pairs[i].body : NULL;
      expected[PAIRS + i] = pairs[i].expected;
    }
    test_module module = assemble(&generations[g].target, bodies, KERNELS);
    for (size_t i = 0; i < KERNELS; i++)
      failures += bodies[i] ? count_failures(&module, i, bodies[i], expected[i]) : 0;
    close_module(&module);
  }
  assert_int_equal(failures, 0);
}

int main(void) {
  setenv("LANEGEN_SIM_PARITY", "1", 1);
  const struct CMUnitTest tests[] = {cmocka_unit_test(planted_hazards_are_found)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
