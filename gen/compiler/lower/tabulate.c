// However a template spells its codes, each is a function of some bits of the block. Where those bits are few, this
// finds them and computes the function for all their values, so that later stages see a table and no spelling.
#include "compiler/lower/lower.h"

#include <math.h>
#include <string.h>

enum { MOST_BITS = 12, MOST_CASES = 1 << MOST_BITS, MOST_DEPTH = 10, MOST_VISITS = 200 };

// The bits that a value depends on.
typedef struct {
  int count;
  lg_bit bits[MOST_BITS];
  int lookups, steps; // that lie between those bits and the value
} support;

static int place_of(const support *s, lg_bit bit) {
  for (int i = 0; i < s->count; i++)
    if (s->bits[i].source == bit.source && s->bits[i].position == bit.position)
      return i;
  return -1;
}

static bool add_bit(support *s, lg_bit bit) {
  if (place_of(s, bit) >= 0)
    return true;
  if (s->count == MOST_BITS)
    return false;
  s->bits[s->count++] = bit;
  return true;
}

static bool add_value(support *s, lg_expr *node, int depth, int *visits);

static bool add_arguments(support *s, lg_expr *node, int depth, int *visits) {
  if (depth > MOST_DEPTH || ++*visits > MOST_VISITS || !lg_can_compute(node))
    return false;
  s->lookups += node->op == LG_LOOKUP;
  s->steps += node->op != LG_CONSTANT;
  for (int i = 0; i < node->count; i++)
    if (!add_value(s, node->args[i], depth + 1, visits))
      return false;
  return true;
}

// Looks behind a source if that takes no more bits, or saves a lookup. Otherwise its own bits are where the search
// ends.
static bool add_source(support *s, const lg_bits *bits, lg_expr *source, int depth, int *visits) {
  support behind = *s, own = *s;
  bool own_fit = true;
  for (int i = 0; i < 32; i++)
    own_fit = own_fit && (bits->at[i].source != source || add_bit(&own, bits->at[i]));
  bool looks_behind = add_arguments(&behind, source, depth, visits) &&
                      (!own_fit || behind.count <= own.count || behind.lookups > s->lookups);
  *s = looks_behind ? behind : own;
  return looks_behind || own_fit;
}

static bool is_first_of_its_source(const lg_bits *bits, int index) {
  for (int i = 0; i < index; i++)
    if (bits->at[i].source == bits->at[index].source)
      return false;
  return bits->at[index].source != NULL;
}

static bool add_value(support *s, lg_expr *node, int depth, int *visits) {
  if (node->type != LG_INT)
    return add_arguments(s, node, depth, visits);
  lg_bits bits = lg_bits_of(node);
  for (int i = 0; i < 32; i++)
    if (is_first_of_its_source(&bits, i) && !add_source(s, &bits, bits.at[i].source, depth, visits))
      return false;
  return true;
}

// Values are computed for all cases at once. In case n, bit i of the support is bit i of n.

static void value_of(const support *s, lg_expr *node, uint32_t *values);

static void compute(const support *s, lg_expr *node, uint32_t *values) {
  size_t cases = (size_t)1 << s->count;
  uint32_t arguments[3][cases];
  memset(arguments, 0, sizeof arguments);
  for (int i = 0; i < node->count; i++)
    value_of(s, node->args[i], arguments[i]);
  for (size_t n = 0; n < cases; n++)
    values[n] = lg_compute(node, arguments[0][n], arguments[1][n], arguments[2][n]);
}

static void add_bits_of_source(const support *s, const lg_bits *bits, lg_expr *source, uint32_t *values) {
  uint32_t cases = 1U << s->count, computed[cases];
  bool is_computed = false;
  for (int i = 0; i < 32; i++) {
    if (bits->at[i].source != source)
      continue;
    int place = place_of(s, bits->at[i]);
    if (place < 0 && !is_computed)
      compute(s, source, computed);
    is_computed |= place < 0;
    for (uint32_t n = 0; n < cases; n++)
      values[n] |= (place < 0 ? computed[n] >> bits->at[i].position & 1 : n >> place & 1) << i;
  }
}

