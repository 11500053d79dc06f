// Makes a table's numbers whole bytes, so that integer dot products can take them.
#include "compiler/lower/lower.h"

#include <math.h>

enum { MOST_BYTE = 127, LEAST_TOP = 48, MOST_OFFSET = 256, MOST_TRIES = 4096, LEAST_TRIES = 16, WORK = 1 << 20 };

// The NMSE that rounded levels may add to a product, whose bound is 1e-4. Rounding the activations adds up to
// 5e-5. A check has few results, and so needs room for chance; a model has many.
static const double most_on_random_blocks = 3e-5, most_on_models = 5e-5;
// Errors that do not cancel add up along a row, if the activations are of one sign. This is such a row's length.
static const double row_length = 4096;

static bool fit_as_they_are(const double *numbers, int count, lg_whole_table *whole) {
  double low = INFINITY, high = -INFINITY;
  for (int i = 0; i < count; i++) {
    if (numbers[i] != floor(numbers[i]))
      return false;
    low = fmin(low, numbers[i]);
    high = fmax(high, numbers[i]);
  }
  double offset = low < -MOST_BYTE - 1 ? low + MOST_BYTE + 1 : high > MOST_BYTE ? high - MOST_BYTE : 0;
  if (high - low > UINT8_MAX || fabs(offset) > MOST_OFFSET)
    return false;
  whole->offset = (int)offset;
  return true;
}

// Sums over the levels, each as often as it is used.
typedef struct {
  double uses, levels, squares, errors, squared_errors;
} moments;

static void add_level(moments *m, double uses, double level, double error) {
  m->uses += uses;
  m->levels += uses * level;
  m->squares += uses * level * level;
  m->errors += uses * error;
  m->squared_errors += uses * error * error;
}

static double noise(const moments *m) {
  return m->squared_errors / m->squares;
}

static double drift(const moments *m) {
  return row_length * m->errors * m->errors / (m->uses * m->squares + row_length * m->levels * m->levels);
}

typedef struct {
  const double *numbers;
  int count;
  double largest, most_on_models;
  bool has_signs, has_bias;
} levels;

// Random blocks use all levels alike, and a model's weights mostly the small ones. A unit must suit both. Returns the
// greater share of their limits.
static double try_unit(const levels *all, float unit, lg_whole_table *whole) {
  moments even = {0}, bell = {0};
  double bias = 0;
  for (int i = 0; all->has_bias && i < all->count; i++)
    bias += (all->numbers[i] - rint(all->numbers[i] / unit) * unit) / all->count;
  for (int i = 0; i < all->count; i++) {
    double number = all->numbers[i], error = rint(number / unit) * unit + bias - number, far = number / all->largest;
    double near = 1 - 0.75 * far * far;
    add_level(&even, 1, number, error);
    add_level(&bell, near * near * near, number, error);
  }
  double on_random_blocks = noise(&even) + (all->has_signs ? 0 : drift(&even));
  double on_models = noise(&bell) + (all->has_signs ? 0 : drift(&bell) / 4);
  *whole = (lg_whole_table){.unit = unit, .bias = (float)bias, .error = fmax(on_random_blocks, on_models)};
  return fmax(on_random_blocks / most_on_random_blocks, on_models / all->most_on_models);
}

// The largest number becomes `top` units. Small whole tops come first, since levels are often multiples of one step.
static bool find_unit(const levels *all, lg_whole_table *whole) {
  static const double as_good_as_exact = 1e-13;
  double least = INFINITY;
  int tries = (int)fmax(LEAST_TRIES, fmin(MOST_TRIES, (double)WORK / all->count));
  for (int i = 1; i <= MOST_BYTE + tries; i++) {
    double top = i <= MOST_BYTE ? i : LEAST_TOP + (MOST_BYTE + 0.49 - LEAST_TOP) * (i - MOST_BYTE) / tries;
    float unit = (float)(all->largest / top);
    lg_whole_table tried = {0};
    double share = isnormal(unit) ? try_unit(all, unit, &tried) : INFINITY;
    if (share >= least)
      continue;
    least = share;
    *whole = tried;
    if (whole->error <= as_good_as_exact) {
      whole->error = 0;
      break;
    }
  }
  return least <= 1;
}

// A bias takes the errors' mean away, which levels that are not symmetric may need. It costs a little in every kernel.
static bool round_levels(const lg_tabulation *t, bool has_signs, lg_whole_table *whole) {
  levels all = {t->numbers, t->count, .has_signs = has_signs};
  for (int i = 0; i < t->count; i++)
    all.largest = fmax(all.largest, fabs(t->numbers[i]));
  for (int attempt = 0; attempt < 4; attempt++) { // a bias is tried before a larger error is
    all.has_bias = attempt % 2;
    all.most_on_models = attempt < 2 ? most_on_random_blocks : most_on_models;
    if (!(all.has_bias && has_signs) && find_unit(&all, whole))
      return true;
  }
  return false;
}

lg_obstacle lg_make_whole(lg_lowering *l, const lg_tabulation *t, bool has_signs, lg_whole_table *whole) {
  *whole = (lg_whole_table){.unit = 1};
  if (!fit_as_they_are(t->numbers, t->count, whole) || (has_signs && whole->offset)) {
    if (l->is_exact || !round_levels(t, has_signs, whole))
      return LG_NOT_BYTES;
  }
  int32_t *values = lg_trace_alloc(l->graph, (size_t)t->count, sizeof *values);
  lg_book *book = lg_trace_alloc(l->graph, 1, sizeof *book);
  *book = (lg_book){t->width, t->count / t->width, false, values, INT32_MAX, INT32_MIN};
  for (int i = 0; i < t->count; i++) {
    values[i] = (int32_t)rint(t->numbers[i] / whole->unit) - whole->offset;
    book->low = values[i] < book->low ? values[i] : book->low;
    book->high = values[i] > book->high ? values[i] : book->high;
  }
  whole->book = book;
  return LG_NO_OBSTACLE;
}
