// Walks over the graph: substitution, search and evaluation.
#include "compiler/graph/graph.h"

void lg_rewrite_begin(lg_graph *g) {
  if (g->replacement_capacity < g->node_count) {
    g->replacement_capacity = 2 * g->node_count;
    g->replacements = lg_graph_alloc(g, g->replacement_capacity, sizeof *g->replacements);
  }
  g->rewrite++;
}

void lg_rewrite_replace(lg_graph *g, const lg_node *from, lg_node *to) {
  if (from->id < g->replacement_capacity)
    g->replacements[from->id] = (struct lg_replacement){to, g->rewrite};
}

static lg_node *replacement(const lg_graph *g, const lg_node *node) {
  bool known = node->id < g->replacement_capacity && g->replacements[node->id].rewrite == g->rewrite;
  return known ? g->replacements[node->id].node : NULL;
}

lg_node *lg_rewrite(lg_graph *g, lg_node *node) {
  lg_node *result = replacement(g, node);
  if (result)
    return result;
  if (node->op >= LG_INPUT || node->count == 0)
    return node;
  lg_node draft = *node, *few[4];
  draft.args = node->count <= 4 ? few : (lg_node **)lg_graph_alloc(g, (size_t)node->count, sizeof(lg_node *));
  for (int i = 0; i < node->count; i++)
    draft.args[i] = lg_rewrite(g, node->args[i]);
  result = lg_make(g, &draft);
  lg_rewrite_replace(g, node, result);
  return result;
}

static void collect(lg_graph *g, lg_node *node, lg_opcode op, lg_nodes *found) {
  if (replacement(g, node))
    return;
  lg_rewrite_replace(g, node, node);
  if (node->op == op)
    lg_nodes_push(g, found, node);
  for (int i = 0; i < node->count; i++)
    collect(g, node->args[i], op, found);
}

lg_nodes lg_collect(lg_graph *g, const lg_nodes *roots, lg_opcode op) {
  lg_nodes found = {0};
  lg_rewrite_begin(g);
  for (size_t i = 0; i < roots->count; i++)
    collect(g, roots->items[i], op, &found);
  return found;
}

int64_t lg_evaluate(lg_graph *g, lg_node *node, lg_node *input, int64_t value) {
  lg_rewrite_begin(g);
  lg_rewrite_replace(g, input, lg_int(g, value));
  const lg_node *result = lg_rewrite(g, node);
  if (result->op != LG_CONSTANT)
    lg_graph_fail(g, "a position may depend on the lane's index alone");
  return result->a;
}
