// The property test. For each plan it draws thousands of recipes, of all sizes, and asks only which kernels each would
// run. It then runs a few recipes for every way through the plan that it found, and fails if a kernel was never
// reached.
#include "suite.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { SEARCHED = 3000, MOST_WAYS = 256, MOST_KERNELS = 256, MOST_DRAWS = 64, USUAL_WORK = 1200000 };

// A choice of a plan, with the kernels that it launches, and the recipes kept for it.
typedef struct {
  char name[512];
  const char *disabled; // the kernel that must be off to get there, or NULL
  lg_recipe kept[MOST_DRAWS];
  double merit[MOST_DRAWS];
  int64_t seen, first_wish;
} way;

typedef struct {
  suite *suite;
  lg_recipe base;
  lg_random random;
  const lg_kernel *kernels[MOST_KERNELS];
  bool reached[MOST_KERNELS];
  size_t kernel_count, way_count, declined;
  way ways[MOST_WAYS];
} search;

static bool one_in(lg_random *random, int64_t count) {
  return lg_random_below(random, count) == 0;
}

// Spread evenly over the logarithm, and often at or beside a power of two, where tiles end.
static int64_t draw_count(lg_random *random, int bits) {
  int64_t power = INT64_C(1) << lg_random_below(random, bits);
  int64_t count =
      one_in(random, 3) ? 2 * power - 1 + lg_random_below(random, 3) : power + lg_random_below(random, power);
  return count < INT64_C(1) << bits ? count : INT64_C(1) << bits;
}

static int64_t common_block(const lg_recipe *r) {
  int64_t block = r->format->block_weights;
  while ((r->second && block % r->second->block_weights) || (r->q8_1 && block % 32))
    block += r->format->block_weights;
  return block;
}

static void draw_attention(lg_recipe *r, lg_random *random) {
  static const int64_t sizes[] = {64, 72, 96, 100, 128, 192, 256, 576};
  for (int tries = 0; tries < 100 && (!r->k || r->k % common_block(r)); tries++) {
    r->k = sizes[lg_random_below(random, sizeof sizes / sizeof *sizes)];
    r->value_size = r->k == 576 ? 512 : r->k == 192 && 128 % common_block(r) == 0 ? 128 : 0;
  }
  r->rows = draw_count(random, one_in(random, 8) ? 20 : 12);
  r->tokens = one_in(random, 3) ? 1 : draw_count(random, one_in(random, 2) ? 4 : 8);
  r->batch[0] = draw_count(random, 3);
  r->batch[1] = one_in(random, 4) ? 2 : 0;
  r->repeat[0] = draw_count(random, one_in(random, 8) ? 7 : 3);
  r->mask = !one_in(random, 5);
  r->mask_holes = one_in(random, 2);
  r->sinks = one_in(random, 4);
  r->max_bias = r->mask && one_in(random, 4) ? 8 : 0;
  r->softcap = one_in(random, 4) ? 3 : 0;
}

static void draw_product(lg_recipe *r, lg_random *random) {
  bool is_product = r->op != LG_OP_GET_ROWS;
  r->q8_1 = is_product && one_in(random, 4);
  int64_t block = one_in(random, 2) && 256 % common_block(r) == 0 ? 256 : common_block(r);
  r->k = (draw_count(random, 17) + block - 1) / block * block;
  int64_t bundle = lg_format_rows(r->format);
  r->rows = (draw_count(random, one_in(random, 2) ? 18 : 8) + bundle - 1) / bundle * bundle;
  r->tokens = one_in(random, 4) ? 1 : draw_count(random, one_in(random, 2) ? 4 : 12);
  if (r->op == LG_OP_MUL_MAT_ID || (r->op == LG_OP_MUL_MAT_SWIGLU && one_in(random, 2))) {
    r->experts = draw_count(random, one_in(random, 4) ? 10 : 4);
    r->used = 1 + lg_random_below(random, r->experts < 8 ? r->experts : 8);
    r->row_per_expert = one_in(random, 2);
  } else if (one_in(random, 3)) {
    for (int d = 0; d < 2; d++) {
      r->batch[d] = 1 + lg_random_below(random, 3);
      r->repeat[d] = is_product ? 1 + lg_random_below(random, 3 - d) : 0;
    }
  }
  r->bad_ids = (!is_product || r->experts) && one_in(random, 3);
  if ((r->op == LG_OP_MUL_MAT || r->op == LG_OP_MUL_MAT_ID) && one_in(random, 2))
    r->addend = (lg_addend_kind)(1 + lg_random_below(random, 3));
  if (is_product)
    r->activations = (lg_activation_kind)lg_random_below(random, LG_ACTIVATION_KINDS);
  r->norm = is_product && !r->q8_1 && !r->row_per_expert && one_in(random, 3);
  r->mix = r->op == LG_OP_MUL_MAT_ID && one_in(random, 3);
}

