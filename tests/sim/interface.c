// The simulator as a libhrx: loading, buffers, streams and their refusals.
#include "support.h"

#include <pthread.h>
#include <sys/resource.h>

static test_module modules[COUNT(targets)];

static int load_modules(void **state) {
  (void)state;
  for (size_t t = 0; t < COUNT(targets); t++)
    modules[t] = compile_c(&targets[t], LG_SOURCE_DIR "/tests/sim/interface_kernels.h");
  return 0;
}

static int close_modules(void **state) {
  (void)state;
  for (size_t t = 0; t < COUNT(targets); t++)
    close_module(&modules[t]);
  return 0;
}

static hrx_buffer_ref_t allocate(size_t size) {
  hrx_buffer_ref_t whole = {.length = size};
  expect_ok(hrx_buffer_allocate(modules[0].stream, size, HRX_MEMORY_TYPE_DEVICE_LOCAL, HRX_BUFFER_USAGE_DEFAULT,
                                &whole.buffer));
  return whole;
}

static uint32_t first_word(hrx_buffer_t buffer) {
  uint32_t word = 0;
  expect_ok(hrx_synchronous_d2h(modules[0].device, buffer, 0, &word, sizeof word));
  return word;
}

static uint32_t ordinal_of(const test_module *module, const char *name) {
  uint32_t ordinal = 0;
  expect_ok(hrx_executable_lookup_export_by_name(module->executable, name, &ordinal));
  return ordinal;
}

// Records out[0] = (in[offset] + 3) << 1.
static hrx_status_t record_fetch(hrx_stream_t stream, const hrx_buffer_ref_t bindings[2], uint64_t offset) {
  uint8_t constants[14] = {3, 0, 0, 0, 1, 0};
  memcpy(constants + 6, &offset, sizeof offset);
  hrx_dispatch_config_t config = {.workgroup_count = {1, 1, 1}};
  return hrx_stream_dispatch(stream, modules[0].executable, ordinal_of(&modules[0], "fetch"), &config, constants,
                             sizeof constants, bindings, 2, 0);
}

static void a_sparse_buffer_is_cheap_and_work_waits_for_a_flush(void **state) {
  (void)state;
  struct rusage before;
  struct rusage after;
  getrusage(RUSAGE_SELF, &before);
  size_t size = (size_t)30 << 30;
  hrx_buffer_ref_t bindings[2] = {allocate(size), allocate(4)};
  expect_ok(hrx_synchronous_h2d(modules[0].device, &(uint32_t){20}, bindings[0].buffer, size - 4, 4));
  expect_ok(record_fetch(modules[0].stream, bindings, size / 4 - 1));
  expect_ok(hrx_stream_wait(modules[0].stream));
  assert_int_equal(first_word(bindings[1].buffer), 0xffffffff);
  expect_ok(hrx_stream_synchronize(modules[0].stream));
  assert_int_equal(first_word(bindings[1].buffer), 46);

  // The stream keeps a released buffer alive; untouched pages read as poison.
  expect_ok(record_fetch(modules[0].stream, bindings, size / 8));
  hrx_buffer_release(bindings[0].buffer);
  expect_ok(hrx_stream_synchronize(modules[0].stream));
  assert_int_equal(first_word(bindings[1].buffer), 4);
  hrx_buffer_release(bindings[1].buffer);
  getrusage(RUSAGE_SELF, &after);
  assert_in_range(after.ru_maxrss - before.ru_maxrss, 0, 200 * 1024);
}

static void a_fault_ends_all_work_until_the_simulator_is_told_to_recover(void **state) {
  (void)state;
  hrx_stream_t stream = modules[0].stream;
  hrx_buffer_ref_t bindings[2] = {allocate(16), allocate(4)};
  expect_ok(hrx_stream_fill_buffer(stream, bindings[0].buffer, 0, 16, &(uint16_t){1}, 2));
  expect_ok(record_fetch(stream, bindings, 4));
  expect_ok(record_fetch(stream, bindings, 3));
  hrx_status_t status = hrx_stream_flush(stream);
  assert_int_equal(hrx_status_code(status), HRX_STATUS_ABORTED);
  expect_message(message_of(status), "kernel fetch");
  assert_int_equal(first_word(bindings[1].buffer), 0xffffffff);
  hrx_stream_t other = NULL;
  expect_ok(hrx_stream_create(modules[0].device, 0, &other));
  expect_ok(record_fetch(other, bindings, 3));
  expect_message(message_of(hrx_stream_synchronize(other)), "kernel fetch");
  assert_int_equal(first_word(bindings[1].buffer), 0xffffffff);
  lg_sim_recover();
  expect_ok(record_fetch(other, bindings, 3));
  hrx_stream_release(other); // which runs what is pending
  assert_int_equal(first_word(bindings[1].buffer), 0x20008);
  hrx_buffer_release(bindings[0].buffer);
  hrx_buffer_release(bindings[1].buffer);
}

