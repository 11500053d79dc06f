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
  lg_expr *word, *variable;
  lg_expr *shifted, *shift; // if not NULL: another input, for word >> shift with any bits shifted in
  int at, bytes;
  bool in_header;
} lg_piece;

// A table as it is stored. Staged, each entry stands `copies` times in a row, from byte `offset` on.
typedef struct {
  uint8_t *bytes;
  int entries, entry_bytes, copies, offset;
  bool takes_copies;
} lg_lookup_table;

// A float as constant * common * own, where the first two are the same for all groups of the run.
typedef struct {
  float constant;
  lg_expr *common;
} lg_shared_factors;

// How a group's codes become words.
typedef enum {
  LG_FIELD_PATH,    // fields.c
  LG_REGISTER_PATH, // levels.c
  LG_TABLE_PATH,    // entries.c
  LG_GRID_PATH,     // grids.c
  LG_FLOAT_PATH,    // they do not
} lg_path;

// Why they cannot come from a table.
typedef enum {
  LG_NO_OBSTACLE,
  LG_TOO_MANY_BITS,
  LG_TOO_MANY_VARIANTS,
  LG_UNLIKE_CODES,
  LG_ODD_COUNT,
  LG_NOT_BYTES,
  LG_LONE_SIGNS,
  LG_FLOAT_NEIGHBOUR,
  LG_SHORT_BLOCKS,
} lg_obstacle;

// Code i is numbers[((variant << index_bits) + indices[i]) * width + elements[i]].
typedef struct {
  int index_bits, variant_bits, width, count;
  double *numbers;
  lg_expr *variant; // the bits that all the codes depend on
  lg_expr *indices[LG_MAX_GROUP];
  int elements[LG_MAX_GROUP];
  bool saves_work; // a code is more than its bits, side by side
} lg_tabulation;

// Those numbers as (byte + offset) * unit + bias.
typedef struct {
  const lg_book *book;
  int offset;
  float unit, bias;
  double error; // the NMSE that rounding them adds
} lg_whole_table;

// Values in the order in which they lie in words, `stride` bits apart.
typedef struct {
  int count, stride;
  lg_expr *values[LG_MAX_GROUP];
  int order[LG_MAX_GROUP]; // where each was at first
  bool permutes;           // bytes are permuted and words rotated, besides being shifted
} lg_arrangement;

typedef struct {
  int count;
  lg_expr *codes[LG_MAX_GROUP];
  lg_expr *scale, *bias; // bias may be NULL
  // What restating adds. It takes the offset out of the codes, or gives them a table of bytes.
  lg_path path;
  lg_obstacle obstacle;
  const lg_tabulation *tabulation;
  const lg_book *book;
  double rounding; // the error of that book
  // What packing adds. Without words, the codes are floats. With them, byte i holds
  // (code order[i] - offset) << shift, which lies between low and high; bytes past the count are zero.
  int word_count;
  lg_expr *words[LG_MAX_GROUP / 4], *offset;
  int order[LG_MAX_GROUP], shift, low, high;
  int bytes_a_load; // if words are put together from loads of fewer than four
  lg_expr *own_scale, *own_bias;
} lg_group;

typedef struct lg_lowering {
  lg_trace *graph;
  // The format.
  int block_bytes, header_bytes, block_alignment;
  lg_expr *part; // which run of its block this is
  int group_count;
  lg_group *groups;
  // The target and the kernel.
  int selector_bits;    // of a byte permute: 8, or 4 with a top bit that asks for the byte's sign
  bool has_dot2;        // a dot product of two halves and two bytes
  bool use_selectors;   // keep a table's entries as permute selectors where they fit
  int max_byte;         // 255 if the words' consumer takes unsigned bytes, else 127
  bool prefer_unsigned; // where a table can add an offset for nothing, make its bytes non-negative
  bool keep_shifts;     // fields may stay where they are in their bytes
  bool funnels_words;   // a funnel shift puts each word together, and can shift it further for nothing
  bool makes_pairs;     // the consumer widens the bytes for packed FMAs, of which an offset that varies takes more
  bool is_exact;        // every weight must be rounded just as the template says
  bool takes_floats;    // and no words
  int table_budget;     // bytes that copies and variants may grow the tables to
  int bank_bytes;       // bytes in one row of the banks; 0 for no copies
  lg_expr *(*primitive)(struct lg_lowering *, const char *name, int count, lg_expr **args);
  void *host;
  // The result.
  lg_expr *table_base, *lane;
  int piece_count, table_count, table_bytes;
  lg_piece *pieces;
  lg_lookup_table *tables;
  lg_shared_factors scale, bias;
} lg_lowering;

