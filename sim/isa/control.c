// Branches, waits, barriers, and the instructions that change no value.
#include "isa/decode.h"
#include "machine/handover.h"
#include "machine/waits.h"

#include <inttypes.h>
#include <string.h>

enum { NO_LIMIT = 0xff };

static bool is_in_code(const lg_wave *wave, uint64_t pc) {
  const lg_code_object *object = wave->machine->program->object;
  return pc >= object->code_start && pc < object->code_end && pc % 4 == 0;
}

static void jump(lg_wave *wave, uint64_t pc) {
  const lg_machine *machine = wave->machine;
  if (!is_in_code(wave, pc))
    lg_fault(wave, LG_WHOLE_WAVE, "a jump outside the code");
  if (wave->steps > machine->launch->step_limit)
    lg_fault(wave, LG_WHOLE_WAVE, "an endless loop: the wave has run over %" PRIu64 " instructions (LANEGEN_SIM_STEPS)",
             machine->launch->step_limit);
  wave->next_pc = (uint32_t)pc;
}

static void branch_if_zero(lg_wave *wave, const lg_instruction *instruction) {
  if (lg_read_scalar(wave, &instruction->simple.sources[0]) == 0)
    jump(wave, instruction->simple.immediate);
}

static void branch_if_set(lg_wave *wave, const lg_instruction *instruction) {
  if (lg_read_scalar(wave, &instruction->simple.sources[0]) != 0)
    jump(wave, instruction->simple.immediate);
}

// s_getpc, s_setpc and s_swappc.
static void exchange_pc(lg_wave *wave, const lg_instruction *instruction) {
  const lg_simple_form *form = &instruction->simple;
  uint64_t image = wave->machine->image_address;
  if (form->sources[0].kind != LG_ABSENT) {
    jump(wave, lg_read_scalar(wave, &form->sources[0]) - image);
    // Only running it tells the check on hazards where a far branch leads.
    wave->machine->program->instructions[instruction->pc / 4]->traits.successors[0] = wave->next_pc;
  }
  if (form->target.kind != LG_ABSENT)
    lg_write_scalar(wave, form->target.index, 2, image + instruction->next_pc);
}

static void wait_for_counters(lg_wave *wave, const lg_instruction *instruction) {
  for (int queue = 0; queue < LG_QUEUES; queue++)
    if (instruction->simple.allowed[queue] != NO_LIMIT)
      lg_wait(wave, (lg_queue_id)queue, instruction->simple.allowed[queue]);
}

static void signal_barrier(lg_wave *wave, const lg_instruction *instruction) {
  (void)instruction;
  if (wave->signalled)
    lg_fault(wave, LG_WHOLE_WAVE, "the wave signals a barrier twice without waiting at it");
  lg_check_lds_stores_waited(wave);
  wave->signalled = true;
}

static void wait_at_barrier(lg_wave *wave, const lg_instruction *instruction) {
  (void)instruction;
  if (!wave->signalled)
    lg_fault(wave, LG_WHOLE_WAVE, "the wave waits at a barrier that it has not signalled");
  wave->signalled = false;
  wave->state = LG_AT_BARRIER;
  wave->machine->counts->barriers++;
}

static void barrier(lg_wave *wave, const lg_instruction *instruction) {
  signal_barrier(wave, instruction);
  wait_at_barrier(wave, instruction);
}

static void end_program(lg_wave *wave, const lg_instruction *instruction) {
  (void)instruction;
  wave->state = LG_ENDED;
}

static void trap(lg_wave *wave, const lg_instruction *instruction) {
  (void)instruction;
  lg_fault(wave, LG_WHOLE_WAVE, "the kernel traps, or runs past its end");
}

static void do_nothing(lg_wave *wave, const lg_instruction *instruction) {
  (void)wave;
  (void)instruction;
}

// On gfx12 a cache operation takes a place among the loads or the stores, which later waits count on.
static void occupy_queue(lg_wave *wave, const lg_instruction *instruction) {
  unsigned place = lg_issue(wave, instruction);
  if (instruction->queue == LG_STORE_QUEUE)
    wave->stores[place].lanes = 0;
}