enum { VISITS = 4 * 3 * 2 * 5 * 6 * 3 };

static void visit(const test_module *module, const char *seed, uint32_t order[VISITS]) {
  setenv("LANEGEN_SIM_SEED", seed, 1);
  hrx_buffer_ref_t out = allocate(4 + 4 * VISITS);
  hrx_dispatch_config_t config = {{4, 3, 2}, {5, 6, 3}, module->target->lanes};
  expect_ok(hrx_stream_fill_buffer(module->stream, out.buffer, 0, 4, "", 1));
  expect_ok(hrx_stream_dispatch(module->stream, module->executable, ordinal_of(module, "visit"), &config, NULL, 0, &out,
                                1, 0));
  expect_ok(hrx_stream_synchronize(module->stream));
  expect_ok(hrx_synchronous_d2h(module->device, out.buffer, 4, order, 4 * VISITS));
  hrx_buffer_release(out.buffer);
  unsetenv("LANEGEN_SIM_SEED");
}

static int compare_words(const void *a, const void *b) {
  return *(const int *)a - *(const int *)b;
}

static void a_seed_shuffles_the_work_items_and_loses_none(void **state) {
  (void)state;
  for (const test_module *module = modules; module != modules + COUNT(modules); module++) {
    uint32_t plain[VISITS];
    uint32_t shuffled[VISITS];
    uint32_t again[VISITS];
    visit(module, "0", plain);
    visit(module, "7", shuffled);
    visit(module, "7", again);
    assert_memory_equal(shuffled, again, sizeof again);
    assert_memory_not_equal(shuffled, plain, sizeof plain);
    qsort(shuffled, VISITS, sizeof *shuffled, compare_words);
    for (uint32_t i = 0; i < VISITS; i++)
      assert_int_equal(shuffled[i], i % 5 + i / 5 % 6 * 10 + i / 30 % 3 * 100 +
                                        1000 * (i / 90 % 4 + i / 360 % 3 * 10 + i / 1080 * 100));
  }
}

static const char *try_loading(const test_module *on, const void *data, size_t size, const char *key) {
  hrx_executable_t executable = on->executable;
  const char *message = message_of(hrx_executable_load_data(on->device, data, size, "amdgpu", key, &executable));
  assert_true(message ? executable == NULL : executable != NULL);
  hrx_executable_release(executable);
  return message;
}

static void bad_code_objects_are_refused(void **state) {
  (void)state;
  const test_module *module = &modules[0];
  assert_null(try_loading(module, module->file, module->file_size, "gfx11-generic"));
  expect_message(try_loading(module, module->file, module->file_size, "gfx1100"), "does not offer");
  expect_message(try_loading(module, modules[1].file, modules[1].file_size, "gfx1151"),
                 "for gfx1201, and the device is a gfx1151");
  expect_message(try_loading(module, "<html>", 6, "gfx1151"), "not an ELF file");
  for (size_t size = 0; size < module->file_size; size += 7)
    assert_non_null(try_loading(module, module->file, size, "gfx1151"));
  // Any one byte may be damaged: the sanitizers watch the reader.
  size_t refusals = 0;
  for (size_t i = 0; i < module->file_size; i++) {
    module->file[i] ^= 0xa5;
    refusals += try_loading(module, module->file, module->file_size, "gfx1151") != NULL;
    module->file[i] ^= 0xa5;
  }
  assert_in_range(refusals, 500, module->file_size - 500);
}

static void a_generic_object_runs_on_its_family(void **state) {
  (void)state;
  static const test_target generics[] = {{"gfx11-generic", GFX11, 32}, {"gfx12-generic", GFX12, 32}};
  for (size_t t = 0; t < COUNT(generics); t++) {
    test_module module = compile_c(&generics[t], LG_SOURCE_DIR "/tests/sim/interface_kernels.h");
    uint32_t order[VISITS];
    visit(&module, "0", order);
    assert_int_equal(order[VISITS - 1], 123254);
    assert_non_null(try_loading(&modules[1 - t], module.file, module.file_size, targets[1 - t].name));
    close_module(&module);
  }
}

