// Attention on caches in other formats than F16: any pair of them, and the keys that real models store.
#include "suite.h"

#include "trial/number.h"

#include <math.h>
#include <string.h>

enum { BLOCK = 32, KEYS = 200, DECODE_TOKENS = 2, PREFILL_TOKENS = 19 };
enum { MANY_TOKENS = 35 }; // on Hopper, the fewer still take decode

// The reference takes what the cache decodes to, so only our own roundings count. Each is of 9 bits or more.
static const double bound = 5e-5;

static lg_recipe attention(int64_t tokens) {
  return (lg_recipe){LG_OP_FLASH_ATTN_EXT, .rows = KEYS, .k = 128, .tokens = tokens, .repeat = {2}, .mask = true};
}

// A pair needs no plan of its own.
static bool takes_pair(suite *s, lg_recipe *recipe, const char *keys, const char *values) {
  lg_recipe of_values = *recipe;
  if (!suite_takes(s, &of_values, values, values) || !suite_takes(s, recipe, keys, keys))
    return false;
  recipe->second = of_values.format;
  return true;
}

// Rounds a block's values to `bits` and one scale, and stores them as Q8_0 or Q4_0 does.
static void quantize(float *values, int bits, uint8_t *block) {
  float largest = 0, most = (float)(1 << (bits - 1)) - 1;
  for (int i = 0; i < BLOCK; i++)
    largest = fmaxf(largest, fabsf(values[i]));
  float step = lg_half_put(block, largest / most);
  memset(block + 2, 0, (size_t)bits * BLOCK / 8);
  for (int i = 0; i < BLOCK; i++) {
    int code = step > 0 ? (int)fmaxf(-most, fminf(most, roundf(values[i] / step))) : 0;
    values[i] = (float)code * step;
    if (bits == 8)
      block[2 + i] = (uint8_t)code;
    else
      block[2 + i % 16] |= (uint8_t)((code + 8) << i / 16 * 4);
  }
}

static void encode(lg_input *cache) {
  const lg_format_facts *format = cache->layout;
  if (format->block_weights == 1) {
    lg_input_encode(cache);
    return;
  }
  for (int64_t i = 0; i < cache->period * cache->tensor.ne[0] / BLOCK; i++)
    quantize(cache->values + i * BLOCK, (int)(format->block_bytes - 2) * 8 / BLOCK,
             cache->bytes + i * format->block_bytes);
}

typedef struct {
  const char *name;
  float (*key)(int64_t key, int64_t channel, float noise);
  float scale;
  bool needs_f32, hides_tail;
} key_kind;

enum { FIRST_HIDDEN = 120 };

static float biased(int64_t key, int64_t channel, float noise) {
  (void)key;
  return noise + (channel == 5 ? 100 : channel == 77 ? -90 : 0);
}
static float all_biased(int64_t key, int64_t channel, float noise) {
  (void)key;
  return noise + (float)(channel * 37 % 41 - 20);
}
static float far_biased(int64_t key, int64_t channel, float noise) {
  (void)key;
  return noise + (channel % 40 == 3 ? 3000 : 0);
}
static float outlier_channels(int64_t key, int64_t channel, float noise) {
  (void)key;
  return channel % 50 == 9 ? 8 * noise : noise / 2;
}
static float biased_but_for_two(int64_t key, int64_t channel, float noise) {
  return key == 0 || key == KEYS - 1 ? noise / 8 : biased(key, channel, noise);
}
static float biased_before_garbage(int64_t key, int64_t channel, float noise) {
  return key < FIRST_HIDDEN ? biased(key, channel, noise) : 10000 * noise;
}
static float huge(int64_t key, int64_t channel, float noise) {
  return 1e15F * biased(key, channel, noise);
}
static float tiny(int64_t key, int64_t channel, float noise) {
  return 1e-15F * biased(key, channel, noise);
}

static const key_kind key_kinds[] = {
    {"two channels of K have a bias", biased, .scale = 0.1F},
    {"every channel of K has a bias", all_biased, .scale = 0.1F},
    {"a bias of 3000", far_biased, .scale = 0.1F, .needs_f32 = true},
    {"K has outlier channels", outlier_channels, .scale = 0.1F},
    {"the first and last keys lack the bias", biased_but_for_two, .scale = 0.1F},
    {"masked keys hold anything", biased_before_garbage, .scale = 0.1F, .hides_tail = true},
    {"huge keys", huge, .scale = 1e-16F, .needs_f32 = true},
    {"tiny keys", tiny, .scale = 1e14F, .needs_f32 = true},
};

