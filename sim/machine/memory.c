#include "machine/memory.h"

#include <string.h>
#include <sys/mman.h>

static void *reserve(size_t size) {
  void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return start == MAP_FAILED ? NULL : start;
}

bool lg_allocate_memory(lg_memory *memory, size_t size) {
  if (size > LG_MAX_MEMORY_BYTES)
    return false;
  size_t pages = (size + LG_PAGE_BYTES - 1) / LG_PAGE_BYTES;
  size_t data_size = pages * LG_PAGE_BYTES;
  size_t lines_size = data_size / LG_LINE_BYTES * sizeof(lg_line);
  size_t mapped_size = data_size + lines_size + pages;
  uint8_t *bytes = reserve(mapped_size);
  if (!bytes)
    return false;
  *memory =
      (lg_memory){bytes, (lg_line *)(bytes + data_size), (bool *)(bytes + data_size + lines_size), size, mapped_size};
  return true;
}

bool lg_watch_memory(lg_memory *memory, uint8_t *bytes, size_t size) {
  size_t mapped_size = (size / LG_LINE_BYTES + 1) * sizeof(lg_line);
  *memory = (lg_memory){.lines = reserve(mapped_size), .size = size, .mapped_size = mapped_size};
  memory->bytes = bytes;
  return memory->lines != NULL;
}

void lg_free_memory(lg_memory *memory) {
  munmap(memory->poisoned ? (void *)memory->bytes : memory->lines, memory->mapped_size);
}

uint8_t *lg_touch_memory(const lg_memory *memory, size_t offset, size_t size) {
  for (size_t page = offset / LG_PAGE_BYTES; memory->poisoned && page * LG_PAGE_BYTES < offset + size; page++)
    if (!memory->poisoned[page]) {
      memset(memory->bytes + page * LG_PAGE_BYTES, LG_POISON_BYTE, LG_PAGE_BYTES);
      memory->poisoned[page] = true;
    }
  return memory->bytes + offset;
}
