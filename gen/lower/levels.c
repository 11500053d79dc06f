// A codebook of up to 16 single levels lives in four registers, and byte permutes look several codes up at once.
#include "lower/lower.h"

// Each selector's bits from `first` on, as `bits` bits that start at bit `to` of its place in the word.
static lg_node *selectors(lg_lowering *l, lg_node *const *indices, int first, int bits, int to) {
  int count = 32 / l->selector_bits;
  lg_node *fields[8];
  for (int i = 0; i < count; i++)
    fields[i] = lg_field(l->graph, indices[i], first, bits);
  lg_bits joined = lg_bits_join(fields, count, bits, l->selector_bits, to);
  return lg_bits_node(l->graph, &joined);
}

bool lg_pack_levels(lg_lowering *l, lg_group *group, lg_node **codes) {
  lg_graph *g = l->graph;
  const lg_book *book = codes[0]->data;
  int at_once = 32 / l->selector_bits;
  lg_node *indices[LG_MAX_GROUP], *ordered[LG_MAX_GROUP];
  for (int i = 0; i < group->count; i++) {
    if (codes[i]->op != LG_LOOKUP || codes[i]->data != book)
      return false;
    indices[i] = codes[i]->args[0];
  }
  if (book->width != 1 || book->entries > 16 || group->count % at_once || codes[0]->low < -128 || codes[0]->high > 127)
    return false;

  int lift = l->prefer_unsigned && codes[0]->high - codes[0]->low < 128 ? (int)-codes[0]->low : 0;
  uint32_t levels[4] = {0};
  for (int i = 0; i < book->entries; i++)
    levels[i / 4] |= (uint32_t)(uint8_t)(book->values[i] + lift) << i % 4 * 8;
  group->offset = LG_APPLY(g, LG_SUB, group->offset, lg_int(g, lift));
  group->low = (int)codes[0]->low + lift;
  group->high = (int)codes[0]->high + lift;

  lg_order_by_source(indices, group->count, l->selector_bits, group->order);
  for (int i = 0; i < group->count; i++)
    ordered[i] = indices[group->order[i]];
  for (int first = 0; first < group->count; first += at_once) {
    lg_node *place = selectors(l, ordered + first, 0, 3, 0);
    lg_node *half = LG_APPLY(g, LG_OR, selectors(l, ordered + first, 3, 1, 2),
                             lg_int(g, l->selector_bits == 8 ? 0x03020100 : 0x32103210));
    for (int bit = 0; bit < 32; bit += 4 * l->selector_bits) {
      lg_node *in_half = LG_APPLY(g, LG_SHR, place, lg_int(g, bit));
      lg_node *word = LG_PRIMITIVE(l, "permute", lg_int(g, levels[0]), lg_int(g, levels[1]), in_half);
      if (book->entries > 8) {
        lg_node *upper = LG_PRIMITIVE(l, "permute", lg_int(g, levels[2]), lg_int(g, levels[3]), in_half);
        word = LG_PRIMITIVE(l, "permute", word, upper, LG_APPLY(g, LG_SHR, half, lg_int(g, bit)));
      }
      group->words[group->word_count++] = word;
    }
  }
  return true;
}
