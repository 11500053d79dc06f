#include "cli/show/loop.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

static void the_inner_loop_is_found_wherever_its_blocks_lie(void **state) {
  (void)state;
  static const char assembly[] = "\nother:\n\tv_mov_b32_e32 v0, 0\n.Lfunc_end0:\n"
                                 "rows:                  ; @rows\n"
                                 "; %bb.0:\n\tv_mov_b32_e32 v0, 0\n"
                                 ".LBB1_1:               ; =>This Loop Header: Depth=1\n"
                                 "                       ;     Child Loop BB1_3 Depth 2\n"
                                 "\tv_add_f32_e32 v1, v1, v2\n\tglobal_store_b32 v0, v1, s[0:1]\n"
                                 ".LBB1_2:               ;   in Loop: Header=BB1_3 Depth=2\n"
                                 "\ts_add_i32 s2, s2, 1\n"
                                 ".LBB1_3:               ;   Parent Loop BB1_1 Depth=1\n"
                                 "                       ; =>  This Inner Loop Header: Depth=2\n"
                                 "\tglobal_load_b128 v[4:7], v0, s[0:1]\n\tglobal_load_u16 v8, v0, s[0:1]\n"
                                 "\tds_load_b64 v[2:3], v9\n\ts_waitcnt vmcnt(0)\n"
                                 "\tv_dot4_i32_iu8 v1, v4, v2, v1\n\tv_dot4_i32_iu8 v1, v5, v3, v1\n"
                                 "\tv_dual_fmac_f32 v1, v2, v3 :: v_dual_fmac_f32 v4, v5, v6\n"
                                 "\tv_wmma_f32_16x16x16_bf16 v[0:7], v[8:15], v[16:23], v[0:7]\n"
                                 "\ts_cbranch_scc1 .LBB1_2\n"
                                 "; %bb.4:\n\tv_mov_b32_e32 v0, 0\n\ts_endpgm\n.Lfunc_end1:\n";
  lg_loop loop;
  assert_false(lg_main_loop(assembly, "row", 32, &loop));
  assert_true(lg_main_loop(assembly, "rows", 32, &loop));
  assert_int_equal(loop.depth, 2);
  assert_memory_equal(loop.instructions, ((int[LG_UNIT_COUNT]){3, 1, 1, 2, 1, 2}), sizeof loop.instructions);
  assert_int_equal(loop.dot_products, 8);
  assert_int_equal(loop.float_products, 2);
  assert_int_equal(loop.matrix_products, 16 * 16 * 16 / 32);
  assert_int_equal(loop.int8_products, 0);
  assert_int_equal(loop.global_bytes, 18);
  assert_string_equal(loop.mnemonics[0].mnemonic, "v_dot4_i32_iu8");
}

static void ptx_has_predicates_and_tiles_of_four_warps(void **state) {
  (void)state;
  static const char ptx[] = ".visible .entry rows(\n\t.param .u64 rows_param_0\n)\n{\n"
                            "// %bb.0:\n\tld.param.b64 \t%rd1, [rows_param_0];\n"
                            "$L__BB0_1:             // =>This Inner Loop Header: Depth=1\n"
                            "\t@%p1 ld.global.nc.v4.b32 \t{%r1, %r2, %r3, %r4}, [%rd1];\n"
                            "\tld.shared.b32 \t%r5, [%r6];\n\tprmt.b32 \t%r7, %r1, %r2, %r5;\n"
                            "\t// begin inline asm\n"
                            "\tmma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%r1}, {%r2}, {%r3}, {%r4};\n"
                            "\t{ wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16 {%r1}, %rd1, %rd2; }\n"
                            "\t@!%p2 bra \t$L__BB0_1;\n// %bb.2:\n\tret;\n     // -- End function\n}\n";
  lg_loop loop;
  assert_true(lg_main_loop(ptx, "rows", 32, &loop));
  assert_memory_equal(loop.instructions, ((int[LG_UNIT_COUNT]){1, 2, 1, 1, 0, 1}), sizeof loop.instructions);
  assert_int_equal(loop.int8_products, 16 * 8 * 32 / 32);
  assert_int_equal(loop.matrix_products, 16 * 8 * 32 / 32 + 64 * 128 * 16 / 128);
  assert_int_equal(loop.global_bytes, 16);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(the_inner_loop_is_found_wherever_its_blocks_lie),
                                     cmocka_unit_test(ptx_has_predicates_and_tiles_of_four_warps)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
