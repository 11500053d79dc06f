// Timing on CUDA, against a stand-in for the driver.
#include "expect.h"
#include "stand_in_cuda.h"

#include "bench/cublas.h"
#include "bench/cuda.h"

enum { ROWS = 8, K = 64, BYTES = ROWS * K * 4, COPIES = 5 };

#define PLAN(format)                                                                                                   \
  "lanegen-plan 1\nop mul_mat\ntarget sm_90 nvptx 32\nformat " format "\n"                                             \
  "require constant_weights the weights may change\nchoice only\n"                                                     \
  "dispatch f32.mul_mat product 32 0 overlap\ngrid src0.ne1 1 1\n"                                                     \
  "buffer src0 0\nbuffer src1 0\nbuffer dst 0\nconstant src0.ne0\n"
static const char object[] = "product 3 1;";

typedef struct {
  lg_file files[2];
  lg_library library;
  lg_rig rig;
} fixture;

static void open_rig(fixture *f, const char *name, const char *plan) {
  mock_reset();
  assert_int_equal(lg_file_describe("sm_90", name, plan, strlen(plan), &f->files[0]), LG_OK);
  assert_int_equal(lg_file_describe("sm_90", "f32.mul_mat.ptx", object, strlen(object), &f->files[1]), LG_OK);
  f->library = (lg_library){LG_LIBRARY_VERSION, 2, f->files, NULL};
  assert_int_equal(lg_device_open_driver(LG_DEVICE_CUDA, 0, STAND_IN_CUDA, &f->rig.device), LG_OK);
  assert_int_equal(lg_context_create(f->rig.device, &f->library, &f->rig.context), LG_OK);
  f->rig.ops = lg_planner_signatures(lg_context_planner(f->rig.context));
}

static void close_all(lg_bench *bench, lg_trial *trial) {
  lg_trial_free(bench->rig, trial);
  lg_bench_close(bench);
  lg_context_destroy(bench->rig->context);
  lg_rig_close(bench->rig);
  assert_int_equal(mock.held, 0);
}

static void draw(lg_rig *rig, int32_t type, int64_t tokens, lg_trial *trial) {
  const lg_recipe recipe = {LG_OP_MUL_MAT, lg_gguf_plain_type(type), .rows = ROWS,
                            .k = K,        .tokens = tokens,         .token_period = 2};
  lg_problem problem;
  lg_random random = {1};
  EXPECT_OK(lg_recipe_shape(rig->ops, &recipe, trial, &problem), problem);
  lg_input_hold(&trial->src[0], 3);
  for (int i = 0; i < 3 * K; i++)
    trial->src[0].values[i] = lg_random_normal(&random);
  lg_input_encode(&trial->src[0]);
  EXPECT_OK(lg_recipe_fill(rig, &recipe, trial, &problem), problem);
}

static void expect_graph_over_copies(const lg_bench *bench, const char *kernel, uint64_t bytes) {
  assert_true(stand_in.node_count >= COPIES && stand_in.node_count % COPIES == 0);
  for (size_t i = 0; i < stand_in.node_count; i++) {
    assert_string_equal(stand_in.nodes[i].kernel, kernel);
    assert_int_equal(stand_in.nodes[i].overlap, strcmp(kernel, "gemm") != 0);
    assert_int_equal(stand_in.nodes[i].addresses[0], (uintptr_t)bench->copies.handle + i % COPIES * bytes);
  }
}

static void ops_and_the_floor_are_replayed_over_cold_copies(void **state) {
  (void)state;
  fixture f = {0};
  open_rig(&f, "f32.mul_mat.plan", PLAN("f32 0 1 4 0"));
  lg_bench bench = {.rig = &f.rig, .cold_bytes = COPIES * BYTES};
  lg_trial trial;
  lg_figures figures;
  lg_problem problem;
  draw(&f.rig, LG_TYPE_F32, 1, &trial);

  stand_in.refuses_nodes = true;
  assert_false(lg_bench_measure(&bench, &trial, &figures, &problem));
  assert_false(mock.capturing);
  stand_in.refuses_nodes = false;

  EXPECT_OK(lg_bench_measure(&bench, &trial, &figures, &problem), problem);
  assert_true(figures.us > 0 && figures.floor_us == 0);
  expect_graph_over_copies(&bench, "product", BYTES);

  bench.wants_floor = true;
  EXPECT_OK(lg_bench_measure(&bench, &trial, &figures, &problem), problem);
  assert_true(figures.floor_us > 0);
  expect_graph_over_copies(&bench, "lg_floor", BYTES);
  assert_int_equal(stand_in.nodes[0].constants[0], BYTES / 16);
  assert_false(lg_cublas_suits(&bench, &trial));
  close_all(&bench, &trial);
}

static void cublas_is_checked_and_timed_in_the_same_way(void **state) {
  (void)state;
  fixture f = {0};
  open_rig(&f, "f16.mul_mat.plan", PLAN("f16 1 1 2 0"));
  lg_bench bench = {.rig = &f.rig, .cold_bytes = COPIES * BYTES / 2.0};
  lg_trial trial;
  lg_problem problem;
  double us = 0;
  draw(&f.rig, LG_TYPE_F16, 3, &trial);
  bench.cuda = lg_cuda_extras_open(f.rig.device, &problem);
  assert_true(lg_cublas_suits(&bench, &trial));

  assert_false(lg_cublas_time(&bench, &trial, "./absent.so", &us, &problem));
  EXPECT_SAYS(problem.text, "absent.so");
  stand_in.cublas_status = 15;
  assert_false(lg_cublas_time(&bench, &trial, STAND_IN_CUDA, &us, &problem));
  EXPECT_SAYS(problem.text, "cublasGemmEx failed with status 15");
  stand_in.cublas_status = 0;

  EXPECT_OK(lg_cublas_time(&bench, &trial, STAND_IN_CUDA, &us, &problem), problem);
  assert_true(us > 0);
  expect_graph_over_copies(&bench, "gemm", BYTES / 2);
  close_all(&bench, &trial);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(ops_and_the_floor_are_replayed_over_cold_copies),
                                     cmocka_unit_test(cublas_is_checked_and_timed_in_the_same_way)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
