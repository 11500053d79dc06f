#include "object/processors.h"

#include <stdbool.h>
#include <string.h>

static const lg_processor processors[] = {
    {"gfx1151", "gfx11-generic", 0x4a, 0x54, LG_GFX11, 65536, 32},
    {"gfx1100", "gfx11-generic", 0x41, 0x54, LG_GFX11, 65536, 32},
    {"gfx1101", "gfx11-generic", 0x46, 0x54, LG_GFX11, 65536, 32},
    {"gfx1102", "gfx11-generic", 0x47, 0x54, LG_GFX11, 65536, 32},
    {"gfx1103", "gfx11-generic", 0x44, 0x54, LG_GFX11, 65536, 32},
    {"gfx1150", "gfx11-generic", 0x43, 0x54, LG_GFX11, 65536, 32},
    {"gfx1152", "gfx11-generic", 0x55, 0x54, LG_GFX11, 65536, 32},
    {"gfx1153", "gfx11-generic", 0x58, 0x54, LG_GFX11, 65536, 32},
    {"gfx1201", "gfx12-generic", 0x4e, 0x59, LG_GFX12, 65536, 32},
    {"gfx1200", "gfx12-generic", 0x48, 0x59, LG_GFX12, 65536, 32},
    {"gfx942", "gfx9-4-generic", 0x4c, 0x5f, LG_CDNA, 65536, 32},
    {"gfx950", "gfx9-4-generic", 0x4f, 0x5f, LG_CDNA, 163840, 64},
};
enum { PROCESSOR_COUNT = sizeof processors / sizeof *processors };

static bool names(const char *name, const char *wanted) {
  size_t length = strcspn(name, ":");
  return length == strlen(wanted) && strncmp(name, wanted, length) == 0;
}

const lg_processor *lg_find_processor(const char *name) {
  for (int i = 0; i < PROCESSOR_COUNT; i++)
    if (names(name, processors[i].name) || names(name, processors[i].generic))
      return &processors[i];
  return NULL;
}

const char *lg_elf_machine_name(uint8_t machine) {
  for (int i = 0; i < PROCESSOR_COUNT; i++) {
    if (processors[i].elf_machine == machine)
      return processors[i].name;
    if (processors[i].generic_elf_machine == machine)
      return processors[i].generic;
  }
  return NULL;
}