static void drop_caches(lg_wave *wave, const lg_instruction *instruction) {
  lg_acquire(wave);
  if (instruction->queue != LG_QUEUES)
    occupy_queue(wave, instruction);
}

static void write_cache_back(lg_wave *wave, const lg_instruction *instruction) {
  (void)instruction;
  wave->written_back = wave->machine->clock.turn;
}

// Only a cache operation that reaches the whole GPU orders one workgroup after another.
static lg_run_function *widen_cache_operation(lg_syntax *syntax, lg_run_function *narrow) {
  const char *name = syntax->name, *scope = lg_take_modifier(syntax, "scope");
  bool is_wide = lg_take_modifier(syntax, "sc1") || (scope && (strstr(scope, "_DEV") || strstr(scope, "_SYS")));
  if (strcmp(name, "buffer_gl1_inv") == 0 || (is_wide && strstr(name, "_inv")))
    return drop_caches;
  return is_wide && strcmp(name, "buffer_wbl2") == 0 ? write_cache_back : narrow;
}

static bool decode_branch(lg_decoder *decoder) {
  static const struct branch {
    const char *name;
    lg_run_function *run;
    uint16_t tested;
  } branches[] = {
      {"s_branch", branch_if_zero, 0},
      {"s_cbranch_scc0", branch_if_zero, LG_SCC},
      {"s_cbranch_scc1", branch_if_set, LG_SCC},
      {"s_cbranch_vccz", branch_if_zero, LG_VCC},
      {"s_cbranch_vccnz", branch_if_set, LG_VCC},
      {"s_cbranch_execz", branch_if_zero, LG_EXEC},
      {"s_cbranch_execnz", branch_if_set, LG_EXEC},
  };
  const struct branch *branch = LG_FIND(branches, decoder->syntax.name);
  if (!branch)
    return false;
  lg_instruction *instruction = decoder->instruction;
  bool tests_scc = branch->tested == LG_SCC;
  lg_token tested = {.kind = LG_TOKEN_SGPR, .index = branch->tested, .count = tests_scc ? 1 : decoder->wave->halves};
  if (tested.index)
    instruction->simple.sources[0] = lg_decode_source(decoder, &tested, tests_scc ? 'i' : 'm');
  instruction->simple.immediate = instruction->next_pc + 4 * (uint32_t)(int16_t)decoder->first_word;
  instruction->traits.successors[branch->tested != 0] =
      is_in_code(decoder->wave, instruction->simple.immediate) ? instruction->simple.immediate : 0;
  instruction->run = branch->run;
  return true;
}

static bool decode_pc_exchange(lg_decoder *decoder) {
  const char *name = decoder->syntax.name;
  bool gets = strcmp(name, "s_setpc_b64") != 0;
  bool sets = strcmp(name, "s_getpc_b64") != 0;
  if (gets && sets && strcmp(name, "s_swappc_b64") != 0)
    return false;
  if (gets)
    decoder->instruction->simple.target = lg_decode_target(decoder, lg_token_at(decoder, 0), 'l');
  if (sets)
    decoder->instruction->simple.sources[0] = lg_decode_source(decoder, lg_token_at(decoder, gets), 'l');
  decoder->instruction->run = exchange_pc;
  return true;
}

