// Walks forward from each instruction that can start a hazard, along every path, for as long as its rule reaches.
#include "run/hazards.h"

typedef struct {
  lg_machine *machine;
  const lg_hazard_rule *rule;
  const lg_instruction *first;
  lg_span registers; // of the first instruction
  int needed;
  uint64_t number; // tells this walk's marks from older ones
} walk;

static lg_instruction *decoded_at(const lg_program *program, uint32_t pc) {
  return pc ? program->instructions[pc / 4] : NULL;
}

static bool sum_goes_on(const walk *w, const lg_instruction *second, lg_span use) {
  const lg_instruction *first = w->first;
  if (use.role == LG_SOURCE || use.first != w->registers.first || use.count != w->registers.count)
    return false;
  if (first->traits.kinds & LG_MATRIX)
    return second->traits.passes == first->traits.passes;
  return (second->traits.kinds & LG_DOT) && second->vector.operations[0].compute == first->vector.operations[0].compute;
}

static bool breaks_rule(const walk *w, const lg_instruction *second) {
  const lg_hazard_rule *rule = w->rule;
  uint32_t kinds = second->traits.kinds;
  if (!(kinds & rule->second.kinds) || ((rule->conditions & LG_UNLESS_ALSO_THE_FIRST) && (kinds & rule->first.kinds)))
    return false;
  for (const lg_span *use = second->uses; use != second->uses + second->use_count; use++)
    if ((use->role & rule->second.roles) && lg_spans_overlap(*use, w->registers) &&
        !((rule->conditions & LG_UNLESS_SUM_GOES_ON) && sum_goes_on(w, second, *use)))
      return true;
  return rule->second.roles == 0;
}

// From there on, the rules of the later result apply.
static bool replaces_result(const walk *w, const lg_instruction *instruction) {
  for (const lg_span *use = instruction->uses; use != instruction->uses + instruction->use_count; use++)
    if ((w->registers.role & LG_RESULT) && (use->role & LG_RESULT) && lg_spans_overlap(*use, w->registers))
      return true;
  return false;
}

// Returns false if this walk has been here before in the same state.
static bool visit(const walk *w, lg_instruction *instruction, int distance, bool passed_transcendental) {
  uint64_t state = UINT64_C(1) << (2 * distance + passed_transcendental);
  uint64_t earlier = instruction->walk == w->number ? instruction->walk_states : 0;
  instruction->walk = w->number;
  instruction->walk_states = earlier | state;
  return !(earlier & state);
}

static _Noreturn void report(const walk *w, const lg_instruction *second, int distance) {
  char text[LG_TEXT_SIZE];
  lg_disassemble(w->machine, w->first->pc, text);
  lg_fault_in_code(w->machine, second->pc, "a hazard: %s, after %d of %d %s since `%.160s` at 0x%x", w->rule->text,
                   distance, w->needed, w->rule->measure->unit, text, w->first->pc);
}

static void walk_from(const walk *w, uint32_t pc, int distance, bool passed_transcendental) {
  const lg_hazard_measure *measure = w->rule->measure;
  for (lg_instruction *next; (next = decoded_at(w->machine->program, pc)); pc = next->traits.successors[0]) {
    uint32_t kinds = next->traits.kinds;
    if ((kinds & measure->ended_by) || !visit(w, next, distance, passed_transcendental))
      return;
    if (breaks_rule(w, next))
      report(w, next, distance);
    distance += kinds & measure->counted ? next->traits.wait_states : 0;
    bool is_transcendental = measure->ended_by_two_transcendentals && (kinds & LG_TRANSCENDENTAL);
    if (distance >= w->needed || (is_transcendental && passed_transcendental) || replaces_result(w, next))
      return;
    passed_transcendental |= is_transcendental;
    walk_from(w, next->traits.successors[1], distance, passed_transcendental);
  }
}

static void start_walk(lg_machine *machine, const lg_hazard_rule *rule, const lg_instruction *first,
                       lg_span registers) {
  int needed = rule->distance + (rule->conditions & LG_PLUS_PASSES ? first->traits.passes : 0);
  walk w = {machine, rule, first, registers, needed, ++machine->program->walks};
  for (int i = 0; i < 2; i++)
    walk_from(&w, first->traits.successors[i], 0, false);
}

// A bit for each pair of SGPRs, but for M0 and EXEC.
static uint64_t sgpr_pair(lg_span span) {
  return span.count && span.first / 2 < LG_M0 ? UINT64_C(1) << span.first / 4 : 0;
}

// Gives each instruction the pairs that a vector instruction may have read by its end.
static void find_pairs_read(const lg_program *program) {
  for (bool changed = true; changed;) {
    changed = false;
    for (lg_instruction *instruction = program->oldest; instruction; instruction = instruction->newer) {
      for (unsigned i = 0; (instruction->traits.kinds & LG_VALU) && i < instruction->use_count; i++)
        instruction->pairs_read |= instruction->uses[i].role & LG_INPUT ? sgpr_pair(instruction->uses[i]) : 0;
      for (int i = 0; i < 2; i++) {
        lg_instruction *next = decoded_at(program, instruction->traits.successors[i]);
        if (next && (instruction->pairs_read & ~next->pairs_read)) {
          next->pairs_read |= instruction->pairs_read;
          changed = true;
        }
      }
    }
  }
}

static void check_after(lg_machine *machine, const lg_hazard_rule *rule, const lg_instruction *first) {
  if (!rule->first.roles)
    start_walk(machine, rule, first, (lg_span){0});
  for (const lg_span *use = first->uses; use != first->uses + first->use_count; use++)
    if ((use->role & rule->first.roles) &&
        (!(rule->conditions & LG_IF_VALU_HAS_READ) || (first->pairs_read & sgpr_pair(*use))))
      start_walk(machine, rule, first, *use);
}

void lg_check_hazards(lg_machine *machine) {
  lg_program *program = machine->program;
  if (program->skips_hazards || program->newest == program->newest_checked)
    return;
  lg_generation generation = program->processor->generation;
  if (generation == LG_RDNA4)
    find_pairs_read(program);
  for (const lg_instruction *first = program->oldest; first; first = first->newer)
    for (const lg_hazard_rule *rule = lg_hazard_rules; rule != lg_hazard_rules + lg_hazard_rule_count; rule++)
      if ((rule->generations & generation) && (rule->first.kinds & first->traits.kinds))
        check_after(machine, rule, first);
  program->newest_checked = program->newest;
}
