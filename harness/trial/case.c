#include "trial/case.h"

#include "trial/result.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double most_result_elements = 0x1p31;

static const char *tensor_name(lg_operand operand) {
  return operand == LG_DST ? "dst" : operand == LG_ADDEND ? "addend" : lg_string("src%d", (int)operand);
}

bool lg_case_open(lg_case *test, const char *path, const lg_rig *rig, lg_problem *problem) {
  *test = (lg_case){.file = lg_gguf_open(path, rig->known, problem)};
  if (!test->file)
    return false;
  const char *name = lg_gguf_string(test->file, "case.op");
  if (!name)
    return lg_problem_set(problem, "%s: not a case: it has no string 'case.op'", path);
  test->op = lg_op_named(rig->ops, name, problem);
  if (!test->op)
    return lg_problem_set(problem, "%s: 'case.op': %s", path, problem->text);
  for (lg_operand i = 0; i <= LG_DST; i++) {
    const lg_operand_rule *rule = &test->op->operands[i];
    const lg_gguf_tensor *tensor = test->tensors[i] = lg_gguf_find(test->file, tensor_name(i));
    if (!tensor && i != LG_DST && rule->name && !(rule->traits & LG_OPTIONAL))
      return lg_problem_set(problem, "%s: %s needs the tensor '%s'", path, name, tensor_name(i));
    if (tensor && rule->format != LG_NO_FORMAT && !lg_operand_plain_type(rig->ops, rule, tensor->type))
      *(rule->format == LG_FIRST_FORMAT ? &test->weights : &test->second) = tensor;
  }
  return true;
}

void lg_case_close(lg_case *test) {
  lg_gguf_close(test->file);
  *test = (lg_case){0};
}

static bool no_kernel(const lg_gguf_tensor *tensor, lg_problem *problem) {
  return lg_problem_set(problem, "no kernel for the tensor '%s': no format has its type, %" PRId32, tensor->name,
                        tensor->type);
}

bool lg_case_add_need(const lg_case *test, lg_need_list *needs, lg_problem *problem) {
  if (test->weights && !test->weights->format)
    return no_kernel(test->weights, problem);
  if (test->second && !test->second->format)
    return no_kernel(test->second, problem);
  lg_need_add(needs, test->op->name, test->weights ? test->weights->format : NULL,
              test->second ? test->second->format : NULL);
  return true;
}

static bool load_params(const lg_case *test, lg_trial *trial, lg_problem *problem) {
  lg_param params[LG_MAX_PARAMS] = {0};
  for (const lg_param_rule *rule = test->op->params; rule < test->op->params + test->op->param_count; rule++) {
    const char *key = lg_string("case.%s", strcmp(rule->name, "softcap") == 0 ? "logit_softcap" : rule->name);
    double value = 0;
    // A scale of 0 is never what a case that forgot it meant.
    if (!lg_gguf_number(test->file, key, &value) && strcmp(rule->name, "scale") == 0)
      return lg_problem_set(problem, "%s needs the number '%s'", test->op->name, key);
    if (!rule->is_float && !(value >= INT32_MIN && value <= INT32_MAX && value == floor(value)))
      return lg_problem_set(problem, "'%s' must be a whole number of 32 bits", key);
    params[rule->word] = rule->is_float ? (lg_param){.f = (float)value} : (lg_param){.i = (int32_t)value};
  }
  lg_trial_set_params(trial, params);
  return true;
}

static const lg_format_facts *layout_of(const lg_gguf_tensor *tensor) {
  return tensor->format ? tensor->format : lg_gguf_plain_type(tensor->type);
}

// Where the op leaves them open, the result's type and shape are those of the case's own, if it has one.
static bool shape_result(const lg_case *test, const lg_signatures *ops, lg_trial *trial, lg_problem *problem) {
  const lg_gguf_tensor *dst = test->tensors[LG_DST];
  const lg_format_facts *layout = dst ? layout_of(dst) : lg_trial_usual_layout(trial, ops, LG_DST);
  if (!layout)
    return dst ? no_kernel(dst, problem) : lg_problem_set(problem, "the tensor 'dst' must give the result's type");
  if (!lg_trial_shape_result(trial, layout, dst ? dst->ne : trial->src[LG_SRC0].tensor.ne, problem))
    return false;
  double elements = 1;
  for (int d = 0; d < 4; d++)
    elements *= fmax(1, fabs((double)trial->dst.tensor.ne[d]));
  return elements <= most_result_elements ||
         lg_problem_set(problem, "the result would have more elements than the limit of 2^31");
}

