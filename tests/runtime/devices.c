// Opening devices, picking targets, and what reaches the driver at a launch.
#include "fixture.h"

static lg_device *device;
static lg_context *context;
static lg_buffer buffer;

static void start(lg_device_kind kind) {
  if (!device)
    assert_ok(lg_device_open(kind, 0, &device));
  assert_ok(lg_context_create(device, &library, &context));
  assert_ok(lg_buffer_allocate(device, PRODUCT_BYTES, &buffer));
}

static void finish(void) {
  lg_buffer_free(device, buffer);
  lg_context_destroy(context);
  lg_device_close(device);
  device = NULL;
}

static lg_status launch(int64_t tokens) {
  product p;
  make_product(&p, buffer, tokens);
  return lg_launch(context, &p.op, buffer, WORKSPACE_AT);
}

TEST(a_missing_or_old_driver_is_named) {
  assert_fails(lg_device_open_driver(LG_DEVICE_HRX, 0, "./absent.so", &device), LG_NO_DEVICE, "absent.so");
  assert_fails(lg_device_open_driver(LG_DEVICE_HRX, 0, "libm.so.6", &device), LG_NO_DEVICE, "is not libhrx");
  assert_fails(lg_device_open_driver(LG_DEVICE_HRX, 0, MOCK_OLD_DRIVER, &device), LG_NO_DEVICE, "too old");
  assert_fails(lg_device_open_driver(LG_DEVICE_CUDA, 0, MOCK_OLD_DRIVER, &device), LG_NO_DEVICE, "too old");
  mock.five_argument_loader = true;
  assert_fails(lg_device_open(LG_DEVICE_HRX, 0, &device), LG_NO_DEVICE, "takes no target family");
  assert_fails(lg_device_adopt_hrx(&mock, &mock, &device), LG_NO_DEVICE, "too old");
  assert_null(device);
}

TEST(a_missing_gpu_is_named) {
  for (lg_device_kind kind = LG_DEVICE_HRX; kind <= LG_DEVICE_CUDA; kind++) {
    mock.device_count = 1;
    assert_fails(lg_device_open(kind, 1, &device), LG_NO_DEVICE, "there is no GPU 1");
    assert_fails(lg_device_open(kind, -1, &device), LG_NO_DEVICE, "there is no GPU -1");
    mock.device_count = 0;
    assert_fails(lg_device_open(kind, 0, &device), LG_NO_DEVICE, "finds no GPU");
  }
  mock.device_count = -1;
  assert_fails(lg_device_open(LG_DEVICE_HRX, 0, &device), LG_NO_DEVICE, "no KFD driver");
}

TEST(the_best_target_is_picked) {
  static const char *const targets[] = {"gfx11-generic", "gfx1100", "gfx12-generic", "gfx942", "sm_80", "sm_90"};
  static const struct {
    const char *architecture;
    int capability;
    const char *loaded;
  } cases[] = {{"gfx1100", 0, "for_gfx1100"},
               {"gfx1151", 0, "for_gfx11-generic"},
               {"gfx1201", 0, "for_gfx12-generic"},
               {"gfx942:sramecc+:xnack-", 0, "for_gfx942"},
               {NULL, 80, "for_sm_80"},
               {NULL, 89, "for_sm_80"},
               {NULL, 90, "for_sm_90"},
               {NULL, 120, "for_sm_80"}};
  for (size_t i = 0; i < COUNT(targets); i++)
    add_product(targets[i]);
  for (size_t i = 0; i < COUNT(cases); i++) {
    mock.architecture = cases[i].architecture;
    mock.capability = cases[i].capability;
    start(mock.capability ? LG_DEVICE_CUDA : LG_DEVICE_HRX);
    assert_ok(launch(1));
    assert_non_null(strstr(mock.last_loaded, cases[i].loaded));
    if (mock.architecture)
      assert_string_equal(mock.load_key, mock.architecture);
    assert_int_equal(mock.launches[i].overlap, mock.capability >= 90);
    finish();
  }
}

