// Graphs as ggml would give them, run on the simulator and compared with sums in double precision.
#include "graph.h"
#include "graph_kernels.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { K = 256, ROWS = 20, EXPERTS = 3, USED = 2, MAX_TOKENS = 12, MAX_RESULTS = ROWS * USED * MAX_TOKENS };
enum { Q8_0 = 8, Q4_0 = 2, BLOCK = 32, ARENA_BYTES = 1 << 20, UNWRITTEN = 0x7b };

typedef struct {
  uint16_t scale;
  int8_t codes[BLOCK];
} q8_0_block;

static const uint16_t half_scale = 0x2000;
static const double scale = 1.0 / 128;

// The graph is silu(gate x) * up x. All its tensors lie in one buffer, as ggml's do.
static struct {
  lg_graph_runner runner;
  lg_buffer arena;
  uint64_t used;
  int tokens, products; // a token has one product, or one for each expert that it uses
  q8_0_block weights[2][EXPERTS][ROWS][K / BLOCK];
  float x[MAX_TOKENS][K];
  int32_t ids[MAX_TOKENS][USED];
  lg_graph_node gate, up, swiglu;
} t;

static int next_random(int below) {
  static uint32_t state = 1;
  state = state * 1664525 + 1013904223;
  return (int)(state >> 8) % below;
}

static lg_graph_operand place(int32_t type, int64_t ne0, int64_t ne1, int64_t ne2, const void *data) {
  static const char identities[ARENA_BYTES / 256];
  uint64_t element = type == Q8_0 ? sizeof(q8_0_block) : 4, row = element * (type == Q8_0 ? ne0 / BLOCK : ne0);
  uint64_t bytes = row * ne1 * ne2;
  lg_graph_operand operand = {
      &identities[t.used / 256], {type, {ne0, ne1, ne2, 1}, {element, row, row * ne1, bytes}, t.arena, t.used}, bytes};
  if (data)
    assert_int_equal(lg_buffer_write(t.runner.device, t.arena, t.used, data, bytes), LG_OK);
  t.used += (bytes + 255) / 256 * 256;
  return operand;
}

static void build_graph(int tokens, bool experts) {
  t.used = 0;
  t.tokens = tokens;
  t.products = experts ? USED : 1;
  assert_int_equal(lg_buffer_fill(t.runner.device, t.arena, 0, UNWRITTEN, ARENA_BYTES), LG_OK);
  for (int token = 0; token < tokens; token++) {
    for (int i = 0; i < K; i++)
      t.x[token][i] = (float)(next_random(2001) - 1000) / 4000;
    for (int u = 0; u < USED; u++)
      t.ids[token][u] = experts ? next_random(EXPERTS) : 0;
  }
  int64_t ne1 = experts ? USED : tokens, ne2 = experts ? tokens : 1;
  lg_graph_operand x = place(LG_TYPE_F32, K, experts ? 1 : tokens, ne2, t.x);
  lg_graph_operand ids = experts ? place(LG_TYPE_I32, USED, tokens, 1, t.ids) : (lg_graph_operand){0};
  for (int side = 0; side < 2; side++) {
    lg_graph_node *node = side ? &t.up : &t.gate;
    *node =
        (lg_graph_node){.kind = experts ? LG_OP_MUL_MAT_ID : LG_OP_MUL_MAT, .src = {[1] = x, ids}, .read_once = true};
    node->src[0] = place(Q8_0, K, ROWS, experts ? EXPERTS : 1, t.weights[side]);
    node->dst = place(LG_TYPE_F32, ROWS, ne1, ne2, NULL);
  }
  t.swiglu = (lg_graph_node){.kind = LG_OP_MUL_MAT_SWIGLU, .src = {t.gate.dst, t.up.dst}};
  t.swiglu.dst = place(LG_TYPE_F32, ROWS, ne1, ne2, NULL);
}

static double product(int side, int index) {
  int row = index % ROWS, u = index / ROWS % t.products, token = index / ROWS / t.products;
  double sum = 0;
  for (int block = 0; block < K / BLOCK; block++)
    for (int i = 0; i < BLOCK; i++)
      sum += scale * t.weights[side][t.ids[token][u]][row][block].codes[i] * t.x[token][block * BLOCK + i];
  return sum;
}

static double gate_at(int index) {
  return product(0, index);
}

static double swiglu_at(int index) {
  return gate_at(index) / (1 + exp(-gate_at(index))) * product(1, index);
}

static void assert_result(const lg_graph_node *node, double (*expected)(int index)) {
  float got[MAX_RESULTS];
  assert_int_equal(lg_buffer_read(t.runner.device, t.arena, node->dst.tensor.offset, got, node->dst.bytes), LG_OK);
  double error = 0, energy = 0;
  for (int i = 0; i < ROWS * t.products * t.tokens; i++) {
    error += pow(got[i] - expected(i), 2);
    energy += pow(expected(i), 2);
  }
  assert_true(error <= 5e-4 * energy); // test-backend-ops' bound
}

static bool was_written(const lg_graph_node *node) {
  uint8_t got[4], unwritten[4];
  memset(unwritten, UNWRITTEN, sizeof unwritten);
  assert_int_equal(lg_buffer_read(t.runner.device, t.arena, node->dst.tensor.offset, got, sizeof got), LG_OK);
  return memcmp(got, unwritten, sizeof got) != 0;
}

