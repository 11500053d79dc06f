// Checks a format's kernels on random blocks and edge shapes.
#include "commands/check.h"
#include "trial/recipe.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { RAW_ROWS = 128, RAW_ROW_WEIGHTS = 4096 };

// k is rounded up to whole blocks. A product's edges go by whether it has experts, and whether it is a pair.
static const struct {
  lg_op_family family;
  bool is_pair;
  lg_recipe recipe;
} edges[] = {
    {LG_FAMILY_ROWS, false, {.rows = 7, .k = 1, .tokens = 9}},
    {LG_FAMILY_ROWS, false, {.rows = 5, .k = 700, .tokens = 4, .batch = {3, 2}, .views = true, .bad_ids = true}},
    {LG_FAMILY_PRODUCT, false, {.rows = 1, .k = 1, .tokens = 1}},
    {LG_FAMILY_PRODUCT, false, {.rows = 67, .k = 2817, .tokens = 1}},
    {LG_FAMILY_PRODUCT, false, {.rows = 3, .k = 1024, .tokens = 2, .band = LG_WEIGHTS_TINY}},
    {LG_FAMILY_PRODUCT, false, {.rows = 33, .k = 700, .tokens = 3, .q8_1 = true, .addend = LG_WHOLE_ADDEND}},
    {LG_FAMILY_PRODUCT, false, {.rows = 17, .k = 96, .tokens = 8, .magnitude = 2e29F}},
    {LG_FAMILY_PRODUCT, false, {.rows = 9, .k = 512, .tokens = 2, .batch = {2, 1}, .repeat = {2, 2}, .views = true}},
    {LG_FAMILY_PRODUCT, false, {.rows = 35, .k = 700, .tokens = 9, .activations = LG_ONE_SIGN}},
    {LG_FAMILY_PRODUCT, false, {.rows = 130, .k = 256, .tokens = 70, .activations = LG_LARGE_MEAN}},
    {LG_FAMILY_PRODUCT, false, {.rows = 20, .k = 700, .tokens = 1, .activations = LG_OUTLIER_CHANNELS, .norm = true}},
    {LG_FAMILY_PRODUCT, false, {.rows = 19, .k = 512, .tokens = 1, .experts = 6, .used = 3}},
    {LG_FAMILY_PRODUCT,
     false,
     {.rows = 19, .k = 256, .tokens = 40, .experts = 3, .used = 2, .row_per_expert = true, .bad_ids = true}},
    {LG_FAMILY_PRODUCT, true, {.rows = 4, .k = 700, .tokens = 1}},
    {LG_FAMILY_PRODUCT, true, {.rows = 21, .k = 256, .tokens = 2, .experts = 4, .used = 2}},
    {LG_FAMILY_PRODUCT, true, {.rows = 21, .k = 256, .tokens = 17}},
    {LG_FAMILY_ATTENTION,
     true,
     {.rows = 31,
      .k = 64,
      .tokens = 3,
      .batch = {2, 2},
      .repeat = {3},
      .mask = true,
      .mask_holes = true,
      .sinks = true}},
    {LG_FAMILY_ATTENTION, true, {.rows = 700, .k = 128, .tokens = 1, .repeat = {4}, .mask = true}},
    {LG_FAMILY_ATTENTION, true, {.rows = 150, .k = 64, .tokens = 40, .repeat = {2}, .mask = true}},
};

static const lg_signature *op_of_edge(const lg_rig *rig, size_t i) {
  bool needs_ids = edges[i].family == LG_FAMILY_ROWS || (edges[i].recipe.experts && !edges[i].is_pair);
  return lg_family_op(rig->ops, edges[i].family, needs_ids, edges[i].is_pair);
}

static bool wants(const lg_check *check, const lg_signature *op, const lg_format_facts *format) {
  const lg_rig *rig = &check->rig;
  return op && lg_check_wants(check, op, format->type) && (lg_rig_names_op(rig, op) || lg_rig_suits(rig, op, format));
}

bool lg_check_format_needs(lg_check *check, lg_problem *problem) {
  const lg_rig *rig = &check->rig;
  for (const lg_format_facts *format = rig->chosen.items; format < rig->chosen.items + rig->chosen.count; format++) {
    bool is_float = format->block_weights == 1; // ggml has no dequantizer for those
    if (rig->ggml && check->only_chosen && !is_float && !lg_rig_dequantizer(rig, format))
      return lg_problem_set(problem, "%s does not export dequantize_row_%s; name its function with --ggml LIB:NAME",
                            rig->request.ggml, format->name);
    for (size_t i = 0; i < LG_COUNT_OF(edges); i++) {
      const lg_signature *op = op_of_edge(rig, i);
      if (wants(check, op, format))
        lg_recipe_add_needs(rig->ops, &check->needs, (lg_need){op->name, format, edges[i].is_pair ? format : NULL});
    }
  }
  return true;
}

static int64_t whole_blocks(int64_t weights, int64_t block) {
  return (weights + block - 1) / block * block;
}

