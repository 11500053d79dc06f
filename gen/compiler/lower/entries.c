// A tabulated group that is too large for registers comes from a table in memory. Where an entry is small, the table
// holds every pair of entries, which halves the loads. But a wave's 32 random loads meet three or four deep in some
// bank. So where that matters, either the pairs get copies, or the table stays so small that each bank has one word.
#include "compiler/lower/lower.h"

enum { MOST_PAIRED_BITS = 6, MOST_PAIRED_BYTES = 16384, LEAST_COPIES = 16, WORD = 4 };

lg_expr *lg_whole_index(lg_trace *g, const lg_tabulation *t, lg_expr *index) {
  return LG_APPLY(g, LG_ADD, index, LG_APPLY(g, LG_MUL, t->variant, lg_int(g, 1 << t->index_bits)));
}

// As words, which the pairs of two variants share where there is room.
static int words_of_pairs(const lg_tabulation *t) {
  return 1 << (2 * t->index_bits + t->variant_bits - (t->width == 1 && t->variant_bits > 0));
}

static bool is_small(const lg_tabulation *t) {
  return t->width <= 2 && t->index_bits <= MOST_PAIRED_BITS &&
         2 * t->width << (2 * t->index_bits + t->variant_bits) <= MOST_PAIRED_BYTES;
}

static bool copies_pairs(const lg_lowering *l, const lg_tabulation *t) {
  return l->bank_bytes && l->has_dot2 && words_of_pairs(t) * WORD * LEAST_COPIES <= l->table_budget;
}

// Single levels take half as many instructions again. That pays where they go straight into pairs, and where they are
// too narrow for memory's time to hide the conflicts.
static bool prefers_singles(const lg_lowering *l, const lg_tabulation *t) {
  return t->width == 1 && t->count <= l->bank_bytes && (l->makes_pairs || t->index_bits < MOST_PAIRED_BITS);
}

int lg_entries_a_load(const lg_lowering *l, const lg_group *group) {
  const lg_tabulation *t = group->tabulation;
  return is_small(t) && (copies_pairs(l, t) || !prefers_singles(l, t)) ? 2 : 1;
}

// Adds `size` bytes that were loaded to the group's words. `filled` counts the bytes so far.
static void append(lg_trace *g, lg_group *group, lg_expr *loaded, int size, int *filled) {
  for (int i = 0; i < size; i += 4) {
    lg_expr **word = &group->words[(*filled + i) / 4], *part = lg_element(g, loaded, i / 4);
    *word = *filled % 4 ? LG_APPLY(g, LG_OR, *word, LG_APPLY(g, LG_SHL, part, lg_int(g, *filled % 4 * 8L))) : part;
  }
  *filled += size;
  group->bytes_a_load = size;
}

static const lg_lookup_table *add_singles(lg_lowering *l, const lg_group *group, int lift) {
  const lg_tabulation *t = group->tabulation;
  uint8_t *bytes = lg_trace_alloc(l->graph, (size_t)t->count, 1);
  for (int i = 0; i < t->count; i++)
    bytes[i] = (uint8_t)(group->book->values[i] + lift);
  return lg_add_table(l, bytes, group->book->entries, t->width, t->width >= 4);
}

static void load_by_index(lg_lowering *l, lg_group *group, const lg_arrangement *entries, int lift) {
  const lg_tabulation *t = group->tabulation;
  const lg_lookup_table *table = add_singles(l, group, lift);
  for (int i = 0, filled = 0; i < entries->count; i++)
    append(l->graph, group, lg_table_entry(l, table, lg_whole_index(l->graph, t, entries->values[i])), t->width,
           &filled);
}

// A load takes `together` entries, from `start` plus each one's index times its step.
typedef struct {
  const lg_lookup_table *table;
  lg_expr *start;
  int together, steps[2];
} addressing;

static addressing of_singles(lg_lowering *l, const lg_group *group, int lift) {
  const lg_tabulation *t = group->tabulation;
  lg_expr *start = LG_APPLY(l->graph, LG_MUL, t->variant, lg_int(l->graph, t->width << t->index_bits));
  return (addressing){add_singles(l, group, lift), start, 1, {t->width}};
}

