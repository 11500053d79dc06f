#include "object/msgpack.h"

typedef enum { OTHER, NUMBER, STRING, ARRAY, MAP } item_kind;

typedef struct {
  item_kind kind;
  uint64_t value; // a number, a length or a count
  const uint8_t *text;
} item;

static const uint8_t *take(lg_msgpack *in, uint64_t size) {
  in->broken |= size > in->left;
  if (in->broken)
    return NULL;
  in->at += size;
  in->left -= size;
  return in->at - size;
}

static uint64_t big_endian(lg_msgpack *in, unsigned size) {
  const uint8_t *bytes = take(in, size);
  uint64_t value = 0;
  for (unsigned i = 0; bytes && i < size; i++)
    value = value << 8 | bytes[i];
  return value;
}

static item read_tag(lg_msgpack *in) {
  // The tags from 0xc0 that metadata can hold, with the size of the field after each. Binary data counts as a string.
  static const struct {
    bool known;
    uint8_t kind, size;
  } tags[32] = {
      [0x00] = {true, OTHER, 0},  [0x02] = {true, OTHER, 0},  [0x03] = {true, OTHER, 0},  [0x04] = {true, STRING, 1},
      [0x05] = {true, STRING, 2}, [0x06] = {true, STRING, 4}, [0x0a] = {true, OTHER, 4},  [0x0b] = {true, OTHER, 8},
      [0x0c] = {true, NUMBER, 1}, [0x0d] = {true, NUMBER, 2}, [0x0e] = {true, NUMBER, 4}, [0x0f] = {true, NUMBER, 8},
      [0x10] = {true, OTHER, 1},  [0x11] = {true, OTHER, 2},  [0x12] = {true, OTHER, 4},  [0x13] = {true, OTHER, 8},
      [0x19] = {true, STRING, 1}, [0x1a] = {true, STRING, 2}, [0x1b] = {true, STRING, 4}, [0x1c] = {true, ARRAY, 2},
      [0x1d] = {true, ARRAY, 4},  [0x1e] = {true, MAP, 2},    [0x1f] = {true, MAP, 4},
  };
  uint64_t tag = big_endian(in, 1);
  if (tag < 0x80)
    return (item){.kind = NUMBER, .value = tag};
  if (tag < 0xa0)
    return (item){.kind = tag < 0x90 ? MAP : ARRAY, .value = tag & 15};
  if (tag < 0xc0)
    return (item){.kind = STRING, .value = tag & 31};
  if (tag >= 0xe0)
    return (item){.kind = OTHER};
  in->broken |= !tags[tag & 31].known;
  return (item){.kind = (item_kind)tags[tag & 31].kind, .value = big_endian(in, tags[tag & 31].size)};
}

static item read_item(lg_msgpack *in) {
  item result = read_tag(in);
  if (result.kind == STRING)
    result.text = take(in, result.value);
  // Every item takes a byte, which bounds the loops and allocations that a count drives.
  in->broken |= (result.kind == ARRAY || result.kind == MAP) && result.value > in->left;
  return result;
}

static item expect(lg_msgpack *in, item_kind kind) {
  item result = read_item(in);
  in->broken |= result.kind != kind || result.value > UINT32_MAX;
  return in->broken ? (item){.text = (const uint8_t *)""} : result;
}

uint32_t lg_msgpack_map(lg_msgpack *in) {
  return (uint32_t)expect(in, MAP).value;
}
uint32_t lg_msgpack_array(lg_msgpack *in) {
  return (uint32_t)expect(in, ARRAY).value;
}
uint32_t lg_msgpack_number(lg_msgpack *in) {
  return (uint32_t)expect(in, NUMBER).value;
}

lg_msgpack_text lg_msgpack_string(lg_msgpack *in) {
  item string = expect(in, STRING);
  return (lg_msgpack_text){(const char *)string.text, (uint32_t)string.value};
}

void lg_msgpack_skip(lg_msgpack *in) {
  for (uint64_t unread = 1; unread && !in->broken; unread--) {
    item next = read_item(in);
    if (next.kind == ARRAY || next.kind == MAP)
      unread += next.kind == MAP ? 2 * next.value : next.value;
  }
}
