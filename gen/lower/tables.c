// Where a run's tables lie, how many copies they get, and how an entry's address is computed.
#include "lower/lower.h"

#include <string.h>

enum { CHUNK_BYTES = 16 }; // tables are staged this many bytes at a time

lg_lookup_table *lg_add_table(lg_lowering *l, uint8_t *bytes, int entries, int entry_bytes) {
  for (lg_lookup_table *table = l->tables; table < l->tables + l->table_count; table++)
    if (table->entries == entries && table->entry_bytes == entry_bytes &&
        memcmp(table->bytes, bytes, (size_t)entries * (size_t)entry_bytes) == 0)
      return table;
  l->tables[l->table_count] = (lg_lookup_table){bytes, entries, entry_bytes, 1, 0};
  return &l->tables[l->table_count++];
}

static int staged_bytes(const lg_lookup_table *table) {
  return (table->entries * table->entry_bytes * table->copies + CHUNK_BYTES - 1) / CHUNK_BYTES * CHUNK_BYTES;
}

// With a copy for each bank, lanes never meet in one. The largest table gives copies up until all fit the budget.
void lg_lay_out_tables(lg_lowering *l) {
  for (int i = 0; l->bank_bytes && i < l->table_count; i++)
    l->tables[i].copies = l->bank_bytes / l->tables[i].entry_bytes;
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

// If `move` takes one whole byte to a place that a byte can multiply it to: that multiplier, in the byte's position.
static uint32_t byte_multiplier(lg_bit_move move) {
  int to = lg_trailing_zeros(move.mask), from = to - move.shift;
  return to < 8 && from % 8 == 0 && move.mask == 0xffu << to ? 1u << to << from : 0;
}

lg_node *lg_table_entry(lg_lowering *l, const lg_lookup_table *table, lg_node *index) {
  lg_graph *g = l->graph;
  lg_node *copy = LG_APPLY(g, LG_MOD, l->lane, lg_int(g, table->copies));
  lg_node *offset = LG_APPLY(g, LG_MUL, copy, lg_int(g, table->entry_bytes));
  lg_bits bits = lg_bits_of(LG_APPLY(g, LG_MUL, index, lg_int(g, (int64_t)table->entry_bytes * table->copies)));
  lg_bit_move moves[32];
  uint32_t constant;
  int count = lg_bits_moves(&bits, moves, &constant);
  for (int i = 0; i < count; i++)
    if (!byte_multiplier(moves[i]))
      offset = LG_APPLY(g, LG_OR, lg_bit_move_node(g, moves[i]), offset);
  // A dot product picks the byte, scales it and adds the rest, all in one instruction.
  for (int i = 0; i < count; i++)
    if (byte_multiplier(moves[i]))
      offset = LG_PRIMITIVE(l, "dot4_unsigned", moves[i].source, lg_int(g, byte_multiplier(moves[i])), offset);
  lg_node *address =
      LG_APPLY(g, LG_ADD, LG_APPLY(g, LG_ADD, l->table_base, offset), lg_int(g, constant + table->offset));
  return lg_make(g, &(lg_node){.op = LG_TABLE_LOAD,
                               .type = LG_INT,
                               .width = table->entry_bytes / 4,
                               .count = 1,
                               .args = &address,
                               .a = table->entry_bytes});
}