// Extreme magnitudes, in the combinations whose results an f32 can hold.
static void draw_magnitudes(lg_recipe *r, lg_random *random) {
  bool may_be_large = r->op != LG_OP_MUL_MAT_SWIGLU && r->op != LG_OP_GET_ROWS && !r->q8_1;
  int64_t kind = lg_random_below(random, 8);
  if (kind == 0 && !r->q8_1)
    r->band = LG_WEIGHTS_TINY;
  else if (kind == 1)
    r->band = LG_WEIGHTS_HUGE;
  else if (kind == 2 && may_be_large)
    r->magnitude = 1e30F / 3.5F; // the largest draws are 3.46 times this
  else if (kind == 3 && may_be_large)
    r->magnitude = 1e-6F;
}

static double at_least(int64_t count, int64_t least) {
  return (double)(count > least ? count : least);
}

// Roughly the weights decoded, plus the activations and results handled.
static double work_of(const lg_recipe *r) {
  double batches = at_least(r->batch[0], 1) * at_least(r->batch[1], 1),
         repeats = at_least(r->repeat[0], 1) * at_least(r->repeat[1], 1);
  double tokens = (double)r->tokens * at_least(r->used, 1), rows = at_least(r->rows, 16), k = at_least(r->k, 64);
  if (r->op == LG_OP_GET_ROWS)
    return batches * k * (tokens + rows / 4);
  if (r->op == LG_OP_FLASH_ATTN_EXT)
    return batches * rows * k * (2 + tokens * repeats / 2);
  double experts = (double)r->experts, passes = r->experts ? fmin(tokens, 4 * experts) + experts / 16 : 1;
  return batches * repeats * (rows * k * (passes + tokens / 16) + 2 * tokens * (rows + k));
}

static lg_recipe draw(search *all) {
  lg_recipe r = all->base;
  r.seed = lg_random_bits(&all->random);
  (r.op == LG_OP_FLASH_ATTN_EXT ? draw_attention : draw_product)(&r, &all->random);
  draw_magnitudes(&r, &all->random);
  r.views = one_in(&all->random, 3);
  if (work_of(&r) > USUAL_WORK / 2.0) {
    r.weight_period = r.op == LG_OP_FLASH_ATTN_EXT ? 2039 : 251;
    r.token_period = 37;
  }
  return r;
}

// Within the budget, a slot wants the longest rows, the most rows, much of both, or just any recipe. Past the budget,
// the smaller the better.
static double merit(search *all, const lg_recipe *r, int64_t wish) {
  double work = work_of(r), rows = (double)r->rows, k = (double)r->k;
  if (work > USUAL_WORK * all->suite->work)
    return -work;
  const double merits[] = {k, rows, fmin(rows, k / 8), (double)(lg_random_bits(&all->random) >> 32)};
  // Or else a single matrix would always win, for it leaves the most room.
  return merits[wish % 4] * fmin(4, at_least(r->experts + r->batch[0] * r->batch[1], 1));
}

// A recipe goes to one slot, so that the slots hold different ones.
static void keep(search *all, way *w, const lg_recipe *recipe) {
  int64_t slots = all->suite->draws < MOST_DRAWS ? all->suite->draws : MOST_DRAWS, slot = w->seen++ % slots;
  double value = merit(all, recipe, w->first_wish + slot);
  if (!w->kept[slot].format || value > w->merit[slot]) {
    w->kept[slot] = *recipe;
    w->merit[slot] = value;
  }
}

static void note(search *all, const lg_recipe *recipe, const lg_schedule *schedule, const char *disabled) {
  char name[sizeof all->ways->name];
  size_t length = (size_t)snprintf(name, sizeof name, "%s", schedule->composed ? "composed" : schedule->choice);
  for (size_t d = 0; !schedule->composed && d < schedule->dispatch_count; d++) {
    if (length < sizeof name)
      length += (size_t)snprintf(name + length, sizeof name - length, " %s", schedule->dispatches[d].kernel->name);
    for (size_t i = 0; i < all->kernel_count; i++)
      all->reached[i] |= strcmp(all->kernels[i]->name, schedule->dispatches[d].kernel->name) == 0;
  }
  way *w = all->ways;
  while (w < all->ways + all->way_count && strcmp(w->name, name) != 0)
    w++;
  if (w == all->ways + MOST_WAYS)
    return;
  if (w == all->ways + all->way_count) {
    all->way_count++;
    memcpy(w->name, name, sizeof name);
    w->disabled = disabled;
    w->first_wish = lg_random_below(&all->random, 4);
  }
  if (w->disabled == disabled)
    keep(all, w, recipe);
}

