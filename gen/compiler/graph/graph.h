// The expression graph that templates are traced into. Pure nodes are simplified as they are made and shared when
// equal; nodes with an effect stand in a kernel's list of statements.
#ifndef LG_TRACE_H
#define LG_TRACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// An int has 32 bits: signed in comparisons and conversions, unsigned in division and in right shifts.
typedef enum { LG_VOID, LG_BOOL, LG_INT, LG_LONG, LG_FLOAT, LG_GLOBAL, LG_SHARED } lg_type;

typedef enum {
  LG_CONSTANT, // a: the value, or a float's bits
  LG_ADD,
  LG_SUB,
  LG_MUL,
  LG_DIV,
  LG_MOD,
  LG_AND,
  LG_OR,
  LG_XOR,
  LG_SHL,
  LG_SHR,
  LG_MIN,
  LG_MAX,
  LG_EQ,
  LG_NE,
  LG_LT,
  LG_LE,
  LG_BELOW, // unsigned less-than
  LG_SELECT,
  LG_FMA,
  LG_NEG,
  LG_ABS,
  LG_FUNNEL,    // (low, high, n): 32 bits of high:low, from bit n % 32
  LG_NEGATE_IF, // (value, bit)
  LG_POPCOUNT,
  LG_LEADING_ZEROS,
  LG_FIELD,  // b bits from bit a
  LG_EXTEND, // the low b bits as a signed number
  LG_TO_INT, // a float is cut toward zero; one that no int holds gives any int
  LG_TO_LONG,
  LG_TO_FLOAT,
  LG_AS_INT,
  LG_AS_FLOAT,
  LG_FROM_F16,
  LG_FROM_BF16,
  LG_TO_F16,
  LG_OFFSET,     // a pointer plus bytes
  LG_VECTOR,     // its arguments, as one register tuple
  LG_ELEMENT,    // element a of a vector
  LG_READ,       // b bits of a block, at the bit that the argument gives; a tells the layout's fields apart
  LG_LOOKUP,     // element a of an entry of the codebook in data
  LG_DATA,       // the address of the a bytes in data
  LG_TABLE_LOAD, // a load from memory that no longer changes; an int is an address in workgroup memory
  LG_CALL,       // data: an lg_callee without effects
  // Never shared, from here on.
  LG_INPUT,     // stands for a value between a and b, until it is substituted
  LG_PARAMETER, // the kernel's argument a
  LG_SHARED_MEMORY,
  LG_VARIABLE,
  LG_GET,
  LG_SET,
  LG_LOAD,  // a: alignment; b: bytes, if fewer than the type has
  LG_STORE, // likewise
  LG_ATOMIC_ADD,
  LG_EFFECT, // data: an lg_callee
  LG_FENCE,  // a: 0 releases, 1 acquires; b: 1 if for workgroup memory alone; data: LLVM's name for the scope
  LG_IF,
  LG_ELSE,
  LG_LOOP,
  LG_WHILE, // leaves the loop unless its argument holds
  LG_END,
  LG_OPCODE_COUNT
} lg_opcode;

typedef struct lg_expr {
  lg_opcode op;
  lg_type type;
  int width; // elements, for a vector; else 1
  int count;
  struct lg_expr **args;
  int64_t a, b;
  const void *data;
  // What is known of an int.
  int64_t low, high;
  uint32_t possible_bits;
  uint32_t id, depth;
  struct lg_expr *next_in_bucket;
} lg_expr;

typedef struct {
  const char *name; // an intrinsic, or assembly text if there are constraints
  const char *signature;
  const char *constraints;
} lg_callee;

typedef struct {
  int width, entries;
  bool is_float;
  const int32_t *values; // ints, or the bits of floats
  int32_t low, high;     // of the ints
} lg_book;

typedef struct {
  lg_expr **items;
  size_t count, capacity;
} lg_exprs;

enum { LG_BUCKETS = 1 << 15, LG_MAX_NODES = 2000000, LG_MAX_DEPTH = 2000 };

typedef struct lg_trace {
  struct lg_chunk *chunks;
  lg_expr *buckets[LG_BUCKETS];
  uint32_t node_count;
  // Scratch for one rewrite at a time, by node id.
  struct lg_replacement {
    lg_expr *node;
    uint32_t rewrite;
  } *replacements;
  uint32_t replacement_capacity, rewrite;
  lg_exprs *trace; // while a kernel is traced: every node asked for, in order
  bool strict;     // refuse a shift or a division that some operand values leave undefined
  void (*fail)(void *host, const char *message); // does not return
  void *host;
} lg_trace;

