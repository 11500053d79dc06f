// Codes that are whole codebook entries come from a table that is computed to suit: already multiplied and offset, as
// bytes or as permute selectors, with one half for each value of a bit that shifts an entry.
#include "compiler/lower/lower.h"

enum { MOST_ENTRIES = 1 << 13 }; // a larger table would not fit in workgroup memory
enum { PERMUTE_LEVELS = 8 };     // the bytes that one permute chooses among

// A group whose codes are (factor * book[index][element] + constant + step * variant), each perhaps negated.
typedef struct {
  const lg_book *book;
  int64_t factor, constant, step;
  bool is_signed, one_variant;
  lg_expr *index[LG_MAX_GROUP], *variant[LG_MAX_GROUP], *sign[LG_MAX_GROUP];
} grid;

static bool match_code(grid *m, int i, lg_expr *code) {
  bool is_signed = code->op == LG_NEGATE_IF;
  lg_affine sum = lg_affine_of(is_signed ? code->args[0] : code);
  struct lg_term lookup = {0}, variant = {0};
  for (int t = 0; t < sum.count; t++)
    *(sum.terms[t].value->op == LG_LOOKUP ? &lookup : &variant) = sum.terms[t];
  if (!lookup.value || sum.count > 1 + (variant.value != NULL) || (variant.value && variant.value->possible_bits != 1))
    return false;
  if (i == 0)
    *m = (grid){.book = lookup.value->data,
                .factor = lookup.factor,
                .constant = sum.constant,
                .step = variant.factor,
                .is_signed = is_signed,
                .one_variant = true};
  m->index[i] = lookup.value->args[0];
  m->variant[i] = variant.value;
  m->sign[i] = is_signed ? code->args[1] : NULL;
  m->one_variant &= m->variant[i] == m->variant[0];
  int element = i % m->book->width;
  return lookup.value->data == m->book && lookup.value->a == element && lookup.factor == m->factor &&
         sum.constant == m->constant && variant.factor == m->step && is_signed == m->is_signed &&
         m->index[i] == m->index[i - element] && m->variant[i] == m->variant[i - element];
}

static bool match(grid *m, const lg_group *group) {
  for (int i = 0; i < group->count; i++)
    if (!match_code(m, i, group->codes[i]))
      return false;
  return group->count > 0 && group->count % 8 == 0 && (m->book->width == 4 || m->book->width == 8);
}

bool lg_is_grid(const lg_group *group) {
  grid m = {0};
  if (!match(&m, group) || m.book->entries > MOST_ENTRIES)
    return false;
  for (int corner = 0; corner < 4; corner++) {
    int64_t value = m.factor * (corner % 2 ? m.book->high : m.book->low) + m.constant + corner / 2 * m.step;
    if (value < (m.is_signed ? 1 : -128) || value > 127)
      return false;
  }
  return true;
}

// The table's values, and the distinct ones among them while those are few.
typedef struct {
  int64_t *values, low, high, levels[PERMUTE_LEVELS + 1];
  int entries, level_count;
} expansion;

static int level_of(const expansion *x, int64_t value) {
  int level = 0;
  while (level < x->level_count && x->levels[level] != value)
    level++;
  return level;
}

static expansion expand(lg_trace *g, const grid *m) {
  int size = m->book->entries * m->book->width, halves = m->step ? 2 : 1;
  expansion x = {.entries = m->book->entries * halves, .low = INT64_MAX, .high = INT64_MIN};
  x.values = lg_trace_alloc(g, (size_t)size * (size_t)halves, sizeof *x.values);
  for (int i = 0; i < size * halves; i++) {
    int64_t value = x.values[i] = m->factor * m->book->values[i % size] + m->constant + i / size * m->step;
    x.low = value < x.low ? value : x.low;
    x.high = value > x.high ? value : x.high;
    if (level_of(&x, value) == x.level_count && x.level_count <= PERMUTE_LEVELS)
      x.levels[x.level_count++] = value;
  }
  return x;
}

// The entry for eight sign bits: `mark` in each negative element's place. Seven index it if the eighth is their parity.
static lg_expr *sign_mask(lg_lowering *l, lg_expr *const *signs, int element_bits, unsigned mark) {
  lg_trace *g = l->graph;
  lg_bits seven = lg_bits_join(signs, 7, 1, 1, 0), eight = lg_bits_join(signs, 8, 1, 1, 0);
  lg_expr *index = lg_bits_node(g, &seven);
  bool has_parity = signs[7] == lg_field(g, LG_APPLY(g, LG_POPCOUNT, index), 0, 1);
  int entries = has_parity ? 128 : 256;
  uint8_t *bytes = lg_trace_alloc(g, (size_t)entries, (size_t)element_bits);
  for (int entry = 0; entry < entries; entry++)
    for (int element = 0; element < 8; element++) {
      int bit = (8 * entry + element) * element_bits;
      if (has_parity && element == 7 ? __builtin_parity((unsigned)entry) : entry >> element & 1)
        bytes[bit / 8] |= (uint8_t)(mark << bit % 8);
    }
  return lg_table_entry(l, lg_add_table(l, bytes, entries, element_bits, true),
                        has_parity ? index : lg_bits_node(g, &eight));
}

static lg_expr *entry_of(lg_lowering *l, const grid *m, const lg_lookup_table *table, int i) {
  lg_trace *g = l->graph;
  lg_expr *half = m->step ? LG_APPLY(g, LG_MUL, m->variant[i], lg_int(g, m->book->entries)) : lg_int(g, 0);
  return lg_table_entry(l, table, LG_APPLY(g, LG_ADD, m->index[i], half));
}

