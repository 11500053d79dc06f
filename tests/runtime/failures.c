// Makes each driver call and each allocation fail in turn. The linker sends the runtime's allocations here.
#include "toy_ops.h"

#include <errno.h>

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *memory, size_t size);
int __real_posix_memalign(void **memory, size_t alignment, size_t size);
char *__real_strdup(const char *text);
void __real_free(void *memory);

static long allocations;

static bool may_allocate(void) {
  if (mock_fails("allocation"))
    return false;
  allocations++;
  return true;
}

void *__wrap_malloc(size_t size) {
  return may_allocate() ? __real_malloc(size) : NULL;
}
void *__wrap_calloc(size_t count, size_t size) {
  return may_allocate() ? __real_calloc(count, size) : NULL;
}
void *__wrap_realloc(void *memory, size_t size) {
  if (!may_allocate())
    return NULL;
  allocations -= memory != NULL;
  return __real_realloc(memory, size);
}
int __wrap_posix_memalign(void **memory, size_t alignment, size_t size) {
  return may_allocate() ? __real_posix_memalign(memory, alignment, size) : ENOMEM;
}
char *__wrap_strdup(const char *text) {
  return may_allocate() ? __real_strdup(text) : NULL;
}
void __wrap_free(void *memory) {
  allocations -= memory != NULL;
  __real_free(memory);
}

static int failures_reported;
static bool failed_in_opening, failed_in_use; // else it was in cleaning up, which reports nothing

// A call may fail only by the planted fault, must say so, and must work when it is tried again.
#define PERSIST(call)                                                                                                  \
  do {                                                                                                                 \
    const char *before = mock.failed;                                                                                  \
    lg_status status = (call);                                                                                         \
    if (status == LG_OK)                                                                                               \
      break;                                                                                                           \
    assert_true(!before && mock.failed);                                                                               \
    assert_non_null(strstr(lg_status_message(), status == LG_OUT_OF_MEMORY ? "out of host memory" : "planted"));       \
    failures_reported++;                                                                                               \
    assert_ok(call);                                                                                                   \
  } while (0)

static void use_everything(lg_device_kind kind, bool adopt, const char *folder) {
  const lg_library *opened;
  lg_device *device;
  lg_context *context;
  lg_raw_kernel *raw;
  lg_buffer buffer;
  char bytes[4] = "abc";
  PERSIST(lg_library_open(folder, &opened));
  PERSIST(!adopt                  ? lg_device_open(kind, 0, &device)
          : kind == LG_DEVICE_HRX ? lg_device_adopt_hrx(&mock, &mock, &device)
                                  : lg_device_adopt_cuda(&mock, NULL, &device));
  failed_in_opening = mock.failed;
  PERSIST(lg_context_create(device, adopt ? &library : opened, &context));
  PERSIST(lg_buffer_allocate(device, PRODUCT_BYTES, &buffer));
  PERSIST(lg_buffer_fill(device, buffer, 0, 0, PRODUCT_BYTES));
  PERSIST(lg_buffer_write(device, buffer, 0, bytes, sizeof bytes));
  for (int64_t tokens = 1; tokens <= 9; tokens += 8) {
    product p;
    make_product(&p, buffer, tokens);
    PERSIST(lg_launch(context, &p.op, buffer, WORKSPACE_AT));
    assert_string_equal(mock.launches[mock.launch_count - 1].kernel, tokens == 1 ? "decode" : "tiles");
  }
  PERSIST(lg_raw_kernel_load(device, "raw 0 0;", 8, &(lg_kernel){.name = "raw", .workgroup_size = 32}, &raw));
  PERSIST(lg_raw_kernel_launch(raw, (uint32_t[]){1, 1, 1}, NULL, (uint32_t[]){0}));
  PERSIST(lg_device_synchronize(device));
  PERSIST(lg_buffer_read(device, buffer, 0, bytes, sizeof bytes));
  failed_in_use = mock.failed && !failed_in_opening;

  assert_int_equal(lg_supports(context, NULL), LG_INVALID);
  lg_raw_kernel_destroy(raw);
  lg_buffer_free(device, buffer);
  lg_context_destroy(context);
  lg_device_close(device);
  lg_library_close(opened);
  assert_non_null(strstr(lg_status_message(), "op is NULL")); // cleaning up keeps the message
}

// The runtime has another way round the first two. In opening, it probes the loader with a call that must fail.
static bool must_be_reported(const char *call) {
  if (strcmp(call, "cuCtxGetCurrent") == 0 || strcmp(call, "cuCtxPopCurrent_v2") == 0)
    return false;
  return failed_in_use || (failed_in_opening && strcmp(call, "hrx_executable_load_data") != 0);
}

TEST(any_call_may_fail) {
  add_product("gfx1151");
  add_product("sm_90");
  const char *folder = write_folder();
  setenv("LANEGEN_DISABLE", "nothing", 1);
  for (int variant = 0; variant < 4; variant++) {
    long turn = 0;
    do {
      mock_reset();
      mock.fail_in = ++turn;
      failures_reported = 0;
      use_everything((lg_device_kind)(variant & 1), variant >> 1, folder);
      if (allocations || mock.held || mock_pushed)
        fail_msg("something leaks when %s fails", mock.failed);
      if (mock.failed && !failures_reported && must_be_reported(mock.failed))
        fail_msg("the failure of %s is not reported", mock.failed);
    } while (mock.failed);
    assert_true(turn > 40);
  }
}

