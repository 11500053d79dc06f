// What the rules on hazards know of an instruction: its kinds, and what it does with each register that it names.
#ifndef LG_SIM_TRAITS_H
#define LG_SIM_TRAITS_H

#include <stdint.h>

// An instruction is of several kinds at once.
enum {
  LG_VALU = 1 << 0,       // every v_ instruction
  LG_COMPUTES = 1 << 1,   // those, but for v_nop
  LG_PLAIN_VALU = 1 << 2, // those, but for dot and matrix products
  LG_TRANSCENDENTAL = 1 << 3,
  LG_DOT = 1 << 4,
  LG_NARROW_MATRIX = 1 << 5, // of 16-bit or smaller operands, which AMD calls XDL
  LG_F32_MATRIX = 1 << 6,
  LG_MATRIX = LG_NARROW_MATRIX | LG_F32_MATRIX,
  LG_DPP = 1 << 7,
  LG_PERMLANE = 1 << 8,
  LG_ONE_LANE = 1 << 9, // v_readlane, v_readfirstlane and v_writelane
  LG_DIV_FMAS = 1 << 10,
  LG_SHIFTS_RESULT = 1 << 11, // by op_sel or SDWA
  LG_VALU_SETS_EXEC = 1 << 12,
  LG_SALU = 1 << 13, // with branches and waits
  LG_SALU_READS_SGPR = 1 << 14,
  LG_SALU_READS_VCC = 1 << 15,
  LG_SMEM = 1 << 16,
  LG_VMEM = 1 << 17,
  LG_WIDE_STORE = 1 << 18, // of over 8 bytes
  LG_LDS = 1 << 19,
  // The fields of s_wait_alu that are 0.
  LG_AWAITS_SALU = 1 << 20,
  LG_AWAITS_VCC = 1 << 21,
  LG_AWAITS_SGPRS = 1 << 22,
  LG_AWAITS_VGPRS = 1 << 23,
  LG_ANY_KIND = LG_VALU | LG_SALU | LG_SMEM | LG_VMEM | LG_LDS,
};

// An operand has one of the first nine roles.
typedef enum {
  LG_SOURCE = 1 << 0,
  LG_ADDEND = 1 << 1, // a third source, which is a product's C
  LG_CARRY_IN = 1 << 2,
  LG_LANE_NUMBER = 1 << 3,
  LG_STORED = 1 << 4,
  LG_LOADED = 1 << 5,
  LG_VGPR_RESULT = 1 << 6,
  LG_SGPR_RESULT = 1 << 7,
  LG_VCC_RESULT = 1 << 8,
  LG_SCALAR_RESULT = LG_SGPR_RESULT | LG_VCC_RESULT,
  LG_RESULT = LG_VGPR_RESULT | LG_SCALAR_RESULT,
  LG_INPUT = LG_SOURCE | LG_ADDEND | LG_CARRY_IN | LG_LANE_NUMBER | LG_STORED,
} lg_role;

typedef struct {
  uint32_t kinds;
  uint32_t successors[2]; // the addresses that may come next, or 0
  uint8_t wait_states;    // that it stands for
  uint8_t passes;         // of a matrix product
} lg_traits;

#endif