TEST(kernels_for_another_gpu_name_both_sides) {
  static const char *const strangers[] = {"gfx1151", "gfx110", "gfx11000", "gfx1250", "gfx90a:xnack-"};
  add_product("gfx1100");
  add_product("gfx12-generic");
  add_product("sm_90");
  for (size_t i = 0; i <= COUNT(strangers); i++) {
    const char *name = mock.architecture = i < COUNT(strangers) ? strangers[i] : "sm_100";
    mock.capability = 100;
    assert_ok(lg_device_open(*name == 's' ? LG_DEVICE_CUDA : LG_DEVICE_HRX, 0, &device));
    assert_fails(lg_context_create(device, &library, &context), LG_WRONG_TARGET, "for gfx1100, gfx12-generic, sm_90,");
    assert_non_null(strstr(lg_status_message(), name));
    lg_device_close(device);
    device = NULL;
  }
}

TEST(a_launch_passes_what_the_plan_says) {
  add_product("gfx1151");
  add_product("sm_90");
  for (lg_device_kind kind = LG_DEVICE_HRX; kind <= LG_DEVICE_CUDA; kind++) {
    mock_reset();
    start(kind);
    assert_int_equal(mock.loads, 0);
    assert_ok(launch(2));
    assert_ok(launch(2));
    assert_int_equal(mock.loads, 1);
    assert_ok(launch(9));
    assert_true(mock.loads == 2 && mock.launch_count == 4);

    const mock_launch *decode = &mock.launches[1], *prepare = decode + 1, *tiles = decode + 2;
    uint64_t base = (uintptr_t)buffer.handle;
    assert_string_equal(decode->kernel, "decode");
    assert_memory_equal(decode->grid, ((uint32_t[]){3, 2, 1}), 12);
    assert_memory_equal(decode->constants, ((uint32_t[]){512, UINT32_MAX}), 8);
    assert_memory_equal(decode->addresses,
                        ((uint64_t[]){base + WEIGHTS_AT, base + INPUT_AT, base + OUTPUT_AT, base + OUTPUT_AT}), 32);
    assert_int_equal(prepare->addresses[0], base + INPUT_AT + 16);
    assert_string_equal(tiles->kernel, "tiles");
    assert_memory_equal(tiles->grid, ((uint32_t[]){9, 2, 3}), 12);
    assert_true(tiles->workgroup_size == 128 && tiles->addresses[1] == base + WORKSPACE_AT + 256);
    if (kind == LG_DEVICE_HRX)
      assert_true(tiles->wave_size == 64 && tiles->lengths[0] == 1320 && tiles->lengths[1] == 9 * 1024 - 256);
    else
      assert_true(tiles->shared_bytes == 120000 && tiles->overlap && !prepare->overlap && !mock_current_context);
    finish();
    assert_false(mock.queued);
  }
}

TEST(a_launch_checks_its_workspace_and_buffers) {
  add_product("sm_90");
  start(LG_DEVICE_CUDA);
  product p;
  make_product(&p, buffer, 9);
  uint64_t bytes;
  assert_ok(lg_workspace_size(context, &p.op, &bytes));
  assert_int_equal(bytes, 9216);
  assert_fails(lg_launch(context, &p.op, (lg_buffer){0}, 0), LG_INVALID, "needs a workspace of 9216 bytes");
  assert_fails(lg_launch(context, &p.op, buffer, PRODUCT_BYTES - 8960), LG_INVALID, "needs 9216 bytes");
  assert_fails(lg_launch(context, &p.op, buffer, WORKSPACE_AT + 128), LG_INVALID, "256-byte boundary");
  assert_fails(lg_launch(context, &p.op, (lg_buffer){(char *)buffer.handle + OUTPUT_AT, 9216}, 0), LG_INVALID,
               "overlaps dst");
  p.input.buffer.handle = NULL;
  assert_ok(lg_supports(context, &p.op));
  assert_fails(lg_launch(context, &p.op, buffer, WORKSPACE_AT), LG_INVALID, "src1 has no buffer");
  assert_fails(lg_launch(context, NULL, buffer, 0), LG_INVALID, "op is NULL");
  assert_true(mock.launch_count == 0 && mock.loads == 0);
  finish();
}

