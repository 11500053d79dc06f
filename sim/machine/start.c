// The state in which a kernel starts.
#include "machine/wave.h"

#include <string.h>

// A quiet NaN as f32, f16 and bf16, and far out of range as an offset.
static const uint32_t register_poison = 0xffe5ffe5;

// A region starts just under a multiple of 4 GiB, so that an address that loses its carry goes astray.
static uint64_t map_region(lg_machine *machine, unsigned window, uint8_t *bytes, uint64_t offset, uint64_t length) {
  uint64_t start = ((uint64_t)window << LG_WINDOW_BITS) + LG_MAX_MEMORY_BYTES - LG_PAGE_BYTES;
  machine->regions[window] = (lg_region){.address = start + offset % LG_PAGE_BYTES, .length = length};
  machine->regions[window].bytes = bytes + offset;
  return machine->regions[window].address;
}

static void put(uint8_t *block, size_t size, size_t offset, uint32_t value, size_t width) {
  if (offset + width <= size)
    memcpy(block + offset, &value, width);
}

static void fill_implicit_arguments(lg_machine *machine) {
  const lg_launch *launch = machine->launch;
  const lg_kernel *kernel = machine->program->kernel;
  uint8_t *hidden = machine->kernarg + kernel->hidden_offset;
  size_t size = kernel->kernarg_bytes - kernel->hidden_offset;
  memset(hidden, 0, size);
  put(hidden, size, 64, 3, 2);
  for (size_t axis = 0; axis < 3; axis++) {
    put(hidden, size, 4 * axis, launch->grid[axis], 4);
    put(hidden, size, 12 + 2 * axis, launch->workgroup_size[axis], 2);
    put(machine->packet, sizeof machine->packet, 4 + 2 * axis, launch->workgroup_size[axis], 2);
    put(machine->packet, sizeof machine->packet, 12 + 4 * axis, launch->grid[axis] * launch->workgroup_size[axis], 4);
  }
}

void lg_map_regions(lg_machine *machine) {
  const lg_code_object *object = machine->program->object;
  const lg_kernel *kernel = machine->program->kernel;
  const lg_placed_dispatch *placed = machine->launch->placed;
  if (placed) {
    machine->image_address = placed->image;
    machine->kernarg_address = placed->arguments;
    machine->packet_address = placed->packet;
    return;
  }
  // LLVM widens loads of the last arguments, up to the end of their line.
  size_t kernarg_size = (size_t)(kernel->kernarg_bytes / LG_LINE_BYTES + 1) * LG_LINE_BYTES;
  memset(machine->kernarg, LG_POISON_BYTE, kernarg_size);
  machine->image_address = map_region(machine, LG_IMAGE_WINDOW, object->image, 0, object->image_bytes);
  machine->kernarg_address = map_region(machine, LG_KERNARG_WINDOW, machine->kernarg, 0, kernarg_size);
  machine->packet_address = map_region(machine, LG_PACKET_WINDOW, machine->packet, 0, sizeof machine->packet);

  const uint8_t *constants = machine->launch->constants;
  unsigned window = LG_FIRST_BINDING_WINDOW;
  for (uint32_t i = 0; i < kernel->argument_count; i++) {
    const lg_argument *argument = &kernel->arguments[i];
    if (argument->is_binding) {
      const lg_binding *binding = &machine->launch->bindings[window - LG_FIRST_BINDING_WINDOW];
      map_region(machine, window, binding->memory->bytes, binding->offset, binding->length);
      machine->regions[window].memory = binding->memory;
      memcpy(machine->kernarg + argument->offset, &machine->regions[window++].address, sizeof(uint64_t));
    } else {
      memcpy(machine->kernarg + argument->offset, constants, argument->size);
      constants += argument->size;
    }
  }
  fill_implicit_arguments(machine);
}

lg_region *lg_find_mapping(lg_machine *machine, uint64_t address) {
  enum { KEPT = LG_WINDOWS - 1 };
  lg_region *regions = machine->regions;
  for (unsigned i = 0; i < machine->mappings_met && i < KEPT; i++)
    if (address - regions[i].address < regions[i].length)
      return &regions[i];
  uint64_t start = 0;
  const lg_memory *memory = machine->launch->placed->find(address, &start);
  if (!memory)
    return &regions[KEPT];
  lg_region *added = &regions[machine->mappings_met++ % KEPT];
  *added = (lg_region){.address = start, .length = memory->size, .bytes = memory->bytes, .memory = memory};
  return added;
}