static void bad_calls_are_refused(void **state) {
  (void)state;
  const test_module *module = &modules[0];
  hrx_buffer_ref_t bindings[2] = {allocate(16), allocate(4)};
  uint32_t ordinal = ordinal_of(module, "visit");
  hrx_dispatch_config_t config = {{1, 1, 1}, {2048, 1, 1}, 32};
  expect_message(
      message_of(hrx_stream_dispatch(module->stream, module->executable, ordinal, &config, NULL, 0, bindings, 2, 0)),
      "takes 1 bindings and 0 bytes");
  expect_message(
      message_of(hrx_stream_dispatch(module->stream, module->executable, ordinal, &config, NULL, 0, bindings, 1, 0)),
      "at most 1024");
  bindings[0].offset = 1;
  expect_message(message_of(record_fetch(module->stream, bindings, 0)), "pass the end");
  bindings[0].offset = 0;
  setenv("LANEGEN_SIM_STEPS", "many", 1);
  expect_message(message_of(record_fetch(module->stream, bindings, 0)), "LANEGEN_SIM_STEPS is \"many\"");
  unsetenv("LANEGEN_SIM_STEPS");
  expect_message(message_of(hrx_synchronous_h2d(module->device, "12345", bindings[1].buffer, 0, 5)), "pass the end");
  expect_message(message_of(hrx_buffer_map(bindings[1].buffer, 1, 0, 4, &(void *){0})), "host-visible");
  expect_message(message_of(hrx_executable_lookup_export_by_name(module->executable, "visit.kd", &ordinal)),
                 "exports no");
  hrx_buffer_release(bindings[0].buffer);
  hrx_buffer_release(bindings[1].buffer);

  hrx_device_t device = NULL;
  char architecture[32];
  setenv("LANEGEN_SIM_TARGET", "gfx906", 1);
  expect_message(message_of(hrx_gpu_device_get(0, &device)), "gfx906");
  setenv("LANEGEN_SIM_TARGET", "gfx942:sramecc+:xnack-", 1);
  expect_ok(hrx_gpu_device_get(0, &device));
  expect_message(message_of(hrx_device_get_property(device, HRX_DEVICE_PROPERTY_ARCHITECTURE, architecture, 22)),
                 "23 bytes");
  expect_ok(hrx_device_get_property(device, HRX_DEVICE_PROPERTY_ARCHITECTURE, architecture, 23));
  assert_string_equal(architecture, "gfx942:sramecc+:xnack-");
}

static void *count_up(void *result) {
  hrx_stream_t stream = NULL;
  expect_ok(hrx_stream_create(modules[0].device, 0, &stream));
  hrx_buffer_ref_t word = allocate(4);
  expect_ok(hrx_stream_fill_buffer(stream, word.buffer, 0, 4, "", 1));
  for (int i = 0; i < 20; i++) {
    expect_ok(record_fetch(stream, (hrx_buffer_ref_t[]){word, word}, 0));
    expect_ok(hrx_stream_synchronize(stream));
  }
  *(uint32_t *)result = first_word(word.buffer);
  hrx_buffer_release(word.buffer);
  hrx_stream_release(stream);
  return NULL;
}

static void threads_share_a_device(void **state) {
  (void)state;
  pthread_t threads[4];
  uint32_t results[4];
  lg_sim_take_counts(NULL, 0, 0);
  for (size_t i = 0; i < COUNT(threads); i++)
    assert_int_equal(pthread_create(&threads[i], NULL, count_up, &results[i]), 0);
  for (size_t i = 0; i < COUNT(threads); i++) {
    pthread_join(threads[i], NULL);
    assert_int_equal(results[i], (6 << 20) - 6);
  }
  assert_int_equal(lg_sim_take_counts(NULL, 0, 0), 80);
}

static void counts_fit_the_record_of_an_older_or_a_newer_caller(void **state) {
  (void)state;
  const size_t sizes[] = {offsetof(lg_sim_dispatch, bindings), sizeof(lg_sim_dispatch) + 16};
  hrx_buffer_ref_t word = allocate(4);
  for (size_t s = 0; s < COUNT(sizes); s++) {
    _Alignas(lg_sim_dispatch) char records[3 * sizeof(lg_sim_dispatch)];
    memset(records, '?', sizeof records);
    lg_sim_take_counts(NULL, 0, 0);
    for (int i = 0; i < 3; i++)
      expect_ok(record_fetch(modules[0].stream, (hrx_buffer_ref_t[]){word, word}, 0));
    expect_ok(hrx_stream_synchronize(modules[0].stream));
    assert_int_equal(lg_sim_take_counts((lg_sim_dispatch *)records, 2, sizes[s]), 3);
    assert_string_equal(records + sizes[s], "fetch");
    assert_int_equal(records[2 * sizes[s] - 1], 0);
    assert_int_equal(records[2 * sizes[s]], '?');
  }
  hrx_buffer_release(word.buffer);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_sparse_buffer_is_cheap_and_work_waits_for_a_flush),
      cmocka_unit_test(counts_fit_the_record_of_an_older_or_a_newer_caller),
      cmocka_unit_test(a_fault_ends_all_work_until_the_simulator_is_told_to_recover),
      cmocka_unit_test(a_seed_shuffles_the_work_items_and_loses_none),
      cmocka_unit_test(bad_code_objects_are_refused),
      cmocka_unit_test(a_generic_object_runs_on_its_family),
      cmocka_unit_test(bad_calls_are_refused),
      cmocka_unit_test(threads_share_a_device),
  };
  return cmocka_run_group_tests(tests, load_modules, close_modules);
}
