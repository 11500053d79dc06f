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
      {"op", "O,..", "names, or paths of their files; default: mul_mat", .each = &call->request.ops},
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
      {"trial", "WORDS", "measure this, such as 'x=kxtokens:f16', and not the op's own 'bench'", .text = &sweep->trial},
      {"sustain", "MS",
       lg_string("on a GPU, run this long before timing, and time as long again; default %lld", sweep->sustain_ms),
       .number = &sweep->sustain_ms},
      {"json", NULL, "print a JSON object a line", .flag = &sweep->json},
      {0}});
}

lg_cell lg_sweep_cell(const lg_signature *op, const lg_format_facts *format, lg_shape shape) {
  lg_recipe recipe = {.op = op->kind, .format = format, .rows = shape.rows, .k = shape.k, .tokens = shape.tokens};
  if (op->family == LG_FAMILY_NONE || !format)
    return (lg_cell){op, op->bench, recipe};
  if (lg_op_has_format(op, LG_SECOND_FORMAT))
    recipe.second = format;
  if (op->family == LG_FAMILY_PRODUCT && lg_op_needs_ids(op)) {
    recipe.experts = EXPERTS;
    recipe.used = USED;
  } else if (op->family == LG_FAMILY_ATTENTION) {
    recipe.batch[0] = KV_HEADS;
    recipe.repeat[0] = HEADS / KV_HEADS;
    recipe.mask = true;
  }
  lg_bench_shorten(op, &recipe);
  return (lg_cell){op, NULL, recipe};
}

static bool takes_experts(const lg_signature *op) {
  return op->family == LG_FAMILY_PRODUCT && lg_op_may_have_ids(op);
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

// Real models whose heads are this large, and whose V is smaller, keep it in K.
static bool is_mla(const lg_recipe *r) {
  enum { LARGEST_PLAIN_HEAD = 256 };
  return r->k > LARGEST_PLAIN_HEAD && r->value_size && r->value_size < r->k && r->second == r->format;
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

static bool add_shapes(const lg_sweep *sweep, lg_call *call, lg_cell cell, lg_cells *cells) {
  lg_recipe recipe = cell.recipe;
  bool is_attention = cell.op->family == LG_FAMILY_ATTENTION, has_experts = takes_experts(cell.op);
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
  cells->items = lg_must_grow(cells->items, cells->count + shapes * tokens.count, sizeof cell);
  for (size_t shape = 0; shape < shapes; shape++)
    for (size_t i = 0; i < tokens.count; i++) {
      recipe.rows = rows.items[shape % rows.count];
      recipe.k = k.items[shape % k.count];
      recipe.tokens = tokens.items[i];
      recipe.values_in_keys = is_attention && is_mla(&recipe);
      if (!cell.words && !fits(&recipe))
        return LG_CALL_MISUSED(call, "an operand would have more elements than the limit of 2^36");
      cells->items[cells->count++] = (lg_cell){cell.op, cell.words, recipe};
    }
  return true;
}

// With no --op, the plain product.
static bool is_measured(const lg_rig *rig, const lg_signature *op) {
  return rig->request.ops.count ? lg_rig_names_op(rig, op)
                                : op == lg_family_op(rig->ops, LG_FAMILY_PRODUCT, false, false);
}

// An option that no op would heed is likely a forgotten --op.
static bool all_are_heeded(const lg_sweep *sweep, lg_call *call, const lg_rig *rig) {
  bool any_second = false, any_experts = false, any_attention = false;
  for (const lg_signature *op = rig->ops->items; op < rig->ops->items + rig->ops->count; op++)
    if (is_measured(rig, op)) {
      any_second |= lg_op_has_format(op, LG_SECOND_FORMAT);
      any_experts |= takes_experts(op);
      any_attention |= op->family == LG_FAMILY_ATTENTION;
    }
  if (sweep->second && !any_second)
    return LG_CALL_MISUSED(call, "--second is for --op mul_mat_swiglu or flash_attn_ext");
  if ((sweep->experts || sweep->used) && !any_experts)
    return LG_CALL_MISUSED(call, "--experts and --used are for --op mul_mat_id or mul_mat_swiglu");
  if (sweep->trial && !rig->request.ops.count)
    return LG_CALL_MISUSED(call, "--trial needs --op");
  bool has_heads = sweep->keys.count || sweep->head_size.count || sweep->value_size || sweep->heads || sweep->kv_heads;
  return !has_heads || any_attention ||
         LG_CALL_MISUSED(call, "options about keys and heads are for --op flash_attn_ext");
}

static const char *words_of(const lg_sweep *sweep, const lg_signature *op) {
  return sweep->trial ? sweep->trial : op->family == LG_FAMILY_NONE ? op->bench : NULL;
}

// Words that do not parse are reported when they are measured.
static bool takes_format(const lg_sweep *sweep, const lg_signature *op) {
  lg_trial_words words;
  if (!words_of(sweep, op))
    return op->family != LG_FAMILY_NONE;
  return lg_trial_words_parse(op, words_of(sweep, op), (lg_shape){1, 1, 1}, &words, &(lg_problem){{0}}) &&
         lg_trial_words_take_format(&words);
}

// `all` takes what there is, and only what is asked for by name must exist.
static bool is_swept(const lg_names *lists) {
  lg_names items = {0};
  for (size_t i = 0; i < lists->count; i++)
    lg_names_split(&items, lists->items[i]);
  return lg_names_find(&items, "all") >= 0;
}

// Those that take no format if `format` is NULL, and otherwise the others.
static bool add_ops(const lg_sweep *sweep, lg_call *call, const lg_rig *rig, const lg_format_facts *format,
                    const lg_format_facts *second, lg_cells *cells) {
  for (const lg_signature *op = rig->ops->items; op < rig->ops->items + rig->ops->count; op++) {
    if (!is_measured(rig, op) || takes_format(sweep, op) != (format != NULL))
      continue;
    if (format && sweep->needs_format && !rig->request.formats.count)
      return LG_CALL_MISUSED(call, "--format F is missing");
    lg_cell cell = lg_sweep_cell(op, format, (lg_shape){0});
    cell.words = words_of(sweep, op);
    if (cell.recipe.second && second)
      cell.recipe.second = second;
    bool is_idle = format && (cell.words || is_swept(&rig->request.formats) || is_swept(&rig->request.ops)) &&
                   !lg_rig_suits(rig, op, format);
    if (!is_idle && !add_shapes(sweep, call, cell, cells))
      return false;
  }
  return true;
}

bool lg_sweep_cells(const lg_sweep *sweep, lg_call *call, const lg_rig *rig, lg_cells *cells) {
  if (!all_are_heeded(sweep, call, rig))
    return false;
  const lg_format_facts *second = sweep->second ? lg_rig_format(rig, sweep->second, &call->problem) : NULL;
  if (sweep->second && !second) {
    call->misused = rig->request.provider; // a folder may lack a format that exists
    return false;
  }
  for (const lg_format_facts *format = rig->chosen.items; format < rig->chosen.items + rig->chosen.count; format++)
    if (!add_ops(sweep, call, rig, format, second, cells))
      return false;
  return add_ops(sweep, call, rig, NULL, NULL, cells) &&
         (cells->count || lg_problem_set(&call->problem, "there is nothing to measure: no op suits those formats"));
}
