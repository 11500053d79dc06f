// The store beneath the cache: damage, eviction, sharing, and archives.
#include "cache/store.h"
#include "cache/archive.h"
#include "cache/cache.h"
#include "cache/settings.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

static const char *scratch;

static const char *in_scratch(const char *name) {
  return lg_string("%s/%s", scratch, name);
}

static void use_cache(const char *name) {
  setenv("LANEGEN_CACHE_DIR", in_scratch(name), 1);
}

static int set_up(void **state) {
  (void)state;
  scratch = mkdtemp(lg_string("store-XXXXXX"));
  use_cache("cache");
  return unsetenv("LANEGEN_CACHE_READONLY") | unsetenv("LANEGEN_CACHE_MAX_SIZE");
}

static int tear_down(void **state) {
  (void)state;
  return !lg_tree_remove(scratch);
}

static lg_digest key_of(const char *name) {
  return lg_digest_of(name, strlen(name));
}

static const char *path_of(const char *name) {
  lg_digest key = key_of(name);
  return lg_string("%s/v1/%.2s/%s", lg_cache_folder(), key.hex, key.hex);
}

static void put(const char *name, const char *value) {
  lg_digest key = key_of(name);
  lg_cache_put(&key, value, strlen(value));
}

static const char *get(const char *name) {
  lg_digest key = key_of(name);
  lg_text value = {0};
  const char *text = lg_cache_get(&key, &value) ? lg_string("%s", value.data) : "(miss)";
  lg_text_free(&value);
  return text;
}

static lg_text contents_of(const char *path) {
  lg_text contents = {0};
  assert_true(lg_file_read(path, 1 << 20, &contents));
  return contents;
}

static size_t entry_count(void) {
  lg_cache_listing listing;
  assert_true(lg_cache_list(&listing));
  return listing.count;
}

static void age(const char *path, time_t seconds) {
  struct timespec then = {time(NULL) - seconds, 0};
  assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[]){then, then}, 0), 0);
}

static void gives_back_the_latest_value(void **state) {
  (void)state;
  assert_string_equal(get("a"), "(miss)");
  put("a", "first");
  put("b", "");
  put("a", "second");
  assert_string_equal(get("a"), "second");
  assert_string_equal(get("b"), "");
}

static void any_damage_is_a_miss_and_is_mended(void **state) {
  (void)state;
  put("a", "some value");
  lg_text sound = contents_of(path_of("a"));
  for (size_t i = 0; i < sound.size; i++) {
    assert_true(lg_file_write(path_of("a"), sound.data, i));
    assert_string_equal(get("a"), "(miss)");
    sound.data[i] ^= 1;
    assert_true(lg_file_write(path_of("a"), sound.data, sound.size));
    assert_string_equal(get("a"), "(miss)");
    sound.data[i] ^= 1;
  }
  assert_true(lg_file_write(path_of("a"), sound.data, sound.size + 1));
  assert_string_equal(get("a"), "(miss)");
  put("a", "some value");
  assert_string_equal(get("a"), "some value");

  put("b", "other");
  assert_int_equal(rename(path_of("a"), path_of("b")), 0);
  assert_string_equal(get("b"), "(miss)");
  lg_text_free(&sound);
}

static void trimming_drops_what_was_used_longest_ago(void **state) {
  (void)state;
  const char *names[] = {"oldest", "older", "newer", "newest"};
  for (int i = 0; i < 4; i++) {
    put(names[i], lg_string("%10000s", ""));
    age(path_of(names[i]), 100 - i);
  }
  get("oldest");
  setenv("LANEGEN_CACHE_MAX_SIZE", "25K", 1);
  lg_cache_trim();
  assert_int_equal(entry_count(), 2);
  assert_int_equal(access(path_of("oldest"), F_OK) | access(path_of("newest"), F_OK), 0);
}

static void trimming_spares_young_drafts_and_foreign_files(void **state) {
  (void)state;
  put("a", "value");
  const char *shard = lg_path_folder(path_of("a"));
  const char *abandoned = lg_string("%s/.1.tmp", shard), *young = lg_string("%s/.2.tmp", shard);
  const char *foreign = lg_string("%s/notes.txt", shard);
  assert_true(lg_file_write(abandoned, "", 0) && lg_file_write(young, "", 0) && lg_file_write(foreign, "", 0));
  age(abandoned, 7200);
  age(foreign, 7200);
  assert_true(lg_cache_shrink(0));
  assert_string_equal(get("a"), "(miss)");
  assert_int_equal(access(abandoned, F_OK), -1);
  assert_int_equal(access(young, F_OK) | access(foreign, F_OK), 0);
}

static void read_only_mode_changes_nothing(void **state) {
  (void)state;
  put("a", "value");
  age(path_of("a"), 1000);
  setenv("LANEGEN_CACHE_READONLY", "1", 1);
  setenv("LANEGEN_CACHE_MAX_SIZE", "0", 1);
  put("b", "value");
  lg_cache_trim();
  assert_string_equal(get("a"), "value");
  assert_int_equal(entry_count(), 1);
  struct stat status;
  assert_int_equal(stat(path_of("a"), &status), 0);
  assert_true(status.st_mtime <= time(NULL) - 1000);
}

