// The types, sizes and strides of a declared trial's operands.
#include "trial/declared.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { GUARD_BYTES = 256 }; // before the result
static const double most_elements = 0x1p31;

bool lg_declared_parse(lg_declared *declared, const lg_signature *op, const char *text, lg_shape sizes,
                       lg_problem *problem) {
  *declared = (lg_declared){.op = op, .text = text};
  return lg_trial_words_parse(op, text, sizes, &declared->words, problem);
}

uint64_t lg_declared_seed(const lg_signature *op, const char *text) {
  return lg_random_mix(lg_random_mix(0, op->name, strlen(op->name)), text, strlen(text));
}

static const lg_plain_type *plain_type_named(const lg_signatures *ops, const lg_operand_rule *rule, const char *name) {
  for (size_t i = 0; i < ops->type_count; i++)
    if (rule->plain_types >> i & 1 && strcmp(ops->types[i].name, name) == 0)
      return &ops->types[i];
  return NULL;
}

typedef struct {
  const lg_declared *declared;
  const lg_signatures *ops;
  lg_format_list formats;
  lg_trial *trial;
  lg_problem *problem;
} shaper;

static const lg_format_facts *choose_layout(const shaper *s, lg_operand operand) {
  const lg_operand_rule *rule = &s->declared->op->operands[operand];
  const char *name = s->declared->words.operands[operand].type;
  if (!name) {
    lg_problem_set(s->problem, "it needs the word 'format', or a format's name");
    return lg_trial_usual_layout(s->trial, s->ops, operand);
  }
  if (plain_type_named(s->ops, rule, name))
    return lg_plain_layout(plain_type_named(s->ops, rule, name));
  const lg_format_facts *format =
      strcmp(name, "format") == 0 ? s->declared->format : lg_format_by_name(s->formats, name);
  if (format && rule->format != LG_NO_FORMAT)
    return format;
  lg_problem_set(s->problem, "'%s' is neither a modifier nor a type that it may have", name);
  return NULL;
}

// A view starts 3 blocks into a tensor whose rows are an odd number of blocks apart, with a row between planes.
static bool arrange(lg_input *input, const lg_operand_words *words, lg_problem *problem) {
  const lg_format_facts *layout = input->layout;
  if (words->transposed && layout->block_weights > 1)
    return lg_problem_set(problem, "blocks of %s cannot be transposed", layout->name);
  int order[] = {0, 1, 2, 3};
  for (int i = 0; i < 2; i++)
    if (i ? words->permuted : words->transposed) {
      int outer = order[i + 1];
      order[i + 1] = order[i];
      order[i] = outer;
    }
  uint64_t stride = layout->block_bytes;
  for (int i = 0; i < 4; i++) {
    uint64_t count = (uint64_t)input->tensor.ne[order[i]] / (order[i] ? 1 : layout->block_weights);
    input->tensor.nb[order[i]] = stride;
    stride = stride * (!words->view ? count : i ? count + 1 : (count + 1) | 1) + (i ? 0 : layout->header_bytes);
  }
  input->tensor.offset = words->view ? 3 * (uint64_t)layout->block_bytes : 0;
  return true;
}

static bool shape_operand(const shaper *s, lg_operand operand, const lg_format_facts *layout, const int64_t ne[4]) {
  double elements = 1;
  for (int d = 0; d < 4; d++)
    elements *= ne[d] < 0 ? INFINITY : fmax(1, (double)ne[d]);
  if (elements > most_elements)
    return lg_problem_set(s->problem, "it would have more elements than the limit of 2^31");
  if (ne[0] % layout->block_weights)
    return lg_problem_set(s->problem, "a row of %" PRId64 " is not a whole number of %s blocks, which hold %" PRIu32,
                          ne[0], layout->name, layout->block_weights);
  lg_input *input = lg_trial_operand(s->trial, operand);
  lg_input_shape(input, layout, ne);
  return arrange(input, &s->declared->words.operands[operand], s->problem);
}

static bool shape_result(const shaper *s, const lg_format_facts *layout) {
  const lg_operand_words *words = &s->declared->words.operands[LG_DST];
  lg_trial *trial = s->trial;
  if (!lg_trial_shape_result(trial, layout, words->has_sizes ? words->ne : trial->src[LG_SRC0].tensor.ne, s->problem))
    return false;
  int64_t ne[4];
  memcpy(ne, trial->dst.tensor.ne, sizeof ne);
  if (!shape_operand(s, LG_DST, layout, ne))
    return false;
  if (s->declared->words.in_place) {
    trial->in_place = true;
    const lg_input *shared = lg_trial_shared(trial);
    if (!shared || shared->tensor.type != layout->type || memcmp(shared->tensor.ne, ne, sizeof ne) != 0)
      return lg_problem_set(s->problem, "in_place needs an operand that may be dst, of its type and shape");
    trial->dst.tensor = shared->tensor;
  }
  trial->dst.tensor.offset += GUARD_BYTES;
  return true;
}

bool lg_declared_shape(const lg_declared *declared, const lg_signatures *ops, lg_format_list formats, lg_trial *trial,
                       lg_problem *problem) {
  *trial = (lg_trial){.op = declared->op, .declared = true};
  lg_trial_set_params(trial, declared->words.params);
  const shaper s = {declared, ops, formats, trial, problem};
  for (lg_operand i = 0; i <= LG_DST; i++) {
    const lg_operand_words *words = &declared->words.operands[i];
    if (i != LG_DST && !words->present)
      continue;
    const lg_format_facts *layout = choose_layout(&s, i);
    if (!layout || !(i == LG_DST ? shape_result(&s, layout) : shape_operand(&s, i, layout, words->ne)))
      return lg_problem_set(problem, "%s: %s", declared->op->operands[i].name, problem->text);
  }
  return true;
}

bool lg_declared_lacks_format(const lg_declared *declared, const lg_signatures *ops, lg_format_list formats) {
  for (int i = 0; i <= LG_DST; i++) {
    const lg_operand_rule *rule = &declared->op->operands[i];
    const char *name = declared->words.operands[i].type;
    if (name && rule->format != LG_NO_FORMAT && strcmp(name, "format") != 0 && !plain_type_named(ops, rule, name) &&
        !lg_format_by_name(formats, name))
      return true;
  }
  return false;
}
