// The harness's own judge: its reference must agree with the golden cases, and it must fail results that are wrong.
#include "expect.h"

#include "bench/peer.h"
#include "bench/time.h"
#include "commands/sweep.h"
#include "trial/case.h"
#include "trial/reference.h"

#include <math.h>
#include <stdlib.h>

static lg_rig rig;
static lg_problem problem;

typedef struct {
  float *values;
  int64_t row_length;
} result;

static bool read_row(void *context, int64_t row, float *into, lg_problem *unused) {
  (void)unused;
  const result *r = context;
  memcpy(into, r->values + row * r->row_length, (size_t)r->row_length * sizeof *into);
  return true;
}

static void expect_reference_matches(const char *name) {
  lg_problem path;
  lg_problem_set(&path, LG_SOURCE_DIR "/tests/golden/%s.gguf", name);
  lg_case test;
  lg_trial trial;
  EXPECT_OK(lg_case_open(&test, path.text, &rig, &problem), problem);
  EXPECT_OK(lg_case_load(&test, rig.ops, &trial, &problem), problem);
  for (int i = 0; i < LG_MAX_SOURCES; i++)
    if (trial.src[i].layout && trial.src[i].tensor.type != LG_TYPE_I32)
      EXPECT_OK(lg_weights_decode(&rig, &trial.src[i], &problem), problem);
  const lg_gguf_tensor *dst = lg_gguf_find(test.file, "dst");
  result golden = {lg_must_allocate(dst->bytes, 1), dst->ne[0]};
  double nmse = 1;
  EXPECT_OK(lg_gguf_read(test.file, dst, 0, dst->bytes, golden.values, &problem), problem);
  EXPECT_OK(lg_trial_compare(&trial, INT64_MAX, read_row, &golden, &nmse, &problem), problem);
  if (!(nmse < 1e-13))
    fail_msg("%s: NMSE %g", name, nmse);
  free(golden.values);
  lg_trial_free(&rig, &trial);
  lg_case_close(&test);
}

static void the_reference_gives_the_golden_results(void **state) {
  (void)state;
  static const char *const names[] = {"get_rows/iq2_xxs.batched",
                                      "mul_mat/iq3_s.broadcast",
                                      "mul_mat/q4_0.n33",
                                      "mul_mat_id/q2_k.e6",
                                      "mul_mat_swiglu/iq1_xxs.up_iq1_s_n1",
                                      "flash_attn_ext/f16.d128_kv1_gqa4_n1_sinks",
                                      "flash_attn_ext/f16.d64_kv31_gqa4_n2_seqs",
                                      "flash_attn_ext/f16.d64_kv256_gqa7_n2_alibi",
                                      "flash_attn_ext/f16.d128_kv256_gqa4_n2_softcap"};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++)
    expect_reference_matches(names[i]);
}

static lg_recipe product(int64_t rows, int64_t tokens) {
  return (lg_recipe){LG_OP_MUL_MAT, lg_format_by_name(rig.known, "q4_0"), .rows = rows, .k = 256, .tokens = tokens};
}

static void wrong_results_fail(void **state) {
  (void)state;
  enum { ROWS = 8000, LAST = 2 * ROWS - 1 };
  lg_recipe recipe = product(ROWS, 2);
  lg_trial trial;
  EXPECT_OK(lg_recipe_draw(&rig, &recipe, &trial, &problem) && lg_trial_check(&rig, &trial, NULL, &problem), problem);
  result got = {lg_trial_result(&rig, &trial, &problem), ROWS};
  const float right = got.values[LAST], wrong[] = {right + 1, NAN, INFINITY}; // the first is within the NMSE
  for (int i = 0; i < 3; i++) {
    got.values[LAST] = wrong[i];
    assert_false(lg_trial_compare(&trial, 2, read_row, &got, NULL, &problem));
    EXPECT_SAYS(problem.text, "dst[7999, 1, 0, 0] is");
  }
  got.values[LAST] = right;
  for (int i = 0; i <= LAST; i++)
    got.values[i] *= 1.025F;
  assert_false(lg_trial_compare(&trial, 2, read_row, &got, NULL, &problem));
  EXPECT_SAYS(problem.text, "is above 0.0001");
  free(got.values);

  assert_int_equal(lg_buffer_fill(rig.device, trial.dst.owned, (LAST + 1) * sizeof(float), 0, 4), LG_OK);
  assert_null(lg_trial_result(&rig, &trial, &problem));
  EXPECT_SAYS(problem.text, "no part of the result");
  lg_trial_free(&rig, &trial);
}

// The scale of a Q4_0 block is the f16 in its first two bytes.
static void tiny_weights_have_subnormal_scales(void **state) {
  (void)state;
  lg_recipe recipe = product(4, 1);
  recipe.band = LG_WEIGHTS_TINY;
  lg_trial trial;
  EXPECT_OK(lg_recipe_draw(&rig, &recipe, &trial, &problem), problem);
  for (int block = 0; block < 32; block++)
    assert_int_equal(trial.src[0].bytes[18 * block + 1] & 0x7c, 0);
  lg_trial_free(&rig, &trial);
}