static void explore(search *all, lg_context *context, const char *disabled) {
  for (int i = 0; i < SEARCHED; i++) {
    lg_recipe recipe = draw(all);
    lg_schedule schedule;
    lg_problem problem;
    if (work_of(&recipe) > 0x1p36) // more than any GPU holds
      continue;
    if (suite_schedule(context, &recipe, &schedule, &problem))
      note(all, &recipe, &schedule, disabled);
    else if (!disabled && work_of(&recipe) < 0x1p32 && all->declined++ == 0)
      suite_record(all->suite, "nothing is declined", &recipe, false, &problem);
  }
}

static const lg_kernel *first_unreached(const search *all) {
  for (size_t i = 0; i < all->kernel_count; i++)
    if (!all->reached[i])
      return all->kernels[i];
  return NULL;
}

// Looks harder, and then for fallbacks, which are reached only with another kernel off.
static void explore_all(search *all) {
  suite *s = all->suite;
  lg_problem problem;
  for (int round = 0; round < 10 && (round == 0 || first_unreached(all)); round++)
    explore(all, s->rig.context, NULL);
  for (size_t i = 0; i < all->kernel_count && first_unreached(all); i++) {
    lg_context *context = all->reached[i] ? suite_context_without(s, all->kernels[i]->name, &problem) : NULL;
    if (context)
      explore(all, context, all->kernels[i]->name);
    lg_context_destroy(context);
  }
  const lg_kernel *missed = first_unreached(all);
  if (missed)
    lg_problem_set(&problem, "no recipe reaches %s", missed->name);
  suite_record(s, "every kernel is reached", &all->base, !missed, &problem);
}

static void run_way(suite *s, const way *w) {
  lg_problem problem, test;
  lg_context *usual = s->rig.context, *context = w->disabled ? suite_context_without(s, w->disabled, &problem) : usual;
  lg_problem_set(&test, "choice %.*s, --seed %" PRIu64, (int)strcspn(w->name, " "), w->name, s->seed);
  int best = 0;
  for (int i = 0; i < MOST_DRAWS && w->kept[i].format; i++)
    best = w->merit[i] > w->merit[best] ? i : best;
  s->rig.context = context;
  for (int i = 0; i < MOST_DRAWS && w->kept[i].format; i++)
    if (w->merit[i] >= 0 || i == best) // of a way that only large trials take, just the smallest
      suite_record(s, test.text, &w->kept[i], context && lg_recipe_check(&s->rig, &w->kept[i], NULL, &problem),
                   &problem);
  s->rig.context = usual;
  if (context != usual)
    lg_context_destroy(context);
}

static void test_plan(suite *s, const lg_file *plan) {
  const lg_format_facts *format = lg_format_by_type(s->rig.known, plan->type);
  const lg_format_facts *second = lg_format_by_type(s->rig.known, plan->second_type);
  lg_recipe base = {.op = (lg_op_kind)plan->op};
  if (!suite_takes(s, &base, format->name, second ? second->name : NULL))
    return;
  search *all = lg_must_allocate(1, sizeof *all);
  all->suite = s;
  all->base = base;
  all->random.state =
      s->seed << 32 ^ (uint64_t)plan->type << 16 ^ (uint64_t)(plan->second_type + 1) << 4 ^ (uint64_t)plan->op;
  while (all->kernel_count < MOST_KERNELS &&
         lg_planner_kernel(lg_context_planner(s->rig.context), plan, all->kernel_count,
                           &all->kernels[all->kernel_count]) == LG_OK &&
         all->kernels[all->kernel_count])
    all->kernel_count++;
  explore_all(all);
  for (size_t i = 0; i < all->way_count; i++)
    run_way(s, &all->ways[i]);
  free(all);
}

void test_property(suite *s) {
  const lg_library *library = s->rig.kits->library;
  for (const lg_file *file = library->files; file < library->files + library->file_count; file++)
    if (file->op >= 0 && file->type >= 0 && strcmp(file->target, s->rig.target) == 0 &&
        lg_signature_of(s->rig.ops, (lg_op_kind)file->op)->family !=
            LG_FAMILY_NONE) // the others state their own trials
      test_plan(s, file);
}
