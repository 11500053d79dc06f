// Makes a table's numbers whole bytes, so that integer dot products can take them.
#include "compiler/lower/lower.h"

#include <math.h>

enum { MOST_BYTE = 127, LEAST_TOP = 48, MOST_OFFSET = 256, MOST_TRIES = 4096, LEAST_TRIES = 16, WORK = 1 << 20 };

// The NMSE that rounded levels may add to a product. Rounding the activations adds about as much.
static const double most_error = 3e-5;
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

// Random blocks use all levels alike, and a model's weights mostly the small ones. A unit must suit both.
static double error_of(const double *numbers, int count, double largest, double unit, bool has_signs) {
  moments even = {0}, bell = {0};
  for (int i = 0; i < count; i++) {
    double error = rint(numbers[i] / unit) * unit - numbers[i], far = numbers[i] / largest;
    double near = 1 - 0.75 * far * far;
    add_level(&even, 1, numbers[i], error);
    add_level(&bell, near * near * near, numbers[i], error);
  }
  double noises = fmax(noise(&even), noise(&bell));
  return has_signs ? noises : noises + drift(&even) + drift(&bell) / 4;
}

// The largest number becomes `top` units. Small whole tops come first, since levels are often multiples of one step.
static bool find_unit(const double *numbers, int count, bool has_signs, lg_whole_table *whole) {
  static const double as_good_as_exact = 1e-13;
  double largest = 0, least = INFINITY;
  for (int i = 0; i < count; i++)
    largest = fmax(largest, fabs(numbers[i]));
  int tries = (int)fmax(LEAST_TRIES, fmin(MOST_TRIES, (double)WORK / count));
  for (int i = 1; i <= MOST_BYTE + tries && least > as_good_as_exact; i++) {
    double top = i <= MOST_BYTE ? i : LEAST_TOP + (MOST_BYTE + 0.49 - LEAST_TOP) * (i - MOST_BYTE) / tries;
    float unit = (float)(largest / top);
    double error = isnormal(unit) ? error_of(numbers, count, largest, unit, has_signs) : INFINITY;
    if (error < least) {
      least = error;
      whole->unit = unit;
    }
  }
  whole->error = least > as_good_as_exact ? least : 0;
  return least <= most_error;
}

lg_obstacle lg_make_whole(lg_lowering *l, const lg_tabulation *t, bool has_signs, lg_whole_table *whole) {
  *whole = (lg_whole_table){.unit = 1};
  if (!fit_as_they_are(t->numbers, t->count, whole) || (has_signs && whole->offset)) {
    whole->offset = 0;
    if (l->is_exact || !find_unit(t->numbers, t->count, has_signs, whole))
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