static bool decode_wait(lg_decoder *decoder) {
  // The waits that hold their counts in the bytes of their immediate: the queue of the low byte, and of the high one.
  static const struct packed_wait {
    const char *name;
    lg_queue_id low, high;
  } waits[] = {
      {"s_waitcnt_vscnt", LG_STORE_QUEUE, LG_QUEUES},
      {"s_waitcnt_vmcnt", LG_LOAD_QUEUE, LG_QUEUES},
      {"s_wait_loadcnt", LG_LOAD_QUEUE, LG_QUEUES},
      {"s_wait_storecnt", LG_STORE_QUEUE, LG_QUEUES},
      {"s_wait_dscnt", LG_LDS_QUEUE, LG_QUEUES},
      {"s_wait_kmcnt", LG_SCALAR_QUEUE, LG_QUEUES},
      {"s_wait_loadcnt_dscnt", LG_LDS_QUEUE, LG_LOAD_QUEUE},
      {"s_wait_storecnt_dscnt", LG_LDS_QUEUE, LG_STORE_QUEUE},
  };
  lg_syntax *syntax = &decoder->syntax;
  uint8_t allowed[LG_QUEUES + 1];
  memset(allowed, NO_LIMIT, sizeof allowed);
  if (strcmp(syntax->name, "s_waitcnt") == 0) {
    allowed[LG_LOAD_QUEUE] = (uint8_t)lg_take_number(syntax, "vmcnt", NO_LIMIT);
    allowed[LG_LDS_QUEUE] = allowed[LG_SCALAR_QUEUE] = (uint8_t)lg_take_number(syntax, "lgkmcnt", NO_LIMIT);
    lg_take_modifier(syntax, "expcnt");
  } else {
    const struct packed_wait *wait = LG_FIND(waits, syntax->name);
    if (!wait)
      return false;
    lg_require_form(decoder, syntax->token_count == 1 || lg_token_at(decoder, 0)->index == LG_DISCARD);
    allowed[wait->low] = decoder->first_word & 63;
    allowed[wait->high] = (decoder->first_word >> 8) & 63;
  }
  memcpy(decoder->instruction->simple.allowed, allowed, LG_QUEUES);
  decoder->instruction->run = wait_for_counters;
  return true;
}

static bool decode_plain(lg_decoder *decoder) {
  static const struct action {
    const char *name;
    lg_run_function *run;
  } plain[] = {
      {"s_delay_alu", do_nothing},
      {"s_wait_alu", do_nothing},
      {"s_waitcnt_depctr", do_nothing},
      {"s_clause", do_nothing},
      {"s_nop", do_nothing},
      {"v_nop", do_nothing},
      {"s_sleep", do_nothing},
      {"s_setprio", do_nothing},
      {"s_set_inst_prefetch_distance", do_nothing},
      {"s_prefetch_data", do_nothing},
      {"s_wait_expcnt", do_nothing},
      {"s_wait_samplecnt", do_nothing},
      {"s_wait_bvhcnt", do_nothing},
      {"s_dcache_inv", do_nothing},
      {"buffer_gl0_inv", do_nothing},
      {"buffer_gl1_inv", do_nothing},
      {"buffer_inv", do_nothing},
      {"buffer_wbl2", do_nothing},
      {"global_inv", occupy_queue},
      {"global_wb", occupy_queue},
      {"s_barrier", barrier},
      {"s_barrier_signal", signal_barrier},
      {"s_barrier_wait", wait_at_barrier},
      {"s_endpgm", end_program},
      {"s_trap", trap},
      {"s_code_end", trap},
  };
  lg_syntax *syntax = &decoder->syntax;
  if (strcmp(syntax->name, "s_sendmsg") == 0) {
    const char *message = lg_take_modifier(syntax, "sendmsg");
    lg_require_form(decoder, message && lg_skip_prefix(&message, "MSG_DEALLOC_VGPRS"));
    decoder->instruction->run = do_nothing;
    return true;
  }
  const struct action *action = LG_FIND(plain, syntax->name);
  if (!action)
    return false;
  // Only the workgroup's own barrier, number -1, is simulated.
  if (action->run == signal_barrier || action->run == wait_at_barrier)
    lg_require_form(decoder, (int16_t)lg_token_at(decoder, 0)->integer == -1);
  if (action->run == occupy_queue)
    decoder->instruction->queue = strstr(syntax->name, "_inv") ? LG_LOAD_QUEUE : LG_STORE_QUEUE;
  if (action->run == end_program)
    decoder->instruction->traits.successors[0] = 0;
  decoder->instruction->run = widen_cache_operation(syntax, action->run);
  syntax->modifier_count = 0;
  return true;
}

bool lg_decode_control(lg_decoder *decoder) {
  if (!decode_plain(decoder) && !decode_wait(decoder) && !decode_branch(decoder) && !decode_pc_exchange(decoder))
    return false;
  decoder->instruction->unit = decoder->syntax.name[0] == 'v' ? LG_VECTOR_UNIT : LG_SCALAR_UNIT;
  return true;
}
