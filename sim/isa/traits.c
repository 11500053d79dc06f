// Sorts a decoded instruction into the kinds of traits.h.
#include "isa/decode.h"

#include <string.h>

static uint32_t kinds_of_unit(const lg_instruction *instruction) {
  switch ((lg_unit)instruction->unit) {
  case LG_VECTOR_UNIT:
    return LG_VALU | LG_COMPUTES | LG_PLAIN_VALU;
  case LG_TRANSCENDENTAL_UNIT:
    return LG_VALU | LG_COMPUTES | LG_PLAIN_VALU | LG_TRANSCENDENTAL;
  case LG_MATRIX_UNIT:
    return LG_VALU | LG_COMPUTES;
  case LG_SCALAR_LOAD_UNIT:
    return LG_SMEM;
  case LG_GLOBAL_UNIT:
    return LG_VMEM;
  case LG_LDS_UNIT:
    return LG_LDS;
  default:
    return LG_SALU;
  }
}

static uint32_t refine_by_name(uint32_t kinds, const char *name) {
  static const struct {
    const char *prefix;
    uint32_t gains, loses;
  } names[] = {
      {"v_dot", LG_DOT, LG_PLAIN_VALU}, {"v_nop", 0, LG_COMPUTES | LG_PLAIN_VALU},
      {"v_permlane", LG_PERMLANE, 0},   {"v_div_fmas", LG_DIV_FMAS, 0},
      {"v_read", LG_ONE_LANE, 0},       {"v_writelane", LG_ONE_LANE, 0},
      {"s_prefetch", LG_SMEM, LG_SALU}, {"s_dcache", LG_SMEM, LG_SALU},
      {"global_", LG_VMEM, LG_SALU},    {"buffer_", LG_VMEM, LG_SALU},
  };
  for (size_t i = 0; i < LG_COUNT(names); i++)
    if (name[2] == names[i].prefix[2] && lg_skip_prefix(&name, names[i].prefix))
      return (kinds | names[i].gains) & ~names[i].loses;
  return kinds;
}

static uint32_t kinds_of_alu_wait(uint32_t word) {
  enum { SA_SDST = 0x0001, VA_VCC = 0x0002, VA_SDST = 0x0e00, VA_VDST = 0xf000 };
  return (word & SA_SDST ? 0 : LG_AWAITS_SALU) | (word & VA_VCC ? 0 : LG_AWAITS_VCC) |
         (word & VA_SDST ? 0 : LG_AWAITS_SGPRS) | (word & VA_VDST ? 0 : LG_AWAITS_VGPRS);
}

static uint32_t kinds_of_use(uint32_t kinds, lg_span use) {
  unsigned index = use.first / 2U;
  if ((kinds & LG_VALU) && (use.role & LG_RESULT) && index / 2 == LG_EXEC / 2)
    return LG_VALU_SETS_EXEC;
  if ((kinds & LG_SALU) && (use.role & LG_INPUT) && use.count && index < LG_M0)
    return index / 2 == LG_VCC / 2 ? LG_SALU_READS_VCC : LG_SALU_READS_SGPR;
  return (kinds & LG_VMEM) && use.role == LG_STORED && use.count > 4 ? LG_WIDE_STORE : 0;
}

void lg_decode_traits(lg_decoder *decoder) {
  lg_instruction *instruction = decoder->instruction;
  lg_traits *traits = &instruction->traits;
  const char *name = decoder->syntax.name;
  traits->kinds |= refine_by_name(kinds_of_unit(instruction), name);
  for (unsigned i = 0; i < instruction->use_count; i++)
    traits->kinds |= kinds_of_use(traits->kinds, instruction->uses[i]);
  if (strcmp(name, "s_wait_alu") == 0 || strcmp(name, "s_waitcnt_depctr") == 0)
    traits->kinds |= kinds_of_alu_wait(decoder->first_word);
  traits->wait_states = strcmp(name, "s_nop") == 0 ? 1 + (decoder->first_word & 15) : 1;
}