static void value_of(const support *s, lg_expr *node, uint32_t *values) {
  if (node->type != LG_INT) {
    compute(s, node, values);
    return;
  }
  lg_bits bits = lg_bits_of(node);
  uint32_t constant = 0;
  for (int i = 0; i < 32; i++)
    constant |= (uint32_t)(!bits.at[i].source && bits.at[i].position) << i;
  for (int n = 0; n < 1 << s->count; n++)
    values[n] = constant;
  for (int i = 0; i < 32; i++)
    if (is_first_of_its_source(&bits, i))
      add_bits_of_source(s, &bits, bits.at[i].source, values);
}

static double number_in(const lg_expr *node, uint32_t bits) {
  float real;
  memcpy(&real, &bits, sizeof real);
  return node->type == LG_FLOAT ? (double)real : (double)(int32_t)bits;
}

static lg_expr *join_bits(lg_trace *g, const lg_bit *bits, int count) {
  lg_bits joined = {0};
  memcpy(joined.at, bits, (size_t)count * sizeof *bits);
  return lg_bits_node(g, &joined);
}

// The bits that every code has, unless those are all that they have.
static support shared_bits(const support *supports, int count) {
  support shared = {0};
  for (int b = 0; b < supports->count; b++) {
    int having = 0;
    while (having < count && place_of(&supports[having], supports->bits[b]) >= 0)
      having++;
    if (having == count)
      add_bit(&shared, supports->bits[b]);
  }
  return shared.count < supports->count ? shared : (support){0};
}

// Puts a code's own bits first, and the shared ones after them.
static void move_to_end(support *s, const support *shared) {
  support moved = {0};
  for (int b = 0; b < s->count; b++)
    if (place_of(shared, s->bits[b]) < 0)
      add_bit(&moved, s->bits[b]);
  for (int b = 0; b < shared->count; b++)
    add_bit(&moved, shared->bits[b]);
  *s = moved;
}

// Codes of one index are the elements of an entry. Returns false unless all entries are equally wide.
static bool find_entries(lg_tabulation *t, int count) {
  int widths[LG_MAX_GROUP] = {0};
  for (int i = 0; i < count; i++)
    for (int j = 0; j < count; j++) {
      widths[i] += t->indices[j] == t->indices[i];
      t->elements[i] += j < i && t->indices[j] == t->indices[i];
    }
  t->width = widths[0];
  for (int i = 0; i < count; i++)
    if (widths[i] != t->width)
      return false;
  return true;
}

// The first entry's codes give the table. Returns false if a later code differs from it.
static bool fill(lg_tabulation *t, const support *s, lg_expr *code, int element, bool is_first) {
  uint32_t values[MOST_CASES];
  value_of(s, code, values);
  for (int n = 0; n < 1 << s->count; n++) {
    double *known = &t->numbers[n * t->width + element], number = number_in(code, values[n]);
    if (!isfinite(number) || (!is_first && *known != number))
      return false;
    *known = number;
  }
  return true;
}

lg_obstacle lg_tabulate(lg_trace *g, lg_expr *const *codes, int count, lg_tabulation *t) {
  support supports[LG_MAX_GROUP] = {0};
  *t = (lg_tabulation){0};
  for (int i = 0; i < count; i++) {
    int visits = 0;
    if (!add_value(&supports[i], codes[i], 0, &visits))
      return LG_TOO_MANY_BITS;
    t->saves_work |= supports[i].steps > 0;
  }
  support shared = shared_bits(supports, count);
  t->variant_bits = shared.count;
  t->index_bits = supports->count - shared.count;
  t->variant = join_bits(g, shared.bits, shared.count);
  for (int i = 0; i < count; i++) {
    move_to_end(&supports[i], &shared);
    if (supports[i].count != supports->count)
      return LG_UNLIKE_CODES;
    t->indices[i] = join_bits(g, supports[i].bits, t->index_bits);
  }
  if (!find_entries(t, count))
    return LG_UNLIKE_CODES;
  t->count = t->width << supports->count;
  t->numbers = lg_trace_alloc(g, (size_t)t->count, sizeof *t->numbers);
  for (int pass = 0; pass < 2; pass++)
    for (int i = 0; i < count; i++) {
      bool is_first = t->indices[i] == t->indices[0];
      if (is_first == (pass == 0) && !fill(t, &supports[i], codes[i], t->elements[i], is_first))
        return LG_UNLIKE_CODES;
    }
  return LG_NO_OBSTACLE;
}
