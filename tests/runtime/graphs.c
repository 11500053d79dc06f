// Graphs of made-up ops. The oracle is lg_launch on each node in turn, which knows nothing of fusing.
#include "toy_ops.h"

#include <stdio.h>

enum { ELEMENTS = 256, MOST_NODES = 40, LASTING = 0, TEMPORARY = 1 };

static struct {
  lg_device *device;
  lg_context *context;
  lg_buffer memory, workspace;
  lg_node nodes[MOST_NODES];
  lg_tensor tensors[MOST_NODES][3];
  size_t count;
  uint32_t seed;
} t;

static uint32_t pick(uint32_t choices) {
  t.seed = t.seed * 1664525 + 1013904223;
  return (t.seed >> 8) % choices;
}

static void open_toys(lg_device_kind kind) {
  if (!library.file_count) {
    add_toy_ops("gfx1151");
    add_toy_ops("sm_90");
  }
  t.count = 0;
  assert_ok(lg_device_open(kind, 0, &t.device));
  assert_ok(lg_context_create(t.device, &library, &t.context));
  assert_ok(lg_buffer_allocate(t.device, ELEMENTS * sizeof(uint32_t), &t.memory));
  assert_ok(lg_buffer_allocate(t.device, 4096, &t.workspace));
}

static void close_toys(void) {
  lg_buffer_free(t.device, t.memory);
  lg_buffer_free(t.device, t.workspace);
  lg_context_destroy(t.context);
  lg_device_close(t.device);
}

// Operands are places in the memory, in elements; -1 for none.
static lg_op *add_node(int kind, int64_t n, int dst, int a, int b, int temporary) {
  lg_tensor *tensors = t.tensors[t.count];
  tensors[0] = toy_vector(t.memory, a, n);
  tensors[1] = toy_vector(t.memory, b < 0 ? 0 : b, n);
  tensors[2] = toy_vector(t.memory, dst, n);
  t.nodes[t.count] = (lg_node){
      {.kind = (lg_op_kind)kind, .src = {&tensors[0], b < 0 ? NULL : &tensors[1]}, .dst = &tensors[2]}, temporary};
  return &t.nodes[t.count++].op;
}

static lg_graph *create(void) {
  lg_graph *graph = NULL;
  assert_ok(lg_graph_create(t.context, t.nodes, t.count, &graph));
  return graph;
}

// An element is promised unless a temporary node was the last to write it.
static void expect_as_launched(lg_graph *graph) {
  uint32_t *memory = t.memory.handle, start[ELEMENTS], wanted[ELEMENTS];
  bool open[ELEMENTS] = {0};
  for (int i = 0; i < ELEMENTS; i++)
    start[i] = memory[i] = pick(UINT32_MAX);
  for (const lg_node *node = t.nodes; node < t.nodes + t.count; node++) {
    assert_ok(lg_launch(t.context, &node->op, t.workspace, 0));
    for (int64_t i = 0; i < node->op.dst->ne[0]; i += (int)node->op.kind == STORE ? 2 : 1)
      open[node->op.dst->offset / sizeof *memory + i] = node->temporary;
  }
  run_logged_launches();
  memcpy(wanted, memory, sizeof wanted);
  memcpy(memory, start, sizeof start);
  assert_ok(lg_graph_run(graph));
  run_logged_launches();
  for (int i = 0; i < ELEMENTS; i++)
    if (!open[i] && memory[i] != wanted[i])
      fail_msg("element %d is wrong", i);
}

// Checks the nodes so far against the oracle, and that they come to these ops. Then starts anew.
static void expect_ops(const char *wanted) {
  lg_graph *graph = create();
  char ops[1024] = "";
  size_t count = 0;
  const lg_graph_launch *launches = lg_graph_launches(graph, &count);
  for (size_t i = 0, length = 0; i < count; i++)
    length += (size_t)snprintf(ops + length, sizeof ops - length, "%s%s", i ? " " : "", launches[i].op);
  assert_string_equal(ops, wanted);
  expect_as_launched(graph);
  lg_graph_destroy(graph);
  t.count = 0;
}

