// Judges a result of any type against one that came from elsewhere. Results are packed bytes.
#ifndef LG_RESULT_H
#define LG_RESULT_H

#include "base/text.h"
#include "trial/trial.h"

typedef struct {
  const char *name;
  const lg_format_facts *layout;
  int64_t ne[4];
  double max_nmse; // 0: bit for bit, as integers and blocks always are. One NaN is as good as another
  bool any_zero;   // -0 is as good as +0
  bool partial;    // what is expected to be poison must be
  bool unordered;  // within each row
} lg_result_rules;

lg_result_rules lg_result_rules_of(lg_trial *trial, lg_operand result);
size_t lg_result_size(const lg_result_rules *rules);

// Each of these rewrites the results that it is given, so that those that are as good as each other are the same.

bool lg_result_compare(const lg_result_rules *rules, uint8_t *got, uint8_t *expected, double *nmse,
                       lg_problem *problem);

// Appends at most 2 KiB, from which any later result can be judged: the result itself if it fits.
void lg_result_record(const lg_result_rules *rules, uint8_t *expected, lg_text *record);
bool lg_result_compare_with_record(const lg_result_rules *rules, uint8_t *got, uint8_t *record, size_t record_size,
                                   double *nmse, lg_problem *problem);

// Such as "dst[3, 1, 0, 0] is 2.5, not 2". Returns false.
bool lg_problem_element(lg_problem *problem, const int64_t ne[4], int64_t index, double got, double expected);

#endif
