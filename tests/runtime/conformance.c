// What lanegen.h promises of every driver, with real kernels: conformance KERNELS hrx|cuda|hip.
// The folder holds f32's mul_mat, and add, cpy and scale.
#include "drivers.h"

enum { SIZE = 1 << 16 };

TEST(the_listing_describes_the_device_as_opening_it_does) {
  const lg_device_info *listed = NULL, *opened = lg_device_describe(rig.device);
  size_t count = 0, found = 0;
  assert_ok(lg_device_list(&listed, &count));
  for (const lg_device_info *info = listed; info < listed + count; info++) {
    if (strcmp(info->architecture, opened->architecture) != 0)
      continue;
    found++;
    assert_true(info->kind == opened->kind && info->index == 0);
    assert_true(info->memory_bytes == opened->memory_bytes && info->compute_units == opened->compute_units);
    assert_int_equal(info->integrated, strcmp(info->architecture, "gfx1151") == 0);
  }
  assert_int_equal(found, 1);
  lg_device_list_free(listed);
}

TEST(free_memory_follows_allocations_and_too_much_is_out_of_memory) {
  const uint64_t size = 64 << 20;
  uint64_t before = 0, during = 0;
  lg_buffer buffer;
  assert_ok(lg_device_free_memory(rig.device, &before));
  assert_ok(lg_buffer_allocate(rig.device, size, &buffer));
  assert_ok(lg_device_free_memory(rig.device, &during));
  assert_true(during + size <= before);
  lg_buffer_free(rig.device, buffer);
  assert_fails(lg_buffer_allocate(rig.device, UINT64_C(1) << 46, &buffer), LG_OUT_OF_MEMORY, "cannot allocate");
}

TEST(queued_transfers_keep_their_order) {
  uint8_t *pinned = NULL, plain[SIZE];
  lg_buffer buffer;
  lg_event *event = NULL;
  assert_ok(lg_host_allocate(rig.device, 2 * SIZE, (void **)&pinned));
  assert_int_equal((uintptr_t)pinned % 256, 0);
  assert_ok(lg_buffer_allocate(rig.device, 2 * SIZE, &buffer));
  assert_ok(lg_event_create(rig.device, &event));
  assert_ok(lg_event_synchronize(event));
  for (int i = 0; i < SIZE; i++)
    pinned[i] = (uint8_t)(i % 251);
  assert_ok(lg_buffer_fill(rig.device, buffer, 0, 7, 2 * SIZE));
  assert_ok(lg_buffer_upload(rig.device, buffer, 0, pinned, SIZE));
  assert_ok(lg_buffer_copy(rig.device, buffer, SIZE + 3, buffer, 1, SIZE - 4));
  assert_ok(lg_buffer_download(rig.device, buffer, SIZE, pinned + SIZE, SIZE));
  assert_ok(lg_buffer_download(rig.device, buffer, SIZE, plain, SIZE));
  assert_ok(lg_event_record(event));
  assert_ok(lg_event_synchronize(event));
  for (int i = 0; i < SIZE; i++)
    assert_int_equal(pinned[SIZE + i], i < 3 || i == SIZE - 1 ? 7 : (i - 2) % 251);
  assert_memory_equal(plain, pinned + SIZE, SIZE);
  assert_fails(lg_buffer_copy(rig.device, buffer, 1, buffer, 0, 2), LG_INVALID, "overlap");
  assert_fails(lg_buffer_copy(rig.device, buffer, 0, buffer, 2 * SIZE, 1), LG_INVALID, "do not fit");
  lg_event_destroy(event);
  lg_buffer_free(rig.device, buffer);
  lg_host_free(rig.device, pinned);
}

TEST(a_second_stream_shares_buffers_and_waits_for_an_event) {
  lg_device *second = NULL;
  lg_event *event = NULL;
  assert_ok(lg_device_open(rig.kind, 0, &second));
  assert_ok(lg_event_create(rig.device, &event));
  lg_tensor value = filled(3, 1, 1);
  assert_ok(lg_buffer_fill(rig.device, value.buffer, value.offset, 0, sizeof(float)));
  assert_ok(lg_event_record(event));
  assert_ok(lg_device_wait(second, event));
  float seen = 1;
  assert_ok(lg_buffer_read(second, value.buffer, value.offset, &seen, sizeof seen));
  assert_true(seen == 0);
  lg_event_destroy(event);
  lg_device_close(second);
}

TEST(a_replay_runs_its_ops_in_order_on_new_contents) {
  lg_tensor weights = filled(0.5F, 64, 64), x = filled(1, 64, 1), middle = filled(0, 64, 1), y = filled(0, 64, 1);
  const lg_op ops[] = {product_of(&weights, &x, &middle), product_of(&weights, &middle, &y)};
  lg_recording *recording = NULL;
  assert_ok(lg_recording_create(rig.device, &recording));
  for (size_t i = 0; i < COUNT(ops); i++)
    assert_ok(lg_recording_add(recording, rig.context, &ops[i], rig.workspace, 0));
  assert_all(&y, 0);
  for (int step = 1; step <= 3; step++) {
    set_all(&x, (float)step);
    assert_ok(lg_recording_replay(recording));
    assert_all(&y, 32 * 32 * (float)step);
  }
  lg_recording_destroy(recording);
}