static void arrange(lg_trial *trial, const key_kind *kind, lg_random *random) {
  lg_input *queries = &trial->src[0], *keys = &trial->src[1], *mask = &trial->src[3];
  const int64_t size = keys->tensor.ne[0];
  for (int64_t i = 0; i < queries->period * size; i++)
    queries->values[i] = lg_random_normal(random);
  for (int64_t i = 0; i < keys->period * size; i++)
    keys->values[i] = kind->key(i / size, i % size, lg_random_normal(random));
  for (int64_t i = 0; kind->hides_tail && i < mask->period * KEYS; i++)
    mask->values[i] = i % KEYS < FIRST_HIDDEN ? 0 : -INFINITY;
  trial->scale = kind->scale;
  lg_input_encode(queries);
  lg_input_encode(mask);
  encode(keys);
}

// Every format's bytes of all ones hold a NaN.
static void spoil_hidden_tail(lg_trial *trial) {
  lg_input *mask = &trial->src[3];
  const int64_t keys = mask->tensor.ne[0], first_hidden = keys * 2 / 3;
  for (int64_t i = 0; i < mask->period * keys; i++)
    mask->values[i] = i % keys < first_hidden ? 0 : -INFINITY;
  lg_input_encode(mask);
  for (lg_input *cache = &trial->src[1]; cache < mask; cache++)
    for (int64_t row = 0; row < cache->period; row++)
      if (row % keys >= first_hidden)
        memset(cache->bytes + (size_t)row * lg_input_row_bytes(cache), 0xff, lg_input_row_bytes(cache));
}

static void check(suite *s, const char *test, const lg_recipe *recipe, const key_kind *kind) {
  lg_trial trial;
  lg_problem problem;
  double nmse = 0;
  bool ok = lg_recipe_draw(&s->rig, recipe, &trial, &problem);
  if (ok && kind)
    arrange(&trial, kind, &(lg_random){recipe->seed});
  ok = ok && lg_trial_check(&s->rig, &trial, &nmse, &problem) &&
       (nmse <= bound || lg_problem_set(&problem, "the NMSE is %.2g, above %.2g", nmse, bound));
  suite_record(s, test, recipe, ok, &problem);
  lg_trial_free(&s->rig, &trial);
}

static void check_keys(suite *s, int64_t tokens, const char *keys, const char *values) {
  for (const key_kind *kind = key_kinds; kind < key_kinds + sizeof key_kinds / sizeof *kind; kind++) {
    lg_recipe recipe = attention(tokens);
    recipe.sinks = kind->key == biased; // a sink does not move with the scores
    if ((!kind->needs_f32 || strcmp(keys, "f32") == 0) && takes_pair(s, &recipe, keys, values))
      check(s, kind->name, &recipe, kind);
  }
}

static const char *const formats[] = {"f32", "f16", "bf16", "q8_0", "q4_0", "q4_1", "q5_0", "q5_1", "iq4_nl"};
enum { COUNT = sizeof formats / sizeof *formats };

static void check_pairs(suite *s, int64_t tokens) {
  for (int i = 0; i < COUNT * COUNT; i++) {
    lg_recipe recipe = attention(tokens);
    recipe.k = 64 << i % 3;
    recipe.value_size = i % 4 ? 0 : 96;
    recipe.batch[i % 2] = i % 5 ? 1 : 2;
    recipe.softcap = i % 7 ? 0 : 3;
    recipe.sinks = i % 2;
    if (takes_pair(s, &recipe, formats[i / COUNT], formats[i % COUNT]))
      check(s, "any pair of formats", &recipe, NULL);
  }
}

// Long enough to be split, with heads that fill their kernel's size and heads that do not.
static void check_many_rows(suite *s) {
  check_keys(s, MANY_TOKENS, "q8_0", "q8_0");
  for (int i = 0; i < COUNT; i++) {
    lg_recipe recipe = attention(MANY_TOKENS);
    recipe.rows = 777;
    recipe.k = (int64_t[]){128, 256, 96, 192, 64}[i % 5];
    recipe.batch[i % 2] = 2;
    recipe.views = i % 2;
    suite_check_arranged(s, "hidden blocks are NaN", formats[i], recipe, spoil_hidden_tail);
  }
}

void test_caches(suite *s) {
  for (int64_t tokens = DECODE_TOKENS; tokens <= PREFILL_TOKENS; tokens += PREFILL_TOKENS - DECODE_TOKENS) {
    check_keys(s, tokens, "f32", "f32");
    check_keys(s, tokens, "q8_0", "q8_0");
    check_keys(s, tokens, "q4_0", "f16");
    check_keys(s, tokens, "f16", "q8_0");
    check_pairs(s, tokens);
  }
  check_many_rows(s);
}
