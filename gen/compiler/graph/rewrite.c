// Walks over the graph: substitution, search and evaluation.
#include "compiler/graph/graph.h"

void lg_rewrite_begin(lg_trace *g) {
  if (g->replacement_capacity < g->node_count) {
    g->replacement_capacity = 2 * g->node_count;
    g->replacements = lg_trace_alloc(g, g->replacement_capacity, sizeof *g->replacements);
  }
  g->rewrite++;
}

void lg_rewrite_replace(lg_trace *g, const lg_expr *from, lg_expr *to) {
  if (from->id < g->replacement_capacity)
    g->replacements[from->id] = (struct lg_replacement){to, g->rewrite};
}

static lg_expr *replacement(const lg_trace *g, const lg_expr *node) {
  bool known = node->id < g->replacement_capacity && g->replacements[node->id].rewrite == g->rewrite;
  return known ? g->replacements[node->id].node : NULL;
}

lg_expr *lg_rewrite(lg_trace *g, lg_expr *node) {
  lg_expr *result = replacement(g, node);
  if (result)
    return result;
  if (node->op >= LG_INPUT || node->count == 0)
    return node;
  lg_expr draft = *node, *few[4];
  draft.args = node->count <= 4 ? few : (lg_expr **)lg_trace_alloc(g, (size_t)node->count, sizeof(lg_expr *));
  for (int i = 0; i < node->count; i++)
    draft.args[i] = lg_rewrite(g, node->args[i]);
  result = lg_make(g, &draft);
  lg_rewrite_replace(g, node, result);
  return result;
}

static void collect(lg_trace *g, lg_expr *node, lg_opcode op, lg_exprs *found) {
  if (replacement(g, node))
    return;
  lg_rewrite_replace(g, node, node);
  if (node->op == op)
    lg_exprs_push(g, found, node);
  for (int i = 0; i < node->count; i++)
    collect(g, node->args[i], op, found);
}

lg_exprs lg_collect(lg_trace *g, const lg_exprs *roots, lg_opcode op) {
  lg_exprs found = {0};
  lg_rewrite_begin(g);
  for (size_t i = 0; i < roots->count; i++)
    collect(g, roots->items[i], op, &found);
  return found;
}

int64_t lg_evaluate(lg_trace *g, lg_expr *node, lg_expr *input, int64_t value) {
  lg_rewrite_begin(g);
  lg_rewrite_replace(g, input, lg_int(g, value));
  const lg_expr *result = lg_rewrite(g, node);
  if (result->op != LG_CONSTANT)
    lg_trace_fail(g, "a position may depend on the lane's index alone");
  return result->a;
}
