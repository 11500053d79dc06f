// The cost model, on dispatches whose cost can be worked out by hand from docs/benchmarking.md.
#include "expect.h"

#include "bench/cost.h"

// Two made-up GPUs of ten compute units, with the SIMDs of RDNA and of CDNA.
static const lg_sim_dispatch narrow = {.wave_size = 32,
                                       .compute_units = 10,
                                       .clock_mhz = 2000,
                                       .memory_gbps = 128,
                                       .simds = 2,
                                       .unit_lds_bytes = 65536,
                                       .lanes_a_clock = 32,
                                       .simd_waves = 16,
                                       .simd_vgpr_bytes = 192 * 1024};
static const lg_sim_dispatch wide = {.wave_size = 64,
                                     .compute_units = 10,
                                     .clock_mhz = 2000,
                                     .memory_gbps = 1280,
                                     .simds = 4,
                                     .unit_lds_bytes = 163840,
                                     .lanes_a_clock = 16,
                                     .simd_waves = 8,
                                     .simd_vgpr_bytes = 128 * 1024,
                                     .matrix_overlaps = 1};

// Each compute unit has 100 workgroups of 4 waves.
static lg_sim_dispatch on(lg_sim_dispatch d, uint32_t vgprs, uint32_t lds_bytes) {
  d.workgroups = 1000;
  d.waves = 4000;
  d.vgprs = vgprs;
  d.lds_allocated_bytes = lds_bytes;
  return d;
}

// For a dispatch with only one of the four costs.
#define EXPECT_COST(cycles, cost, waves) assert_float_equal(cycles, 3000 + (cost) + (cost) / 2.0 / (1 + (waves)), 0.01)

static void arithmetic_follows_the_simds(void **state) {
  (void)state;
  lg_sim_dispatch a = on(narrow, 16, 0), b = on(wide, 16, 0);
  a.vector_instructions = b.vector_instructions = 70000;
  a.transcendental_instructions = b.transcendental_instructions = 10000;
  a.matrix_cycles = b.matrix_cycles = 60000;
  EXPECT_COST(lg_cost_cycles(&a, 0, 0), 8000, 16);
  EXPECT_COST(lg_cost_cycles(&b, 0, 0), 10000, 8);
  EXPECT_COST(lg_cost_cycles(&a, 0, 20), 4000, 16);
}

static void memory_and_occupancy_follow_the_gpu(void **state) {
  (void)state;
  static const struct {
    uint32_t vgprs, lds_bytes, narrow_waves, wide_waves;
  } cases[] = {{16, 0, 16, 8}, {128, 0, 12, 4}, {16, 32768, 4, 5}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    lg_sim_dispatch a = on(narrow, cases[i].vgprs, cases[i].lds_bytes),
                    b = on(wide, cases[i].vgprs, cases[i].lds_bytes);
    EXPECT_COST(lg_cost_cycles(&a, 9000, 0), 9000, cases[i].narrow_waves);
    EXPECT_COST(lg_cost_cycles(&b, 9000, 0), 900, cases[i].wide_waves);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(arithmetic_follows_the_simds),
                                     cmocka_unit_test(memory_and_occupancy_follow_the_gpu)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
