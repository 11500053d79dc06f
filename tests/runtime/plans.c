// The plan language: what it computes, which choice it takes, and what it refuses to read.
#include "fixture.h"

#include <inttypes.h>

static lg_schedule schedule;
static product p;
static char choice[LG_NAME_SIZE];

static lg_status evaluate(const char *body) {
  library.file_count = 0;
  assert_ok(add_plan("gfx1151", "mul_mat", PLAIN_FORMAT, body));
  lg_planner *planner;
  assert_ok(lg_planner_create(&library, "gfx1151", &planner));
  lg_status status = lg_planner_schedule(planner, &p.op, &schedule);
  snprintf(choice, sizeof choice, "%s", schedule.choice);
  lg_planner_destroy(planner);
  return status;
}

#define DISPATCH "dispatch o k 64 0 ordered\n"
#define ONE "choice one\n" DISPATCH "grid 1 1 1\n"

static lg_status compute(const char *expression, int64_t *value) {
  char body[256];
  snprintf(body, sizeof body,
           "let t1 %s\nlet t2 shr t1 32\nlet t3 and t1 4294967295\n" ONE "constant t2\nconstant t3\n", expression);
  lg_status status = evaluate(body);
  *value = (int64_t)((uint64_t)schedule.dispatches[0].constants[0] << 32 | schedule.dispatches[0].constants[1]);
  return status;
}

TEST(operators_and_variables_have_their_values) {
  static const struct {
    const char *expression;
    int64_t value;
  } cases[] = {{"add 4294967296 -1", 4294967295},
               {"sub 3 5", -2},
               {"mul 3000000000 3", 9000000000},
               {"div 7 2", 3},
               {"div -7 2", -4},
               {"div 7 0", 0},
               {"mod 7 4", 3},
               {"mod -7 4", 1},
               {"mod 7 0", 0},
               {"mod -9223372036854775808 -1", 0},
               {"ceildiv 8 4", 2},
               {"ceildiv 9 4", 3},
               {"ceildiv -9 4", -2},
               {"ceildiv 9223372036854775807 2", INT64_C(1) << 62},
               {"min -1 2", -1},
               {"max -1 2", 2},
               {"and 12 10", 8},
               {"or 12 10", 14},
               {"shl 3 40", INT64_C(3) << 40},
               {"shr -8 1", -4},
               {"shr 8 64", 0},
               {"eq 2 2", 1},
               {"ne 2 2", 0},
               {"lt 2 2", 0},
               {"lt 1 2", 1},
               {"le 2 2", 1},
               {"le 3 2", 0},
               {"select 2 5 6", 5},
               {"select 0 5 6", 6},
               {"add src0.ne0 src0.ne1", 522},
               {"add src0.nb1 dst.nb1", 172},
               {"add src0.type 0", PLAIN},
               {"add addend.type addend.ne0", -1},
               {"add src0.align 0", 2},
               {"add src1.align 0", 256},
               {"add scale 0", 0xbf800000},
               {"add max_bias softcap", 0x40000000},
               {"add epilogue constant_weights", 1}};
  make_product(&p, (lg_buffer){0}, 3);
  p.op.scale = -1;
  p.op.max_bias = -0.0f;
  p.op.softcap = 2;
  p.op.flags = LG_CONSTANT_WEIGHTS;
  for (size_t i = 0; i < COUNT(cases); i++) {
    int64_t value;
    assert_ok(compute(cases[i].expression, &value));
    if (value != cases[i].value)
      fail_msg("%s gave %" PRId64, cases[i].expression, value);
  }
}

