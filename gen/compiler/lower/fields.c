// Packs codes into words, four at a time, straight from the bits that they are made of.
#include "compiler/lower/lower.h"

// The plain order takes no registers for selectors or amounts, so another must be clearly better. Beside computed
// codes, none would seem so.
static const double least_saving = 0.35;

// A field that stays where it is needs no shift, and the scale pays the power of two back.
static int cheapest_shift(const lg_lowering *l, const lg_group *group, const lg_arrangement *codes) {
  int best = 0, fewest = INT32_MAX;
  int max_byte = l->prefer_unsigned ? l->max_byte : UINT8_MAX; // a consumer of signed bytes gets them recentred
  for (int shift = 0; shift < 8 && group->high << shift <= max_byte; shift++) {
    int shifts = 0;
    for (int word = 0; word < group->word_count; word++) {
      lg_bit_move moves[32];
      uint32_t constant;
      lg_bits bits = lg_arranged_bits(codes, word, 8 - shift, shift);
      for (int i = lg_bits_moves(&bits, moves, &constant); i-- > 0;)
        shifts += moves[i].shift != 0;
    }
    if (shifts < fewest) {
      best = shift;
      fewest = shifts;
    }
  }
  return best;
}

// Each byte less 128. Where the word is one masked value, this form is a single bit-field insert, mask included.
// LLVM keeps the form only if it cannot see the constants.
static lg_expr *recentred(lg_lowering *l, const lg_arrangement *codes, const lg_bits *bits) {
  lg_trace *g = l->graph;
  const uint32_t tops = 0x80808080;
  lg_bit_move moves[32];
  uint32_t constant;
  if (lg_bits_moves(bits, moves, &constant) != 1 || constant || moves[0].shift || (moves[0].mask & tops) != tops ||
      moves[0].mask == UINT32_MAX || l->prefer_unsigned)
    return LG_APPLY(g, LG_XOR, lg_gather(l, codes, bits), lg_int(g, tops));
  lg_expr *source = moves[0].source, *inverse = LG_APPLY(g, LG_XOR, source, lg_int(g, -1));
  return LG_APPLY(g, LG_OR, LG_APPLY(g, LG_AND, source, LG_PRIMITIVE(l, "pin", lg_int(g, moves[0].mask & ~tops))),
                  LG_APPLY(g, LG_AND, inverse, LG_PRIMITIVE(l, "pin", lg_int(g, tops))));
}

typedef struct {
  int64_t low, high;
} range;

static range range_of(lg_expr *const *codes, int count) {
  range all = {INT32_MAX, INT32_MIN};
  for (int i = 0; i < count; i++) {
    all.low = codes[i]->low < all.low ? codes[i]->low : all.low;
    all.high = codes[i]->high > all.high ? codes[i]->high : all.high;
  }
  return all;
}

bool lg_fit_bytes(lg_expr *const *codes, int count) {
  range all = range_of(codes, count);
  return all.low >= -128 && all.high <= (all.low < 0 ? 127 : 255);
}

bool lg_are_computed(lg_expr *const *codes, int count) {
  int computed = 0;
  for (int i = 1; i < count; i++) {
    lg_bits bits = lg_bits_of(codes[i]), before = lg_bits_of(codes[i - 1]);
    bool has_own = false;
    for (int b = 0; b < 8; b++) {
      const lg_expr *source = bits.at[b].source;
      has_own |= source && source != before.at[b].source && source->op != LG_INPUT && source->op != LG_SHR;
    }
    computed += has_own;
  }
  return 2 * computed > count;
}

void lg_pack_fields(lg_lowering *l, lg_group *group) {
  lg_trace *g = l->graph;
  range all = range_of(group->codes, group->count);
  group->low = (int)all.low;
  group->high = (int)all.high;
  group->word_count = (group->count + 3) / 4;

  lg_arrangement codes =
      lg_arrange(l, group->codes, group->count, 8, lg_are_computed(group->codes, group->count) ? 0 : least_saving);
  for (int i = 0; i < group->count; i++)
    group->order[i] = codes.order[i];
  group->shift = l->keep_shifts && all.low >= 0 ? cheapest_shift(l, group, &codes) : 0;
  group->low *= 1 << group->shift;
  group->high *= 1 << group->shift;

  bool recentre = group->high > l->max_byte;
  for (int word = 0; word < group->word_count; word++) {
    lg_bits bits = lg_arranged_bits(&codes, word, 8 - group->shift, group->shift);
    group->words[word] = recentre ? recentred(l, &codes, &bits) : lg_gather(l, &codes, &bits);
  }
  if (recentre) {
    group->offset = LG_APPLY(g, LG_ADD, group->offset, lg_int(g, 128 >> group->shift));
    group->low -= 128;
    group->high -= 128;
  }
}