TEST(a_temporary_result_is_fused_wherever_it_lies) {
  open_toys(LG_DEVICE_CUDA);
  for (int dst = 0; dst < 8; dst++) { // on its input, exactly and shifted
    add_node(STIR, 8, 32, 0, -1, TEMPORARY)->params[0].i = 5;
    add_node(SUM, 8, dst, dst % 2 ? 32 : 16, dst % 2 ? 16 : 32, TEMPORARY);
    add_node(BUMP, 8, 64, dst, -1, LASTING);
    expect_ops("stir_sum bump");
  }
  close_toys();
}

TEST(a_lasting_result_on_a_lasting_input_is_fused_only_if_the_op_allows_it) {
  open_toys(LG_DEVICE_HRX);
  static const struct {
    int dst;
    const char *ops;
  } cases[] = {{0, "stir sum"}, {1, "stir sum"}, {16, "stir_sum"}, {48, "stir_sum"}};
  for (size_t i = 0; i < COUNT(cases); i++) {
    add_node(STIR, 8, 32, 0, -1, TEMPORARY);
    add_node(SUM, 8, cases[i].dst, 32, 16, LASTING);
    expect_ops(cases[i].ops);
  }
  add_node(BUMP, 8, 0, 64, -1, TEMPORARY); // now the input can move
  add_node(STIR, 8, 32, 0, -1, TEMPORARY);
  add_node(SUM, 8, 1, 32, 16, LASTING);
  expect_ops("bump stir_sum");
  close_toys();
}

TEST(an_intermediate_is_skipped_only_if_nothing_else_can_see_it) {
  open_toys(LG_DEVICE_CUDA);
  add_node(STIR, 8, 32, 0, -1, LASTING);
  add_node(SUM, 8, 48, 32, 16, LASTING);
  expect_ops("stir sum");
  for (int view = 28; view <= 36; view += 4) { // it, a part of it, and more than it
    add_node(STIR, 8, 32, 0, -1, TEMPORARY);
    add_node(SUM, 8, 48, 32, 16, LASTING);
    add_node(BUMP, view == 36 ? 4 : 8, 64, view, -1, LASTING);
    expect_ops("stir sum bump");
  }
  add_node(STIR, 8, 32, 0, -1, TEMPORARY);
  add_node(SUM, 8, 48, 32, 32, LASTING);
  expect_ops("stir sum");
  add_node(SUM, 8, 32, 0, 16, LASTING); // a second pattern writes it
  add_node(STIR, 8, 48, 32, -1, LASTING);
  expect_ops("sum_stir");
  close_toys();
}

TEST(nodes_between_go_before_or_after_as_they_must) {
  open_toys(LG_DEVICE_CUDA);
  add_node(STIR, 8, 32, 0, -1, TEMPORARY);
  add_node(SUM, 8, 0, 64, 64, LASTING);  // overwrites the stir's input
  add_node(SUM, 8, 16, 72, 72, LASTING); // writes the sum's
  add_node(SUM, 8, 48, 32, 16, LASTING);
  expect_ops("sum stir_sum sum");
  add_node(STIR, 8, 32, 0, -1, TEMPORARY);
  add_node(STORE, 8, 0, 64, -1, LASTING); // only their order joins this to the next, as with a cache
  add_node(SUM, 8, 16, 0, 72, LASTING);
  add_node(SUM, 8, 48, 32, 16, LASTING);
  expect_ops("stir store sum sum");
  close_toys();
}

TEST(views_and_parameters_must_be_the_patterns_own) {
  open_toys(LG_DEVICE_HRX);
  static const struct {
    int k, second;
    const char *ops;
  } cases[] = {{1, 36, "halves"}, {2, 36, "stir sum"}, {1, 35, "stir sum"}, {1, 32, "stir sum"}};
  for (size_t i = 0; i < COUNT(cases); i++) {
    add_node(STIR, 8, 32, 0, -1, TEMPORARY)->params[0].i = cases[i].k;
    add_node(SUM, 4, 48, cases[i].second, 32, LASTING);
    expect_ops(cases[i].ops);
  }
  close_toys();
}

static void add_stirs_of_a_bump(int count) {
  add_node(BUMP, 8, 16, 0, -1, TEMPORARY);
  for (int i = 0; i < count; i++)
    add_node(STIR, 8, 32 + 8 * i, 16, -1, LASTING)->params[0].i = i;
}

TEST(a_repeatable_node_goes_once_its_last_reader_has_it) {
  open_toys(LG_DEVICE_CUDA);
  add_stirs_of_a_bump(3);
  expect_ops("bump twins stir");
  add_stirs_of_a_bump(4);
  expect_ops("twins twins");
  close_toys();
}