static lg_graph *graph_of(const lg_node *nodes, size_t count) {
  lg_graph *graph = NULL;
  assert_ok(lg_graph_create(rig.context, nodes, count, &graph));
  return graph;
}

TEST(a_graph_runs_on_new_contents_and_says_where_its_time_goes) {
  lg_tensor weights = filled(1.0F / 32, 64, 64), a = filled(1, 64, 1), b = filled(0, 64, 1), y = filled(0, 64, 1);
  lg_tensor x = filled(0, 64, 1);
  const lg_node nodes[] = {
      {product_of(&weights, &x, &a), 1}, {product_of(&weights, &a, &b), 1}, {product_of(&weights, &b, &y), 0}};
  lg_graph *graph = graph_of(nodes, COUNT(nodes));
  for (int step = 1; step <= 4; step++) {
    set_all(&x, (float)step);
    assert_ok(step == 3 ? lg_graph_profile(graph) : lg_graph_run(graph));
    assert_all(&y, 8 * (float)step);
  }
  size_t count = 0;
  const lg_graph_launch *launches = lg_graph_launches(graph, &count);
  assert_true(count >= COUNT(nodes) && launches[count - 1].first_node == 2);
  for (size_t i = 0; i < count; i++)
    assert_true(launches[i].microseconds > 0 && strcmp(launches[i].op, "mul_mat") == 0);
  set_all(&x, 5);
  assert_ok(lg_graph_run(graph));
  lg_graph_destroy(graph);
  assert_all(&y, 40);
}

TEST(two_graphs_at_the_same_addresses_each_give_their_own_result) {
  lg_tensor weights = filled(1, 512, 1), x = filled(1, 512, 1), two_rows = filled(0, 1, 2), y = filled(0, 1, 1);
  lg_tensor sum = filled(0, 1, 1), row = sum;
  lg_graph *graphs[2];
  for (int i = 0; i < 2; i++) {
    weights.ne[0] = x.ne[0] = 256 << i;
    row.offset = two_rows.offset + i * sizeof(float);
    set_all(&row, 1000.0F * (float)i);
    const lg_node nodes[] = {{product_of(&weights, &x, &sum), 1},
                             {{.kind = LG_OP_SCALE, .src = {&sum}, .dst = &sum, .scale = (float)(2 + i)}, 1},
                             {{.kind = LG_OP_CPY, .src = {&row}, .dst = &y}, 1},
                             {{.kind = LG_OP_ADD, .src = {&y, &sum}, .dst = &y}, 0}};
    graphs[i] = graph_of(nodes, COUNT(nodes));
  }
  for (int run = 0; run < 6; run++) {
    assert_ok(lg_graph_run(graphs[run % 2]));
    assert_all(&y, run % 2 ? 512 * 3 + 1000 : 256 * 2);
  }
  lg_graph_destroy(graphs[0]);
  lg_graph_destroy(graphs[1]);
}

TEST(an_adopted_stream_launches_and_replays) {
  const lg_device_native *own = lg_device_handles(rig.device);
  lg_device *adopted = NULL;
  lg_context *context = NULL;
  lg_recording *recording = NULL;
  assert_ok(rig.kind == LG_DEVICE_HRX    ? lg_device_adopt_hrx(own->device, own->stream, &adopted)
            : rig.kind == LG_DEVICE_CUDA ? lg_device_adopt_cuda(own->device, own->stream, &adopted)
                                         : lg_device_adopt_hip(-1, own->stream, &adopted));
  assert_ok(lg_context_create(adopted, rig.library, &context));
  lg_tensor weights = filled(2, 64, 8), x = filled(1, 64, 1), y = filled(0, 8, 1);
  lg_op op = product_of(&weights, &x, &y);
  assert_ok(lg_launch(context, &op, rig.workspace, 0));
  assert_all(&y, 128); // read through the stream's owner, with no wait on the adopter
  set_all(&x, 2);
  assert_ok(lg_recording_create(adopted, &recording));
  assert_ok(lg_recording_add(recording, context, &op, rig.workspace, 0));
  assert_ok(lg_recording_replay(recording));
  float first = 0;
  assert_ok(lg_buffer_read(adopted, y.buffer, y.offset, &first, sizeof first));
  assert_near(first, 256);
  lg_recording_destroy(recording);
  lg_context_destroy(context);
  lg_device_close(adopted);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      DRIVER_ENTRY(the_listing_describes_the_device_as_opening_it_does),
      DRIVER_ENTRY(free_memory_follows_allocations_and_too_much_is_out_of_memory),
      DRIVER_ENTRY(queued_transfers_keep_their_order),
      DRIVER_ENTRY(a_second_stream_shares_buffers_and_waits_for_an_event),
      DRIVER_ENTRY(a_replay_runs_its_ops_in_order_on_new_contents),
      DRIVER_ENTRY(a_graph_runs_on_new_contents_and_says_where_its_time_goes),
      DRIVER_ENTRY(two_graphs_at_the_same_addresses_each_give_their_own_result),
      DRIVER_ENTRY(an_adopted_stream_launches_and_replays),
  };
  return read_arguments(argc, argv) ? cmocka_run_group_tests(tests, NULL, NULL) : 2;
}