static void use_transfers_and_events(lg_device *device, lg_buffer buffer) {
  void *pinned;
  lg_event *event;
  uint64_t free_bytes;
  PERSIST(lg_device_free_memory(device, &free_bytes));
  PERSIST(lg_host_allocate(device, 64, &pinned));
  PERSIST(lg_event_create(device, &event));
  PERSIST(lg_buffer_upload(device, buffer, 0, pinned, 64));
  PERSIST(lg_buffer_copy(device, buffer, 64, buffer, 0, 64));
  PERSIST(lg_buffer_download(device, buffer, 64, pinned, 64));
  PERSIST(lg_event_record(event));
  PERSIST(lg_device_wait(device, event));
  PERSIST(lg_event_synchronize(event));
  lg_event_destroy(event);
  lg_host_free(device, pinned);
}

// Two fusions, of which one needs a workspace and one has an input that must move, and a node that is left.
static void use_graph_and_recording(lg_device *device, lg_context *context, lg_buffer buffer) {
  lg_tensor v[8];
  for (size_t i = 0; i < COUNT(v); i++)
    v[i] = toy_vector(buffer, 8 * i, 8);
  const lg_node nodes[] = {{{(lg_op_kind)SUM, .src = {&v[4], &v[4]}, .dst = &v[0]}, 1},
                           {{(lg_op_kind)STIR, .src = {&v[0]}, .dst = &v[1]}, 1},
                           {{(lg_op_kind)SUM, .src = {&v[1], &v[2]}, .dst = &v[0]}, 0},
                           {{(lg_op_kind)STIR, .src = {&v[3]}, .dst = &v[1]}, 1},
                           {{(lg_op_kind)STORE, .src = {&v[1]}, .dst = &v[5]}, 0},
                           {{(lg_op_kind)BUMP, .src = {&v[6]}, .dst = &v[7]}, 0}};
  lg_graph *graph;
  lg_recording *recording;
  size_t launches;
  PERSIST(lg_graph_create(context, nodes, COUNT(nodes), &graph));
  lg_graph_launches(graph, &launches);
  if (launches != 3)
    fail_msg("there are %zu launches when %s fails", launches, mock.failed ? mock.failed : "nothing");
  for (int run = 0; run < 3; run++)
    PERSIST(lg_graph_run(graph));
  PERSIST(lg_graph_profile(graph));
  PERSIST(lg_recording_create(device, &recording));
  for (size_t i = 0; i < COUNT(nodes); i++)
    PERSIST(lg_recording_add(recording, context, &nodes[i].op, buffer, 0));
  PERSIST(lg_recording_replay(recording));
  mock.launch_count = 0;
  PERSIST(lg_recording_replay(recording));
  assert_true(mock.failed || mock.launch_count == COUNT(nodes));
  lg_recording_destroy(recording);
  lg_graph_destroy(graph);
}

TEST(any_call_of_a_whole_backend_may_fail) {
  add_toy_ops("gfx1151");
  add_toy_ops("sm_90");
  for (lg_device_kind kind = LG_DEVICE_HRX; kind <= LG_DEVICE_CUDA; kind++) { // HIP shares the code of CUDA
    long turn = 0;
    do {
      lg_device *device;
      lg_context *context;
      lg_buffer buffer;
      mock_reset();
      mock.fail_in = ++turn;
      PERSIST(lg_device_open(kind, 0, &device));
      PERSIST(lg_context_create(device, &library, &context));
      PERSIST(lg_buffer_allocate(device, 4096, &buffer));
      use_transfers_and_events(device, buffer);
      use_graph_and_recording(device, context, buffer);
      lg_buffer_free(device, buffer);
      lg_context_destroy(context);
      lg_device_close(device);
      if (allocations || mock.held || mock_pushed)
        fail_msg("%s: something leaks when %s fails", lg_device_kind_name(kind), mock.failed);
    } while (mock.failed);
    assert_true(turn > 80);
  }
}

TEST(a_failure_that_cannot_be_printed_keeps_its_code) {
  lg_device *device;
  lg_buffer buffer;
  assert_ok(lg_device_open(LG_DEVICE_HRX, 0, &device));
  mock.fail_in = 2;
  assert_fails(lg_buffer_allocate(device, UINT64_C(1) << 40, &buffer), LG_OUT_OF_MEMORY, "HRX status 8");
  lg_device_close(device);
  assert_ok(lg_device_open(LG_DEVICE_CUDA, 0, &device));
  mock.fail_in = 4;
  assert_fails(lg_buffer_allocate(device, UINT64_C(1) << 40, &buffer), LG_OUT_OF_MEMORY,
               "unknown error (CUDA error 2)");
  lg_device_close(device);
}

int main(void) {
  const struct CMUnitTest tests[] = {ENTRY(any_call_may_fail), ENTRY(any_call_of_a_whole_backend_may_fail),
                                     ENTRY(a_failure_that_cannot_be_printed_keeps_its_code)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
