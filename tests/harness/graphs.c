// Timing on CUDA, against a stand-in for the driver.
#include "expect.h"
#include "stand_in_cuda.h"

#include "bench/bench.h"

enum { ROWS = 8, K = 64, BYTES = ROWS * K * 4, COPIES = 5 };

static const char plan[] = "lanegen-plan 1\nop mul_mat\ntarget sm_90 nvptx 32\nformat f32 0 1 4 0\n"
                           "require constant_weights the weights may change\nchoice only\n"
                           "dispatch f32.mul_mat product 32 0 overlap\ngrid src0.ne1 1 1\n"
                           "buffer src0 0\nbuffer src1 0\nbuffer dst 0\nconstant src0.ne0\n";
static const char object[] = "product 3 1;";
static const lg_format_facts f32 = {"f32", 0, 1, 4, 0, false};

static void draw(lg_rig *rig, lg_trial *trial) {
  const lg_recipe recipe = {LG_OP_MUL_MAT, &f32, .rows = ROWS, .k = K};
  lg_problem problem;
  lg_random random = {1};
  EXPECT_OK(lg_recipe_shape(&recipe, trial, &problem), problem);
  lg_input_hold(&trial->src[0], 3);
  for (int i = 0; i < 3 * K; i++)
    trial->src[0].values[i] = lg_random_normal(&random);
  lg_input_encode(&trial->src[0]);
  EXPECT_OK(lg_recipe_fill(rig, &recipe, trial, &problem), problem);
}

static void expect_graph_over_copies(const lg_bench *bench, const char *kernel) {
  assert_true(stand_in.node_count >= COPIES && stand_in.node_count % COPIES == 0);
  for (size_t i = 0; i < stand_in.node_count; i++) {
    assert_string_equal(stand_in.nodes[i].kernel, kernel);
    assert_true(stand_in.nodes[i].overlap);
    assert_int_equal(stand_in.nodes[i].addresses[0], (uintptr_t)bench->copies.handle + i % COPIES * BYTES);
  }
}

static void ops_and_the_floor_are_replayed_over_cold_copies(void **state) {
  (void)state;
  mock_reset();
  lg_file files[2];
  assert_int_equal(lg_file_describe("sm_90", "f32.mul_mat.plan", plan, strlen(plan), &files[0]), LG_OK);
  assert_int_equal(lg_file_describe("sm_90", "f32.mul_mat.ptx", object, strlen(object), &files[1]), LG_OK);
  const lg_library library = {LG_LIBRARY_VERSION, 2, files, NULL};
  lg_rig rig = {0};
  assert_int_equal(lg_device_open_driver(LG_DEVICE_CUDA, 0, STAND_IN_CUDA, &rig.device), LG_OK);
  assert_int_equal(lg_context_create(rig.device, &library, &rig.context), LG_OK);
  lg_bench bench = {.rig = &rig, .cold_bytes = COPIES * BYTES};
  lg_trial trial;
  lg_figures figures;
  lg_problem problem;
  draw(&rig, &trial);

  stand_in.refuses_nodes = true;
  assert_false(lg_bench_measure(&bench, &trial, &figures, &problem));
  assert_false(mock.capturing);
  stand_in.refuses_nodes = false;

  EXPECT_OK(lg_bench_measure(&bench, &trial, &figures, &problem), problem);
  assert_true(figures.us > 0 && figures.floor_us == 0);
  expect_graph_over_copies(&bench, "product");

  bench.wants_floor = true;
  EXPECT_OK(lg_bench_measure(&bench, &trial, &figures, &problem), problem);
  assert_true(figures.floor_us > 0);
  expect_graph_over_copies(&bench, "lg_floor");
  assert_int_equal(stand_in.nodes[0].constants[0], BYTES / 16);

  lg_trial_free(&rig, &trial);
  lg_bench_close(&bench);
  lg_context_destroy(rig.context);
  lg_rig_close(&rig);
  assert_int_equal(mock.held, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(ops_and_the_floor_are_replayed_over_cold_copies)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
