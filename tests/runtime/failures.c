// Makes each driver call and each allocation fail in turn. The linker sends the runtime's allocations here.
#include "fixture.h"

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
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
  const struct CMUnitTest tests[] = {ENTRY(any_call_may_fail), ENTRY(a_failure_that_cannot_be_printed_keeps_its_code)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
