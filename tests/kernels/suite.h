// The kernel tests: one program that runs on any device, from a kernel folder.
#ifndef LG_TEST_SUITE_H
#define LG_TEST_SUITE_H

#include "trial/recipe.h"
#include "trial/reference.h"

typedef struct {
  lg_rig rig;
  bool complete; // a plan that the folder lacks is a failure, and no reason to skip
  bool verbose;
  uint64_t seed;
  int64_t draws;
  double work;
  size_t passed, failed, skipped;
} suite;

// Changes a trial's operands after they are drawn.
typedef void arranger(lg_trial *trial);

// Puts the named formats in the recipe, and the suite's seed unless it has one. False if the test is not to run.
bool suite_takes(suite *s, lg_recipe *recipe, const char *format, const char *second);

void suite_record(suite *s, const char *test, const lg_recipe *recipe, bool ok, const lg_problem *problem);

// Draws the recipe for the format, and compares its result with the reference.
void suite_check(suite *s, const char *test, const char *format, lg_recipe recipe);
void suite_check_arranged(suite *s, const char *test, const char *format, lg_recipe recipe, arranger *arrange);

// A context on which the kernels that match the pattern are off, or NULL. The caller destroys it.
lg_context *suite_context_without(suite *s, const char *pattern, lg_problem *problem);

bool suite_schedule(lg_context *context, const lg_recipe *recipe, lg_schedule *schedule, lg_problem *problem);

void test_shapes(suite *s);
void test_offsets(suite *s);
void test_tables(suite *s);
void test_precision(suite *s);
void test_attention(suite *s);
void test_caches(suite *s);
void test_lengths(suite *s);
void test_fusions(suite *s);
void test_property(suite *s);

#endif