// An entry is eight nibbles that choose among eight bytes. With signs, the upper four are the lower ones negated.
// `shift` is added to each of those bytes.
static void pack_selectors(lg_lowering *l, lg_group *group, const grid *m, const expansion *x, int lift,
                           lg_expr *shift) {
  lg_trace *g = l->graph;
  uint8_t *bytes = lg_trace_alloc(g, (size_t)x->entries, 4);
  for (int i = 0; i < 8 * x->entries; i++)
    bytes[i / 2] |= (uint8_t)(level_of(x, x->values[i]) << i % 2 * 4);
  uint64_t levels = 0, ones = 0;
  for (int i = 0; i < x->level_count; i++) {
    ones |= UINT64_C(1) << 8 * i;
    levels |= (uint64_t)(uint8_t)(lift + x->levels[i]) << 8 * i;
    if (m->is_signed)
      levels |= (uint64_t)(uint8_t)(lift - x->levels[i]) << 8 * (4 + i);
  }
  const lg_lookup_table *table = lg_add_table(l, bytes, x->entries, 4, true);
  lg_expr *halves[2];
  for (int i = 0; i < 2; i++)
    halves[i] = LG_APPLY(g, LG_ADD, LG_APPLY(g, LG_MUL, shift, lg_int(g, (uint32_t)(ones >> 32 * i))),
                         lg_int(g, (uint32_t)(levels >> 32 * i)));
  for (int i = 0; i < group->count; i += 8) {
    lg_expr *entry = entry_of(l, m, table, i);
    if (m->is_signed)
      entry = LG_APPLY(g, LG_ADD, entry, sign_mask(l, m->sign + i, 4, 4));
    group->words[group->word_count++] = LG_PRIMITIVE(l, "permute", halves[0], halves[1], entry);
    group->words[group->word_count++] = LG_PRIMITIVE(l, "permute", halves[0], halves[1], lg_field(g, entry, 16, 16));
  }
}

// With signs, a negative element has a mask, and nothing carries into the next byte. Under a lift of -1 the mask is
// 0x7f, and (byte ^ mask) + mask negates. Under a power of two it is the bits below that, and (byte ^ mask) - mask
// does.
static void pack_bytes(lg_lowering *l, lg_group *group, const grid *m, const expansion *x, int lift) {
  lg_trace *g = l->graph;
  int width = m->book->width;
  uint8_t *bytes = lg_trace_alloc(g, (size_t)x->entries, (size_t)width);
  for (int i = 0; i < width * x->entries; i++)
    bytes[i] = (uint8_t)(x->values[i] + lift);
  const lg_lookup_table *table = lg_add_table(l, bytes, x->entries, width, true);
  for (int i = 0; i < group->count; i += 8) {
    lg_expr *masks = m->is_signed ? sign_mask(l, m->sign + i, 8, lift < 0 ? 0x7f : (unsigned)lift - 1) : NULL;
    for (int half = 0; half < 2; half++) {
      lg_expr *word = lg_element(g, entry_of(l, m, table, i + 4 * half), 4 * half % width / 4);
      lg_expr *mask = masks ? lg_element(g, masks, half) : lg_int(g, 0);
      group->words[group->word_count++] =
          LG_APPLY(g, lift < 0 ? LG_ADD : LG_SUB, LG_APPLY(g, LG_XOR, word, mask), mask);
    }
  }
}

void lg_pack_grid(lg_lowering *l, lg_group *group) {
  lg_trace *g = l->graph;
  grid m = {0};
  if (!match(&m, group))
    return;
  bool nibbles = l->use_selectors && l->selector_bits == 4 && m.book->width == 8;

  // A shift that the whole group shares can stay out of the table, which halves it. It is added to the selectors'
  // levels where the offset had better be a constant, and else it is the offset.
  lg_expr *shift = lg_int(g, 0);
  bool shifts_levels = nibbles && l->prefer_unsigned;
  int doubled_bytes = 2 * m.book->entries * (nibbles ? 4 : m.book->width) * (l->bank_bytes ? 8 : 1);
  if (m.step && m.one_variant && !m.is_signed && (shifts_levels || doubled_bytes > l->table_budget) && m.step >= -128 &&
      m.step < 128) {
    shift = LG_APPLY(g, LG_MUL, m.variant[0], lg_int(g, m.step));
    m.step = 0;
  }
  expansion x = expand(g, &m);
  nibbles &= x.level_count <= (m.is_signed ? PERMUTE_LEVELS / 2 : PERMUTE_LEVELS);
  int low = (int)(m.is_signed ? -x.high : x.low), high = (int)x.high;
  shifts_levels &= nibbles && high + shift->high - (low + shift->low) < 128;
  if (shifts_levels) {
    low += (int)shift->low;
    high += (int)shift->high;
  }
  int lift = l->prefer_unsigned && high - low < 128 ? lg_lift(low, high) : 0;
  if (m.is_signed && !nibbles)
    lift = lift ? lg_lift(low - 1, high) : -1;
  if (nibbles)
    pack_selectors(l, group, &m, &x, lift, shifts_levels ? shift : lg_int(g, 0));
  else
    pack_bytes(l, group, &m, &x, lift);
  group->offset = LG_APPLY(g, LG_SUB, shifts_levels ? lg_int(g, 0) : shift, lg_int(g, lift));
  group->low = low + lift;
  group->high = high + lift;
}