TEST(buffers_keep_their_bytes_and_bounds) {
  for (lg_device_kind kind = LG_DEVICE_HRX; kind <= LG_DEVICE_CUDA; kind++) {
    assert_ok(lg_device_open(kind, 0, &device));
    assert_true(lg_device_describe(device)->memory_bytes == UINT64_C(96) << 30);
    assert_fails(lg_buffer_allocate(device, UINT64_C(1) << 40, &buffer), LG_OUT_OF_MEMORY, "1099511627776 bytes");
    assert_ok(lg_buffer_allocate(device, 8, &buffer));
    char text[8] = "";
    assert_ok(lg_buffer_fill(device, buffer, 1, '-', 7));
    assert_ok(lg_buffer_write(device, buffer, 3, "abc", 3));
    assert_false(mock.queued);
    assert_ok(lg_buffer_fill(device, buffer, 7, '!', 1));
    assert_ok(lg_buffer_read(device, buffer, 1, text, 7));
    assert_false(mock.queued);
    assert_string_equal(text, "--abc-!");
    assert_fails(lg_buffer_read(device, buffer, 2, text, 7), LG_INVALID, "do not fit in a buffer of 8");
    assert_fails(lg_buffer_write(device, buffer, UINT64_MAX, text, 2), LG_INVALID, "do not fit");
    assert_fails(lg_buffer_fill(device, buffer, 9, 0, 1), LG_INVALID, "do not fit");
    context = NULL;
    finish();
  }
}

TEST(an_adopted_device_is_used_and_left_alone) {
  add_product("gfx1151");
  add_product("sm_90");
  char stream, other_context;
  assert_ok(lg_device_adopt_hrx(&mock, &stream, &device));
  start(LG_DEVICE_HRX);
  assert_ok(launch(1));
  finish();
  assert_false(mock.initialized);

  assert_fails(lg_device_adopt_cuda(NULL, &stream, &device), LG_INVALID, "no current one");
  mock_current_context = &mock;
  assert_ok(lg_device_adopt_cuda(NULL, &stream, &device));
  mock_current_context = &other_context;
  start(LG_DEVICE_CUDA);
  assert_ok(launch(1));
  finish();
  assert_ptr_equal(mock_current_context, &other_context);
  assert_true(mock.launches[0].stream == &stream && mock.launches[1].stream == &stream);
}

TEST(a_first_launch_can_be_captured) {
  add_product("sm_90");
  start(LG_DEVICE_CUDA);
  mock.capturing = true;
  assert_ok(launch(9));
  lg_buffer forbidden; // shows that the thread's capture mode was put back
  assert_fails(lg_buffer_allocate(device, 1, &forbidden), LG_DEVICE_ERROR, "CUDA error 900");
  mock.capturing = false;
  finish();
}

TEST(a_cubin_is_preferred_unless_the_driver_refuses_it) {
  add_product("sm_90");
  assert_ok(add_file("sm_90", "small.cubin", "decode 4 2; cubin 0 0;"));
  assert_ok(add_file("sm_90", "large.cubin", "!"));
  start(LG_DEVICE_CUDA);
  assert_ok(launch(1));
  assert_non_null(strstr(mock.last_loaded, "cubin"));
  assert_ok(launch(9));
  finish();
}

TEST(a_gpu_with_less_shared_memory_declines) {
  add_product("sm_80");
  mock.capability = 86;
  mock.shared_limit = 99 * 1024;
  start(LG_DEVICE_CUDA);
  assert_fails(launch(9), LG_UNSUPPORTED, "tiles needs more shared memory");
  finish();
}

TEST(a_plan_sees_the_compute_units_that_the_driver_reports) {
  assert_ok(add_plan("sm_90", "mul_mat", PLAIN_FORMAT,
                     "choice only\ndispatch small decode 256 0 ordered\ngrid compute_units 1 1\nbuffer dst 0\n"));
  assert_ok(add_file("sm_90", "small.ptx", "decode 1 0;"));
  start(LG_DEVICE_CUDA);
  assert_ok(launch(1));
  assert_int_equal(mock.launches[0].grid[0], 132);
  finish();
}

