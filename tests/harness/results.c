// A result is judged alike against ggml's own, against a small record of that, and against a sketch of a large one.
#include "expect.h"

#include "trial/number.h"
#include "trial/result.h"

#include <math.h>
#include <stdlib.h>

enum { SMALL = 64, LARGE = 40000, ROW = 8, PLACE = 21 };

typedef struct {
  lg_result_rules rules;
  int64_t count;
  uint8_t *expected, *got;
} pair;

static void put(const pair *p, uint8_t *result, int64_t index, double value) {
  lg_number_put(p->rules.layout, result + index * p->rules.layout->block_bytes, value);
}

static double get(const pair *p, int64_t index) {
  return lg_number_get(p->rules.layout, p->expected + index * p->rules.layout->block_bytes);
}

static pair equal_pair(int32_t type, int64_t count, double max_nmse) {
  pair p = {{"dst", lg_gguf_plain_type(type), {ROW, count / ROW, 1, 1}, .max_nmse = max_nmse}, .count = count};
  p.expected = lg_must_allocate(lg_result_size(&p.rules), 1);
  p.got = lg_must_allocate(lg_result_size(&p.rules), 1);
  lg_random random = {1};
  for (int64_t i = 0; i < count; i++) {
    put(&p, p.expected, i, 100 * lg_random_normal(&random));
    put(&p, p.got, i, get(&p, i));
  }
  return p;
}

// Frees the pair, and gives the NMSE by the record.
static double expect_verdict(pair p, bool passes) {
  lg_problem problem;
  lg_text record = {0};
  double direct = 0, recorded = 0;
  assert_int_equal(lg_result_compare(&p.rules, p.got, p.expected, &direct, &problem), passes);
  lg_result_record(&p.rules, p.expected, &record);
  assert_true(record.size <= 2048);
  assert_int_equal(
      lg_result_compare_with_record(&p.rules, p.got, (uint8_t *)record.data, record.size, &recorded, &problem), passes);
  assert_true(fabs(recorded - direct) <= 0.3 * direct);
  lg_text_free(&record);
  free(p.expected);
  free(p.got);
  return recorded;
}

static void the_nmse_is_that_of_the_whole_result(void **state) {
  (void)state;
  for (int64_t count = SMALL; count <= LARGE; count += LARGE - SMALL)
    for (int wrong = 0; wrong < 2; wrong++) {
      double share = wrong ? 1e-3 : 1e-4;
      pair p = equal_pair(LG_TYPE_F32, count, 1e-7);
      for (int64_t i = 0; i < count; i++)
        put(&p, p.got, i, get(&p, i) * (1 + share));
      assert_true(fabs(expect_verdict(p, !wrong) / (share * share) - 1) < 0.3);
    }
}

static void one_bad_element_fails(void **state) {
  (void)state;
  const double bad[] = {NAN, INFINITY, 1000};
  for (int64_t count = SMALL; count <= LARGE; count += LARGE - SMALL)
    for (size_t i = 0; i < LG_COUNT_OF(bad); i++)
      for (int side = 0; side < 2; side++) {
        pair p = equal_pair(side ? LG_TYPE_F16 : LG_TYPE_F32, count, 1e-7);
        put(&p, side ? p.got : p.expected, side ? count - 1 : 0, bad[i]);
        expect_verdict(p, false);
      }
}

static void an_exact_result_is_compared_by_its_bits(void **state) {
  (void)state;
  for (int64_t count = SMALL; count <= LARGE; count += LARGE - SMALL) {
    pair p = equal_pair(LG_TYPE_F32, count, 0);
    p.got[PLACE * sizeof(float)] ^= 1;
    expect_verdict(p, false);
    p = equal_pair(LG_TYPE_I32, count, 1);
    p.got[PLACE * sizeof(int32_t)] ^= 1;
    expect_verdict(p, false);
    for (int any_zero = 0; any_zero < 2; any_zero++) {
      p = equal_pair(LG_TYPE_F32, count, 0);
      p.rules.any_zero = any_zero;
      put(&p, p.expected, 0, NAN);
      put(&p, p.got, 0, -NAN);
      put(&p, p.expected, PLACE, 0.0);
      put(&p, p.got, PLACE, -0.0);
      expect_verdict(p, any_zero);
    }
  }
}

static void a_partial_result_keeps_the_rest(void **state) {
  (void)state;
  for (int64_t count = SMALL; count <= LARGE; count += LARGE - SMALL)
    for (int kept = 0; kept < 2; kept++) {
      pair p = equal_pair(LG_TYPE_F32, count, 1e-7);
      p.rules.partial = true;
      memset(p.expected, LG_POISON, sizeof(float));
      put(&p, p.got, 0, NAN);
      if (kept)
        memset(p.got, LG_POISON, sizeof(float));
      expect_verdict(p, kept);
    }
}

static void unordered_rows_are_sets(void **state) {
  (void)state;
  for (int64_t count = SMALL; count <= LARGE; count += LARGE - SMALL)
    for (int way = 0; way < 3; way++) {
      pair p = equal_pair(LG_TYPE_I32, count, 0);
      int64_t other = way == 2 ? ROW : ROW - 1;
      p.rules.unordered = way > 0;
      put(&p, p.got, 0, get(&p, other));
      put(&p, p.got, other, get(&p, 0));
      expect_verdict(p, way == 1);
    }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_nmse_is_that_of_the_whole_result), cmocka_unit_test(one_bad_element_fails),
      cmocka_unit_test(an_exact_result_is_compared_by_its_bits), cmocka_unit_test(a_partial_result_keeps_the_rest),
      cmocka_unit_test(unordered_rows_are_sets)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
