// Packs codes into words, four at a time, straight from the bits that they are made of.
#include "compiler/lower/lower.h"

static lg_bit lowest_variable_bit(lg_node *value) {
  lg_bits bits = lg_bits_of(value);
  for (int i = 0; i < 32; i++)
    if (bits.at[i].source)
      return bits.at[i];
  return (lg_bit){0};
}

void lg_order_by_source(lg_node *const *values, int count, int stride, int *order) {
  lg_bit origins[LG_MAX_GROUP];
  int keys[LG_MAX_GROUP];
  for (int i = 0; i < count; i++) {
    origins[i] = lowest_variable_bit(values[i]);
    int first_seen = 0;
    while (origins[first_seen].source != origins[i].source)
      first_seen++;
    keys[i] = (first_seen * stride + origins[i].position % stride) * 32 + origins[i].position;
    int j = i;
    for (; j > 0 && keys[order[j - 1]] > keys[i]; j--)
      order[j] = order[j - 1];
    order[j] = i;
  }
}

static lg_bits word_bits(const lg_group *group, lg_node *const *ordered, int word, int shift) {
  int first = 4 * word, left = group->count - first;
  return lg_bits_join(ordered + first, left < 4 ? left : 4, 8 - shift, 8, shift);
}

// A field that stays where it is needs no shift, and the scale pays the power of two back.
static int cheapest_shift(const lg_lowering *l, const lg_group *group, lg_node *const *ordered) {
  int best = 0, fewest = INT32_MAX;
  int max_byte = l->prefer_unsigned ? l->max_byte : UINT8_MAX; // a consumer of signed bytes gets them recentred
  for (int shift = 0; shift < 8 && group->high << shift <= max_byte; shift++) {
    int shifts = 0;
    for (int word = 0; word < group->word_count; word++) {
      lg_bit_move moves[32];
      uint32_t constant;
      lg_bits bits = word_bits(group, ordered, word, shift);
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
static lg_node *recentred(lg_lowering *l, const lg_bits *bits) {
  lg_graph *g = l->graph;
  const uint32_t tops = 0x80808080;
  lg_bit_move moves[32];
  uint32_t constant;
  if (lg_bits_moves(bits, moves, &constant) != 1 || constant || moves[0].shift || (moves[0].mask & tops) != tops ||
      moves[0].mask == UINT32_MAX || l->prefer_unsigned)
    return LG_APPLY(g, LG_XOR, lg_bits_node(g, bits), lg_int(g, tops));
  lg_node *source = moves[0].source, *inverse = LG_APPLY(g, LG_XOR, source, lg_int(g, -1));
  return LG_APPLY(g, LG_OR, LG_APPLY(g, LG_AND, source, LG_PRIMITIVE(l, "pin", lg_int(g, moves[0].mask & ~tops))),
                  LG_APPLY(g, LG_AND, inverse, LG_PRIMITIVE(l, "pin", lg_int(g, tops))));
}

bool lg_pack_fields(lg_lowering *l, lg_group *group, lg_node **codes) {
  lg_graph *g = l->graph;
  int64_t low = INT32_MAX, high = INT32_MIN;
  for (int i = 0; i < group->count; i++) {
    low = codes[i]->low < low ? codes[i]->low : low;
    high = codes[i]->high > high ? codes[i]->high : high;
  }
  if (low < -128 || high > (low < 0 ? 127 : 255))
    return false;
  group->low = (int)low;
  group->high = (int)high;
  group->word_count = (group->count + 3) / 4;

  lg_node *ordered[LG_MAX_GROUP];
  lg_order_by_source(codes, group->count, 8, group->order);
  for (int i = 0; i < group->count; i++)
    ordered[i] = codes[group->order[i]];
  group->shift = l->keep_shifts && low >= 0 ? cheapest_shift(l, group, ordered) : 0;
  group->low *= 1 << group->shift;
  group->high *= 1 << group->shift;

  bool recentre = group->high > l->max_byte;
  for (int word = 0; word < group->word_count; word++) {
    lg_bits bits = word_bits(group, ordered, word, group->shift);
    group->words[word] = recentre ? recentred(l, &bits) : lg_bits_node(g, &bits);
  }
  if (recentre) {
    group->offset = LG_APPLY(g, LG_ADD, group->offset, lg_int(g, 128 >> group->shift));
    group->low -= 128;
    group->high -= 128;
  }
  return true;
}
