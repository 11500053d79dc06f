#include "commands/sweep.h"

#include "bench/bench.h"

#include <stdlib.h>

enum { ROWS = 2048, K = 4096 };                                  // a real layer's row, and seconds on the simulator
enum { EXPERTS = 8, USED = 2 };                                  // as in Mixtral 8x7B
enum { KEYS = 4096, HEAD_SIZE = 128, HEADS = 32, KV_HEADS = 8 }; // the heads of Llama 3 8B, at half its context
static const double most_elements = 0x1p36;                      // of an operand

const lg_option *lg_sweep_options(lg_sweep *sweep, lg_call *call) {
  return lg_options_keep((const lg_option[]){
      {"format", "F,..", "the weights' formats, or those of K", .each = &call->request.formats},
      {"op", "O,..", "default: mul_mat", .list = &call->op_names},
      {"rows", "M,..", "weight rows; default 2048", .numbers = &sweep->rows},
      {"k", "K,..", "row length, one for all or one for each of --rows; default 4096", .numbers = &sweep->k},
      {"tokens", "N,..", "default 1", .numbers = &sweep->tokens},
      {"second", "F", "the format of a SwiGLU pair's up, or of V; default: the same", .text = &sweep->second},
      {"experts", "E", "default 8 for mul_mat_id, and none for mul_mat_swiglu", .number = &sweep->experts},
      {"used", "U", "experts a token; default 2", .number = &sweep->used},
      {"keys", "L,..", "attention: default --rows, else 4096", .numbers = &sweep->keys},
      {"head-size", "D,..", "attention: default --k, else 128", .numbers = &sweep->head_size},
      {"value-size", "D", "attention: default: the head size", .number = &sweep->value_size},
      {"heads", "H", "attention: query heads; default 32", .number = &sweep->heads},
      {"kv-heads", "H", "attention: default 8", .number = &sweep->kv_heads},
      {"sustain", "MS",
       lg_string("on a GPU, run this long before timing, and time as long again; default %lld", sweep->sustain_ms),
       .number = &sweep->sustain_ms},
      {"json", NULL, "print a JSON object a line", .flag = &sweep->json},
      {0}});
}

