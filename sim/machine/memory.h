// Device memory. It holds poison until written, and costs nothing until touched.
#ifndef LG_SIM_MEMORY_H
#define LG_SIM_MEMORY_H

#include "machine/races.h"

#include <stddef.h>

// Bytes of 0xff are a NaN in every float format.
enum { LG_POISON_BYTE = 0xff, LG_PAGE_BYTES = 4096 };
#define LG_MAX_MEMORY_BYTES (UINT64_C(1) << 38)

typedef struct {
  uint8_t *bytes;
  lg_line *lines;
  bool *poisoned; // for each page; NULL if the bytes are a driver's
  size_t size, mapped_size;
} lg_memory;

bool lg_allocate_memory(lg_memory *memory, size_t size);
// For bytes that a driver owns. They hold no poison.
bool lg_watch_memory(lg_memory *memory, uint8_t *bytes, size_t size);
void lg_free_memory(lg_memory *memory);

// The address of a range, with poison in the pages that nothing has touched yet.
uint8_t *lg_touch_memory(const lg_memory *memory, size_t offset, size_t size);

#endif
