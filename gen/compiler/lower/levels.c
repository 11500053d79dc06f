// Up to 16 single levels live in four registers, and byte permutes look several codes up at once.
#include "compiler/lower/lower.h"

enum { HALF = 8 }; // levels that one permute chooses among

typedef struct {
  lg_lowering *lowering;
  lg_group *group;
  lg_arrangement indices;
  int entries; // of one variant
} lookups;

bool lg_fits_registers(const lg_tabulation *t) {
  return t->width == 1 && 1 << t->index_bits <= 2 * HALF;
}

int lg_lift(int low, int high) {
  int power = 1;
  while (power < -low)
    power *= 2;
  return low < 0 && high + power < 128 ? power : -low;
}

// A word of selectors: each index's bits from `first` on, as `bits` bits that start at bit `to` of its place.
static lg_expr *selectors(const lookups *s, int word, int first, int bits, int to) {
  lg_arrangement fields = s->indices;
  for (int i = 0; i < fields.count; i++)
    fields.values[i] = lg_field(s->lowering->graph, fields.values[i], first, bits);
  lg_bits joined = lg_arranged_bits(&fields, word, bits, to);
  return lg_gather(s->lowering, &fields, &joined);
}

// Eight levels from `first` on, as the two words that a permute reads: each level times `sign`, plus `lift`.
typedef struct {
  lg_expr *low, *high;
} half_book;

static lg_expr *four_levels(const lookups *s, int first, int sign, int lift) {
  lg_trace *g = s->lowering->graph;
  const lg_tabulation *t = s->group->tabulation;
  lg_expr *word = NULL;
  for (int variant = 0; variant < 1 << t->variant_bits; variant++) {
    uint32_t bytes = 0;
    for (int i = first; i < s->entries && i < first + 4; i++)
      bytes |= (uint32_t)(uint8_t)(sign * s->group->book->values[variant * s->entries + i] + lift) << (i - first) * 8;
    lg_expr *own = lg_int(g, bytes);
    word = word ? LG_APPLY(g, LG_SELECT, LG_APPLY(g, LG_EQ, t->variant, lg_int(g, variant)), own, word) : own;
  }
  return word;
}

static half_book half_of(const lookups *s, int first, int sign, int lift) {
  return (half_book){four_levels(s, first, sign, lift), four_levels(s, first + 4, sign, lift)};
}

// For the four codes of one of the group's words. A word of nibbles serves two.
static lg_expr *look_up(const lookups *s, half_book half, lg_expr *selected, int word) {
  lg_lowering *l = s->lowering;
  int bit = word * 4 * l->selector_bits % 32;
  return LG_PRIMITIVE(l, "permute", half.low, half.high, LG_APPLY(l->graph, LG_SHR, selected, lg_int(l->graph, bit)));
}

// Both halves are looked up by a code's low bits, and a third permute chooses by its top bit.
static lg_expr *by_choice(const lookups *s, int word, int lift) {
  lg_lowering *l = s->lowering;
  int source = word * 4 * l->selector_bits / 32;
  lg_expr *place = selectors(s, source, 0, 3, 0), *lower = look_up(s, half_of(s, 0, 1, lift), place, word);
  if (s->entries <= HALF)
    return lower;
  lg_expr *choice = LG_APPLY(l->graph, LG_OR, selectors(s, source, 3, 1, 2),
                             lg_int(l->graph, l->selector_bits == 8 ? 0x03020100 : 0x32103210));
  return look_up(s, (half_book){lower, look_up(s, half_of(s, HALF, 1, lift), place, word)}, choice, word);
}

// A 4-bit selector with its top bit set gives a byte's sign, which is zero for these bytes. So each half answers for
// its own codes alone, and the answers are added. With `lower_sign` -1, the lower half's are subtracted from 128.
static lg_expr *by_sum(const lookups *s, int word, int lift, int lower_sign) {
  lg_trace *g = s->lowering->graph;
  lg_expr *codes = selectors(s, word / 2, 0, 4, 0), *tops = lg_int(g, 0x80808080);
  lg_expr *below = look_up(s, half_of(s, 0, lower_sign, lift), codes, word);
  lg_expr *above = look_up(s, half_of(s, HALF, 1, lift), LG_APPLY(g, LG_XOR, codes, lg_int(g, 0x88888888)), word);
  if (lower_sign > 0)
    return LG_APPLY(g, LG_ADD, above, below);
  lg_expr *raised = LG_APPLY(g, LG_ADD, LG_APPLY(g, LG_SUB, above, below), tops);
  return s->lowering->max_byte < 255 ? LG_APPLY(g, LG_XOR, raised, tops) : raised;
}

static bool splits_at_zero(const lg_book *book) {
  for (int i = 0; i < book->entries; i++)
    if (i % (2 * HALF) < HALF ? book->values[i] > 0 || book->values[i] < -127 : book->values[i] < 0)
      return false;
  return true;
}

void lg_pack_levels(lg_lowering *l, lg_group *group) {
  const lg_book *book = group->book;
  const lg_tabulation *t = group->tabulation;
  lookups s = {l, group, lg_arrange(l, t->indices, group->count, l->selector_bits, 0), 1 << t->index_bits};
  for (int i = 0; i < group->count; i++)
    group->order[i] = s.indices.order[i];

  bool is_narrow = book->high - book->low < 128, can_sum = l->selector_bits == 4 && s.entries > HALF;
  bool subtracts = can_sum && !is_narrow && splits_at_zero(book);
  int lift = is_narrow && (can_sum || l->prefer_unsigned) ? lg_lift(book->low, book->high) : 0;
  group->word_count = group->count / 4;
  for (int word = 0; word < group->word_count; word++)
    group->words[word] = subtracts              ? by_sum(&s, word, 0, -1)
                         : can_sum && is_narrow ? by_sum(&s, word, lift, 1)
                                                : by_choice(&s, word, lift);
  lift = subtracts && l->max_byte == 255 ? 128 : lift;
  group->offset = LG_APPLY(l->graph, LG_SUB, group->offset, lg_int(l->graph, lift));
  group->low = book->low + lift;
  group->high = book->high + lift;
}