TEST(a_listing_describes_each_gpu_and_opens_none) {
  const lg_device_info *devices;
  size_t count;
  assert_ok(lg_device_list(&devices, &count));
  assert_int_equal(mock.held, 0);
  assert_int_equal(count, 2);
  assert_true(devices[0].kind == LG_DEVICE_HRX && devices[1].kind == LG_DEVICE_CUDA && devices[1].index == 0);
  assert_string_equal(devices[0].architecture, "gfx1151");
  assert_string_equal(devices[1].pci_id, "0000:c1:00.0");
  assert_int_equal(devices[1].compute_units, 132);
  lg_device_list_free(devices);
  mock.device_count = 0;
  assert_fails(lg_device_list(&devices, &count), LG_NO_DEVICE, "\n  CUDA: CUDA finds no GPU");
}

TEST(a_recording_replays_its_launches_as_one_graph) {
  add_product("sm_90");
  for (mock.cuda_version = 12020; mock.cuda_version <= 12030; mock.cuda_version += 10) {
    start(LG_DEVICE_CUDA);
    mock.launch_count = mock.graphs_built = 0;
    lg_recording *recording;
    product p;
    assert_ok(lg_recording_create(device, &recording));
    for (int tokens = 1; tokens <= 9; tokens += 8) {
      make_product(&p, buffer, tokens);
      assert_ok(lg_recording_add(recording, context, &p.op, buffer, WORKSPACE_AT));
    }
    assert_int_equal(mock.launch_count, 0);
    assert_ok(lg_recording_replay(recording));
    assert_ok(lg_recording_replay(recording));
    assert_true(mock.launch_count == 6 && mock.graphs_built == 1);
    assert_string_equal(mock.launches[5].kernel, "tiles");
    assert_int_equal(mock.launches[5].overlap, mock.cuda_version == 12030);
    assert_fails(lg_recording_add(recording, context, &p.op, buffer, WORKSPACE_AT), LG_INVALID, "has been replayed");
    lg_recording_destroy(recording);
    finish();
  }
}

TEST(code_that_does_not_fit_its_plan_queues_nothing) {
  static const struct {
    const char *target, *code;
    lg_status status;
    const char *message;
  } cases[] = {{"gfx1151", "prepare 2 0; tiles 3 2;", LG_BAD_LIBRARY, "tiles in large: it takes 3 buffers and 8 bytes"},
               {"gfx1151", "prepare 2 0; tiles 2 1;", LG_BAD_LIBRARY, "it takes 2 buffers"},
               {"gfx1151", "prepare 2 0;", LG_DEVICE_ERROR, "no such export"},
               {"gfx1151", "!", LG_DEVICE_ERROR, "gfx1151/large.hsaco: hrx_executable_load_data: not an ELF file"},
               {"gfx1151", NULL, LG_BAD_LIBRARY, "no code object gfx1151/large"},
               {"sm_90", "!", LG_DEVICE_ERROR, "ptxas fatal"}};
  for (size_t i = 0; i < COUNT(cases); i++) {
    library.file_count = 0;
    add_product(cases[i].target);
    const char *name = library.files[--library.file_count].name;
    if (cases[i].code)
      assert_ok(add_file(cases[i].target, name, cases[i].code));
    start(*cases[i].target == 's' ? LG_DEVICE_CUDA : LG_DEVICE_HRX);
    assert_fails(launch(9), cases[i].status, cases[i].message);
    assert_int_equal(mock.launch_count, 0);
    finish();
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {ENTRY(a_missing_or_old_driver_is_named),
                                     ENTRY(a_missing_gpu_is_named),
                                     ENTRY(the_best_target_is_picked),
                                     ENTRY(kernels_for_another_gpu_name_both_sides),
                                     ENTRY(a_launch_passes_what_the_plan_says),
                                     ENTRY(a_launch_checks_its_workspace_and_buffers),
                                     ENTRY(buffers_keep_their_bytes_and_bounds),
                                     ENTRY(an_adopted_device_is_used_and_left_alone),
                                     ENTRY(a_first_launch_can_be_captured),
                                     ENTRY(a_cubin_is_preferred_unless_the_driver_refuses_it),
                                     ENTRY(a_gpu_with_less_shared_memory_declines),
                                     ENTRY(a_plan_sees_the_compute_units_that_the_driver_reports),
                                     ENTRY(a_listing_describes_each_gpu_and_opens_none),
                                     ENTRY(a_recording_replays_its_launches_as_one_graph),
                                     ENTRY(code_that_does_not_fit_its_plan_queues_nothing)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