// graph.c. All memory is zeroed, and lives as long as the graph.
void *lg_trace_alloc(lg_trace *g, size_t count, size_t size);
void lg_trace_free(lg_trace *g);
_Noreturn void lg_trace_fail(lg_trace *g, const char *format, ...) __attribute__((format(printf, 2, 3)));
void lg_exprs_push(lg_trace *g, lg_exprs *list, lg_expr *node);
lg_expr *lg_intern(lg_trace *g, const lg_expr *draft);

// ops.c
extern const char *const lg_type_names[];
const char *lg_opcode_name(lg_opcode op);
// Checks the operands' types, widens ints that meet a long or a float, and makes the node.
lg_expr *lg_apply(lg_trace *g, lg_opcode op, int count, lg_expr **args);
#define LG_APPLY(g, op, ...)                                                                                           \
  lg_apply(g, op, (int)(sizeof((lg_expr *[]){__VA_ARGS__}) / sizeof(lg_expr *)), (lg_expr *[]){__VA_ARGS__})
lg_expr *lg_constant(lg_trace *g, lg_type type, int64_t value);
lg_expr *lg_int(lg_trace *g, int64_t value);
lg_expr *lg_float(lg_trace *g, float value);
float lg_float_value(const lg_expr *constant);
lg_expr *lg_input(lg_trace *g, lg_type type, int64_t low, int64_t high);
lg_expr *lg_field(lg_trace *g, lg_expr *value, int position, int bits);
lg_expr *lg_element(lg_trace *g, lg_expr *vector, int index);

// simplify.c: the simplest node that means the draft. Nothing is checked.
lg_expr *lg_make(lg_trace *g, const lg_expr *draft);
// LG_ADD to LG_BELOW, on ints or on longs. A divisor of 0 counts as 1.
int64_t lg_fold_integers(lg_opcode op, bool wide, int64_t x, int64_t y);

// compute.c: a node's value from those of its arguments. An index outside a codebook gives its first entry.
bool lg_can_compute(const lg_expr *node);
uint32_t lg_compute(const lg_expr *node, uint32_t x, uint32_t y, uint32_t z);

// facts.c
void lg_infer_facts(lg_expr *node);
uint32_t lg_low_mask(int64_t bits);
int lg_bit_length(uint32_t value);
int lg_trailing_zeros(uint32_t value); // 32 for 0

// affine.c: an int as a constant plus multiples of other values.
enum { LG_MAX_TERMS = 12 };
typedef struct {
  int count;
  struct lg_term {
    lg_expr *value;
    int64_t factor;
  } terms[LG_MAX_TERMS];
  int64_t constant;
} lg_affine;
lg_affine lg_affine_of(lg_expr *node);
int64_t lg_affine_factor(const lg_affine *sum, const lg_expr *value);
bool lg_affine_same_terms(const lg_affine *x, const lg_affine *y);
lg_expr *lg_affine_node(lg_trace *g, const lg_affine *sum);
// A simpler form of value / divisor (LG_DIV) or value % divisor (LG_MOD), or NULL.
lg_expr *lg_affine_divide(lg_trace *g, lg_opcode op, lg_expr *value, int64_t divisor);

// bits.c: where each bit of an int comes from.
typedef struct {
  lg_expr *source; // NULL for a constant bit, whose value is then the position
  int position;
} lg_bit;
typedef struct {
  lg_bit at[32];
} lg_bits;
lg_bits lg_bits_of(lg_expr *node);
// The low `bits` bits of each of `count` values, `stride` bits apart and starting at bit `first`.
lg_bits lg_bits_join(lg_expr *const *values, int count, int bits, int stride, int first);
// Bits that move together: (source shifted left by `shift`) & mask.
typedef struct {
  lg_expr *source;
  int shift;
  uint32_t mask;
} lg_bit_move;
int lg_bits_moves(const lg_bits *bits, lg_bit_move moves[32], uint32_t *constant);
lg_expr *lg_bit_move_node(lg_trace *g, lg_bit_move move);
lg_expr *lg_bits_node(lg_trace *g, const lg_bits *bits);

// rewrite.c
void lg_rewrite_begin(lg_trace *g);
void lg_rewrite_replace(lg_trace *g, const lg_expr *from, lg_expr *to);
// A copy of `node` with the replacements since lg_rewrite_begin made, simplified anew.
lg_expr *lg_rewrite(lg_trace *g, lg_expr *node);
// Each node of kind `op` under the roots, once, in the order first met.
lg_exprs lg_collect(lg_trace *g, const lg_exprs *roots, lg_opcode op);
// The value of `node` when `input` is `value`; an error if it depends on anything else.
int64_t lg_evaluate(lg_trace *g, lg_expr *node, lg_expr *input, int64_t value);

#endif