static bool name_mismatch(const lg_input *rows, int64_t index, float got, bool by_ggml, lg_problem *problem) {
  const lg_format_facts *format = rows->layout;
  int64_t row = index / rows->tensor.ne[0], block = index % rows->tensor.ne[0] / format->block_weights;
  float expected = rows->values[index];
  bool is_near = fabsf(got - expected) < 1e-6F * fabsf(expected);
  lg_problem_set(problem, "block %" PRId64 ", element %" PRId64 ": the %s gives %.9g, %s %.9g%s\n      bytes:",
                 index / format->block_weights, index % format->block_weights, by_ggml ? "template" : "kernel", got,
                 by_ggml ? "ggml" : "the template", expected,
                 by_ggml && is_near ? " (only rounding: see the order of the factors)" : "");
  const uint8_t *bytes = rows->bytes + row * lg_input_row_bytes(rows);
  for (uint32_t i = 0; i < format->header_bytes + format->block_bytes; i++)
    lg_problem_set(problem, "%s %s%02x", problem->text, i && i == format->header_bytes ? "| " : "",
                   bytes[i < format->header_bytes ? i : i + block * format->block_bytes]);
  return false;
}

// Blocks of any bits at all, but for those that decode to an infinity or a NaN.
static bool get_rows_is_exact(lg_rig *rig, const lg_format_facts *format, lg_problem *problem) {
  lg_input rows;
  lg_input_shape(&rows, format, (int64_t[]){whole_blocks(RAW_ROW_WEIGHTS, format->block_weights), RAW_ROWS, 1, 1});
  lg_input_hold(&rows, 0);
  lg_random_fill(&(lg_random){1}, rows.bytes, RAW_ROWS * lg_input_row_bytes(&rows));
  float *got = lg_weights_decode(rig, &rows, problem) ? lg_weights_get_rows(rig, &rows, problem) : NULL;
  bool ok = got, any = false;
  for (int64_t start = 0; ok && start < RAW_ROWS * rows.tensor.ne[0]; start += format->block_weights) {
    bool finite = true;
    for (int64_t i = start; i < start + format->block_weights; i++)
      finite &= isfinite(rows.values[i]) != 0;
    for (int64_t i = start; ok && finite && i < start + format->block_weights; i++)
      ok = got[i] == rows.values[i] || name_mismatch(&rows, i, got[i], lg_rig_dequantizer(rig, format), problem);
    any |= finite;
  }
  free(got);
  lg_input_free(rig, &rows);
  return ok && (any || lg_problem_set(problem, "no random block decodes to finite values"));
}

static void check_format(lg_check *check, const lg_format_facts *format) {
  lg_problem problem, what;
  const lg_signature *rows = lg_family_op(check->rig.ops, LG_FAMILY_ROWS, true, false);
  bool by_ggml = lg_rig_dequantizer(&check->rig, format);
  if ((by_ggml || check->rig.request.provider) && wants(check, rows, format) &&
      lg_rig_kit_with(&check->rig, rows->kind, format, NULL)) {
    bool ok = get_rows_is_exact(&check->rig, format, &problem);
    lg_check_record(
        check, lg_string("%s get_rows against %s on random blocks", format->name, by_ggml ? "ggml" : "its template"),
        ok, 0, &problem);
    if (!ok)
      return; // every other kernel would repeat the mistake
  }
  for (size_t i = 0; i < sizeof edges / sizeof *edges; i++) {
    const lg_signature *op = op_of_edge(&check->rig, i);
    if (!wants(check, op, format) ||
        (!lg_rig_names_op(&check->rig, op) &&
         !lg_rig_kit_with(&check->rig, op->kind, format, edges[i].is_pair ? format : NULL)))
      continue;
    lg_recipe recipe = edges[i].recipe;
    recipe.op = op->kind;
    recipe.format = format;
    recipe.seed = i;
    recipe.norm &= lg_op_operand_named(op, "norm") >= 0; // a folder of the first release has none
    recipe.k = whole_blocks(recipe.q8_1 ? whole_blocks(recipe.k, 32) : recipe.k, format->block_weights);
    recipe.rows = whole_blocks(recipe.rows, lg_format_rows(format));
    recipe.q8_1 &= recipe.k % 32 == 0;
    double nmse = 0;
    bool ok = lg_recipe_check(&check->rig, &recipe, &nmse, &problem);
    lg_check_record(check, lg_recipe_describe(check->rig.ops, &recipe, &what), ok, nmse, &problem);
  }
}

void lg_check_formats(lg_check *check) {
  const lg_rig *rig = &check->rig;
  lg_names unproved = {0};
  for (const lg_format_facts *format = rig->chosen.items; format < rig->chosen.items + rig->chosen.count; format++) {
    check_format(check, format);
    if (!lg_rig_dequantizer(rig, format))
      lg_names_add(&unproved, format->name);
  }
  const char *reference = rig->request.provider ? "template" : "GET_ROWS";
  if (!rig->ggml)
    printf("Each format's kernels were checked only against its own %s.\n"
           "To prove that a template decodes as ggml does, add --ggml LIB.\n",
           reference);
  else if (unproved.count)
    printf("ggml has no dequantizer for these, which were checked only against their own %s: %s\n", reference,
           lg_names_join(&unproved, " "));
}
