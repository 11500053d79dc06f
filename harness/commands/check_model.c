// Runs the kernels on rows sampled from each weight tensor of a model.
#include "commands/check.h"
#include "harness/model.h"
#include "trial/recipe.h"
#include "trial/reference.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { SAMPLED_ROWS = 32, SAMPLED_EXPERTS = 2 };

typedef struct {
  const lg_gguf_tensor *tensor;
  lg_tensor_uses uses;
} weight;

static bool is_used_in(const lg_check *check, const weight *w, size_t use) {
  return lg_check_wants(check, w->uses.ops[use], w->tensor->type);
}

static int by_format_and_shape(const void *left, const void *right) {
  const lg_gguf_tensor *a = ((const weight *)left)->tensor, *b = ((const weight *)right)->tensor;
  if (a->type != b->type)
    return a->type < b->type ? -1 : 1;
  for (int d = 0; d < 4; d++)
    if (a->ne[d] != b->ne[d])
      return a->ne[d] < b->ne[d] ? -1 : 1;
  return 0;
}

// The tensors that need a kernel, or whose type is unknown, sorted. The caller frees them.
static weight *find_weights(const lg_check *check, const lg_gguf *model, size_t *count) {
  size_t all;
  const lg_gguf_tensor *tensors = lg_gguf_tensors(model, &all);
  weight *weights = lg_must_allocate(all, sizeof *weights);
  *count = 0;
  for (const lg_gguf_tensor *tensor = tensors; tensor < tensors + all; tensor++) {
    weight w = {tensor, lg_model_tensor_uses(model, check->rig.ops, tensor)};
    bool wanted = w.uses.lacks_format && !check->only_chosen;
    for (size_t use = 0; use < w.uses.op_count && tensor->bytes; use++)
      wanted |= is_used_in(check, &w, use);
    if (wanted)
      weights[(*count)++] = w;
  }
  qsort(weights, *count, sizeof *weights, by_format_and_shape);
  return weights;
}

void lg_check_model_needs(lg_check *check, const lg_gguf *model) {
  size_t count;
  weight *weights = find_weights(check, model, &count);
  for (const weight *w = weights; w < weights + count; w++)
    for (size_t use = 0; w->tensor->format && use < w->uses.op_count; use++)
      if (is_used_in(check, w, use))
        lg_recipe_add_needs(
            check->rig.ops, &check->needs,
            (lg_need){w->uses.ops[use]->name, w->tensor->format, lg_tensor_second(w->uses, w->uses.ops[use])});
  free(weights);
}

static lg_recipe recipe_for(const weight *w, const lg_signature *op, int64_t tokens) {
  const int64_t *ne = w->tensor->ne;
  bool has_experts = w->uses.has_experts;
  return (lg_recipe){.op = op->kind,
                     .format = w->tensor->format,
                     .second = lg_tensor_second(w->uses, op),
                     .rows = ne[1],
                     .k = ne[0],
                     .tokens = tokens,
                     .batch = {has_experts ? 1 : ne[2], ne[3]},
                     .experts = has_experts ? ne[2] : 0,
                     .used = has_experts ? SAMPLED_EXPERTS : 0};
}

static bool supports_whole(lg_rig *rig, const lg_recipe *recipe, lg_problem *problem) {
  lg_trial trial;
  if (!lg_recipe_shape(rig->ops, recipe, &trial, problem))
    return false;
  lg_op op = lg_trial_op(&trial);
  return lg_succeeded(lg_supports(rig->context, &op), problem);
}

// Fills the input with rows spread evenly over the tensor, the first and last among them.
static bool sample(lg_rig *rig, const lg_gguf *model, const lg_gguf_tensor *tensor, lg_input *input,
                   lg_problem *problem) {
  lg_input_hold(input, 0);
  uint64_t together = lg_format_rows(input->layout), count = (uint64_t)input->period / together;
  uint64_t bytes = together * lg_input_row_bytes(input), last = tensor->bytes / bytes - 1;
  for (uint64_t i = 0; i < count; i++) {
    uint64_t place = i ? i * last / (count - 1) : 0;
    if (!lg_gguf_read(model, tensor, place * bytes, bytes, input->bytes + i * bytes, problem))
      return false;
  }
  if (!lg_weights_decode(rig, input, problem))
    return false;
  for (int64_t i = 0; i < input->period * tensor->ne[0]; i++)
    if (!isfinite(input->values[i]))
      return lg_problem_set(problem, "the tensor '%s' holds weights that are not finite", tensor->name);
  return true;
}