TEST(what_does_not_fit_is_unsupported) {
  static const char *const overflows[] = {"add 9223372036854775807 1", "sub -9223372036854775808 1",
                                          "mul 4294967296 2147483648", "shl 2 62", "div -9223372036854775808 -1"};
  make_product(&p, (lg_buffer){0}, 3);
  int64_t value;
  for (size_t i = 0; i < COUNT(overflows); i++)
    assert_fails(compute(overflows[i], &value), LG_UNSUPPORTED, "too large");
  assert_ok(evaluate(ONE "constant 4294967295\nconstant -2147483648\n"));
  assert_fails(evaluate(ONE "constant 4294967296\n"), LG_UNSUPPORTED, "too large");
  assert_fails(evaluate(ONE "constant -2147483649\n"), LG_UNSUPPORTED, "too large");
  assert_ok(evaluate("choice one\n" DISPATCH "grid 67108863 65535 65535\n"));
  assert_fails(evaluate("choice one\n" DISPATCH "grid 67108864 1 1\n"), LG_UNSUPPORTED, "67108864 x 1 x 1");
  assert_fails(evaluate("choice one\n" DISPATCH "grid 1 65536 1\n"), LG_UNSUPPORTED, "too large");
  assert_fails(evaluate("choice one\n" DISPATCH "grid 1 1 65536\n"), LG_UNSUPPORTED, "too large");
  assert_fails(evaluate(ONE "buffer dst 124\n"), LG_BAD_LIBRARY, "past the end of dst");
}

#define THREE                                                                                                          \
  "choice a\nworkspace 512\ndispatch o.first first 64 0 ordered\ngrid 1 1 1\nlet t1 eq src1.ne1 1\nwhen t1 not one\n"  \
  "choice b\nlet t1 le src1.ne1 4\nwhen t1 not few\ndispatch o.second second 64 0 ordered\ngrid 2 1 1\n"               \
  "choice c\nlet t2 le src1.ne1 8\nwhen t2 more than 8 tokens\ndispatch o.last third 64 0 ordered\ngrid 3 1 1\n"

TEST(the_first_choice_that_applies_is_taken) {
  make_product(&p, (lg_buffer){0}, 1);
  assert_ok(evaluate(THREE));
  assert_string_equal(choice, "a");
  assert_int_equal(schedule.workspace_bytes, 512);
  make_product(&p, (lg_buffer){0}, 2);
  assert_ok(evaluate(THREE));
  assert_string_equal(choice, "b");
  assert_int_equal(schedule.workspace_bytes, 0);
  assert_int_equal(schedule.dispatch_count, 1);
  assert_int_equal(schedule.dispatches[0].grid[0], 2);
  make_product(&p, (lg_buffer){0}, 9);
  assert_fails(evaluate(THREE), LG_UNSUPPORTED, "more than 8 tokens");
  assert_fails(evaluate("require 0 rows are odd\n" ONE), LG_UNSUPPORTED, "rows are odd");
}

TEST(kernels_can_be_turned_off) {
  make_product(&p, (lg_buffer){0}, 1);
  setenv("LANEGEN_DISABLE", ",FIRST", 1);
  assert_ok(evaluate(THREE));
  assert_string_equal(choice, "b");
  setenv("LANEGEN_DISABLE", "f*t, sec?nd", 1);
  assert_ok(evaluate(THREE));
  assert_string_equal(choice, "c");
  setenv("LANEGEN_DISABLE", "o.", 1);
  assert_fails(evaluate(THREE), LG_UNSUPPORTED, "third is turned off by LANEGEN_DISABLE");
}

TEST(an_empty_grid_is_skipped_with_its_arguments) {
  make_product(&p, (lg_buffer){0}, 1);
  assert_ok(evaluate("choice one\n" DISPATCH "grid 1 0 1\nconstant 99999999999\n" DISPATCH
                     "grid 5 1 1\nbuffer workspace 0\nbuffer src1 48\n"));
  assert_int_equal(schedule.dispatch_count, 1);
  const lg_binding *bindings = schedule.dispatches[0].bindings;
  assert_true(bindings[0].operand == LG_DST && bindings[0].unused && bindings[0].length == 40);
  assert_true(bindings[1].operand == LG_SRC1 && bindings[1].offset == 48 && bindings[1].length == 2000);
}

