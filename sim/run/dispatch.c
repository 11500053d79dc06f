// The scheduler: workgroups one at a time, and each wave from barrier to barrier.
#include "run/dispatch.h"

#include "isa/decode.h"
#include "machine/fences.h"
#include "machine/handover.h"
#include "machine/waits.h"
#include "run/hazards.h"

#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_WAVES = 32, MAX_SCRATCH_BYTES = 1 << 16 };

// Lines remember turns across dispatches, so the count never starts again.
static uint64_t last_turn;
static uint32_t last_request;

// Instructions lie in about the order in which they run, and a large loop does not fit the host's first cache.
static void prefetch_after(const lg_instruction *instruction) {
  uintptr_t ahead = (uintptr_t)instruction + 3 * sizeof *instruction;
  for (uintptr_t offset = 0; offset < 256; offset += 64)
    __builtin_prefetch((const void *)(ahead + offset));
}

static void run_turn(lg_machine *machine, lg_wave *wave) {
  lg_instruction **decoded = machine->program->instructions;
  machine->clock.turn = ++last_turn;
  wave->state = LG_RUNNING;
  do {
    wave->pc = wave->next_pc;
    const lg_instruction *instruction = decoded[wave->pc / 4];
    if (!instruction)
      instruction = decoded[wave->pc / 4] = lg_decode(wave);
    prefetch_after(instruction);
    wave->next_pc = instruction->next_pc;
    wave->steps++;
    machine->executed[instruction->unit]++;
    if (wave->loading && lg_sets_meet(&wave->loading_registers, &instruction->registers))
      lg_check_waited(wave, instruction);
    instruction->run(wave, instruction);
  } while (wave->state == LG_RUNNING);
}

// SplitMix64.
static uint64_t next_random(uint64_t *state) {
  uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
  bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
  bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
  return bits ^ bits >> 31;
}

// Returns whether the waves have met at a barrier, as opposed to having ended.
static bool run_phase(lg_machine *machine, uint64_t *random) {
  unsigned order[MAX_WAVES] = {0};
  for (unsigned i = 0; i < machine->wave_count; i++) {
    unsigned place = machine->launch->seed ? (unsigned)(next_random(random) % (i + 1)) : i;
    order[i] = order[place];
    order[place] = i;
  }
  machine->clock.phase = last_turn + 1;
  const lg_wave *waiting = NULL;
  const lg_wave *ended = NULL;
  for (unsigned i = 0; i < machine->wave_count; i++) {
    lg_wave *wave = &machine->waves[order[i]];
    run_turn(machine, wave);
    *(wave->state == LG_ENDED ? &ended : &waiting) = wave;
  }
  if (waiting && ended)
    lg_fault(waiting, LG_WHOLE_WAVE, "not all waves reach this barrier: wave %u has ended", ended->index);
  return waiting != NULL;
}

static void size_workgroup(lg_machine *machine) {
  const lg_launch *launch = machine->launch;
  uint32_t *size = machine->group_size;
  for (int axis = 0; axis < 3; axis++) {
    uint32_t whole = launch->workgroup_size[axis];
    uint32_t left = launch->placed ? launch->placed->items[axis] - machine->group[axis] * whole : whole;
    size[axis] = left < whole ? left : whole;
  }
  machine->wave_count = (size[0] * size[1] * size[2] + machine->lanes - 1) / machine->lanes;
}

static void run_workgroup(lg_machine *machine, uint64_t *random) {
  size_workgroup(machine);
  lg_start_handover(machine);
  memset(machine->lds, LG_POISON_BYTE, machine->lds_bytes);
  machine->clock.group = last_turn + 1;
  lg_forget_unfenced_stores(machine);
  for (unsigned i = 0; i < machine->wave_count; i++)
    lg_start_wave(machine, i);
  while (run_phase(machine, random))
    lg_note_unfenced_stores(machine);
}

static void run_grid(lg_machine *machine) {
  const lg_launch *launch = machine->launch;
  const uint32_t *grid = launch->grid;
  uint64_t total = machine->counts->workgroups;
  uint64_t random = launch->seed;
  // A stride that is a prime above the count visits every workgroup once.
  uint64_t stride = launch->seed ? UINT64_C(0xffffffffffffffc5) % total : 1;
  uint64_t group = launch->seed ? next_random(&random) % total : 0;
  machine->clock.dispatch = last_turn + 1;
  for (uint64_t done = 0; done < total; done++, group = (group + stride) % total) {
    machine->group[0] = (uint32_t)(group % grid[0]);
    machine->group[1] = (uint32_t)(group / grid[0] % grid[1]);
    machine->group[2] = (uint32_t)(group / grid[0] / grid[1]);
    run_workgroup(machine, &random);
  }
}

static bool run_until_fault(lg_machine *machine) {
  if (setjmp(machine->stop))
    return false;
  run_grid(machine);
  lg_check_hazards(machine);
  return true;
}

static bool allocate(lg_machine *machine) {
  lg_program *program = machine->program;
  const lg_kernel *kernel = program->kernel;
  size_t lanes = (size_t)machine->most_waves * machine->lanes;
  if (!program->instructions)
    program->instructions = (lg_instruction **)calloc(program->object->code_end / 4 + 1, sizeof(void *));
  machine->waves = malloc(machine->most_waves * sizeof(lg_wave));
  machine->registers = aligned_alloc(sizeof(lg_row), lanes * machine->vgpr_count * sizeof(uint32_t));
  machine->kernarg = malloc((size_t)kernel->kernarg_bytes + LG_LINE_BYTES);
  machine->scratch = malloc(lanes * kernel->scratch_bytes + 1);
  machine->lds = malloc((size_t)kernel->lds_bytes + 1);
  machine->lds_lines = calloc(kernel->lds_bytes / LG_LINE_BYTES + 1, sizeof(lg_line));
  machine->lds_word_visits = calloc(kernel->lds_bytes / 4 + 1, sizeof(uint32_t));
  return program->instructions && machine->waves && machine->registers && machine->kernarg && machine->scratch &&
         machine->lds && machine->lds_lines && machine->lds_word_visits;
}

