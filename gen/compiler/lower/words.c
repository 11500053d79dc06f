// Lays small values side by side in words, four bytes or eight nibbles to each. A kernel takes a group's weights in
// any order, so this looks for the order in which the fewest shifts, masks and byte permutes gather their bits.
#include "compiler/lower/lower.h"

#define LOW_NIBBLES 0x0f0f0f0fu

static lg_bit lowest_variable_bit(lg_expr *value) {
  lg_bits bits = lg_bits_of(value);
  for (int i = 0; i < 32; i++)
    if (bits.at[i].source)
      return bits.at[i];
  return (lg_bit){0};
}

// Values that lie `stride` bits apart in one word come together.
static void order_by_source(lg_expr *const *values, int count, int stride, int *order) {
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

// The bits that a move takes, where they lie in its source.
static uint32_t source_mask(lg_bit_move move) {
  return move.shift < 0 ? move.mask << -move.shift : move.mask >> move.shift;
}

// The source, shifted. Bits of a word that is shifted at run time, and then by a constant, need only one rotation.
static lg_expr *slid(lg_trace *g, lg_bit_move move) {
  const lg_expr *source = move.source;
  uint32_t taken = source_mask(move);
  if (source->op != LG_SHR || source->args[1]->low < 0 || source->args[1]->high + lg_bit_length(taken) > 32)
    return lg_bit_move_node(g, (lg_bit_move){move.source, move.shift, UINT32_MAX});
  lg_expr *amount = LG_APPLY(g, LG_ADD, source->args[1], lg_int(g, (32 - move.shift) % 32));
  return LG_APPLY(g, LG_FUNNEL, source->args[0], source->args[0], amount);
}

static lg_expr *moved(lg_trace *g, lg_bit_move move) {
  return LG_APPLY(g, LG_AND, slid(g, move), lg_int(g, move.mask));
}

// Whether a move takes the same bits of one half of each of its source's bytes, to their `half`. If so, `whole`
// becomes the move of that half of the bytes, and `within` what is left of the shift.
static bool moves_nibbles(lg_bit_move move, int half, lg_bit_move *whole, int *within) {
  uint32_t taken = source_mask(move);
  int from = (taken & LOW_NIBBLES) == 0, shift = 4 * (half - from);
  *whole = (lg_bit_move){move.source, shift, shift < 0 ? taken >> 4 : taken << shift};
  *within = move.shift - shift;
  return taken == (taken & 0xff) * 0x01010101 && !(taken & ~(LOW_NIBBLES << 4 * from)) &&
         !(move.mask & ~(LOW_NIBBLES << 4 * half)) && *within > -4 && *within < 4;
}

// Where two words give alternate nibbles alike, one bitwise choice joins them first. That saves a mask if the nibbles
// are whole, and otherwise serves every group that has a field in them.
static void zip_nibbles(lg_lowering *l, lg_bits *bits) {
  lg_trace *g = l->graph;
  lg_bit_move moves[32], low, high;
  uint32_t constant;
  int count = lg_bits_moves(bits, moves, &constant), within, other;
  for (const lg_bit_move *x = moves; x != moves + count; x++)
    for (const lg_bit_move *y = moves; y != moves + count; y++) {
      if (!moves_nibbles(*x, 0, &low, &within) || !moves_nibbles(*y, 1, &high, &other) || y->mask != x->mask << 4 ||
          within != other)
        continue;
      lg_expr *zipped = LG_PRIMITIVE(l, "choose_bits", lg_int(g, LOW_NIBBLES), slid(g, low), slid(g, high));
      for (int i = 0; i < 32; i++)
        if ((x->mask | y->mask) >> i & 1)
          bits->at[i] = (lg_bit){zipped, i - within};
    }
}

// A word whose byte i is byte `from[i].position` of `from[i].source`. Each permute takes one more source in.
static lg_expr *permuted(lg_lowering *l, const lg_bit from[4]) {
  lg_expr *word = NULL;
  int places[4] = {0}, done = 0;
  for (int first = 0; first < 4; first++) {
    lg_expr *source = from[first].source;
    if (!source || done >> first & 1)
      continue;
    for (int i = first; i < 4; i++)
      if (from[i].source == source) {
        places[i] = from[i].position + (word ? 4 : 0);
        done |= 1 << i;
      }
    bool is_last = true;
    uint32_t selectors = 0;
    for (int i = 0; i < 4; i++) {
      is_last &= !from[i].source || done >> i & 1;
      selectors |= (uint32_t)places[i] << i * l->selector_bits;
    }
    if (!word && !is_last) {
      word = source;
      continue;
    }
    word = LG_PRIMITIVE(l, "permute", word ? word : source, source, lg_int(l->graph, selectors));
    for (int i = 0; i < 4; i++)
      places[i] = i;
  }
  return word;
}

// Takes out of `left` the bits that move as far within their bytes as bit `first` does, from one byte for each.
static lg_expr *take_alike(lg_lowering *l, lg_bits *left, int first) {
  int shift = first % 8 - left->at[first].position % 8;
  lg_bit from[4] = {0};
  lg_bits taken = {0};
  for (int i = first; i < 32; i++) {
    lg_bit bit = left->at[i], *byte = &from[i / 8];
    if (!bit.source || i % 8 - bit.position % 8 != shift ||
        (byte->source && (byte->source != bit.source || byte->position != bit.position / 8)))
      continue;
    *byte = (lg_bit){bit.source, bit.position / 8};
    taken.at[i] = bit;
    left->at[i] = (lg_bit){0};
  }
  lg_bit_move moves[32];
  uint32_t constant, mask = 0;
  int count = lg_bits_moves(&taken, moves, &constant);
  for (int i = 0; i < count; i++)
    mask |= moves[i].mask;
  return count == 1 ? moved(l->graph, moves[0])
                    : lg_bit_move_node(l->graph, (lg_bit_move){permuted(l, from), shift, mask});
}

// Takes out the fields that one move serves as well as any permute would: those that fill a place in every byte.
static lg_expr *take_whole_moves(lg_trace *g, lg_bits *left) {
  lg_bit_move moves[32];
  uint32_t constant;
  int count = lg_bits_moves(left, moves, &constant);
  lg_expr *word = lg_int(g, constant);
  for (const lg_bit_move *move = moves; move != moves + count; move++) {
    uint32_t mask = move->mask;
    if (!(mask & 0xff) || !(mask & 0xff00) || !(mask & 0xff0000) || !(mask & 0xff000000))
      continue;
    word = LG_APPLY(g, LG_OR, word, moved(g, *move));
    for (int i = 0; i < 32; i++)
      left->at[i] = mask >> i & 1 ? (lg_bit){0} : left->at[i];
  }
  return word;
}

lg_expr *lg_gather(lg_lowering *l, const lg_arrangement *arrangement, const lg_bits *bits) {
  lg_bits left = *bits;
  if (arrangement->stride == 4)
    zip_nibbles(l, &left);
  if (!arrangement->permutes)
    return lg_bits_node(l->graph, &left);
  lg_expr *word = take_whole_moves(l->graph, &left);
  for (int i = 0; i < 32; i++)
    if (left.at[i].source)
      word = LG_APPLY(l->graph, LG_OR, word, take_alike(l, &left, i));
  return word;
}

lg_bits lg_arranged_bits(const lg_arrangement *arrangement, int word, int bits, int shift) {
  int in_word = 32 / arrangement->stride, first = word * in_word, left = arrangement->count - first;
  return lg_bits_join(arrangement->values + first, left < in_word ? left : in_word, bits, arrangement->stride, shift);
}

// In instructions, roughly. An OR joins the mask before it.
static int cost_of(lg_lowering *l, const lg_arrangement *arrangement) {
  static const lg_opcode counted[] = {LG_AND, LG_FIELD, LG_MUL, LG_SHR, LG_FUNNEL, LG_CALL};
  lg_exprs words = {0};
  for (int word = 0; word * 32 < arrangement->count * arrangement->stride; word++) {
    lg_bits bits = lg_arranged_bits(arrangement, word, arrangement->stride, 0);
    lg_exprs_push(l->graph, &words, lg_gather(l, arrangement, &bits));
  }
  size_t cost = 0;
  for (size_t i = 0; i < sizeof counted / sizeof *counted; i++)
    cost += lg_collect(l->graph, &words, counted[i]).count;
  return (int)cost;
}

typedef struct {
  lg_lowering *lowering;
  lg_expr *const *values;
  lg_arrangement best;
  double cost; // to beat
} search;

static void set_order(lg_arrangement *arrangement, lg_expr *const *values, const int *order) {
  for (int i = 0; i < arrangement->count; i++) {
    arrangement->order[i] = order[i];
    arrangement->values[i] = values[order[i]];
  }
}

static void try_order(search *s, const int *order) {
  lg_arrangement tried = s->best;
  set_order(&tried, s->values, order);
  for (int permutes = 0; permutes < 2; permutes++) {
    tried.permutes = permutes;
    int cost = cost_of(s->lowering, &tried);
    if (cost < s->cost) {
      s->best = tried;
      s->cost = cost;
    }
  }
}

// A word of nibbles is two words of bytes, one shifted into the other's gaps.
static void try_bytes(search *s, const int *bytes) {
  int count = s->best.count, order[LG_MAX_GROUP] = {0};
  if (s->best.stride == 8)
    try_order(s, bytes);
  for (int apart = 1; s->best.stride == 4 && count % (8 * apart) == 0; apart *= 2) {
    for (int slot = 0; slot < count; slot++) {
      int pair = slot / 8, word = pair / apart * 2 * apart + pair % apart + slot % 2 * apart;
      order[slot] = bytes[4 * word + slot % 8 / 2];
    }
    try_order(s, order);
  }
}

lg_arrangement lg_arrange(lg_lowering *l, lg_expr *const *values, int count, int stride, double least_saving) {
  search s = {l, values, {.count = count, .stride = stride}, 0};
  int order[LG_MAX_GROUP] = {0};
  order_by_source(values, count, stride, order);
  set_order(&s.best, values, order);
  int first_cost = cost_of(l, &s.best);
  if (16 * first_cost <= count * stride) // a shift and a mask a word
    return s.best;
  s.cost = first_cost * (1 - least_saving);
  try_order(&s, order);
  order_by_source(values, count, 8, order);
  try_bytes(&s, order);
  for (int apart = 1; count % (4 * apart) == 0; apart *= 2) {
    for (int slot = 0; slot < count; slot++)
      order[slot] = slot / (4 * apart) * 4 * apart + slot % 4 * apart + slot % (4 * apart) / 4;
    try_bytes(&s, order);
  }
  return s.best;
}
