// Between the three parts of the vector ALU: its table, its decoder, and its operand paths.
#ifndef LG_SIM_VECTOR_H
#define LG_SIM_VECTOR_H

#include "isa/decode.h"

const lg_alu_op *lg_find_vector_op(const char *name);

// The first is for operations on 32-bit registers with no mask result, lane move or result modifier.
lg_run_function lg_run_plain_vector, lg_run_vector;

// Reads a register through a lane move, and returns the lanes that may be written.
uint64_t lg_move_lanes(const lg_wave *wave, const lg_lane_move *move, unsigned vgpr, uint32_t moved[LG_MAX_LANES]);

#endif
