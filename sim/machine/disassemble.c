// The simulator's one use of LLVM.
#include "machine/instruction.h"

#include <llvm-c/Disassembler.h>
#include <llvm-c/Target.h>
#include <stdio.h>
#include <string.h>

// Making a disassembler takes longer than a small dispatch, so the last one is kept.
static LLVMDisasmContextRef disassembler_for(const lg_machine *machine) {
  static LLVMDisasmContextRef disassembler;
  static const lg_processor *processor;
  static unsigned lanes;
  if (disassembler && processor == machine->program->processor && lanes == machine->lanes)
    return disassembler;
  if (disassembler) {
    LLVMDisasmDispose(disassembler);
  } else {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUDisassembler();
  }
  processor = machine->program->processor;
  lanes = machine->lanes;
  const char *rdna = lanes == 64 ? "+real-true16,+wavefrontsize64" : "+real-true16";
  disassembler = LLVMCreateDisasmCPUFeatures("amdgcn-amd-amdhsa", processor->name,
                                             processor->family == LG_CDNA ? "" : rdna, NULL, 0, NULL, NULL);
  return disassembler;
}

unsigned lg_disassemble(const lg_machine *machine, uint32_t pc, char text[LG_TEXT_SIZE]) {
  const lg_code_object *object = machine->program->object;
  LLVMDisasmContextRef disassembler = disassembler_for(machine);
  char raw[LG_TEXT_SIZE];
  size_t size = 0;
  if (disassembler && pc < object->code_end)
    size = LLVMDisasmInstruction(disassembler, object->image + pc, object->code_end - pc, pc, raw, sizeof raw);
  (void)snprintf(text, LG_TEXT_SIZE, "%s", size ? raw + strspn(raw, " \t") : "(no instruction)");
  return (unsigned)size;
}
