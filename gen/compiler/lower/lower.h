// Lowering: from what a lane function says about single weights to the loads, words and tables that a GPU wants. It
// works on a run, the groups that one lane decodes at a time. The result is a pure function of a few inputs, which a
// kernel substitutes for each row that it decodes.
#ifndef LG_LOWER_H
#define LG_LOWER_H

#include "compiler/graph/graph.h"

enum { LG_MAX_GROUP = 32 };
enum { LG_TABLES_A_GROUP = 3 }; // at most: a grid, and signs with and without a parity bit

// One, two or four bytes that a run needs, at byte variable + at of its block or of the row's header.
typedef struct {
  lg_node *word, *variable;
  int at, bytes;
  bool in_header;
} lg_piece;

// A table as it is stored. Staged, each entry stands `copies` times in a row, from byte `offset` on.
typedef struct {
  uint8_t *bytes;
  int entries, entry_bytes, copies, offset;
} lg_lookup_table;

// A float as constant * common * own, where the first two are the same for all groups of the run.
typedef struct {
  float constant;
  lg_node *common;
} lg_shared_factors;

typedef struct {
  int count;
  lg_node *codes[LG_MAX_GROUP];
  lg_node *scale, *bias; // bias may be NULL
  // What lowering adds. Without words, the codes are floats. With them, byte i holds
  // (codes[order[i]] - offset) << shift, which lies between low and high; bytes past the count are zero.
  int word_count;
  lg_node *words[LG_MAX_GROUP / 4], *offset;
  int order[LG_MAX_GROUP], shift, low, high;
  lg_node *own_scale, *own_bias;
} lg_group;

typedef struct lg_lowering {
  lg_graph *graph;
  // The format.
  int block_bytes, header_bytes, block_alignment;
  lg_node *part; // which run of its block this is
  int group_count;
  lg_group *groups;
  // The target and the kernel.
  int selector_bits;    // of a byte permute: 8, or 4 with a top bit that asks for the byte's sign
  bool has_dot2;        // a dot product of two halves and two bytes
  bool use_selectors;   // keep a table's entries as permute selectors where they fit
  int max_byte;         // 255 if the words' consumer takes unsigned bytes, else 127
  bool prefer_unsigned; // where a table can add an offset for nothing, make its bytes non-negative
  bool keep_shifts;     // fields may stay where they are in their bytes
  int table_budget;     // bytes that copies and variants may grow the tables to
  int bank_bytes;       // bytes in one row of the banks; 0 for no copies
  lg_node *(*primitive)(struct lg_lowering *, const char *name, int count, lg_node **args);
  void *host;
  // The result.
  lg_node *table_base, *lane;
  int piece_count, table_count, table_bytes;
  lg_piece *pieces;
  lg_lookup_table *tables;
  lg_shared_factors scale, bias;
} lg_lowering;

#define LG_PRIMITIVE(l, name, ...)                                                                                     \
  (l)->primitive(l, name, (int)(sizeof((lg_node *[]){__VA_ARGS__}) / sizeof(lg_node *)), (lg_node *[]){__VA_ARGS__})

// The `a` of a read from the row's header.
enum { LG_HEADER_FIELD = -1 };

void lg_lower(lg_lowering *l);

// reads.c: chooses the pieces, and makes every read a field of one.
void lg_lower_reads(lg_lowering *l);
// fields.c: packs codes that are bit fields, or any ints that fit a byte. False if they do not.
bool lg_pack_fields(lg_lowering *l, lg_group *group, lg_node **codes);
// Orders values by where their bits lie, so that those `stride` bits apart in one word come together.
void lg_order_by_source(lg_node *const *values, int count, int stride, int *order);
// levels.c: packs codes that are levels of a codebook small enough for registers.
bool lg_pack_levels(lg_lowering *l, lg_group *group, lg_node **codes);
// grids.c: packs codes that are whole entries of a codebook, with or without signs.
bool lg_pack_grid(lg_lowering *l, lg_group *group);
// tables.c
lg_lookup_table *lg_add_table(lg_lowering *l, uint8_t *bytes, int entries, int entry_bytes);
lg_node *lg_table_entry(lg_lowering *l, const lg_lookup_table *table, lg_node *index);
void lg_lay_out_tables(lg_lowering *l);
// scales.c
void lg_factor_scales(lg_lowering *l);

#endif
