// Threads share a context from its first launch on.
#include "fixture.h"

#include <pthread.h>

enum { THREADS = 6, ROUNDS = 40, REPEATS = 10 };

static lg_device *device;
static lg_context *context;
static lg_buffer buffer;
static pthread_barrier_t start;

// The threads' graphs need ever more workspace, so it moves under those that are about to run.
static lg_status run_as_graph(const lg_op *op) {
  lg_graph *graph = NULL;
  lg_status status = lg_graph_create(context, &(lg_node){*op, 0}, 1, &graph);
  if (status == LG_OK)
    status = lg_graph_run(graph);
  lg_graph_destroy(graph);
  return status;
}

// Returns NULL, or what went wrong.
static void *work(void *argument) {
  int64_t tokens = 9 + (intptr_t)argument;
  char own_message[64];
  snprintf(own_message, sizeof own_message, "there is no op %d", (int)-tokens);
  product p;
  make_product(&p, buffer, tokens);
  pthread_barrier_wait(&start);
  for (int round = 0; round < ROUNDS; round++) {
    lg_buffer scratch;
    lg_supports(context, &(lg_op){.kind = (lg_op_kind)-tokens});
    if (lg_supports(context, &p.op) ||
        (round % 2 ? run_as_graph(&p.op) : lg_launch(context, &p.op, buffer, WORKSPACE_AT)) ||
        lg_buffer_allocate(device, 4, &scratch) || lg_buffer_write(device, scratch, 0, "abc", 4))
      return "a call failed";
    lg_buffer_free(device, scratch);
    if (strcmp(lg_status_message(), own_message) != 0)
      return "another thread's message";
  }
  return NULL;
}

TEST(ops_stay_whole_and_objects_load_once) {
  add_product("gfx1151");
  add_product("sm_90");
  pthread_barrier_init(&start, NULL, THREADS);
  for (int repeat = 0; repeat < REPEATS; repeat++) {
    mock.launch_count = 0;
    assert_ok(lg_device_open((lg_device_kind)(repeat & 1), 0, &device));
    assert_ok(lg_context_create(device, &library, &context));
    assert_ok(lg_buffer_allocate(device, PRODUCT_BYTES, &buffer));
    pthread_t threads[THREADS];
    for (intptr_t i = 0; i < THREADS; i++)
      assert_int_equal(pthread_create(&threads[i], NULL, work, (void *)i), 0);
    for (int i = 0; i < THREADS; i++) {
      void *trouble;
      pthread_join(threads[i], &trouble);
      assert_string_equal(trouble ? trouble : "", "");
    }
    assert_int_equal(mock.loads, repeat + 1);
    assert_int_equal(mock.launch_count, 2 * THREADS * ROUNDS);
    for (const mock_launch *first = mock.launches; first < mock.launches + mock.launch_count; first += 2) {
      assert_string_equal(first[0].kernel, "prepare");
      assert_string_equal(first[1].kernel, "tiles");
      assert_int_equal(first[0].grid[0], first[1].constants[0]);
    }
    lg_buffer_free(device, buffer);
    lg_context_destroy(context);
    lg_device_close(device);
  }
  pthread_barrier_destroy(&start);
}

int main(void) {
  const struct CMUnitTest tests[] = {ENTRY(ops_stay_whole_and_objects_load_once)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
