// The state that instructions work on: a wave, and the dispatch around it.
#ifndef LG_SIM_WAVE_H
#define LG_SIM_WAVE_H

#include "machine/launch.h"

#include <setjmp.h>

// A register of 32 lanes. A wave of 64 is two such halves, so that every inner loop has one fixed length.
enum { LG_ROW_LANES = 32, LG_MAX_LANES = 64, LG_MAX_VGPRS = 512 };
typedef uint32_t lg_row[LG_ROW_LANES];

// Scalar registers past the numbered ones. LG_DISCARD takes writes to `null`.
enum { LG_VCC = 106, LG_TTMP = 108, LG_M0 = 124, LG_EXEC = 126, LG_SCC = 128, LG_DISCARD = 130, LG_SCALARS = 148 };

// A bit for each register that a load can write: scalar ones, then vector ones.
enum { LG_FIRST_VGPR_BIT = 128, LG_REGISTER_WORDS = (LG_FIRST_VGPR_BIT + LG_MAX_VGPRS) / 64 };
typedef struct {
  uint64_t words[LG_REGISTER_WORDS];
} lg_register_set;

// Memory instructions in flight, oldest first. All but scalar loads finish in order.
typedef enum { LG_LOAD_QUEUE, LG_STORE_QUEUE, LG_LDS_QUEUE, LG_SCALAR_QUEUE, LG_QUEUES } lg_queue_id;
enum { LG_QUEUE_SIZE = 64 };
typedef struct {
  const lg_instruction *entries[LG_QUEUE_SIZE];
  uint32_t issued, finished;
} lg_queue;

// Where a global store in flight goes.
typedef struct {
  uint64_t lanes;
  uint8_t *at[LG_MAX_LANES];
  unsigned size;
} lg_store;

typedef enum {
  LG_VECTOR_UNIT,
  LG_TRANSCENDENTAL_UNIT,
  LG_MATRIX_UNIT,
  LG_SCALAR_UNIT,
  LG_SCALAR_LOAD_UNIT,
  LG_GLOBAL_UNIT,
  LG_LDS_UNIT,
  LG_UNITS
} lg_unit;

typedef enum { LG_RUNNING, LG_AT_BARRIER, LG_ENDED } lg_wave_state;

typedef struct {
  struct lg_machine *machine;
  lg_row *vgprs[2]; // for each half
  unsigned lanes, halves, index;
  lg_wave_state state;
  uint32_t pc, next_pc;
  uint64_t steps;
  uint64_t written_back; // the turn of its last write-back of the cache, if no store has followed
  bool signalled;        // between the two halves of a split barrier
  bool loading;          // whether `loading_registers` has any
  lg_register_set loading_registers;
  uint32_t sgprs[LG_SCALARS];
  lg_queue queues[LG_QUEUES];
  uint8_t *scratch;
  lg_store stores[LG_QUEUE_SIZE]; // beside the store queue
} lg_wave;

// Each region lies in an address window of its own, so a stray access never lands in a neighbour.
enum { LG_WINDOW_BITS = 40, LG_WINDOWS = 128 };
enum { LG_IMAGE_WINDOW = 1, LG_KERNARG_WINDOW, LG_PACKET_WINDOW, LG_FIRST_BINDING_WINDOW };
typedef struct {
  uint64_t address, length;
  uint8_t *bytes;
  const lg_memory *memory; // NULL for the read-only regions that are not bindings
  uint64_t lines_read, lines_written;
} lg_region;

// See handover.h.
typedef struct {
  lg_line *line;
  uint64_t bytes;
  uintptr_t counter; // tells one word of memory from all others
} lg_released_bytes;
typedef struct {
  lg_released_bytes *entries;
  size_t count, capacity;
} lg_byte_list;
typedef struct {
  lg_byte_list written, released; // by this workgroup; by all
  uintptr_t counter;              // of this workgroup's last atomic that returns, or 0
  uint64_t turn;                  // of that atomic
} lg_handover;

typedef struct lg_machine {
  const lg_launch *launch;
  lg_program *program;
  lg_sim_dispatch *counts;
  uint64_t executed[LG_UNITS];
  lg_clock clock;
  uint32_t request;       // numbers the memory instructions
  uint32_t line_requests; // of the present one
  uint32_t group[3], group_size[3];
  unsigned lanes, vgpr_count, wave_count, most_waves;
  lg_wave *waves;
  lg_row *registers;
  uint8_t *kernarg, *scratch, packet[64];
  uint64_t image_address, kernarg_address, packet_address;
  lg_region regions[LG_WINDOWS]; // by window; or, for a placed dispatch, the mappings that it has met lately
  unsigned mappings_met;

  uint8_t *lds;
  uint32_t lds_bytes;
  lg_line *lds_lines;
  uint32_t *lds_word_visits, lds_visit; // to count each word once in a cycle

  struct lg_unfenced_stores *unfenced; // the global stores that were in flight at the last barrier
  lg_handover handover;

  char *fault;
  jmp_buf stop;
} lg_machine;

// Ends the dispatch with a message that names the kernel, workgroup, wave, lane and instruction.
enum { LG_WHOLE_WAVE = -1 };
__attribute__((format(printf, 3, 4), cold)) _Noreturn void lg_fault(const lg_wave *wave, int lane, const char *format,
                                                                    ...);
// The same for a fault of the code itself, whichever wave runs it.
__attribute__((format(printf, 3, 4), cold)) _Noreturn void lg_fault_in_code(lg_machine *machine, uint32_t pc,
                                                                            const char *format, ...);

static inline uint32_t *lg_lane(const lg_wave *wave, unsigned vgpr, unsigned lane) {
  return &wave->vgprs[lane / LG_ROW_LANES][vgpr][lane % LG_ROW_LANES];
}

static inline uint64_t lg_scalar_pair(const lg_wave *wave, unsigned sgpr) {
  return wave->sgprs[sgpr] | (uint64_t)wave->sgprs[sgpr + 1] << 32;
}

static inline uint64_t lg_all_lanes(const lg_wave *wave) {
  return UINT64_MAX >> (LG_MAX_LANES - wave->lanes);
}
static inline uint64_t lg_exec(const lg_wave *wave) {
  return lg_scalar_pair(wave, LG_EXEC) & lg_all_lanes(wave);
}

static inline unsigned lg_first_lane(uint64_t lanes) {
  return lanes ? (unsigned)__builtin_ctzll(lanes) : 0;
}

// NOLINTBEGIN(bugprone-macro-parentheses): `lane` is declared here.
#define LG_EACH_LANE(lane, lanes)                                                                                      \
  for (uint64_t lanes_left = (lanes), lane; lane = lg_first_lane(lanes_left), lanes_left; lanes_left &= lanes_left - 1)
// NOLINTEND(bugprone-macro-parentheses)

// Sets up the regions and arguments of a dispatch, and the registers of a wave, as the hardware and HRX would.
void lg_map_regions(lg_machine *machine);
// Gives an empty region for an address that is not mapped.
lg_region *lg_find_mapping(lg_machine *machine, uint64_t address);
void lg_start_wave(lg_machine *machine, unsigned index);

#endif