TEST(a_fusion_can_be_turned_off_by_name) {
  static const char *const cases[][2] = {{"twin,stir_sum", "twins"},
                                         {"halves, bumped", "bump twins"},
                                         {"twins", "bump stir stir"},
                                         {"all", "bump stir stir"}};
  for (size_t i = 0; i < COUNT(cases); i++) {
    setenv("LANEGEN_DISABLE_FUSION", cases[i][0], 1);
    open_toys(LG_DEVICE_CUDA);
    add_stirs_of_a_bump(2);
    expect_ops(cases[i][1]);
    close_toys();
  }
  unsetenv("LANEGEN_DISABLE_FUSION");
}

static int random_source(int64_t n, uint32_t room) {
  if (!t.count || !pick(6))
    return (int)pick(room / 4) * 4;
  const lg_op *earlier = &t.nodes[t.count - 1 - pick(pick(3) && t.count > 2 ? 2 : (uint32_t)t.count)].op;
  const lg_tensor *tensor = pick(5) ? earlier->dst : earlier->src[0];
  return (int)(tensor->offset / sizeof(uint32_t)) + (tensor->ne[0] > n ? 4 * (int)pick(2) : 0);
}

// With little room, results land on each other in every way: on inputs, on live values, and on parts of both.
static void add_random_node(uint32_t room) {
  int kind = (int[]){STIR, STIR, STIR, SUM, SUM, BUMP, STORE}[pick(7)];
  int64_t n = pick(4) ? 8 : 4;
  int a = random_source(n, room), b = kind == SUM ? random_source(n, room) : -1;
  int dst = !pick(5) ? a : pick(8) ? (int)pick(room / 8) * 8 : (int)pick(room);
  lg_op *op = add_node(kind, n, dst, a, b, pick(5) > 0);
  op->params[0].i = kind == STIR ? 1 + !pick(4) : 0;
  t.count -= lg_supports(t.context, op) != LG_OK;
}

TEST(any_graph_gives_what_its_nodes_would) {
  size_t fused[TOY_END] = {0};
  for (lg_device_kind kind = LG_DEVICE_HRX; kind <= LG_DEVICE_CUDA; kind++) {
    open_toys(kind);
    for (uint32_t seed = 0; seed < 15000; seed++) {
      t.seed = seed * 2 + kind;
      uint32_t room = 24 << pick(4), size = 2 + pick(MOST_NODES - 2);
      for (t.count = 0; t.count < size;)
        add_random_node(room);
      lg_graph *graph = create();
      expect_as_launched(graph);
      size_t count = 0;
      for (const lg_graph_launch *launch = lg_graph_launches(graph, &count); count--; launch++) {
        lg_op_kind op;
        assert_ok(lg_op_find(t.context, launch->op, &op));
        fused[op]++;
      }
      lg_graph_destroy(graph);
    }
    close_toys();
  }
  for (int op = STIR_SUM; op < TOY_END; op++)
    assert_true(fused[op] > 50);
}

static void add_three_with_a_workspace(int64_t n) {
  t.count = 0;
  add_node(STIR, n, 16, 0, -1, TEMPORARY);
  add_node(STORE, n, 32, 16, -1, LASTING);
  add_node(BUMP, n, 48, 64, -1, LASTING);
  add_node(SUM, n, 72, 32, 48, LASTING);
  add_node(SUM, n, 80, 72, 48, LASTING);
}

TEST(a_graph_is_recorded_once_and_follows_the_workspace) {
  for (lg_device_kind kind = LG_DEVICE_HRX; kind <= LG_DEVICE_CUDA; kind++) {
    mock_reset();
    open_toys(kind);
    add_three_with_a_workspace(4);
    lg_graph *small = create();
    expect_as_launched(small);
    assert_int_equal(mock.graphs_built, 0);
    expect_as_launched(small);
    long held = mock.held;
    expect_as_launched(small);
    assert_true(mock.graphs_built == 1 && mock.graphs_launched == 2 && mock.held == held);
    assert_ok(lg_graph_run(small));
    uint64_t old_workspace = mock.launches[0].addresses[4];
    assert_int_equal(mock.launches[2].overlap, kind == LG_DEVICE_CUDA);
    mock.launch_count = 0;

    add_three_with_a_workspace(8); // a second graph at the same addresses, which needs more
    lg_graph *large = create();
    expect_as_launched(large);
    assert_ok(lg_graph_run(large));
    assert_ok(lg_graph_run(small));
    assert_true(mock.launches[3].addresses[4] == mock.launches[0].addresses[4]);
    assert_true(mock.launches[3].addresses[4] != old_workspace);
    mock.launch_count = 0;
    add_three_with_a_workspace(4);
    expect_as_launched(small);
    assert_int_equal(mock.graphs_built, 3);
    lg_graph_destroy(small);
    lg_graph_destroy(large);
    close_toys();
  }
}

