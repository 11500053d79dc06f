// A tabulated group that is too large for registers comes from a table in memory. Where an entry is small, the table
// holds every pair of entries, which halves the loads.
#include "compiler/lower/lower.h"

enum { MOST_PAIRED_BITS = 6, MOST_PAIRED_BYTES = 16384 };

lg_expr *lg_whole_index(lg_trace *g, const lg_tabulation *t, lg_expr *index) {
  return LG_APPLY(g, LG_ADD, index, LG_APPLY(g, LG_MUL, t->variant, lg_int(g, 1 << t->index_bits)));
}

bool lg_loads_pairs(const lg_group *group) {
  const lg_tabulation *t = group->tabulation;
  return t->width <= 2 && t->index_bits <= MOST_PAIRED_BITS &&
         2 * t->width << (2 * t->index_bits + t->variant_bits) <= MOST_PAIRED_BYTES;
}

// Adds `size` bytes that were loaded to the group's words. `filled` counts the bytes so far.
static void append(lg_trace *g, lg_group *group, lg_expr *loaded, int size, int *filled) {
  for (int i = 0; i < size; i += 4) {
    lg_expr **word = &group->words[(*filled + i) / 4], *part = lg_element(g, loaded, i / 4);
    *word = *filled % 4 ? LG_APPLY(g, LG_OR, *word, LG_APPLY(g, LG_SHL, part, lg_int(g, *filled % 4 * 8L))) : part;
  }
  *filled += size;
}

static void load_singly(lg_lowering *l, lg_group *group, const lg_arrangement *entries, int lift) {
  const lg_tabulation *t = group->tabulation;
  uint8_t *bytes = lg_trace_alloc(l->graph, (size_t)t->count, 1);
  for (int i = 0; i < t->count; i++)
    bytes[i] = (uint8_t)(group->book->values[i] + lift);
  const lg_lookup_table *table = lg_add_table(l, bytes, group->book->entries, t->width, t->width >= 4);
  for (int i = 0, filled = 0; i < entries->count; i++)
    append(l->graph, group, lg_table_entry(l, table, lg_whole_index(l->graph, t, entries->values[i])), t->width,
           &filled);
}

// The indices are gathered as bytes, and one dot product makes an address of two of them.
static void load_in_pairs(lg_lowering *l, lg_group *group, const lg_arrangement *entries, int lift) {
  lg_trace *g = l->graph;
  const lg_tabulation *t = group->tabulation;
  int width = t->width, size = 2 * width, levels = 1 << t->index_bits, pairs = levels * group->book->entries;
  uint8_t *bytes = lg_trace_alloc(g, (size_t)pairs, (size_t)size);
  for (int pair = 0; pair < pairs; pair++) {
    int variant = pair / levels / levels, halves[] = {pair % levels, pair / levels % levels};
    for (int i = 0; i < size; i++)
      bytes[pair * size + i] =
          (uint8_t)(group->book->values[(variant * levels + halves[i / width]) * width + i % width] + lift);
  }
  const lg_lookup_table *table = lg_add_table(l, bytes, pairs, size, false);

  int shift = size * levels > UINT8_MAX; // a factor is a byte, so the indices take a part of it
  uint32_t factors = (uint32_t)(size >> shift) | (uint32_t)(size * levels >> shift) << 8;
  lg_expr *start = LG_APPLY(g, LG_MUL, t->variant, lg_int(g, (int64_t)size * levels * levels));
  start = LG_APPLY(g, LG_ADD, start, lg_int(g, table->offset));
  bool sums_to_address = l->table_base->type == LG_SHARED; // which has 32 bits
  if (sums_to_address)
    start = LG_APPLY(g, LG_ADD, start, LG_APPLY(g, LG_TO_INT, l->table_base));
  for (int i = 0, filled = 0; i < entries->count; i += 2) {
    lg_bits bits = lg_arranged_bits(entries, i / 4, t->index_bits, shift);
    lg_expr *sum =
        LG_PRIMITIVE(l, "dot4_unsigned", lg_gather(l, entries, &bits), lg_int(g, factors << i % 4 * 8), start);
    append(g, group, lg_table_load(g, table, sums_to_address ? sum : LG_APPLY(g, LG_ADD, l->table_base, sum)), size,
           &filled);
  }
}

void lg_pack_entries(lg_lowering *l, lg_group *group) {
  const lg_tabulation *t = group->tabulation;
  const lg_book *book = group->book;
  lg_arrangement entries = {0};
  for (int i = 0; i < group->count; i++)
    if (t->elements[i] == 0)
      entries.values[entries.count++] = t->indices[i];
  bool in_pairs = lg_loads_pairs(group);
  if (in_pairs)
    entries = lg_arrange(l, entries.values, entries.count, 8, 0);
  for (int entry = 0; entry < entries.count; entry++)
    for (int i = 0; i < group->count; i++)
      if (t->indices[i] == entries.values[entry])
        group->order[entry * t->width + t->elements[i]] = i;

  int lift = l->prefer_unsigned && book->high - book->low < 128 ? lg_lift(book->low, book->high) : 0;
  (in_pairs ? load_in_pairs : load_singly)(l, group, &entries, lift);
  group->word_count = group->count / 4;
  group->offset = LG_APPLY(l->graph, LG_SUB, group->offset, lg_int(l->graph, lift));
  group->low = book->low + lift;
  group->high = book->high + lift;
}