bool lg_case_load(const lg_case *test, const lg_signatures *ops, lg_trial *trial, lg_problem *problem) {
  *trial = (lg_trial){.op = test->op};
  for (lg_operand i = 0; i < LG_DST; i++) {
    const lg_gguf_tensor *tensor = test->tensors[i];
    if (!tensor)
      continue;
    if (!tensor->sized)
      return no_kernel(tensor, problem);
    lg_input *input = lg_trial_operand(trial, i);
    lg_input_shape(input, layout_of(tensor), tensor->ne);
    input->period = lg_input_rows(input);
    input->bytes = lg_must_allocate(tensor->bytes, 1);
    if (!lg_gguf_read(test->file, tensor, 0, tensor->bytes, input->bytes, problem))
      return false;
  }
  return load_params(test, trial, problem) && shape_result(test, ops, trial, problem);
}

// What an op with a partial result does not write keeps the value that the tensor `before` gives it, or else zero.
static bool run(lg_rig *rig, const lg_case *test, lg_trial *trial, lg_problem *problem) {
  if (!lg_case_load(test, rig->ops, trial, problem))
    return false;
  lg_input *dst = &trial->dst;
  if (test->op->operands[LG_DST].traits & LG_PARTIAL) {
    const lg_gguf_tensor *before = lg_gguf_find(test->file, "before");
    if (before && (before->type != dst->tensor.type || memcmp(before->ne, dst->tensor.ne, sizeof before->ne) != 0))
      return lg_problem_set(problem, "the tensor 'before' must have the result's type and shape");
    dst->period = lg_input_rows(dst);
    dst->bytes = lg_must_allocate(lg_input_span(dst), 1);
    if (before && !lg_gguf_read(test->file, before, 0, before->bytes, dst->bytes, problem))
      return false;
  }
  return lg_trial_run(rig, trial, problem);
}

bool lg_case_run(lg_rig *rig, const lg_case *test, lg_gguf_item *result, lg_problem *problem) {
  lg_trial trial;
  bool ran = run(rig, test, &trial, problem);
  *result = (lg_gguf_item){"dst", trial.dst.layout, .bytes = ran ? lg_trial_result(rig, &trial, problem) : NULL};
  memcpy(result->ne, trial.dst.tensor.ne, sizeof result->ne);
  lg_trial_free(rig, &trial);
  return result->bytes;
}

static bool has_shape(const lg_gguf_tensor *dst, const int64_t ne[4], lg_problem *problem) {
  for (int d = 0; d < 4; d++)
    if (dst->ne[d] != ne[d])
      return lg_problem_set(problem, "dimension %d of 'dst' is %" PRId64 ", and the inputs call for %" PRId64, d,
                            dst->ne[d], ne[d]);
  return true;
}

bool lg_case_check(lg_rig *rig, const lg_case *test, double *nmse, lg_problem *problem) {
  const lg_gguf_tensor *dst = test->tensors[LG_DST];
  lg_result_rules rules = {"dst", .any_zero = true, .unordered = test->op->operands[LG_DST].traits & LG_UNORDERED};
  if (!dst || !lg_gguf_number(test->file, "case.max_nmse", &rules.max_nmse) || !(rules.max_nmse >= 0))
    return lg_problem_set(problem, "a case to check needs the tensor 'dst' and the number 'case.max_nmse'");
  rules.layout = layout_of(dst);
  memcpy(rules.ne, dst->ne, sizeof rules.ne);
  lg_gguf_item got;
  uint8_t *expected = lg_must_allocate(dst->bytes, 1);
  bool ok = lg_case_run(rig, test, &got, problem) && has_shape(dst, got.ne, problem) &&
            lg_gguf_read(test->file, dst, 0, dst->bytes, expected, problem) &&
            lg_result_compare(&rules, (uint8_t *)got.bytes, expected, nmse, problem);
  free((void *)got.bytes);
  free(expected);
  return ok;
}
