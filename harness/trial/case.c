#include "trial/case.h"

#include "trial/reference.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double most_result_elements = 0x1p31;

static const lg_gguf_tensor *source(const lg_case *test, int index) {
  char name[] = "src0";
  name[3] = (char)('0' + index);
  return lg_gguf_find(test->file, name);
}

bool lg_case_open(lg_case *test, const char *path, lg_format_list formats, lg_problem *problem) {
  *test = (lg_case){.file = lg_gguf_open(path, formats, problem)};
  if (!test->file)
    return false;
  const char *name = lg_gguf_string(test->file, "case.op");
  if (!name)
    return lg_problem_set(problem, "%s: not a case: it has no string 'case.op'", path);
  lg_op_kind op;
  if (!lg_op_named(name, &op, problem))
    return lg_problem_set(problem, "%s: 'case.op': %s", path, problem->text);
  test->op = op;
  for (int i = 0; i < (op == LG_OP_GET_ROWS || op == LG_OP_MUL_MAT ? 2 : 3); i++)
    if (!source(test, i))
      return lg_problem_set(problem, "%s: %s needs the tensor 'src%d'", path, name, i);
  test->weights = source(test, op == LG_OP_FLASH_ATTN_EXT);
  test->second = lg_op_has_second(op) ? source(test, 2) : NULL;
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
  if (!test->weights->format || (test->second && !test->second->format))
    return no_kernel(test->weights->format ? test->second : test->weights, problem);
  lg_need_add(needs, lg_op_name(test->op), test->weights->format, test->second ? test->second->format : NULL);
  return true;
}

static float number_or(const lg_case *test, const char *key, float otherwise) {
  double value;
  return lg_gguf_number(test->file, key, &value) ? (float)value : otherwise;
}

bool lg_case_load(const lg_case *test, lg_trial *trial, lg_problem *problem) {
  *trial = (lg_trial){.kind = test->op,
                      .scale = number_or(test, "case.scale", 0),
                      .max_bias = number_or(test, "case.max_bias", 0),
                      .softcap = number_or(test, "case.logit_softcap", 0)};
  if (test->op == LG_OP_FLASH_ATTN_EXT && isnan(number_or(test, "case.scale", NAN)))
    return lg_problem_set(problem, "attention needs the number 'case.scale'");
  for (int i = 0; i < 5; i++) {
    const lg_gguf_tensor *tensor = source(test, i);
    if (!tensor)
      continue;
    if (!tensor->sized)
      return no_kernel(tensor, problem);
    lg_input *input = &trial->src[i];
    lg_input_shape(input, tensor->format ? tensor->format : lg_gguf_plain_type(tensor->type), tensor->ne);
    input->period = lg_input_rows(input);
    input->bytes = lg_must_allocate(tensor->bytes, 1);
    if (!lg_gguf_read(test->file, tensor, 0, tensor->bytes, input->bytes, problem))
      return false;
  }
  lg_trial_shape_result(trial);
  double elements = 1;
  for (int d = 0; d < 4; d++)
    elements *= fmax(1, (double)trial->dst.tensor.ne[d]);
  return elements <= most_result_elements ||
         lg_problem_set(problem, "the result would have more elements than the limit of 2^31");
}

float *lg_case_run(lg_rig *rig, const lg_case *test, int64_t ne[4], lg_problem *problem) {
  lg_trial trial;
  bool ran = lg_case_load(test, &trial, problem) && lg_trial_run(rig, &trial, problem);
  float *result = ran ? lg_trial_result(rig, &trial, problem) : NULL;
  memcpy(ne, trial.dst.tensor.ne, sizeof trial.dst.tensor.ne);
  lg_trial_free(rig, &trial);
  return result;
}

static bool compare(const float *got, const float *expected, const int64_t ne[4], double bound, double *nmse,
                    lg_problem *problem) {
  double error = 0, energy = 0, largest = 0;
  int64_t worst = 0;
  for (int64_t i = 0; i < ne[0] * ne[1] * ne[2] * ne[3]; i++) {
    double apart = fabs((double)got[i] - expected[i]);
    if (!isfinite(apart) || (bound == 0 && apart != 0))
      return lg_problem_element(problem, ne, i, got[i], expected[i]);
    if (apart > largest) {
      largest = apart;
      worst = i;
    }
    error += apart * apart;
    energy += (double)expected[i] * expected[i];
  }
  *nmse = error > 0 ? error / energy : 0;
  if (*nmse <= bound)
    return true;
  lg_problem_element(problem, ne, worst, got[worst], expected[worst]);
  return lg_problem_set(problem, "NMSE %.3g is above %g; at worst, %s", *nmse, bound, problem->text);
}

static bool has_shape(const lg_gguf_tensor *dst, const int64_t ne[4], lg_problem *problem) {
  for (int d = 0; d < 4; d++)
    if (dst->ne[d] != ne[d])
      return lg_problem_set(problem, "dimension %d of 'dst' is %" PRId64 ", and the inputs call for %" PRId64, d,
                            dst->ne[d], ne[d]);
  return true;
}

bool lg_case_check(lg_rig *rig, const lg_case *test, double *nmse, lg_problem *problem) {
  const lg_gguf_tensor *dst = lg_gguf_find(test->file, "dst");
  double bound = number_or(test, "case.max_nmse", NAN);
  if (!dst || dst->type != LG_TYPE_F32 || !(bound >= 0))
    return lg_problem_set(problem, "a case to check needs the f32 tensor 'dst' and the number 'case.max_nmse'");
  int64_t ne[4];
  float *got = lg_case_run(rig, test, ne, problem), *expected = lg_must_allocate(dst->bytes, 1);
  bool ok = got && lg_gguf_read(test->file, dst, 0, dst->bytes, expected, problem) && has_shape(dst, ne, problem) &&
            compare(got, expected, ne, bound, nmse, problem);
  free(got);
  free(expected);
  return ok;
}