static void release(lg_machine *machine) {
  free(machine->waves);
  free(machine->registers);
  free(machine->kernarg);
  free(machine->scratch);
  free(machine->lds);
  free(machine->lds_lines);
  free(machine->lds_word_visits);
  lg_free_unfenced_stores(machine);
  lg_free_handover(machine);
}

// Sizes the machine from the kernel's descriptor. Returns why the kernel cannot run, or NULL.
static const char *configure(lg_machine *machine) {
  enum { WAVE32 = 1 << 10, NEAREST_EVEN_WITH_DENORMALS = 0xf0 };
  const lg_descriptor *descriptor = &machine->program->kernel->descriptor;
  const uint32_t *size = machine->launch->workgroup_size;
  bool is_cdna = machine->program->processor->family == LG_CDNA;
  machine->lanes = !is_cdna && (descriptor->properties & WAVE32) ? 32 : 64;
  machine->vgpr_count = ((descriptor->rsrc1 & 63) + 1) * (is_cdna || machine->lanes == 32 ? 8 : 4);
  machine->most_waves = (size[0] * size[1] * size[2] + machine->lanes - 1) / machine->lanes;
  machine->lds_bytes = descriptor->lds_bytes;
  if (((descriptor->rsrc1 >> 12) & 0xff) != NEAREST_EVEN_WITH_DENORMALS)
    return "the simulator only rounds to nearest and keeps denormals, and the descriptor asks for another mode";
  if (descriptor->scratch_bytes > MAX_SCRATCH_BYTES)
    return "it needs over 64 KiB of scratch a lane";
  return allocate(machine) ? lg_load_disassembler() : "out of memory";
}

static void describe(const lg_machine *machine, lg_sim_dispatch *counts) {
  const lg_launch *launch = machine->launch;
  const lg_kernel *kernel = machine->program->kernel;
  (void)snprintf(counts->kernel, sizeof counts->kernel, "%s", kernel->name);
  counts->wave_size = machine->lanes;
  counts->workgroup_size = launch->workgroup_size[0] * launch->workgroup_size[1] * launch->workgroup_size[2];
  counts->vgprs = kernel->vgprs;
  counts->spills = kernel->spills;
  counts->scratch_bytes = kernel->scratch_bytes;
  counts->lds_allocated_bytes = kernel->lds_bytes;
  counts->workgroups = (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
  counts->waves = counts->workgroups * machine->most_waves;
}

static void describe_gpu(const lg_processor *processor, lg_sim_dispatch *counts) {
  counts->compute_units = processor->compute_units;
  counts->clock_mhz = processor->clock_mhz;
  counts->memory_gbps = processor->memory_gbps;
  counts->simds = processor->unit->simds;
  counts->unit_lds_bytes = processor->lds_bytes;
  counts->lanes_a_clock = processor->unit->lanes_a_clock;
  counts->simd_waves = processor->unit->simd_waves;
  counts->simd_vgpr_bytes = processor->unit->simd_vgpr_bytes;
  counts->matrix_overlaps = processor->unit->matrix_overlaps;
}

static void total_up(const lg_machine *machine, lg_sim_dispatch *counts) {
  const uint64_t *executed = machine->executed;
  counts->vector_instructions = executed[LG_VECTOR_UNIT] + executed[LG_TRANSCENDENTAL_UNIT];
  counts->transcendental_instructions = executed[LG_TRANSCENDENTAL_UNIT];
  counts->matrix_instructions = executed[LG_MATRIX_UNIT];
  counts->scalar_instructions = executed[LG_SCALAR_UNIT];
  counts->scalar_loads = executed[LG_SCALAR_LOAD_UNIT];
  counts->global_instructions = executed[LG_GLOBAL_UNIT];
  counts->lds_instructions = executed[LG_LDS_UNIT];
  for (unsigned i = 0; i < LG_SIM_MAX_BINDINGS; i++) {
    counts->bindings[i].lines_read = machine->regions[LG_FIRST_BINDING_WINDOW + i].lines_read;
    counts->bindings[i].lines_written = machine->regions[LG_FIRST_BINDING_WINDOW + i].lines_written;
  }
}

void lg_free_program(lg_program *program) {
  lg_free_instructions(program);
  free((void *)program->instructions);
}

bool lg_run_dispatch(const lg_launch *launch, lg_sim_dispatch *counts, char fault[LG_FAULT_SIZE]) {
  lg_machine machine = {
      .launch = launch, .program = launch->program, .counts = counts, .request = last_request, .fault = fault};
  const char *refusal = configure(&machine);
  bool finished = false;
  if (refusal) {
    (void)snprintf(fault, LG_FAULT_SIZE, "kernel %s: %s", launch->program->kernel->name, refusal);
  } else {
    // The host may flush denormals or round another way.
    fenv_t host;
    (void)fegetenv(&host);
    (void)fesetenv(FE_DFL_ENV);
    describe(&machine, counts);
    describe_gpu(launch->program->processor, counts);
    lg_map_regions(&machine);
    finished = run_until_fault(&machine);
    total_up(&machine, counts);
    (void)fesetenv(&host);
  }
  last_request = machine.request;
  release(&machine);
  return finished;
}