// CDNA can put the first arguments in registers. It then skips the code that would load them.
static void preload_arguments(lg_wave *wave, unsigned first_sgpr) {
  enum { LOADING_CODE_BYTES = 256 };
  lg_machine *machine = wave->machine;
  uint16_t preload = machine->program->kernel->descriptor.preload;
  size_t size = (preload & 127U) * sizeof(uint32_t), skipped = (preload >> 7) * sizeof(uint32_t);
  if (size == 0)
    return;
  const lg_region *region = machine->launch->placed ? lg_find_mapping(machine, machine->kernarg_address)
                                                    : &machine->regions[LG_KERNARG_WINDOW];
  uint64_t offset = machine->kernarg_address - region->address + skipped;
  if (offset > region->length || size > region->length - offset || first_sgpr + size / 4 > LG_VCC ||
      wave->pc + LOADING_CODE_BYTES >= machine->program->object->code_end)
    lg_fault_in_code(machine, wave->pc, "the arguments that it has preloaded are not there");
  memcpy(&wave->sgprs[first_sgpr], region->bytes + offset, size);
  wave->next_pc += LOADING_CODE_BYTES;
}

static void set_scalar_registers(const lg_machine *machine, lg_wave *wave) {
  // What each of the descriptor's enable bits adds to the user SGPRs. Those without an address stay poison.
  const struct {
    unsigned count;
    uint64_t address;
  } user[] = {{4, 0}, {2, machine->packet_address}, {2, 0}, {2, machine->kernarg_address}, {2, 0}, {2, 0}, {1, 0}};
  const lg_descriptor *descriptor = &machine->program->kernel->descriptor;
  for (unsigned i = 0; i < LG_SCALARS; i++)
    wave->sgprs[i] = register_poison;
  wave->sgprs[LG_SCC] = 0;
  unsigned next = 0;
  for (unsigned bit = 0; bit < sizeof user / sizeof *user; bit++)
    if ((descriptor->properties >> bit) & 1) {
      if (user[bit].address)
        memcpy(&wave->sgprs[next], &user[bit].address, sizeof(uint64_t));
      next += user[bit].count;
    }
  preload_arguments(wave, next);

  bool has_z = (descriptor->rsrc2 >> 9) & 1;
  if (machine->program->processor->family == LG_GFX12) {
    wave->sgprs[LG_TTMP + 7] = (machine->group[1] & 0xffff) | (has_z ? machine->group[2] << 16 : 0);
    wave->sgprs[LG_TTMP + 8] = wave->index << 25;
    wave->sgprs[LG_TTMP + 9] = machine->group[0];
    return;
  }
  next = (descriptor->rsrc2 >> 1) & 31;
  for (unsigned axis = 0; axis < 3; axis++)
    if ((descriptor->rsrc2 >> (7 + axis)) & 1)
      wave->sgprs[next++] = machine->group[axis];
}

static void set_vector_registers(const lg_machine *machine, lg_wave *wave) {
  size_t rows = (size_t)wave->halves * machine->vgpr_count;
  lg_row *registers = machine->registers + wave->index * rows;
  for (size_t row = 0; row < rows; row++)
    for (unsigned lane = 0; lane < LG_ROW_LANES; lane++)
      registers[row][lane] = register_poison;
  for (size_t half = 0; half < wave->halves; half++)
    wave->vgprs[half] = registers + half * machine->vgpr_count;

  const uint32_t *size = machine->group_size;
  uint64_t exec = 0;
  for (unsigned lane = 0; lane < wave->lanes; lane++) {
    uint32_t item = wave->index * wave->lanes + lane;
    if (item >= size[0] * size[1] * size[2])
      break;
    exec |= UINT64_C(1) << lane;
    *lg_lane(wave, 0, lane) =
        item < size[0] ? item : item % size[0] | (item / size[0] % size[1]) << 10 | (item / size[0] / size[1]) << 20;
  }
  memcpy(&wave->sgprs[LG_EXEC], &exec, sizeof exec);
}

void lg_start_wave(lg_machine *machine, unsigned index) {
  const lg_kernel *kernel = machine->program->kernel;
  lg_wave *wave = &machine->waves[index];
  memset(wave, 0, offsetof(lg_wave, sgprs));
  for (int queue = 0; queue < LG_QUEUES; queue++)
    wave->queues[queue].issued = wave->queues[queue].finished = 0;
  wave->machine = machine;
  wave->index = index;
  wave->lanes = machine->lanes;
  wave->halves = machine->lanes / LG_ROW_LANES;
  wave->pc = wave->next_pc = kernel->entry;
  size_t scratch_size = (size_t)kernel->scratch_bytes * wave->lanes;
  wave->scratch = memset(machine->scratch + index * scratch_size, LG_POISON_BYTE, scratch_size);
  set_scalar_registers(machine, wave);
  set_vector_registers(machine, wave);
}
