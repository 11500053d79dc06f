// Kernel folders, whole and damaged.
#include "fixture.h"

#include <sys/stat.h>
#include <unistd.h>

static const char *folder;

static const char *path_of(const char *name) {
  static char path[256];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  return path;
}

static void flip_bit(const char *name, long at) {
  FILE *file = fopen(path_of(name), "r+b");
  fseek(file, at, SEEK_SET);
  int byte = fgetc(file);
  fseek(file, at, SEEK_SET);
  fputc(byte ^ 1, file);
  assert_int_equal(fclose(file), 0);
}

static lg_status launch_from_folder(int64_t tokens) {
  const lg_library *opened;
  lg_status status = lg_library_open(folder, &opened);
  if (status != LG_OK)
    return status;
  char here[4096];
  assert_true(getcwd(here, sizeof here) && chdir("/") == 0);
  lg_device *device;
  lg_context *context;
  assert_ok(lg_device_open(LG_DEVICE_HRX, 0, &device));
  assert_ok(lg_context_create(device, opened, &context));
  product p;
  make_product(&p, (lg_buffer){&p, PRODUCT_BYTES}, tokens);
  status = lg_launch(context, &p.op, p.output.buffer, WORKSPACE_AT);
  lg_context_destroy(context);
  lg_device_close(device);
  lg_library_close(opened);
  assert_int_equal(chdir(here), 0);
  return status;
}

TEST(the_index_has_its_documented_form) {
  assert_ok(add_file("gfx1151", "x.hsaco", "foobar")); // one of FNV's published test vectors
  char text[256] = "";
  FILE *stream = fmemopen(text, sizeof text, "w");
  lg_index_write(stream, library.files, 1);
  fclose(stream);
  static const char expected[] = "lanegen-index 2\ngfx1151 x.hsaco 6 85944171f73967e8\nend 1 ";
  assert_memory_equal(text, expected, sizeof expected - 1);
  assert_fails(add_file("gfx1151", "../x.hsaco", ""), LG_INVALID, "a name must be");
}

TEST(damage_to_a_file_is_named_when_it_is_needed) {
  add_product("gfx1151");
  folder = write_folder();
  assert_ok(launch_from_folder(9));
  flip_bit("gfx1151/large.hsaco", 3);
  assert_fails(launch_from_folder(9), LG_BAD_LIBRARY, "gfx1151/large.hsaco: damaged: its checksum");
  assert_int_equal(truncate(path_of("gfx1151/large.hsaco"), 5), 0);
  assert_fails(launch_from_folder(9), LG_BAD_LIBRARY, "it has 5 bytes, and the index says 23");
  assert_int_equal(unlink(path_of("gfx1151/large.hsaco")), 0);
  assert_fails(launch_from_folder(9), LG_BAD_LIBRARY, "large.hsaco: No such file");
  assert_int_equal(mkfifo(path_of("gfx1151/large.hsaco"), 0600), 0);
  assert_fails(launch_from_folder(9), LG_BAD_LIBRARY, "not a regular file");
  assert_ok(launch_from_folder(1));
  flip_bit("gfx1151/plain.mul_mat.plan", 90);
  assert_fails(launch_from_folder(1), LG_BAD_LIBRARY, "plain.mul_mat.plan: damaged");
}

TEST(any_damage_to_the_index_is_found) {
  add_product("gfx1151");
  folder = write_folder();
  struct stat facts;
  assert_int_equal(stat(path_of(LG_INDEX_NAME), &facts), 0);
  for (long at = 0; at < facts.st_size; at++) {
    flip_bit(LG_INDEX_NAME, at);
    assert_fails(launch_from_folder(1), LG_BAD_LIBRARY, at == 14 ? ":1: this is version 3" : LG_INDEX_NAME ":");
    flip_bit(LG_INDEX_NAME, at);
  }
  assert_ok(launch_from_folder(1));
  for (off_t size = facts.st_size - 1; size >= 0; size--) {
    assert_int_equal(truncate(path_of(LG_INDEX_NAME), size), 0);
    assert_fails(launch_from_folder(1), LG_BAD_LIBRARY, size < 16 ? LG_INDEX_NAME ":" : "cut short");
  }
  assert_int_equal(truncate(path_of(LG_INDEX_NAME), 17 << 20), 0);
  assert_fails(launch_from_folder(1), LG_BAD_LIBRARY, "limit of 16 MiB");
  assert_int_equal(unlink(path_of(LG_INDEX_NAME)), 0);
  assert_fails(launch_from_folder(1), LG_BAD_LIBRARY, "is not a finished kernel folder");
}

TEST(stubs_of_another_version_are_refused) {
  add_product("gfx1151");
  library.version = 2;
  lg_planner *planner;
  assert_fails(lg_planner_create(&library, "gfx1151", &planner), LG_BAD_LIBRARY, "version 2");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ENTRY(the_index_has_its_documented_form), ENTRY(damage_to_a_file_is_named_when_it_is_needed),
      ENTRY(any_damage_to_the_index_is_found), ENTRY(stubs_of_another_version_are_refused)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