static bool check_sample(lg_rig *rig, const lg_gguf *model, const weight *w, lg_recipe recipe, double *nmse,
                         lg_problem *problem) {
  recipe.rows = recipe.rows < SAMPLED_ROWS ? recipe.rows : SAMPLED_ROWS;
  recipe.experts = recipe.experts ? SAMPLED_EXPERTS : 0;
  recipe.batch[0] = recipe.batch[1] = 0;
  lg_trial trial;
  bool ok = lg_recipe_shape(rig->ops, &recipe, &trial, problem) &&
            sample(rig, model, w->tensor, &trial.src[0], problem) &&
            (!recipe.second || sample(rig, model, w->uses.up, &trial.src[2], problem)) &&
            lg_recipe_fill(rig, &recipe, &trial, problem) && lg_trial_check(rig, &trial, nmse, problem);
  lg_trial_free(rig, &trial);
  return ok;
}

// Every tensor runs with one token. The first of its format and shape also runs with more.
static bool check_weight(lg_check *check, const lg_gguf *model, const weight *w, bool is_first, double *worst,
                         lg_problem *problem) {
  static const struct {
    int64_t asked, run;
  } token_counts[] = {{1, 1}, {8, 4}, {512, 17}};
  if (!w->tensor->format)
    return lg_problem_set(problem, "no kernel: no format has its type, %" PRId32, w->tensor->type);
  for (size_t use = 0; use < w->uses.op_count; use++)
    for (int i = 0; is_used_in(check, w, use) && i < (is_first ? 3 : 1); i++) {
      const lg_signature *op = w->uses.ops[use];
      double nmse = 0;
      lg_recipe whole = recipe_for(w, op, token_counts[i].asked);
      if (!supports_whole(&check->rig, &whole, problem) ||
          !check_sample(&check->rig, model, w, recipe_for(w, op, token_counts[i].run), &nmse, problem))
        return lg_problem_set(problem, "%s: %s", op->name, problem->text);
      *worst = fmax(*worst, nmse);
    }
  return true;
}

static void check_group(lg_check *check, const lg_gguf *model, const weight *group, size_t count) {
  size_t failed_before = check->failed;
  double worst = 0;
  for (size_t i = 0; i < count; i++) {
    lg_problem problem;
    if (check_weight(check, model, &group[i], i == 0, &worst, &problem))
      check->passed++;
    else
      lg_check_record(check, group[i].tensor->name, false, 0, &problem);
  }
  const lg_gguf_tensor *tensor = group->tensor;
  const char *format = tensor->format ? tensor->format->name : lg_string("type %" PRId32, tensor->type);
  const char *shape = lg_string("%" PRId64 " x %" PRId64, tensor->ne[0], tensor->ne[1]);
  for (int d = 2; d < 4 && tensor->ne[d] * tensor->ne[3] > 1; d++)
    shape = lg_string("%s x %" PRId64, shape, tensor->ne[d]);
  printf("%-10s %-24s %7zu %15" PRIu64 "  ", format, shape, count, count * tensor->bytes);
  if (check->failed > failed_before)
    printf("%zu failed\n", check->failed - failed_before);
  else
    printf("ok, NMSE %.2g\n", worst);
  fflush(stdout);
}

void lg_check_model(lg_check *check, const lg_gguf *model) {
  size_t count;
  weight *weights = find_weights(check, model, &count);
  printf("%-10s %-24s %7s %15s  %s\n", "format", "shape", "tensors", "bytes", "result");
  for (size_t first = 0, end = 0; first < count; first = end) {
    while (end < count && by_format_and_shape(&weights[first], &weights[end]) == 0)
      end++;
    check_group(check, model, weights + first, end - first);
  }
  if (!check->rig.ggml)
    printf("The weights' values came from each format's own %s; --ggml LIB takes them from ggml.\n",
           check->rig.request.provider ? "template" : "GET_ROWS");
  free(weights);
}
