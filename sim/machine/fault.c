#include "machine/instruction.h"

#include <stdarg.h>
#include <stdio.h>

__attribute__((format(printf, 4, 0))) static void describe_fault(lg_machine *machine, const char *place, uint32_t pc,
                                                                 const char *format, va_list arguments) {
  char cause[LG_FAULT_SIZE / 2];
  (void)vsnprintf(cause, sizeof cause, format, arguments);
  char text[LG_TEXT_SIZE];
  lg_disassemble(machine, pc, text);
  (void)snprintf(machine->fault, LG_FAULT_SIZE, "kernel %.100s, %.80sat 0x%x `%.160s`: %s",
                 machine->program->kernel->name, place, pc, text, cause);
}

void lg_fault(const lg_wave *wave, int lane, const char *format, ...) {
  lg_machine *machine = wave->machine;
  char place[LG_TEXT_SIZE];
  (void)snprintf(place, sizeof place, "workgroup (%u, %u, %u), wave %u, lane %u, ", machine->group[0],
                 machine->group[1], machine->group[2], wave->index,
                 lane == LG_WHOLE_WAVE ? lg_first_lane(lg_exec(wave)) : (unsigned)lane);
  va_list arguments;
  va_start(arguments, format);
  describe_fault(machine, place, wave->pc, format, arguments);
  va_end(arguments);
  longjmp(machine->stop, 1);
}

void lg_fault_in_code(lg_machine *machine, uint32_t pc, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  describe_fault(machine, "", pc, format, arguments);
  va_end(arguments);
  longjmp(machine->stop, 1);
}