TEST(a_bad_node_is_named_and_an_empty_one_is_skipped) {
  open_toys(LG_DEVICE_CUDA);
  lg_graph *graph = NULL;
  expect_ops("");
  add_node(STIR, 0, 16, 0, -1, TEMPORARY);
  add_node(SUM, 0, 32, 16, 0, LASTING);
  expect_ops("");
  add_node(BUMP, 8, 16, 0, -1, TEMPORARY);
  add_node(STIR, 8, 17, 16, -1, LASTING);
  assert_fails(lg_graph_create(t.context, t.nodes, 2, &graph), LG_UNSUPPORTED, "node 1 (stir): dst overlaps src0");
  t.tensors[0][0].buffer = (lg_buffer){0};
  assert_fails(lg_graph_create(t.context, t.nodes, 2, &graph), LG_INVALID, "node 0 (bump): src0 has no buffer");
  assert_null(graph);
  close_toys();
}

TEST(any_driver_call_may_fail) {
  open_toys(LG_DEVICE_CUDA);
  add_three_with_a_workspace(8);
  long turn = 0;
  do {
    lg_graph *graph = NULL;
    mock.failed = NULL;
    mock.fail_in = ++turn;
    lg_status status = lg_graph_create(t.context, t.nodes, t.count, &graph);
    for (int run = 0; run < 3 && status == LG_OK; run++)
      status = run == 2 ? lg_graph_profile(graph) : lg_graph_run(graph);
    mock.fail_in = 0;
    mock.launch_count = 0;
    if (graph)
      expect_as_launched(graph);
    lg_graph_destroy(graph);
    mock_pushed = 0; // if that was the call
  } while (mock.failed);
  assert_true(turn > 30);
  close_toys();
}

TEST(a_fused_op_undoes_into_nodes_that_give_its_result) {
  open_toys(LG_DEVICE_CUDA);
  const lg_signatures *signatures = lg_planner_signatures(lg_context_planner(t.context));
  lg_op *fused = add_node(HALVES, 8, 16, 0, -1, LASTING);
  t.tensors[0][2] = toy_vector(t.memory, 16, 4);
  lg_unfused unfused;
  lg_graph *graph = NULL;
  assert_ok(lg_op_unfuse(signatures, fused, t.workspace, &unfused));
  assert_true(unfused.count == 2 && unfused.scratch_bytes == LG_ALIGNMENT);
  unfused.nodes[0].temporary = false;
  assert_ok(lg_graph_create(t.context, unfused.nodes, unfused.count, &graph));
  expect_as_launched(graph);
  lg_graph_destroy(graph);
  t.tensors[0][0].ne[0] = 6;
  assert_fails(lg_op_unfuse(signatures, fused, t.workspace, &unfused), LG_UNSUPPORTED, "stands for no other ops");
  close_toys();
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ENTRY(a_temporary_result_is_fused_wherever_it_lies),
      ENTRY(a_lasting_result_on_a_lasting_input_is_fused_only_if_the_op_allows_it),
      ENTRY(an_intermediate_is_skipped_only_if_nothing_else_can_see_it),
      ENTRY(nodes_between_go_before_or_after_as_they_must),
      ENTRY(views_and_parameters_must_be_the_patterns_own),
      ENTRY(a_repeatable_node_goes_once_its_last_reader_has_it),
      ENTRY(a_fusion_can_be_turned_off_by_name),
      ENTRY(any_graph_gives_what_its_nodes_would),
      ENTRY(a_graph_is_recorded_once_and_follows_the_workspace),
      ENTRY(a_bad_node_is_named_and_an_empty_one_is_skipped),
      ENTRY(any_driver_call_may_fail),
      ENTRY(a_fused_op_undoes_into_nodes_that_give_its_result),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