// Writes, reads and evicts under keys that the other processes use too. Each value is one letter, repeated.
static bool churn(char letter) {
  enum { SIZE = 100000 };
  char *value = memset(lg_keep(SIZE + 1, 1), letter, SIZE);
  for (int round = 0; round < 40; round++) {
    put(lg_string("%d", round % 4), value);
    lg_text contents = {0};
    lg_cache_entry entry;
    lg_cache_state found = lg_cache_read(path_of(lg_string("%d", (round + letter) % 4)), &contents, &entry);
    if (found == LG_CACHE_DAMAGED || (round % 8 == 0 && !lg_cache_shrink(SIZE)))
      return false;
    lg_text_free(&contents);
  }
  return true;
}

static void sharers_never_see_a_partial_entry(void **state) {
  (void)state;
  for (int i = 0; i < 8; i++)
    if (fork() == 0)
      _exit(!churn((char)('a' + i)));
  for (int i = 0, status = 0; i < 8; i++) {
    assert_true(wait(&status) > 0);
    assert_int_equal(status, 0);
  }
}

static lg_text exported(void) {
  size_t count = 0;
  put("a", "first");
  put("b", "second");
  put("damaged", "third");
  assert_int_equal(truncate(path_of("damaged"), 20), 0);
  assert_true(lg_cache_export(in_scratch("archive"), &count));
  assert_int_equal(count, 2);
  use_cache("elsewhere");
  return contents_of(in_scratch("archive"));
}

static bool import_bytes(const char *bytes, size_t size) {
  size_t count = 0;
  assert_true(lg_file_write(in_scratch("given"), bytes, size));
  return lg_cache_import(in_scratch("given"), &count);
}

static void an_archive_carries_the_sound_entries(void **state) {
  (void)state;
  lg_text archive = exported();
  put("a", "replaced");
  put("c", "kept");
  assert_true(import_bytes(archive.data, archive.size));
  assert_string_equal(get("a"), "first");
  assert_string_equal(get("b"), "second");
  assert_string_equal(get("c"), "kept");
  assert_int_equal(entry_count(), 3);
  lg_text_free(&archive);
}

static void a_damaged_archive_adds_nothing(void **state) {
  (void)state;
  lg_text archive = exported();
  for (size_t i = 0; i < archive.size; i++) {
    assert_false(import_bytes(archive.data, i));
    archive.data[i] ^= 2;
    assert_false(import_bytes(archive.data, archive.size));
    assert_non_null(strstr(lg_failure_text(), in_scratch("given")));
    archive.data[i] ^= 2;
  }
  assert_false(import_bytes(archive.data, archive.size + 1));
  assert_int_equal(access(in_scratch("elsewhere"), F_OK), -1);
  lg_text_free(&archive);
}

static void an_archive_cannot_name_a_path(void **state) {
  (void)state;
  lg_digest key = key_of("a");
  memcpy(key.hex, "../", 3); // its shard is then the cache's own folder, and the file would lie beside that
  lg_text archive = {0};
  lg_text_printf(&archive, "lanegen-cache 1 %010d\n", 1);
  lg_cache_entry_encode(&key, "value", 5, &archive);
  assert_false(import_bytes(archive.data, archive.size));
  assert_non_null(strstr(lg_failure_text(), "entry 1 of 1, at byte 27, is damaged: its first line is malformed"));
  lg_names left = {0};
  assert_true(lg_folder_list(scratch, "", &left));
  assert_string_equal(lg_names_join(&left, " "), "given");
  lg_text_free(&archive);
}

static void sizes_are_read_as_people_write_them(void **state) {
  (void)state;
  static const struct {
    const char *text;
    uint64_t bytes;
  } good[] = {{"0", 0}, {"4096", 4096}, {"10k", 10240}, {"500MB", 524288000}, {"1.5 GiB", 1610612736}};
  static const char *const bad[] = {"", "-1", "G", "5X", "5GG", "nan", "1e30", "1,5G"};
  uint64_t bytes = 0;
  for (size_t i = 0; i < LG_COUNT_OF(good); i++) {
    assert_true(lg_cache_parse_size("size", good[i].text, &bytes));
    assert_int_equal(bytes, good[i].bytes);
  }
  for (size_t i = 0; i < LG_COUNT_OF(bad); i++)
    assert_false(lg_cache_parse_size("size", bad[i], &bytes));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(gives_back_the_latest_value),
      TEST(any_damage_is_a_miss_and_is_mended),
      TEST(trimming_drops_what_was_used_longest_ago),
      TEST(trimming_spares_young_drafts_and_foreign_files),
      TEST(read_only_mode_changes_nothing),
      TEST(sharers_never_see_a_partial_entry),
      TEST(an_archive_carries_the_sound_entries),
      TEST(a_damaged_archive_adds_nothing),
      TEST(an_archive_cannot_name_a_path),
      TEST(sizes_are_read_as_people_write_them),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