#define LG_PRIMITIVE(l, name, ...)                                                                                     \
  (l)->primitive(l, name, (int)(sizeof((lg_expr *[]){__VA_ARGS__}) / sizeof(lg_expr *)), (lg_expr *[]){__VA_ARGS__})

// The `a` of a read from the row's header.
enum { LG_HEADER_FIELD = -1 };

void lg_lower(lg_lowering *l);
void lg_choose_paths(lg_lowering *l); // its first stages, which are the same for every target

// Whether most of these values take a load each.
bool lg_has_lookups(lg_trace *g, lg_expr *const *values, int count);

// reads.c: chooses the pieces, and makes every read a field of one.
void lg_lower_reads(lg_lowering *l);

// restate.c chooses a group's path, with the help of tabulate.c and whole.c.
void lg_restate(lg_lowering *l, lg_group *group);
lg_obstacle lg_tabulate(lg_trace *g, lg_expr *const *codes, int count, lg_tabulation *t);
// With `has_signs`, the numbers are negated at random afterwards.
lg_obstacle lg_make_whole(lg_lowering *l, const lg_tabulation *t, bool has_signs, lg_whole_table *whole);

// words.c. The plain order by source stays, unless another saves this share of the instructions.
lg_arrangement lg_arrange(lg_lowering *l, lg_expr *const *values, int count, int stride, double least_saving);
// The low `bits` bits of each value of a word, `shift` bits up in its place.
lg_bits lg_arranged_bits(const lg_arrangement *arrangement, int word, int bits, int shift);
lg_expr *lg_gather(lg_lowering *l, const lg_arrangement *arrangement, const lg_bits *bits);

// fields.c: codes that are bit fields, or any ints that fit a byte.
bool lg_fit_bytes(lg_expr *const *codes, int count);
bool lg_are_computed(lg_expr *const *codes, int count); // most of them, each by arithmetic of its own
void lg_pack_fields(lg_lowering *l, lg_group *group);
// levels.c: a table that is small enough for registers.
bool lg_fits_registers(const lg_tabulation *t);
void lg_pack_levels(lg_lowering *l, lg_group *group);
// What to add to codes whose range is under 128, to make them bytes from 0 to 127. It is a power of two if one will do,
// because a rounded scale times that needs no rounding of its own.
int lg_lift(int low, int high);
// entries.c: any other table.
int lg_entries_a_load(const lg_lowering *l, const lg_group *group);
lg_expr *lg_whole_index(lg_trace *g, const lg_tabulation *t, lg_expr *index); // with the variant
void lg_pack_entries(lg_lowering *l, lg_group *group);
// grids.c: whole entries of a codebook, with or without signs.
bool lg_is_grid(const lg_group *group);
void lg_pack_grid(lg_lowering *l, lg_group *group);

// tables.c
lg_lookup_table *lg_add_table(lg_lowering *l, uint8_t *bytes, int entries, int entry_bytes, bool takes_copies);
lg_expr *lg_table_entry(lg_lowering *l, const lg_lookup_table *table, lg_expr *index);
lg_expr *lg_table_load(lg_trace *g, const lg_lookup_table *table, lg_expr *address);
void lg_lay_out_tables(lg_lowering *l);
// scales.c
void lg_factor_scales(lg_lowering *l);

#endif
