// A codebook of up to 16 single levels lives in four registers, and byte permutes look several codes up at once.
#include "compiler/lower/lower.h"

// Each selector's bits from `first` on, as `bits` bits that start at bit `to` of its place in the word.
static lg_node *selectors(lg_lowering *l, lg_node *const *indices, int first, int bits, int to) {
  int count = 32 / l->selector_bits;
  lg_node *fields[8];
  for (int i = 0; i < count; i++)
    fields[i] = lg_field(l->graph, indices[i], first, bits);
  lg_bits joined = lg_bits_join(fields, count, bits, l->selector_bits, to);
  return lg_bits_node(l->graph, &joined);
}

// Eight levels from `first` on, as the two words that a permute reads: each level times `sign`, plus `lift`.
typedef struct {
  lg_node *low, *high;
} half_book;

static half_book half_of(lg_graph *g, const lg_book *book, int first, int sign, int lift) {
  uint64_t bytes = 0;
  for (int i = first; i < book->entries && i < first + 8; i++)
    bytes |= (uint64_t)(uint8_t)(sign * book->values[i] + lift) << (i - first) * 8;
  return (half_book){lg_int(g, (uint32_t)bytes), lg_int(g, (uint32_t)(bytes >> 32))};
}

static lg_node *look_up(lg_lowering *l, half_book half, lg_node *word, int bit) {
  return LG_PRIMITIVE(l, "permute", half.low, half.high, LG_APPLY(l->graph, LG_SHR, word, lg_int(l->graph, bit)));
}

// Both halves are looked up by a code's low bits, and a third permute chooses by its top bit.
static void pack_by_choice(lg_lowering *l, lg_group *group, const lg_book *book, lg_node *const *ordered, int lift) {
  lg_graph *g = l->graph;
  half_book lower = half_of(g, book, 0, 1, lift), upper = half_of(g, book, 8, 1, lift);
  for (int first = 0; first < group->count; first += 32 / l->selector_bits) {
    lg_node *place = selectors(l, ordered + first, 0, 3, 0);
    lg_node *choice = LG_APPLY(g, LG_OR, selectors(l, ordered + first, 3, 1, 2),
                               lg_int(g, l->selector_bits == 8 ? 0x03020100 : 0x32103210));
    for (int bit = 0; bit < 32; bit += 4 * l->selector_bits) {
      lg_node *word = look_up(l, lower, place, bit);
      if (book->entries > 8)
        word = look_up(l, (half_book){word, look_up(l, upper, place, bit)}, choice, bit);
      group->words[group->word_count++] = word;
    }
  }
}

// A 4-bit selector with its top bit set gives a byte's sign, which is zero for these bytes. So each half answers for
// its own codes alone, and the answers are added. With `lower_sign` -1, the lower half's are subtracted from 128.
static void pack_by_sum(lg_lowering *l, lg_group *group, const lg_book *book, lg_node *const *ordered, int lift,
                        int lower_sign) {
  lg_graph *g = l->graph;
  half_book lower = half_of(g, book, 0, lower_sign, lift), upper = half_of(g, book, 8, 1, lift);
  lg_node *tops = lg_int(g, 0x80808080);
  for (int first = 0; first < group->count; first += 8) {
    lg_node *codes = selectors(l, ordered + first, 0, 4, 0);
    lg_node *flipped = LG_APPLY(g, LG_XOR, codes, lg_int(g, 0x88888888));
    for (int bit = 0; bit < 32; bit += 16) {
      lg_node *below = look_up(l, lower, codes, bit), *above = look_up(l, upper, flipped, bit);
      lg_node *word = lower_sign > 0 ? LG_APPLY(g, LG_ADD, above, below)
                                     : LG_APPLY(g, LG_ADD, LG_APPLY(g, LG_SUB, above, below), tops);
      group->words[group->word_count++] = lower_sign < 0 && l->max_byte < 255 ? LG_APPLY(g, LG_XOR, word, tops) : word;
    }
  }
}

static bool splits_at_zero(const lg_book *book) {
  for (int i = 0; i < book->entries; i++)
    if (i < 8 ? book->values[i] > 0 || book->values[i] < -127 : book->values[i] < 0)
      return false;
  return true;
}

bool lg_pack_levels(lg_lowering *l, lg_group *group, lg_node **codes) {
  const lg_book *book = codes[0]->data;
  lg_node *indices[LG_MAX_GROUP], *ordered[LG_MAX_GROUP];
  for (int i = 0; i < group->count; i++) {
    if (codes[i]->op != LG_LOOKUP || codes[i]->data != book)
      return false;
    indices[i] = codes[i]->args[0];
  }
  if (book->width != 1 || book->entries > 16 || group->count % (32 / l->selector_bits) || book->low < -128 ||
      book->high > 127)
    return false;
  lg_order_by_source(indices, group->count, l->selector_bits, group->order);
  for (int i = 0; i < group->count; i++)
    ordered[i] = indices[group->order[i]];

  bool is_narrow = book->high - book->low < 128, can_sum = l->selector_bits == 4 && book->entries > 8;
  int lift = is_narrow && (can_sum || l->prefer_unsigned) ? -book->low : 0;
  if (can_sum && is_narrow) {
    pack_by_sum(l, group, book, ordered, lift, 1);
  } else if (can_sum && splits_at_zero(book)) {
    pack_by_sum(l, group, book, ordered, 0, -1);
    lift = l->max_byte < 255 ? 0 : 128;
  } else {
    pack_by_choice(l, group, book, ordered, lift);
  }
  group->offset = LG_APPLY(l->graph, LG_SUB, group->offset, lg_int(l->graph, lift));
  group->low = book->low + lift;
  group->high = book->high + lift;
  return true;
}