static void run(const lg_graph_node *nodes, size_t count) {
  size_t failed;
  const char *cause = lg_graph_run_nodes(&t.runner, nodes, count, &failed);
  if (cause)
    fail_msg("node %zu: %s", failed, cause);
}

static void run_whole_graph(void) {
  run((lg_graph_node[]){t.gate, t.up, t.swiglu}, 3);
  assert_result(&t.swiglu, swiglu_at);
}

static void fuses_decode_and_prefill_with_or_without_experts(void **state) {
  (void)state;
  static const int tokens[] = {1, 3, MAX_TOKENS};
  for (int i = 0; i < 6; i++) {
    build_graph(tokens[i / 2], i % 2);
    assert_null(lg_graph_decline_swiglu(t.runner.context, &t.gate, &t.up, &t.swiglu));
    run_whole_graph();
    assert_false(was_written(&t.gate) || was_written(&t.up));
  }
}

static void fuses_when_up_comes_first(void **state) {
  (void)state;
  build_graph(1, false);
  run((lg_graph_node[]){t.up, t.gate, t.swiglu}, 3);
  assert_result(&t.swiglu, swiglu_at);
  assert_false(was_written(&t.gate) || was_written(&t.up));
}

static void keeps_a_product_that_has_another_reader(void **state) {
  (void)state;
  build_graph(2, false);
  t.gate.read_once = false;
  run_whole_graph();
  assert_result(&t.gate, gate_at);
  build_graph(2, false);
  t.up.read_once = false;
  run_whole_graph();
  assert_true(was_written(&t.up));
}

static void does_not_fuse_into_the_memory_of_the_activations(void **state) {
  (void)state;
  build_graph(2, false);
  t.swiglu.dst.tensor.offset = t.gate.src[1].tensor.offset + 256;
  run_whole_graph();
  assert_result(&t.gate, gate_at);
}

static void runs_a_graph_one_node_at_a_time(void **state) {
  (void)state;
  build_graph(2, true);
  run(&t.gate, 1);
  run(&t.up, 1);
  run(&t.swiglu, 1);
  assert_result(&t.swiglu, swiglu_at);
}

static void assert_mentions(const char *text, const char *words) {
  if (!text || !strstr(text, words))
    fail_msg("expected \"%s\" in: %s", words, text ? text : "(nothing)");
}

static void says_why_it_declines(void **state) {
  (void)state;
  lg_context *context = t.runner.context;
  build_graph(1, true);
  assert_null(lg_graph_decline(context, &t.gate));
  lg_graph_node other = t.up;
  other.src[1].identity = &other;
  assert_mentions(lg_graph_decline_swiglu(context, &t.gate, &other, &t.swiglu), "different activations");
  other = t.up;
  other.src[2].identity = &other;
  assert_mentions(lg_graph_decline_swiglu(context, &t.gate, &other, &t.swiglu), "different activations or experts");
  other = t.up;
  other.kind = LG_OP_GET_ROWS;
  assert_mentions(lg_graph_decline_swiglu(context, &t.gate, &other, &t.swiglu), "not two products");
  other = t.up;
  other.src[0].tensor.type = Q4_0;
  assert_mentions(lg_graph_decline(context, &other), "mul_mat_id");
  assert_non_null(lg_graph_decline_swiglu(context, &t.gate, &other, &t.swiglu));
}

static void names_the_node_that_fails_and_stops_there(void **state) {
  (void)state;
  build_graph(1, false);
  lg_graph_node outside = t.gate;
  outside.dst.tensor.offset = ARENA_BYTES;
  size_t failed;
  assert_mentions(lg_graph_run_nodes(&t.runner, (lg_graph_node[]){t.gate, outside, t.up}, 3, &failed), "buffer");
  assert_int_equal(failed, 1);
  assert_result(&t.gate, gate_at);
  assert_false(was_written(&t.up));
}

static int open_simulator(void **state) {
  (void)state;
  q8_0_block *blocks = (q8_0_block *)t.weights;
  for (size_t i = 0; i < sizeof t.weights / sizeof *blocks; i++) {
    blocks[i].scale = half_scale;
    for (int j = 0; j < BLOCK; j++)
      blocks[i].codes[j] = (int8_t)(next_random(255) - 127);
  }
  return lg_device_open(LG_DEVICE_HRX, 0, &t.runner.device) ||
         lg_context_create(t.runner.device, graph_kernels_library(), &t.runner.context) ||
         lg_buffer_allocate(t.runner.device, ARENA_BYTES, &t.arena);
}

static int close_simulator(void **state) {
  (void)state;
  lg_graph_runner_release(&t.runner);
  lg_buffer_free(t.runner.device, t.arena);
  lg_context_destroy(t.runner.context);
  lg_device_close(t.runner.device);
  return 0;
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(fuses_decode_and_prefill_with_or_without_experts),
      cmocka_unit_test(fuses_when_up_comes_first),
      cmocka_unit_test(keeps_a_product_that_has_another_reader),
      cmocka_unit_test(does_not_fuse_into_the_memory_of_the_activations),
      cmocka_unit_test(runs_a_graph_one_node_at_a_time),
      cmocka_unit_test(says_why_it_declines),
      cmocka_unit_test(names_the_node_that_fails_and_stops_there),
  };
  return cmocka_run_group_tests(tests, open_simulator, close_simulator);
}