lg_recipe lg_sweep_recipe(lg_op_kind op, const lg_format_facts *format, int64_t rows, int64_t k, int64_t tokens) {
  lg_recipe recipe = {.op = op, .format = format, .rows = rows, .k = k, .tokens = tokens};
  if (lg_op_has_second(op))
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

static int64_t given_or(long long given, int64_t otherwise) {
  return given ? given : otherwise;
}

static bool set_heads(const lg_sweep *sweep, lg_call *call, lg_recipe *recipe) {
  int64_t heads = given_or(sweep->heads, HEADS);
  recipe->batch[0] = given_or(sweep->kv_heads, heads < KV_HEADS ? heads : KV_HEADS);
  recipe->repeat[0] = heads / recipe->batch[0];
  recipe->value_size = sweep->value_size;
  return heads % recipe->batch[0] == 0 || LG_CALL_MISUSED(call, "--heads must be a multiple of --kv-heads");
}

static bool set_experts(const lg_sweep *sweep, lg_call *call, lg_recipe *recipe) {
  recipe->experts = given_or(sweep->experts, recipe->experts);
  recipe->used = given_or(sweep->used, recipe->experts < USED ? recipe->experts : USED);
  return recipe->used <= recipe->experts || LG_CALL_MISUSED(call, "--used is more than --experts");
}

static bool fits(const lg_recipe *r) {
  double planes = (double)(r->experts + r->batch[0] * r->repeat[0] + 1), k = (double)(r->k + r->value_size);
  double rows = (double)r->rows, tokens = (double)r->tokens;
  return rows * k * planes <= most_elements && (rows + k) * tokens * planes <= most_elements;
}

static lg_numbers list_or(lg_numbers given, long long otherwise) {
  if (!given.count) {
    given = (lg_numbers){lg_keep(1, sizeof otherwise), 1};
    given.items[0] = otherwise;
  }
  return given;
}

static bool add_shapes(const lg_sweep *sweep, lg_call *call, lg_recipe recipe, lg_recipes *recipes) {
  bool is_attention = recipe.op == LG_OP_FLASH_ATTN_EXT;
  bool has_experts = recipe.op == LG_OP_MUL_MAT_ID || recipe.op == LG_OP_MUL_MAT_SWIGLU;
  bool by_keys = is_attention && sweep->keys.count, by_head_size = is_attention && sweep->head_size.count;
  lg_numbers rows = list_or(by_keys ? sweep->keys : sweep->rows, is_attention ? KEYS : ROWS);
  lg_numbers k = list_or(by_head_size ? sweep->head_size : sweep->k, is_attention ? HEAD_SIZE : K);
  lg_numbers tokens = list_or(sweep->tokens, 1);
  if (rows.count != k.count && rows.count > 1 && k.count > 1)
    return LG_CALL_MISUSED(call, "--%s and --%s are paired, so they must list equally many", by_keys ? "keys" : "rows",
                           by_head_size ? "head-size" : "k");
  if ((is_attention && !set_heads(sweep, call, &recipe)) || (has_experts && !set_experts(sweep, call, &recipe)))
    return false;
  size_t shapes = rows.count > k.count ? rows.count : k.count;
  recipes->items = lg_must_grow(recipes->items, recipes->count + shapes * tokens.count, sizeof recipe);
  for (size_t shape = 0; shape < shapes; shape++)
    for (size_t i = 0; i < tokens.count; i++) {
      recipe.rows = rows.items[shape % rows.count];
      recipe.k = k.items[shape % k.count];
      recipe.tokens = tokens.items[i];
      if (!fits(&recipe))
        return LG_CALL_MISUSED(call, "an operand would have more elements than the limit of 2^36");
      recipes->items[recipes->count++] = recipe;
    }
  return true;
}

// An option that no op would heed is likely a forgotten --op.
static bool all_are_heeded(const lg_sweep *sweep, lg_call *call, lg_op_set ops) {
  const lg_op_set attention = LG_OP_BIT(LG_OP_FLASH_ATTN_EXT), pair = LG_OP_BIT(LG_OP_MUL_MAT_SWIGLU);
  if (sweep->second && !(ops & (attention | pair)))
    return LG_CALL_MISUSED(call, "--second is for --op mul_mat_swiglu or flash_attn_ext");
  if ((sweep->experts || sweep->used) && !(ops & (LG_OP_BIT(LG_OP_MUL_MAT_ID) | pair)))
    return LG_CALL_MISUSED(call, "--experts and --used are for --op mul_mat_id or mul_mat_swiglu");
  bool has_heads = sweep->keys.count || sweep->head_size.count || sweep->value_size || sweep->heads || sweep->kv_heads;
  return !has_heads || ops & attention ||
         LG_CALL_MISUSED(call, "options about keys and heads are for --op flash_attn_ext");
}

bool lg_sweep_recipes(const lg_sweep *sweep, lg_call *call, const lg_rig *rig, lg_recipes *recipes) {
  lg_op_set ops = call->ops ? call->ops : LG_OP_BIT(LG_OP_MUL_MAT);
  if (!all_are_heeded(sweep, call, ops))
    return false;
  const lg_format_facts *second = sweep->second ? lg_rig_format(rig, sweep->second, &call->problem) : NULL;
  if (sweep->second && !second) {
    call->misused = rig->request.provider; // a folder may lack a format that exists
    return false;
  }
  for (const lg_format_facts *format = rig->chosen.items; format < rig->chosen.items + rig->chosen.count; format++)
    for (int op = 0; op < LG_OP_COUNT; op++) {
      lg_recipe recipe = lg_sweep_recipe((lg_op_kind)op, format, 0, 0, 0);
      if (recipe.second && second)
        recipe.second = second;
      if (ops & LG_OP_BIT(op) && !add_shapes(sweep, call, recipe, recipes))
        return false;
    }
  return true;
}
