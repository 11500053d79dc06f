#include "object/processors.h"

#include <string.h>

static const lg_compute_unit rdna = {2, 32, 16, 192 * 1024, false};
static const lg_compute_unit small_rdna = {2, 32, 16, 128 * 1024, false};
static const lg_compute_unit cdna = {4, 16, 8, 128 * 1024, true};

// The last three columns are the peak figures of the product that the comment names.
static const lg_processor processors[] = {
    {"gfx1151", "gfx11-generic", 0x4a, 0x54, LG_GFX11, LG_RDNA3_5, 65536, 32, &rdna, 40, 2900, 256},       // 8060S
    {"gfx1100", "gfx11-generic", 0x41, 0x54, LG_GFX11, LG_RDNA3, 65536, 32, &rdna, 96, 2500, 960},         // 7900 XTX
    {"gfx1101", "gfx11-generic", 0x46, 0x54, LG_GFX11, LG_RDNA3, 65536, 32, &rdna, 60, 2430, 624},         // 7800 XT
    {"gfx1102", "gfx11-generic", 0x47, 0x54, LG_GFX11, LG_RDNA3, 65536, 32, &small_rdna, 32, 2655, 288},   // 7600
    {"gfx1103", "gfx11-generic", 0x44, 0x54, LG_GFX11, LG_RDNA3, 65536, 32, &small_rdna, 12, 2700, 90},    // 780M
    {"gfx1150", "gfx11-generic", 0x43, 0x54, LG_GFX11, LG_RDNA3_5, 65536, 32, &small_rdna, 16, 2900, 120}, // 890M
    {"gfx1152", "gfx11-generic", 0x55, 0x54, LG_GFX11, LG_RDNA3_5, 65536, 32, &small_rdna, 8, 3000, 90},   // 860M
    {"gfx1153", "gfx11-generic", 0x58, 0x54, LG_GFX11, LG_RDNA3_5, 65536, 32, &small_rdna, 2, 2800, 90},   // 820M
    {"gfx1201", "gfx12-generic", 0x4e, 0x59, LG_GFX12, LG_RDNA4, 65536, 32, &rdna, 64, 2970, 640},         // 9070 XT
    {"gfx1200", "gfx12-generic", 0x48, 0x59, LG_GFX12, LG_RDNA4, 65536, 32, &rdna, 32, 3130, 320},         // 9060 XT
    {"gfx942", "gfx9-4-generic", 0x4c, 0x5f, LG_CDNA, LG_CDNA3, 65536, 32, &cdna, 304, 2100, 5300},        // MI300X
    {"gfx950", "gfx9-4-generic", 0x4f, 0x5f, LG_CDNA, LG_CDNA4, 163840, 64, &cdna, 256, 2400, 8000},       // MI355X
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
