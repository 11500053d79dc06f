// Where a run's tables lie, how many copies they get, and how an entry's address is computed.
#include "compiler/lower/lower.h"

#include <string.h>

enum { CHUNK_BYTES = 16 }; // tables are staged this many bytes at a time

lg_lookup_table *lg_add_table(lg_lowering *l, uint8_t *bytes, int entries, int entry_bytes, bool takes_copies) {
  for (lg_lookup_table *table = l->tables; table < l->tables + l->table_count; table++)
    if (table->entries == entries && table->entry_bytes == entry_bytes && table->takes_copies == takes_copies &&
        memcmp(table->bytes, bytes, (size_t)entries * (size_t)entry_bytes) == 0)
      return table;
  l->tables[l->table_count] = (lg_lookup_table){bytes, entries, entry_bytes, 1, 0, takes_copies};
  return &l->tables[l->table_count++];
}

static int staged_bytes(const lg_lookup_table *table) {
  return (table->entries * table->entry_bytes * table->copies + CHUNK_BYTES - 1) / CHUNK_BYTES * CHUNK_BYTES;
}

// With a copy for each bank, lanes never meet in one. The largest table gives copies up until all fit the budget.
void lg_lay_out_tables(lg_lowering *l) {
  for (int i = 0; l->bank_bytes && i < l->table_count; i++)
    l->tables[i].copies = l->tables[i].takes_copies ? l->bank_bytes / l->tables[i].entry_bytes : 1;
  for (;;) {
    lg_lookup_table *largest = NULL;
    l->table_bytes = 0;
    for (lg_lookup_table *table = l->tables; table < l->tables + l->table_count; table++) {
      table->offset = l->table_bytes;
      l->table_bytes += staged_bytes(table);
      if (table->copies > 1 && (!largest || staged_bytes(table) > staged_bytes(largest)))
        largest = table;
    }
    if (!largest || l->table_bytes <= l->table_budget)
      return;
    largest->copies = largest->copies * largest->entry_bytes > CHUNK_BYTES ? largest->copies / 2 : 1;
  }
}

// A dot product picks a byte or a half out of a word, scales it and adds it to a sum, all in one instruction. A
// narrower field must be masked first, but one mask serves the same field of every byte or half.
typedef struct {
  int width, item, shift; // bits in the items, which of them, and how far it moves left
  uint32_t mask;          // for every item
} pick;

static bool can_pick(lg_bit_move move, int width, int most_shift, pick *p) {
  uint32_t taken = move.shift < 0 ? move.mask << -move.shift : move.mask >> move.shift;
  int item = lg_trailing_zeros(taken) / width;
  uint32_t in_item = taken >> item * width;
  *p = (pick){width, item, move.shift + item * width, in_item * (UINT32_MAX / lg_low_mask(width))};
  return in_item <= lg_low_mask(width) && p->shift >= 0 && p->shift <= most_shift;
}

static bool choose_pick(const lg_lowering *l, lg_bit_move move, pick *p) {
  if (can_pick(move, 8, l->has_dot2 ? 15 : 7, p) && p->mask == UINT32_MAX)
    return true;
  return l->has_dot2 && move.shift != 0 && (can_pick(move, 8, 15, p) || can_pick(move, 16, 7, p));
}

static lg_expr *add_pick(lg_lowering *l, lg_expr *source, pick p, lg_expr *sum) {
  lg_trace *g = l->graph;
  lg_expr *masked = LG_APPLY(g, LG_AND, source, lg_int(g, p.mask));
  uint32_t factor = 1u << p.shift;
  if (p.width == 16)
    return LG_PRIMITIVE(l, "dot2_unsigned", masked, lg_int(g, factor << 8 * p.item), lg_int(g, 0), sum);
  if (p.shift < 8)
    return LG_PRIMITIVE(l, "dot4_unsigned", masked, lg_int(g, factor << 8 * p.item), sum);
  return LG_PRIMITIVE(l, "dot2_unsigned", lg_int(g, factor << p.item % 2 * 16), masked, lg_int(g, p.item / 2), sum);
}

lg_expr *lg_table_load(lg_trace *g, const lg_lookup_table *table, lg_expr *address) {
  return lg_make(g, &(lg_expr){.op = LG_TABLE_LOAD,
                               .type = LG_INT,
                               .width = (table->entry_bytes + 3) / 4,
                               .count = 1,
                               .args = &address,
                               .a = table->entry_bytes,
                               .b = table->entry_bytes % 4});
}

lg_expr *lg_table_entry(lg_lowering *l, const lg_lookup_table *table, lg_expr *index) {
  lg_trace *g = l->graph;
  lg_expr *copy = LG_APPLY(g, LG_MOD, l->lane, lg_int(g, table->copies));
  lg_expr *offset = LG_APPLY(g, LG_MUL, copy, lg_int(g, table->entry_bytes));
  lg_bits bits = lg_bits_of(LG_APPLY(g, LG_MUL, index, lg_int(g, (int64_t)table->entry_bytes * table->copies)));
  lg_bit_move moves[32];
  uint32_t constant;
  int count = lg_bits_moves(&bits, moves, &constant);
  pick p;
  for (int i = 0; i < count; i++)
    if (!choose_pick(l, moves[i], &p))
      offset = LG_APPLY(g, LG_OR, lg_bit_move_node(g, moves[i]), offset);
  // The high bits go first, since neighbouring entries often share them.
  for (int i = count; i-- > 0;)
    if (choose_pick(l, moves[i], &p))
      offset = add_pick(l, moves[i].source, p, offset);
  lg_expr *address =
      LG_APPLY(g, LG_ADD, LG_APPLY(g, LG_ADD, l->table_base, offset), lg_int(g, constant + table->offset));
  return lg_table_load(g, table, address);
}
