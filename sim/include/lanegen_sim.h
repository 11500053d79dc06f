// What the simulator offers beyond libhrx's interface: one entry point, for its counts.
#ifndef LANEGEN_SIM_H
#define LANEGEN_SIM_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { LG_SIM_MAX_BINDINGS = 16, LG_SIM_MAX_DISPATCHES = 64, LG_SIM_NAME_SIZE = 128 };

typedef struct {
  const void *buffer; // the hrx_buffer_t, for comparison only
  uint64_t offset, length;
  // 64-byte lines that a workgroup touches through this binding, summed over the workgroups.
  uint64_t lines_read, lines_written;
} lg_sim_binding;

// Counts are of wave instructions, summed over all waves. Each instruction falls in one class.
// A later version may add fields at the end, and changes nothing else.
typedef struct {
  char kernel[LG_SIM_NAME_SIZE];
  uint32_t wave_size, workgroup_size;
  uint32_t vgprs;  // with the accumulation registers
  uint32_t spills; // vector and scalar registers that the compiler spilled
  uint32_t scratch_bytes, lds_allocated_bytes;
  uint32_t binding_count;
  uint64_t workgroups, waves;

  uint64_t vector_instructions;         // ALU, without matrix instructions; a dual-issue pair counts once
  uint64_t transcendental_instructions; // the part of those that runs at a quarter of the rate
  uint64_t matrix_instructions;
  uint64_t matrix_cycles;       // their issue cycles: 32 for a gfx11 WMMA
  uint64_t scalar_instructions; // ALU, branches, waits and barriers
  uint64_t scalar_loads;
  uint64_t global_instructions; // vector loads, stores and atomics
  uint64_t lds_instructions;

  uint64_t barriers;
  uint64_t global_bytes_read, global_bytes_written; // by active lanes
  uint64_t global_line_requests;                    // 64-byte lines that each global instruction touches, summed
  uint64_t lds_bytes;                               // read and written by active lanes
  uint64_t lds_cycles;                              // bank conflicts included
  uint64_t lds_conflict_cycles;                     // the part of lds_cycles that conflicts add

  lg_sim_binding bindings[LG_SIM_MAX_BINDINGS];

  // Published figures of the GPU that the simulator stands in for. They affect no count.
  uint32_t compute_units, clock_mhz, memory_gbps;
  uint32_t simds, unit_lds_bytes;                      // of a compute unit
  uint32_t lanes_a_clock, simd_waves, simd_vgpr_bytes; // of a SIMD: what it executes, and what it holds
  uint32_t matrix_overlaps;                            // 1 if vector instructions run during a matrix instruction
} lg_sim_dispatch;

// Copies up to `capacity` records of the dispatches that have run since the last call, oldest first, and forgets them
// all. Returns how many ran; only the first LG_SIM_MAX_DISPATCHES are kept. (NULL, 0, 0) just resets. Dispatches run
// when their stream is flushed or synchronized.
// `record_size` is sizeof(lg_sim_dispatch) as the caller was compiled. Fields that this library lacks are set to 0.
size_t lg_sim_take_counts(lg_sim_dispatch *dispatches, size_t capacity, size_t record_size);

// As on hardware, a device that has faulted fails all later work. Unlike hardware, every device works again after this.
void lg_sim_recover(void);

// For dlsym.
typedef size_t (*lg_sim_take_counts_fn)(lg_sim_dispatch *dispatches, size_t capacity, size_t record_size);
#define LG_SIM_TAKE_COUNTS "lg_sim_take_counts"

#ifdef __cplusplus
}
#endif

#endif
