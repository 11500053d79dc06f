// Each family's rules, for the instructions that the simulator runs. The figures are those of AMD's ISA guides, under
// the headings named. A few faults of the hardware are in no guide; LLVM and Mesa both work around them.
#include "run/hazards.h"

enum { CDNA = LG_CDNA3 | LG_CDNA4, RDNA = LG_RDNA3 | LG_RDNA3_5 | LG_RDNA4 };
enum { MEMORY = LG_VMEM | LG_LDS, CONSTANT = LG_SOURCE | LG_ADDEND };

static const lg_hazard_measure wait_states = {"wait states", LG_ANY_KIND, 0, false};
static const lg_hazard_measure clause_break = {"instructions of another kind", LG_ANY_KIND & ~LG_SMEM, 0, false};
static const lg_hazard_measure any_valu = {"vector instructions", LG_VALU, 0, false};
static const lg_hazard_measure real_valu = {"vector instructions other than v_nop", LG_COMPUTES, 0, false};
static const lg_hazard_measure pipeline = {"vector instructions", LG_VALU, MEMORY | LG_AWAITS_VGPRS, true};
static const lg_hazard_measure salu_wait = {"waits for sa_sdst", 0, LG_SMEM | LG_AWAITS_SALU, false};
static const lg_hazard_measure sgpr_wait = {"waits for va_sdst", 0, LG_SMEM | LG_AWAITS_SGPRS | LG_SALU_READS_SGPR,
                                            false};
static const lg_hazard_measure vcc_wait = {"waits for va_vcc", 0, LG_SMEM | LG_AWAITS_VCC | LG_SALU_READS_VCC, false};