// Variants lie side by side in an entry of the table as far as they fit it.
static addressing of_pairs(lg_lowering *l, const lg_group *group, int lift) {
  lg_trace *g = l->graph;
  const lg_tabulation *t = group->tabulation;
  bool is_copied = copies_pairs(l, t);
  int width = t->width, size = 2 * width, levels = 1 << t->index_bits, pairs = levels * group->book->entries;
  int entries = is_copied ? words_of_pairs(t) : pairs, entry_bytes = is_copied ? WORD : size, beside = pairs / entries;
  uint8_t *bytes = lg_trace_alloc(g, (size_t)entries, (size_t)entry_bytes);
  for (int pair = 0; pair < pairs; pair++) {
    int variant = pair / levels / levels, halves[] = {pair % levels, pair / levels % levels};
    int at = (variant / beside * levels * levels + pair % (levels * levels)) * entry_bytes + variant % beside * size;
    for (int i = 0; i < size; i++)
      bytes[at + i] = (uint8_t)(group->book->values[(variant * levels + halves[i / width]) * width + i % width] + lift);
  }
  const lg_lookup_table *table = lg_add_table(l, bytes, entries, entry_bytes, is_copied);
  int step = entry_bytes * table->copies;
  lg_affine start = {3,
                     {{LG_APPLY(g, LG_DIV, t->variant, lg_int(g, beside)), (int64_t)step * levels * levels},
                      {LG_APPLY(g, LG_MOD, t->variant, lg_int(g, beside)), size},
                      {LG_APPLY(g, LG_MOD, l->lane, lg_int(g, table->copies)), entry_bytes}},
                     0};
  return (addressing){table, lg_affine_node(g, &start), 2, {step, step * levels}};
}

// The indices are gathered as bytes, and one dot product makes an address of one or two of them.
static void load_by_bytes(lg_lowering *l, lg_group *group, const lg_arrangement *entries, addressing a) {
  lg_trace *g = l->graph;
  const lg_tabulation *t = group->tabulation;
  lg_lookup_table loaded = {.entry_bytes = a.together * t->width};
  lg_expr *start = LG_APPLY(g, LG_ADD, a.start, lg_int(g, a.table->offset));
  bool sums_to_address = l->table_base->type == LG_SHARED; // which has 32 bits
  if (sums_to_address)
    start = LG_APPLY(g, LG_ADD, start, LG_APPLY(g, LG_TO_INT, l->table_base));
  if (l->bank_bytes && a.start->op == LG_CONSTANT && sums_to_address)
    start = LG_PRIMITIVE(l, "in_each_lane", start);
  bool by_halves = a.table->copies > 1;
  int shift = !by_halves && a.steps[1] > UINT8_MAX; // a factor is a byte, so the indices take a part of it
  uint32_t factors = (uint32_t)(a.steps[0] >> shift) | (uint32_t)(a.steps[1] >> shift) << (by_halves ? 16 : 8);
  for (int i = 0, filled = 0; i < entries->count; i += a.together) {
    lg_bits bits = lg_arranged_bits(entries, i / 4, t->index_bits, shift);
    lg_expr *indices = lg_gather(l, entries, &bits);
    lg_expr *sum = by_halves
                       ? LG_PRIMITIVE(l, "dot2_unsigned", lg_int(g, factors), indices, lg_int(g, i % 4 / 2), start)
                       : LG_PRIMITIVE(l, "dot4_unsigned", indices, lg_int(g, factors << i % 4 * 8), start);
    append(g, group, lg_table_load(g, &loaded, sums_to_address ? sum : LG_APPLY(g, LG_ADD, l->table_base, sum)),
           loaded.entry_bytes, &filled);
  }
}

void lg_pack_entries(lg_lowering *l, lg_group *group) {
  const lg_tabulation *t = group->tabulation;
  const lg_book *book = group->book;
  lg_arrangement entries = {0};
  for (int i = 0; i < group->count; i++)
    if (t->elements[i] == 0)
      entries.values[entries.count++] = t->indices[i];
  if (is_small(t))
    entries = lg_arrange(l, entries.values, entries.count, 8, 0);
  for (int entry = 0; entry < entries.count; entry++)
    for (int i = 0; i < group->count; i++)
      if (t->indices[i] == entries.values[entry])
        group->order[entry * t->width + t->elements[i]] = i;

  int lift = !l->prefer_unsigned               ? 0
             : book->high - book->low < 128    ? lg_lift(book->low, book->high)
             : l->makes_pairs && book->low < 0 ? 128
                                               : 0;
  if (is_small(t))
    load_by_bytes(l, group, &entries, (lg_entries_a_load(l, group) == 2 ? of_pairs : of_singles)(l, group, lift));
  else
    load_by_index(l, group, &entries, lift);
  group->word_count = group->count / 4;
  group->offset = LG_APPLY(l->graph, LG_SUB, group->offset, lg_int(l->graph, lift));
  group->low = book->low + lift;
  group->high = book->high + lift;
}