static void halves_round_as_ieee_754_says(void **state) {
  (void)state;
  const float values[] = {0,          -1,         65504,      65520,        0x1p-24F, 0x1p-25F,
                          0x1.002p0F, 0x1.006p0F, 0x1.fffp0F, 0x1.ffcp-15F, -INFINITY};
  const uint16_t bits[] = {0, 0xbc00, 0x7bff, 0x7c00, 1, 0, 0x3c00, 0x3c02, 0x4000, 0x0400, 0xfc00};
  lg_input halves;
  lg_input_shape(&halves, lg_gguf_plain_type(LG_TYPE_F16), (int64_t[]){sizeof bits / sizeof *bits, 1, 1, 1});
  lg_input_hold(&halves, 0);
  memcpy(halves.values, values, sizeof values);
  lg_input_encode(&halves);
  assert_memory_equal(halves.bytes, bits, sizeof bits);
  lg_input_free(&rig, &halves);
}

// The simulator stands in for a GPU here. The time means nothing; the launches that it covers are the point.
static void a_timing_cycles_through_cold_copies(void **state) {
  (void)state;
  lg_recipe recipe = product(8, 9);
  lg_trial trial;
  lg_bench bench = {.rig = &rig, .cold_bytes = 3 * 8 * 144};
  lg_figures figures = {0};
  EXPECT_OK(lg_recipe_draw(&rig, &recipe, &trial, &problem), problem);
  rig.take_counts(NULL, 0, 0);
  EXPECT_OK(lg_bench_time(&bench, &trial, &figures, &problem), problem);
  assert_true(figures.us > 0 && figures.cycle.copies == 3 && figures.cycle.ops == 9);

  lg_sim_dispatch *dispatches = lg_must_allocate(LG_SIM_MAX_DISPATCHES, sizeof *dispatches);
  assert_true(rig.take_counts(dispatches, LG_SIM_MAX_DISPATCHES, sizeof *dispatches) >= LG_SIM_MAX_DISPATCHES);
  unsigned copies_read = 0;
  for (int d = 0; d < LG_SIM_MAX_DISPATCHES; d++)
    for (const lg_sim_binding *b = dispatches[d].bindings; b < dispatches[d].bindings + dispatches[d].binding_count;
         b++)
      if (b->buffer == bench.copies.handle && b->lines_read)
        copies_read |= 1U << b->offset / (bench.copies.size / 3);
  assert_int_equal(copies_read, 7);
  free(dispatches);

  // The last launch of a replay reads the last copy.
  assert_int_equal(lg_buffer_fill(rig.device, bench.copies, bench.copies.size / 3 * 2, 0, 144), LG_OK);
  assert_false(lg_bench_time(&bench, &trial, &figures, &problem));
  EXPECT_SAYS(problem.text, "among other launches");
  lg_bench_close(&bench);
  lg_trial_free(&rig, &trial);
}

// Needs a ggml build, in the folder that LANEGEN_TEST_PEER names. Its CPU backend will do.
static void the_peer_runs_every_op(void **state) {
  (void)state;
  const char *folder = getenv("LANEGEN_TEST_PEER");
  if (!folder)
    skip();
  lg_peer *peer = lg_peer_open(folder, &problem);
  EXPECT_OK(peer, problem);
  for (int op = 0; op <= LG_OP_FLASH_ATTN_EXT; op++) {
    lg_recipe recipe = product(64, 2);
    recipe.op = (lg_op_kind)op;
    recipe.experts = op == LG_OP_MUL_MAT_ID ? 3 : 0;
    recipe.mask = true;
    lg_trial trial;
    double us = 0;
    EXPECT_OK(lg_recipe_draw(&rig, &recipe, &trial, &problem), problem);
    EXPECT_OK(lg_peer_time(peer, rig.ops, &trial, (lg_cycle){3, 6}, 1, &us, &problem), problem);
    assert_true(us > 0);
    lg_trial_free(&rig, &trial);
  }
  rig.ggml_build = lg_peer_ggml(peer);
  const lg_cell cell = {lg_signature_of(rig.ops, LG_OP_MUL_MAT), "weights=64x9:f16 x=64x3:view", {0}};
  lg_trial trial;
  lg_bench bench = {.rig = &rig, .cold_bytes = 1};
  lg_figures figures;
  EXPECT_OK(lg_cell_draw(&rig, &cell, &trial, &problem), problem);
  EXPECT_OK(lg_bench_time(&bench, &trial, &figures, &problem), problem);
  EXPECT_OK(lg_peer_time(peer, rig.ops, &trial, figures.cycle, 1, &figures.us, &problem), problem);
  assert_true(figures.nmse > 0 && figures.us > 0);
  lg_bench_close(&bench);
  lg_trial_free(&rig, &trial);
  lg_peer_close(peer);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_reference_gives_the_golden_results), cmocka_unit_test(wrong_results_fail),
      cmocka_unit_test(tiny_weights_have_subnormal_scales),     cmocka_unit_test(halves_round_as_ieee_754_says),
      cmocka_unit_test(a_timing_cycles_through_cold_copies),    cmocka_unit_test(the_peer_runs_every_op),
  };
  lg_rig_request request = {.folders = {(const char **)argv + 1, (size_t)argc - 1}, .device = "sim"};
  bool started = lg_rig_open(&rig, request, &problem) && lg_rig_start(&rig, (lg_need_list){0}, &problem);
  int status = started ? cmocka_run_group_tests(tests, NULL, NULL) : puts(problem.text) >= 0;
  lg_rig_close(&rig);
  return status;
}
