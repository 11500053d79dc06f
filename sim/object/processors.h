// The processors that the simulator can stand in for.
#ifndef LG_SIM_PROCESSORS_H
#define LG_SIM_PROCESSORS_H

#include <stdbool.h>
#include <stdint.h>

typedef enum { LG_GFX11, LG_GFX12, LG_CDNA } lg_family;

// Within a family, the generations differ in their hazards.
typedef enum { LG_RDNA3 = 1, LG_RDNA3_5 = 2, LG_RDNA4 = 4, LG_CDNA3 = 8, LG_CDNA4 = 16 } lg_generation;

typedef struct {
  uint32_t simds, lanes_a_clock, simd_waves, simd_vgpr_bytes;
  bool matrix_overlaps;
} lg_compute_unit;

typedef struct {
  const char *name;
  const char *generic; // the family's generic target
  uint8_t elf_machine, generic_elf_machine;
  lg_family family;
  lg_generation generation;
  uint32_t lds_bytes, lds_banks;
  // These are only reported with the counts, as lg_sim_dispatch describes them.
  const lg_compute_unit *unit;
  uint32_t compute_units, clock_mhz, memory_gbps;
} lg_processor;

// Ignores feature suffixes such as ":xnack-". A generic name gives one member of its family. NULL if unknown.
const lg_processor *lg_find_processor(const char *name);

// The name of the exact or generic target with this number in an ELF's flags, or NULL.
const char *lg_elf_machine_name(uint8_t machine);

#endif
