// A cursor over MessagePack. After any failure `broken` stays set, and reads give zeros and empty strings.
#ifndef LG_SIM_MSGPACK_H
#define LG_SIM_MSGPACK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
  const uint8_t *at;
  size_t left;
  bool broken;
} lg_msgpack;

typedef struct {
  const char *text; // not terminated
  uint32_t length;
} lg_msgpack_text;

uint32_t lg_msgpack_map(lg_msgpack *in);   // the number of pairs
uint32_t lg_msgpack_array(lg_msgpack *in); // the number of items
uint32_t lg_msgpack_number(lg_msgpack *in);
lg_msgpack_text lg_msgpack_string(lg_msgpack *in);
void lg_msgpack_skip(lg_msgpack *in);

#endif
