// Ints as sums of multiples. This is how reads that lie side by side are found, and how a code's offset is split off.
#include "compiler/graph/graph.h"

// Bounds the walk, since a shared graph can be exponentially large as a tree.
enum { MAX_VISITS = 64 };

static int64_t wrap(int64_t value) {
  return (int32_t)(uint32_t)value;
}

static bool add_multiple(lg_affine *sum, lg_expr *node, int64_t factor, int *visits) {
  if (++*visits > MAX_VISITS)
    return false;
  if (node->op == LG_CONSTANT) {
    sum->constant = wrap(sum->constant + factor * node->a);
    return true;
  }
  if (node->op == LG_ADD || node->op == LG_SUB)
    return add_multiple(sum, node->args[0], factor, visits) &&
           add_multiple(sum, node->args[1], node->op == LG_SUB ? -factor : factor, visits);
  if (node->op == LG_MUL && node->args[1]->op == LG_CONSTANT)
    return add_multiple(sum, node->args[0], wrap(factor * node->args[1]->a), visits);
  int i = 0;
  while (i < sum->count && sum->terms[i].value != node)
    i++;
  if (i == LG_MAX_TERMS)
    return false;
  if (i == sum->count)
    sum->terms[sum->count++] = (struct lg_term){node, 0};
  sum->terms[i].factor = wrap(sum->terms[i].factor + factor);
  if (sum->terms[i].factor == 0)
    sum->terms[i] = sum->terms[--sum->count];
  return true;
}

lg_affine lg_affine_of(lg_expr *node) {
  lg_affine sum = {0};
  int visits = 0;
  return add_multiple(&sum, node, 1, &visits) ? sum : (lg_affine){.count = 1, .terms = {{node, 1}}};
}

int64_t lg_affine_factor(const lg_affine *sum, const lg_expr *value) {
  for (int i = 0; i < sum->count; i++)
    if (sum->terms[i].value == value)
      return sum->terms[i].factor;
  return 0;
}

bool lg_affine_same_terms(const lg_affine *x, const lg_affine *y) {
  for (int i = 0; i < x->count; i++)
    if (lg_affine_factor(y, x->terms[i].value) != x->terms[i].factor)
      return false;
  return x->count == y->count;
}

lg_expr *lg_affine_node(lg_trace *g, const lg_affine *sum) {
  lg_expr *node = lg_int(g, 0);
  for (int i = 0; i < sum->count; i++)
    node = LG_APPLY(g, LG_ADD, node, LG_APPLY(g, LG_MUL, sum->terms[i].value, lg_int(g, sum->terms[i].factor)));
  return LG_APPLY(g, LG_ADD, node, lg_int(g, sum->constant));
}

// True if no part is negative and the total cannot wrap, so that the rules of whole numbers hold.
static bool is_natural(const lg_affine *sum) {
  int64_t high = sum->constant;
  for (int i = 0; i < sum->count && high <= INT32_MAX; i++) {
    if (sum->terms[i].factor < 0 || sum->terms[i].value->low < 0)
      return false;
    high += sum->terms[i].factor * sum->terms[i].value->high;
  }
  return sum->constant >= 0 && high <= INT32_MAX;
}

static int64_t common_divisor(int64_t x, int64_t y) {
  return y ? common_divisor(y, x % y) : x;
}

lg_expr *lg_affine_divide(lg_trace *g, lg_opcode op, lg_expr *value, int64_t divisor) {
  lg_affine sum = lg_affine_of(value);
  if (divisor < 2 || divisor > INT32_MAX || !is_natural(&sum))
    return NULL;
  lg_affine whole = {.constant = sum.constant / divisor}, rest = {.constant = sum.constant % divisor};
  int64_t step = divisor;
  for (int i = 0; i < sum.count; i++) {
    struct lg_term term = sum.terms[i];
    if (term.factor % divisor == 0) {
      whole.terms[whole.count++] = (struct lg_term){term.value, term.factor / divisor};
    } else {
      rest.terms[rest.count++] = term;
      step = common_divisor(step, term.factor);
    }
  }
  if (!whole.count && !whole.constant && step == 1)
    return NULL;

  // The rest is step * y + r, with r below step: only y takes part in the division.
  int64_t remainder = rest.constant % step;
  rest.constant /= step;
  for (int i = 0; i < rest.count; i++)
    rest.terms[i].factor /= step;
  lg_expr *part = LG_APPLY(g, op, lg_affine_node(g, &rest), lg_int(g, divisor / step));
  if (op == LG_DIV)
    return LG_APPLY(g, LG_ADD, part, lg_affine_node(g, &whole));
  return LG_APPLY(g, LG_ADD, LG_APPLY(g, LG_MUL, part, lg_int(g, step)), lg_int(g, remainder));
}
