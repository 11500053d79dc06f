// Tables and layouts that no built-in format has.
#include "header/model.h"
#include "header/header.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define HEADER LG_SOURCE_DIR "/tests/header/common.h"

static void assert_table(const char *name, const char *expected) {
  json_t *table = NULL;
  assert_true(lg_header_table(HEADER, name, &table));
  char *text = json_dumps(table, JSON_COMPACT);
  assert_string_equal(text, expected);
  free(text);
  json_decref(table);
}

static void tables_have_the_values_that_c_gives_them(void **state) {
  (void)state;
  assert_table("odd_grid", "{\"element_bytes\":8,\"values\":[-72057594037927935,258,0]}");
  assert_table("odd_alias", "{\"element_bytes\":8,\"values\":[-72057594037927935,258,0]}");
  assert_table("wrapped", "{\"element_bytes\":1,\"values\":[255,2,0,3,0,0]}");
  assert_table("halves", "{\"element_bytes\":4,\"values\":[-0.5,1.0,1.5]}");
}

static void a_table_that_cannot_be_had_is_explained(void **state) {
  (void)state;
  json_t *table = NULL;
  assert_false(lg_header_table(HEADER, "scattered", &table));
  assert_non_null(strstr(lg_failure_text(), "scattered: element 0 has a designator"));
  assert_false(lg_header_table(HEADER, "odd_gird", &table));
  assert_non_null(strstr(lg_failure_text(), "did you mean 'odd_grid'?"));
}

static void files_are_the_header_and_its_own_includes(void **state) {
  (void)state;
  lg_names files = {0};
  assert_true(lg_header_files(HEADER, &files));
  assert_int_equal(files.count, 2);
  assert_true(lg_ends_with(files.items[0], "/tests/header/common.h"));
  assert_true(lg_ends_with(files.items[1], "/tests/header/tables.h"));
}

// Takes the description, and returns the differences.
static const char *compared(int block_bytes, json_t *description) {
  const lg_format_info format = {.facts = {.name = "mine", .block_bytes = block_bytes}, .description = description};
  lg_header_report report = {0};
  assert_non_null(description);
  lg_header_compare(lg_header_read(HEADER), (const lg_format_info *[]){&format}, 1, &report);
  json_decref(description);
  return lg_names_join(&report.differences, "\n");
}

static json_t *field(const char *name, const char *type, int count, int offset) {
  return json_pack("{sssssisi}", "name", name, "type", type, "count", count, "offset", offset);
}

static void either_member_of_a_union_will_do(void **state) {
  (void)state;
  assert_string_equal(compared(20, json_pack("{sss[oo]}", "block_type", "block_q4_1", "layout",
                                             field("dm", "f16", 2, 0), field("qs", "u8", 16, 4))),
                      "");
  assert_string_equal(compared(20, json_pack("{sss[oo]}", "block_type", "block_q4_1", "layout",
                                             field("scales", "f16", 2, 0), field("qs", "i8", 16, 4))),
                      "mine: field 'scales' (f16[2] at byte 0) is not in block_q4_1\n"
                      "mine: field 'qs' is i8[16] at byte 4 in the template, but u8[16] at byte 4 in block_q4_1\n"
                      "mine: field 'd' of block_q4_1 (f16 at byte 0) is not in the template\n"
                      "mine: field 'm' of block_q4_1 (f16 at byte 2) is not in the template");
}

static void padding_and_foreign_types_are_bytes(void **state) {
  (void)state;
  assert_string_equal(
      compared(40, json_pack("{sss[oooooo]}", "block_type", "block_odd", "layout", field("tag", "i8", 1, 0),
                             field("gap", "u8", 3, 1), field("scale", "f32", 1, 4), field("mode", "u32", 2, 8),
                             field("wide", "u32", 2, 16), field("rows", "i16", 8, 24))),
      "");
}

static const char *compared_codebook(const char *table, int width, const char *values) {
  return compared(0, json_pack("{s[{sssiso}]}", "codebooks", "table", table, "width", width, "values",
                               json_loads(values, 0, NULL)));
}

static void codebooks_are_compared_value_by_value(void **state) {
  (void)state;
  assert_string_equal(compared_codebook("odd_grid", 8, "[1,0,0,0,0,0,0,-1, 2,1,0,0,0,0,0,0, 0,0,0,0,0,0,0,0]"), "");
  assert_string_equal(compared_codebook("odd_grid", 8, "[1,0,0,0,0,0,0,-1, 2,257,0,0,0,0,0,0, 0,0,0,0,0,0,0,1]"),
                      "mine: codebook entry 1, element 1, is 257 in the template, but 1 in odd_grid (2 values differ)");
  assert_string_equal(compared_codebook("odd_grid", 8, "[1,0,0,0,0,0,0,-1]"),
                      "mine: its codebook has 1 entries in the template, but odd_grid has 3");
  assert_string_equal(compared_codebook("halves", 1, "[-0.5, 1, 1.25]"),
                      "mine: codebook entry 2 is 1.25 in the template, but 1.5 in halves");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(tables_have_the_values_that_c_gives_them),
      cmocka_unit_test(a_table_that_cannot_be_had_is_explained),
      cmocka_unit_test(files_are_the_header_and_its_own_includes),
      cmocka_unit_test(either_member_of_a_union_will_do),
      cmocka_unit_test(padding_and_foreign_types_are_bytes),
      cmocka_unit_test(codebooks_are_compared_value_by_value),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