static lg_status read_repeated(const char *start, const char *line, int count) {
  static char body[32768];
  int length = sprintf(body, "%s", start);
  for (int i = 0; i < count; i++)
    length += sprintf(body + length, line, i);
  sprintf(body + length, ONE);
  return add_plan("gfx1151", "mul_mat", PLAIN_FORMAT, body);
}

TEST(a_bad_plan_is_named_with_its_line) {
  static const char *const cases[][2] = {
      {"", ":4: the plan has no choice"},
      {"let t1 pow 1 2\n" ONE, ":5: unknown operator 'pow'"},
      {"let t1 add t2 1\n" ONE, ":5: 't2' is not"},
      {"let t1 add src0.ne4 1\n" ONE, ":5: 'src0.ne4' is not"},
      {"let t1 add 99999999999999999999 1\n" ONE, ":5: '99999999999999999999' is not"},
      {"let t1 add 1\n" ONE, ":5: a word is missing"},
      {"let t1 add 1 2 3\n" ONE, ":5: unexpected '3'"},
      {"let t1 add 1 2\nlet t1 add 1 2\n" ONE, ":6: this name is taken"},
      {ONE "let t1 add 1 2\nchoice two\nwhen t1 no\n", ":10: 't1' is not"},
      {"when 1 no\n" ONE, ":5: this belongs inside a choice"},
      {"choice none\n" ONE, ":6: the choice before this has no dispatch"},
      {"choice one\n" DISPATCH, ":6: the dispatch before this has no grid"},
      {"choice one\n" DISPATCH "constant 1\n", ":7: an argument comes after"},
      {ONE "grid 1 1 1\n", ":8: a grid comes once"},
      {ONE "constant 1\nbuffer dst 0\n", ":9: buffers come before constants"},
      {"choice one\ndispatch ../o k 64 0 ordered\n", ":6: '../o' is not a name"},
      {"choice one\ndispatch o k 0 0 ordered\n", ":6: '0' is not a number from 1 to 1024"},
      {"choice one\ndispatch o k 64 16 ordered\n", ":6: AMD code has no dynamic shared memory"},
      {"choice one\r\n", ":5: the line ends in CR LF"},
      {ONE "constant 1", ":8: the file is cut short"}};
  for (size_t i = 0; i < COUNT(cases); i++)
    assert_fails(add_plan("gfx1151", "mul_mat", PLAIN_FORMAT, cases[i][0]), LG_BAD_LIBRARY, cases[i][1]);
  assert_fails(add_file("gfx1151", "x.plan", "lanegen-plan 3\n"), LG_BAD_LIBRARY,
               "gfx1151/x.plan:1: this is version 3");
}

TEST(limits_are_exact) {
  static const struct {
    const char *start, *line;
    int most;
  } limits[] = {{"", "let t%d add 1 1\n", 1024},
                {ONE, "buffer dst %d\n", 16},
                {ONE, "constant %d\n", 96},
                {"choice many\n", DISPATCH "grid %d 1 1\n", 16}};
  for (size_t i = 0; i < COUNT(limits); i++) {
    assert_ok(read_repeated(limits[i].start, limits[i].line, limits[i].most));
    assert_fails(read_repeated(limits[i].start, limits[i].line, limits[i].most + 1), LG_BAD_LIBRARY, "too many");
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {ENTRY(operators_and_variables_have_their_values),
                                     ENTRY(what_does_not_fit_is_unsupported),
                                     ENTRY(the_first_choice_that_applies_is_taken),
                                     ENTRY(kernels_can_be_turned_off),
                                     ENTRY(an_empty_grid_is_skipped_with_its_arguments),
                                     ENTRY(a_bad_plan_is_named_with_its_line),
                                     ENTRY(limits_are_exact)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
