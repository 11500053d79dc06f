// The dependencies that hardware does not check, and that code must therefore keep far enough apart.
//
// They belong to the code and not to a wave, so they cost a running wave nothing. After a dispatch that has reached new
// instructions, every path through the instructions that have ever run is checked, whether a wave took it or not.
#ifndef LG_SIM_HAZARDS_H
#define LG_SIM_HAZARDS_H

#include "machine/instruction.h"

// "After an instruction of one of these kinds that has a register in one of these roles..." No roles: whatever it
// names.
typedef struct {
  uint32_t kinds, roles;
} lg_hazard_side;

// What lies between the two.
typedef struct {
  const char *unit;
  uint32_t counted;  // the kinds that count
  uint32_t ended_by; // the kinds of which one is enough
  bool ended_by_two_transcendentals;
} lg_hazard_measure;

enum {
  LG_PLUS_PASSES = 1,           // the first instruction's passes add to the distance
  LG_UNLESS_SUM_GOES_ON = 2,    // a like product may take the result as its addend at once
  LG_UNLESS_ALSO_THE_FIRST = 4, // the second is harmless if it is of the first's kind
  LG_IF_VALU_HAS_READ = 8,      // only for a pair of SGPRs that a vector instruction has read before
};

typedef struct {
  unsigned generations; // of lg_generation
  lg_hazard_side first, second;
  int distance;
  const lg_hazard_measure *measure;
  unsigned conditions;
  const char *text;
} lg_hazard_rule;

extern const lg_hazard_rule lg_hazard_rules[];
extern const size_t lg_hazard_rule_count;

// Faults at the second instruction of a pair that breaks a rule.
void lg_check_hazards(lg_machine *machine);

#endif
