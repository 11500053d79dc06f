// Spells a trial as nodes of ggml's, from the declaration of its op and of any ops that it stands for.
#include "trial/ggml.h"

#include <dlfcn.h>
#include <string.h>

enum { MOST_NAMES = 256 };

// ggml does not say how long its tables of names are. Past its end, an entry no longer points into the library.
static bool find_number(const char *(*name_of)(int), const char *name, int32_t *number) {
  Dl_info library, entry;
  if (!dladdr((const void *)name_of, &library))
    return false;
  for (*number = 0; *number < MOST_NAMES; ++*number) {
    if (!dladdr(name_of(*number), &entry) || entry.dli_fbase != library.dli_fbase)
      return false;
    if (strcmp(name_of(*number), name) == 0)
      return true;
  }
  return false;
}

// The trial as an op whose every operand has a buffer of its own, by which a view finds its tensor.
typedef struct {
  lg_tensor operands[LG_DST + 1];
  lg_unfused unfused;
} spelling;

static bool spell(const lg_signatures *ops, const lg_trial *trial, spelling *s) {
  lg_op op = lg_trial_op(trial);
  bool has_more_than_ggml = op.addend;
  for (lg_operand i = 0; i <= LG_DST; i++) {
    const lg_tensor **place = lg_op_operand_place(&op, i);
    if (!*place)
      continue;
    s->operands[i] = **place;
    s->operands[i].buffer.handle = &s->operands[i];
    *place = &s->operands[i];
    has_more_than_ggml |= i != LG_DST && lg_signature_writes(trial->op, i);
  }
  if (lg_op_unfuse(ops, &op, (lg_buffer){&s->unfused, UINT64_MAX}, &s->unfused) == LG_OK)
    return true;
  s->unfused.count = 1;
  s->unfused.nodes[0] = (lg_node){.op = op};
  return trial->op->ggml_op && !has_more_than_ggml;
}

bool lg_ggml_spells(const lg_signatures *ops, const lg_trial *trial) {
  spelling s;
  return spell(ops, trial, &s);
}

typedef struct {
  const lg_ggml *ggml;
  void *context;
  spelling spelling;
  lg_ggml_tensor **operands, *nodes[LG_MAX_PATTERN_NODES];
} builder;

static lg_ggml_tensor *laid_out(lg_ggml_tensor *tensor, const lg_tensor *layout) {
  for (int d = 0; d < 4; d++) {
    tensor->ne[d] = layout->ne[d];
    tensor->nb[d] = layout->nb[d];
  }
  return tensor;
}

// A source is an operand, an earlier node, or a view of the last node that starts at or before it in its buffer.
static lg_ggml_tensor *source_of(const builder *b, size_t reader, const lg_tensor *source) {
  for (size_t i = reader; source && i--;) {
    const lg_tensor *result = b->spelling.unfused.nodes[i].op.dst;
    if (result == source)
      return b->nodes[i];
    if (result->buffer.handle != source->buffer.handle || result->offset > source->offset)
      continue;
    lg_ggml_tensor *view = laid_out(b->ggml->new_view(b->context, b->nodes[i]), source);
    view->view_offset = source->offset - result->offset;
    view->src[0] = b->nodes[i];
    find_number(b->ggml->op_name, "VIEW", &view->op);
    return view;
  }
  return source ? b->operands[source - b->spelling.operands] : NULL;
}

static bool name_op(const lg_ggml *ggml, const lg_signature *op, lg_ggml_tensor *node, lg_problem *problem) {
  if (!op->ggml_op)
    return lg_problem_set(problem, "%s is no node of ggml's", op->name);
  const char *(*variant_name)(int) = strcmp(op->ggml_op, "GLU") == 0 ? ggml->glu_name : ggml->unary_name;
  return (find_number(ggml->op_name, op->ggml_op, &node->op) &&
          (!op->ggml_variant || find_number(variant_name, op->ggml_variant, &node->op_params[0]))) ||
         lg_problem_set(problem, "this ggml has no op %s", op->ggml_variant ? op->ggml_variant : op->ggml_op);
}

static bool make_node(builder *b, const lg_signatures *ops, size_t index, lg_problem *problem) {
  const lg_op *op = &b->spelling.unfused.nodes[index].op;
  const lg_signature *signature = lg_signature_of(ops, op->kind);
  const int64_t *ne = op->dst->ne;
  lg_ggml_tensor *node = laid_out(b->ggml->new_tensor(b->context, op->dst->type, ne[0], ne[1], ne[2], ne[3]), op->dst);
  b->nodes[index] = node;
  if (!b->spelling.unfused.nodes[index].temporary)
    b->operands[op->dst - b->spelling.operands] = node;
  for (const lg_param_rule *rule = signature->params; rule < signature->params + signature->param_count; rule++)
    memcpy(&node->op_params[rule->word], (const char *)op + rule->offset, sizeof(lg_param));
  if (!name_op(b->ggml, signature, node, problem))
    return false;
  for (size_t i = 0; i < LG_COUNT_OF(node->src); i++)
    node->src[i] = source_of(b, index, op->src[i]);
  // These two list the tensor that they store into as a last source, and some backends look for it there.
  int stored_into = strcmp(signature->ggml_op, "CPY") == 0 ? 1 : strcmp(signature->ggml_op, "SET_ROWS") == 0 ? 2 : 0;
  if (stored_into)
    node->src[stored_into] = b->ggml->new_view(b->context, node);
  return true;
}

bool lg_ggml_add_nodes(const lg_ggml *ggml, void *backend, void *context, void *graph, const lg_signatures *ops,
                       const lg_trial *trial, lg_ggml_tensor *operands[LG_DST + 1], lg_problem *problem) {
  builder b = {.ggml = ggml, .context = context, .operands = operands};
  if (!spell(ops, trial, &b.spelling))
    return lg_problem_set(problem, "it is no node of ggml's, and stands for none");
  for (size_t i = 0; i < b.spelling.unfused.count; i++) {
    if (!make_node(&b, ops, i, problem))
      return false;
    if (!ggml->supports(backend, b.nodes[i]))
      return lg_problem_set(problem, "ggml's backend %s declines it", ggml->backend_name(backend));
    ggml->add_to_graph(graph, b.nodes[i]);
  }
  return true;
}
