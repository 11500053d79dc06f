#include "commands/sweep.h"

#include "bench/bench.h"

#include <stdlib.h>

enum { ROWS = 2048, K = 4096, EXPERTS = 8, USED = 2, KEYS = 4096, HEAD_SIZE = 128, HEADS = 32, KV_HEADS = 8 };
static const double most_elements = 0x1p36; // of an operand

const lg_option_spec lg_sweep_flags[] = {
    {"format", "F,..", "the weights' formats, or those of K", 0},
    {"op", "O,..", "default: mul_mat", 0},
    {"rows", "M,..", "weight rows; default 2048", 0},
    {"k", "K,..", "row length, one for all or one for each of --rows; default 4096", 0},
    {"tokens", "N,..", "default 1", 0},
    {"second", "F", "the format of a SwiGLU pair's up, or of V; default: the same", 0},
    {"experts", "E", "default 8 for mul_mat_id, and none for mul_mat_swiglu", 0},
    {"used", "U", "experts a token; default 2", 0},
    {"keys", "L,..", "attention: default --rows, else 4096", 0},
    {"head-size", "D,..", "attention: default --k, else 128", 0},
    {"value-size", "D", "attention: default: the head size", 0},
    {"heads", "H", "attention: query heads; default 32", 0},
    {"kv-heads", "H", "attention: default 8", 0},
    {"sustain", "MS", "on a GPU, run this long before timing, and time as long again", 0},
    {"json", NULL, "print a JSON object a line", 0},
    {0}};

lg_recipe lg_sweep_recipe(lg_op_kind op, const lg_format_facts *format, int64_t rows, int64_t k, int64_t tokens) {
  lg_recipe recipe = {.op = op, .format = format, .rows = rows, .k = k, .tokens = tokens};
  if (op == LG_OP_MUL_MAT_SWIGLU || op == LG_OP_FLASH_ATTN_EXT)
    recipe.second = format;
  if (op == LG_OP_MUL_MAT_ID) {
    recipe.experts = EXPERTS;
    recipe.used = USED;
  } else if (op == LG_OP_FLASH_ATTN_EXT) {
    recipe.batch[0] = KV_HEADS;
    recipe.repeat[0] = HEADS / KV_HEADS;
    recipe.mask = true;
  }
  lg_bench_shorten(&recipe);
  return recipe;
}

static bool read_heads(lg_flags *flags, lg_recipe *recipe, lg_problem *problem) {
  int64_t heads;
  if (!lg_flag_count(flags, "heads", HEADS, &heads, problem) ||
      !lg_flag_count(flags, "kv-heads", heads < KV_HEADS ? heads : KV_HEADS, &recipe->batch[0], problem) ||
      !lg_flag_count(flags, "value-size", 0, &recipe->value_size, problem))
    return false;
  recipe->repeat[0] = heads / recipe->batch[0];
  return heads % recipe->batch[0] == 0 || LG_FLAGS_MISUSED(flags, problem, "--heads must be a multiple of --kv-heads");
}

static bool read_experts(lg_flags *flags, lg_recipe *recipe, lg_problem *problem) {
  return lg_flag_count(flags, "experts", recipe->experts, &recipe->experts, problem) &&
         (!recipe->experts ||
          lg_flag_count(flags, "used", recipe->experts < USED ? 1 : USED, &recipe->used, problem)) &&
         (recipe->used <= recipe->experts || LG_FLAGS_MISUSED(flags, problem, "--used is more than --experts"));
}

static bool fits(const lg_recipe *r) {
  double planes = (double)(r->experts + r->batch[0] * r->repeat[0] + 1), k = (double)(r->k + r->value_size);
  double rows = (double)r->rows, tokens = (double)r->tokens;
  return rows * k * planes <= most_elements && (rows + k) * tokens * planes <= most_elements;
}

typedef struct {
  lg_counts rows, k, tokens;
} sweep_lists;

static bool read_lists(lg_flags *flags, bool is_attention, sweep_lists *lists, lg_problem *problem) {
  const char *rows = is_attention && lg_flag_text(flags, "keys") ? "keys" : "rows";
  const char *k = is_attention && lg_flag_text(flags, "head-size") ? "head-size" : "k";
  return lg_flag_counts(flags, rows, is_attention ? KEYS : ROWS, &lists->rows, problem) &&
         lg_flag_counts(flags, k, is_attention ? HEAD_SIZE : K, &lists->k, problem) &&
         lg_flag_counts(flags, "tokens", 1, &lists->tokens, problem) &&
         (lists->rows.count == lists->k.count || lists->rows.count == 1 || lists->k.count == 1 ||
          LG_FLAGS_MISUSED(flags, problem, "--%s and --%s are paired, so they must list equally many", rows, k));
}

static bool add_op(lg_flags *flags, lg_recipe recipe, lg_recipes *recipes, lg_problem *problem) {
  bool is_attention = recipe.op == LG_OP_FLASH_ATTN_EXT;
  bool has_experts = recipe.op == LG_OP_MUL_MAT_ID || recipe.op == LG_OP_MUL_MAT_SWIGLU;
  sweep_lists lists;
  if (!read_lists(flags, is_attention, &lists, problem) || (is_attention && !read_heads(flags, &recipe, problem)) ||
      (has_experts && !read_experts(flags, &recipe, problem)))
    return false;
  size_t shapes = lists.rows.count > lists.k.count ? lists.rows.count : lists.k.count;
  recipes->items = lg_must_grow(recipes->items, recipes->count + shapes * lists.tokens.count, sizeof recipe);
  for (size_t shape = 0; shape < shapes; shape++)
    for (size_t i = 0; i < lists.tokens.count; i++) {
      recipe.rows = lists.rows.items[shape % lists.rows.count];
      recipe.k = lists.k.items[shape % lists.k.count];
      recipe.tokens = lists.tokens.items[i];
      if (!fits(&recipe))
        return LG_FLAGS_MISUSED(flags, problem, "an operand would have more elements than the limit of 2^36");
      recipes->items[recipes->count++] = recipe;
    }
  return true;
}

bool lg_sweep_add(lg_flags *flags, const lg_rig *rig, const lg_format_facts *format, lg_recipes *recipes,
                  lg_problem *problem) {
  const char *second = lg_flag_text(flags, "second");
  unsigned ops;
  if (!lg_flag_ops(flags, &ops, problem))
    return false;
  for (int op = 0; op < LG_OP_COUNT; op++) {
    lg_recipe recipe = lg_sweep_recipe((lg_op_kind)op, format, 0, 0, 0);
    if (ops ? !(ops >> op & 1) : op != LG_OP_MUL_MAT)
      continue;
    if ((recipe.second && second && !(recipe.second = lg_rig_format(rig, second, problem))) ||
        !add_op(flags, recipe, recipes, problem))
      return false;
  }
  return true;
}
