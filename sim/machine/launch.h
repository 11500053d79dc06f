// What a driver hands to the machine.
#ifndef LG_SIM_LAUNCH_H
#define LG_SIM_LAUNCH_H

#include "lanegen_sim.h"
#include "machine/memory.h"
#include "object/code_object.h"
#include "object/processors.h"

enum { LG_FAULT_SIZE = 768 };

typedef struct lg_instruction lg_instruction;

// A kernel with the instructions that its dispatches have decoded so far.
typedef struct {
  const lg_processor *processor;
  const lg_code_object *object;
  const lg_kernel *kernel;
  lg_instruction **instructions; // for each word of the code
  struct lg_instruction_block *blocks;
  lg_instruction *oldest, *newest, *newest_checked;
  uint64_t walks;
  bool skips_hazards;
} lg_program;

typedef struct {
  const lg_memory *memory;
  uint64_t offset, length;
} lg_binding;

// A dispatch whose code and arguments a runtime has placed, in an address space of its own.
typedef struct {
  uint64_t image, arguments, packet;                           // addresses
  uint32_t items[3];                                           // the last workgroup on an axis has those that are left
  const lg_memory *(*find)(uint64_t address, uint64_t *start); // the mapping that holds an address, or NULL
} lg_placed_dispatch;

typedef struct {
  lg_program *program;
  uint32_t grid[3], workgroup_size[3];
  const lg_placed_dispatch *placed; // or NULL, and the machine places the constants and bindings
  const uint8_t *constants;
  lg_binding bindings[LG_MAX_KERNEL_BINDINGS];
  uint64_t seed, step_limit;
} lg_launch;

#endif
