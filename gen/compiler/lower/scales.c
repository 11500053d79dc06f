// Splits the groups' scales and biases into what they share and what is their own, so that a kernel can multiply by a
// block's scale once a run, and by a constant once a row.
#include "compiler/lower/lower.h"

typedef struct {
  float constant;
  lg_exprs factors;
} product;

static void flatten(lg_trace *g, lg_expr *node, product *p) {
  if (node->op == LG_CONSTANT) {
    p->constant *= lg_float_value(node);
  } else if (node->op == LG_NEG) {
    p->constant = -p->constant;
    flatten(g, node->args[0], p);
  } else if (node->op == LG_MUL && p->factors.count < 8) {
    flatten(g, node->args[0], p);
    flatten(g, node->args[1], p);
  } else {
    lg_exprs_push(g, &p->factors, node);
  }
}

static lg_expr **find(const product *p, const lg_expr *factor) {
  for (size_t i = 0; i < p->factors.count; i++)
    if (p->factors.items[i] == factor)
      return &p->factors.items[i];
  return NULL;
}

// Leaves each value's own factors in its place.
static lg_shared_factors factor(lg_trace *g, lg_expr **values, int count) {
  lg_expr *one = lg_float(g, 1);
  product *products = lg_trace_alloc(g, (size_t)count, sizeof *products);
  bool same_constant = true;
  for (int i = 0; i < count; i++) {
    products[i].constant = 1;
    flatten(g, values[i], &products[i]);
    same_constant &= products[i].constant == products[0].constant;
  }
  lg_shared_factors shared = {same_constant ? products[0].constant : 1, one};
  for (size_t f = 0; f < products[0].factors.count; f++) {
    lg_expr *candidate = products[0].factors.items[f];
    int having = 0;
    while (having < count && find(&products[having], candidate))
      having++;
    if (having < count)
      continue;
    shared.common = LG_APPLY(g, LG_MUL, shared.common, candidate);
    for (int i = 0; i < count; i++)
      *find(&products[i], candidate) = one;
  }
  for (int i = 0; i < count; i++) {
    values[i] = same_constant ? one : lg_float(g, products[i].constant);
    for (size_t f = 0; f < products[i].factors.count; f++)
      values[i] = LG_APPLY(g, LG_MUL, values[i], products[i].factors.items[f]);
  }
  return shared;
}

void lg_factor_scales(lg_lowering *l) {
  lg_trace *g = l->graph;
  int count = l->group_count;
  lg_expr **scales = (lg_expr **)lg_trace_alloc(g, 2 * (size_t)count, sizeof(lg_expr *)), **biases = scales + count;
  for (int i = 0; i < count; i++) {
    scales[i] = l->groups[i].scale;
    biases[i] = l->groups[i].bias ? l->groups[i].bias : lg_float(g, 0);
  }
  l->scale = factor(g, scales, count);
  l->bias = factor(g, biases, count);
  for (int i = 0; i < count; i++) {
    l->groups[i].own_scale = scales[i];
    l->groups[i].own_bias = biases[i];
  }
}
