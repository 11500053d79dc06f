#include "script/codebook.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#define HEADING "# levels: -1 0.5 3\n# entries: 2\n# width: 2\n"

static void assert_values(const char *text, const char *expected) {
  json_t *book = lg_codebook_parse("book.txt", text, strlen(text)), *values = json_loads(expected, 0, NULL);
  assert_non_null(book);
  assert_true(json_equal(json_object_get(book, "values"), values));
  json_decref(values);
  json_decref(book);
}

static void digits_pick_levels_from_the_left(void **state) {
  (void)state;
  assert_values(HEADING "01 20\n", "[-1, 0.5, 3, -1]");
}

static void files_as_editors_save_them(void **state) {
  (void)state;
  assert_values("\xef\xbb\xbf# levels: 1 2\r\n# caf\xc3\xa9\r\n#entries:\t2\r\n# width: 1\r\n\r\n1 # last\r\n\t0",
                "[2, 1]");
  assert_values("# Levels: 1 2\r# Entries: 2\r# Width: 1\r1\r0\r", "[2, 1]");
}

// iq2xxs_grid in ggml starts 0x0808080808080808, 0x080808080808082b and ends 0x2b2b2b1908081908.
static void a_built_in_file_has_ggmls_numbers(void **state) {
  (void)state;
  static const int last_entry[] = {0x08, 0x19, 0x08, 0x08, 0x19, 0x2b, 0x2b, 0x2b};
  lg_text text = {0};
  assert_true(lg_file_read(LG_SOURCE_DIR "/templates/codebooks/iq2_xxs.txt", SIZE_MAX, &text));
  json_t *book = lg_codebook_parse("iq2_xxs.txt", text.data, text.size), *values = json_object_get(book, "values");
  assert_string_equal(lg_json_text(book, "name"), "iq2_xxs");
  assert_int_equal(json_array_size(values), 256 * 8);
  assert_int_equal(json_integer_value(json_array_get(values, 8)), 0x2b);
  for (size_t i = 0; i < 8; i++)
    assert_int_equal(json_integer_value(json_array_get(values, 255 * 8 + i)), last_entry[i]);
  json_decref(book);
  lg_text_free(&text);
}

static void mistakes_name_their_line(void **state) {
  (void)state;
  static const char *const cases[][2] = {
      {"", "book.txt:1: a '# levels:' line must come before the entries"},
      {"# levels: 1\n# entries: 1\n0\n", "book.txt:3: a '# width:' line must come before the entries"},
      {"# levels: 1\r\r# entries: 1\r\n\n0", "book.txt:5: a '# width:' line must come before the entries"},
      {HEADING "01\n", "book.txt:4: the file ends after 1 of its 2 entries"},
      {HEADING "01 01\n01\n", "book.txt:5: there are more than the 2 entries stated"},
      {HEADING "01 012\n", "book.txt:4: the entry '012' does not have the 2 digits of the width"},
      {HEADING "01 0g\n", "book.txt:4: 'g' in the entry '0g' is not a hexadecimal digit"},
      {HEADING "01 03\n", "book.txt:4: the entry '03' asks for level 3, but there are 3 levels, counted from 0"},
      {HEADING "# width: 4\n", "book.txt:4: 'width' is given twice"},
      {"# levels: 1 nan\n", "book.txt:1: the level 'nan' is not a finite number"},
      {"# levels: 1,5\n", "book.txt:1: the level '1,5' is not a finite number"},
      {"# entries: 99999999999999999999\n", "book.txt:1: 'entries' must be one whole number from 1 to 65536"}};
  for (size_t i = 0; i < LG_COUNT_OF(cases); i++) {
    assert_null(lg_codebook_parse("book.txt", cases[i][0], strlen(cases[i][0])));
    assert_string_equal(lg_failure_text(), cases[i][1]);
  }
  assert_null(lg_codebook_parse("utf16.txt", "\xff\xfe#\0 \0", 6));
  assert_string_equal(lg_failure_text(), "utf16.txt:1: this is not text in UTF-8");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(digits_pick_levels_from_the_left), cmocka_unit_test(files_as_editors_save_them),
      cmocka_unit_test(a_built_in_file_has_ggmls_numbers), cmocka_unit_test(mistakes_name_their_line)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