// clang-format off
const lg_hazard_rule lg_hazard_rules[] = {
    // CDNA 3 and 4, "Manually Inserted Wait States"
    {CDNA, {LG_VALU, LG_SCALAR_RESULT}, {LG_ONE_LANE, LG_LANE_NUMBER}, 4, &wait_states, 0,
     "a lane number comes from the vector unit"},
    {CDNA, {LG_VALU, LG_VCC_RESULT}, {LG_DIV_FMAS, LG_CARRY_IN}, 4, &wait_states, 0,
     "v_div_fmas reads VCC from the vector unit"},
    {CDNA, {LG_VALU, LG_SCALAR_RESULT}, {LG_VMEM, LG_INPUT}, 5, &wait_states, 0,
     "a memory access reads an SGPR from the vector unit"},
    {CDNA, {LG_VALU, LG_SCALAR_RESULT}, {LG_VALU, CONSTANT}, 2, &wait_states, 0,
     "the vector unit reads an SGPR that it has written"},
    {CDNA, {LG_WIDE_STORE, LG_STORED}, {LG_VALU, LG_VGPR_RESULT}, 2, &wait_states, 0,
     "a wide store's data is overwritten"},
    {CDNA, {LG_VALU, LG_VGPR_RESULT}, {LG_DPP, LG_INPUT}, 2, &wait_states, 0,
     "DPP reads a fresh result"},
    {CDNA, {LG_VALU_SETS_EXEC, 0}, {LG_DPP, 0}, 5, &wait_states, 0,
     "DPP follows a change of EXEC"},
    {CDNA, {LG_VALU_SETS_EXEC, 0}, {LG_ONE_LANE | LG_PERMLANE, 0}, 4, &wait_states, 0,
     "a move between lanes follows a change of EXEC"},
    {CDNA, {LG_VALU, LG_VGPR_RESULT}, {LG_ONE_LANE, LG_SOURCE}, 1, &wait_states, 0,
     "one lane of a fresh result is read"},
    {CDNA, {LG_SHIFTS_RESULT, LG_VGPR_RESULT}, {LG_VALU, LG_INPUT}, 1, &wait_states, 0,
     "a result that op_sel or SDWA has shifted is read"},
    {CDNA, {LG_TRANSCENDENTAL, LG_VGPR_RESULT}, {LG_VALU, LG_INPUT}, 1, &wait_states, LG_UNLESS_ALSO_THE_FIRST,
     "a transcendental's result is read"},
    {LG_CDNA4, {LG_VALU, LG_VGPR_RESULT}, {LG_PERMLANE, LG_INPUT}, 2, &wait_states, 0,
     "v_permlane reads a fresh result"},

    // CDNA 3 and 4, "Scalar Memory Operations": after a page fault, a run of scalar loads is replayed.
    {CDNA, {LG_SMEM, LG_SOURCE}, {LG_SMEM, LG_LOADED}, 1, &clause_break, 0,
     "a scalar load overwrites the address of one in its clause"},

    // CDNA 3 and 4, "Dependency Resolution: Required Independent Instructions"
    {CDNA, {LG_PLAIN_VALU, LG_VGPR_RESULT}, {LG_MATRIX, LG_INPUT}, 2, &wait_states, 0,
     "an MFMA reads a fresh result"},
    {CDNA, {LG_VALU_SETS_EXEC, 0}, {LG_MATRIX, 0}, 4, &wait_states, 0,
     "an MFMA follows a change of EXEC"},
    {CDNA, {LG_DOT, LG_VGPR_RESULT}, {LG_VALU | MEMORY, LG_INPUT | LG_VGPR_RESULT}, 3, &wait_states, LG_UNLESS_SUM_GOES_ON,
     "a dot product's result is used"},
    {LG_CDNA3, {LG_NARROW_MATRIX, LG_VGPR_RESULT}, {LG_MATRIX, LG_ADDEND}, 1, &wait_states, LG_PLUS_PASSES | LG_UNLESS_SUM_GOES_ON,
     "an MFMA's result is part of another's addend"},
    {LG_CDNA4, {LG_NARROW_MATRIX, LG_VGPR_RESULT}, {LG_MATRIX, LG_ADDEND}, 2, &wait_states, LG_PLUS_PASSES | LG_UNLESS_SUM_GOES_ON,
     "an MFMA's result is part of another's addend"},
    {CDNA, {LG_F32_MATRIX, LG_VGPR_RESULT}, {LG_MATRIX, LG_ADDEND}, 0, &wait_states, LG_PLUS_PASSES | LG_UNLESS_SUM_GOES_ON,
     "an MFMA's result is part of another's addend"},
    {LG_CDNA3, {LG_NARROW_MATRIX, LG_VGPR_RESULT}, {LG_MATRIX, LG_SOURCE}, 3, &wait_states, LG_PLUS_PASSES,
     "an MFMA's result is another's factor"},
    {LG_CDNA4, {LG_NARROW_MATRIX, LG_VGPR_RESULT}, {LG_MATRIX, LG_SOURCE}, 4, &wait_states, LG_PLUS_PASSES,
     "an MFMA's result is another's factor"},
    {CDNA, {LG_F32_MATRIX, LG_VGPR_RESULT}, {LG_MATRIX, LG_SOURCE}, 2, &wait_states, LG_PLUS_PASSES,
     "an MFMA's result is another's factor"},
    {LG_CDNA3, {LG_NARROW_MATRIX, LG_VGPR_RESULT}, {LG_PLAIN_VALU | LG_DOT | MEMORY, LG_INPUT | LG_VGPR_RESULT}, 3, &wait_states, LG_PLUS_PASSES,
     "an MFMA's result is used"},
    {LG_CDNA4, {LG_NARROW_MATRIX, LG_VGPR_RESULT}, {LG_PLAIN_VALU | LG_DOT | MEMORY, LG_INPUT | LG_VGPR_RESULT}, 4, &wait_states, LG_PLUS_PASSES,
     "an MFMA's result is used"},
    {CDNA, {LG_F32_MATRIX, LG_VGPR_RESULT}, {LG_PLAIN_VALU | LG_DOT | MEMORY, LG_INPUT | LG_VGPR_RESULT}, 2, &wait_states, LG_PLUS_PASSES,
     "an MFMA's result is used"},
    {CDNA, {LG_NARROW_MATRIX, LG_ADDEND}, {LG_PLAIN_VALU | LG_DOT, LG_VGPR_RESULT}, -1, &wait_states, LG_PLUS_PASSES,
     "an MFMA's addend is overwritten"},

    // RDNA 3, 3.5 and 4, on WMMA and on V_PERMLANE. The guides would take a v_nop before v_permlane, but the hardware
    // may drop it.
    {RDNA, {LG_MATRIX, LG_VGPR_RESULT}, {LG_MATRIX, LG_SOURCE}, 1, &any_valu, 0,
     "a WMMA's result is the next one's factor"},
    {RDNA, {LG_VALU_SETS_EXEC, 0}, {LG_PERMLANE, 0}, 1, &real_valu, 0,
     "v_permlane follows a change of EXEC"},

    // In no guide
    {LG_RDNA3, {LG_TRANSCENDENTAL, LG_VGPR_RESULT}, {LG_VALU, LG_INPUT}, 6, &pipeline, 0,
     "a transcendental's result is read"},
    {LG_RDNA4, {LG_SALU, LG_SCALAR_RESULT}, {LG_VALU | LG_SALU, LG_INPUT}, 1, &salu_wait, LG_IF_VALU_HAS_READ,
     "an SGPR that the vector unit has read is written and read again"},
    {LG_RDNA4, {LG_VALU, LG_SGPR_RESULT}, {LG_VALU, LG_INPUT}, 1, &sgpr_wait, LG_IF_VALU_HAS_READ,
     "an SGPR that the vector unit has read is written and read again"},
    {LG_RDNA4, {LG_VALU, LG_VCC_RESULT}, {LG_VALU, LG_INPUT}, 1, &vcc_wait, LG_IF_VALU_HAS_READ,
     "VCC, which the vector unit has read, is written and read again"},
};
// clang-format on

const size_t lg_hazard_rule_count = LG_COUNT(lg_hazard_rules);
