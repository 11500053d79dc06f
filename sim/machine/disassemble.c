// The simulator's one use of LLVM. It is loaded at the first instruction, and not with the simulator: a preloaded
// library would otherwise bring the system's libstdc++ before the newer one that a ROCm may need.
#include "machine/instruction.h"

#include <dlfcn.h>
#include <llvm-c/Disassembler.h>
#include <stdio.h>
#include <string.h>

static __typeof__(LLVMCreateDisasmCPUFeatures) *create;
static __typeof__(LLVMDisasmDispose) *dispose;
static __typeof__(LLVMDisasmInstruction) *disassemble;

const char *lg_load_disassembler(void) {
  static const char *const starters[] = {"LLVMInitializeAMDGPUTargetInfo", "LLVMInitializeAMDGPUTargetMC",
                                         "LLVMInitializeAMDGPUDisassembler"};
  if (disassemble)
    return NULL;
  void *llvm = dlopen(LG_LLVM_LIBRARY, RTLD_LAZY | RTLD_LOCAL);
  for (size_t i = 0; llvm && i < LG_COUNT(starters); i++) {
    void (*start)(void) = (void (*)(void))dlsym(llvm, starters[i]);
    if (!start)
      return dlerror();
    start();
  }
  bool loaded = llvm && (create = (__typeof__(create))dlsym(llvm, "LLVMCreateDisasmCPUFeatures")) &&
                (dispose = (__typeof__(dispose))dlsym(llvm, "LLVMDisasmDispose")) &&
                (disassemble = (__typeof__(disassemble))dlsym(llvm, "LLVMDisasmInstruction"));
  return loaded ? NULL : dlerror();
}

// Making a disassembler takes longer than a small dispatch, so the last one is kept.
static LLVMDisasmContextRef disassembler_for(const lg_machine *machine) {
  static LLVMDisasmContextRef disassembler;
  static const lg_processor *processor;
  static unsigned lanes;
  if (disassembler && processor == machine->program->processor && lanes == machine->lanes)
    return disassembler;
  if (disassembler)
    dispose(disassembler);
  processor = machine->program->processor;
  lanes = machine->lanes;
  const char *rdna = lanes == 64 ? "+real-true16,+wavefrontsize64" : "+real-true16";
  disassembler =
      create("amdgcn-amd-amdhsa", processor->name, processor->family == LG_CDNA ? "" : rdna, NULL, 0, NULL, NULL);
  return disassembler;
}

unsigned lg_disassemble(const lg_machine *machine, uint32_t pc, char text[LG_TEXT_SIZE]) {
  const lg_code_object *object = machine->program->object;
  LLVMDisasmContextRef disassembler = disassembler_for(machine);
  char raw[LG_TEXT_SIZE];
  size_t size = 0;
  if (disassembler && pc < object->code_end)
    size = disassemble(disassembler, object->image + pc, object->code_end - pc, pc, raw, sizeof raw);
  (void)snprintf(text, LG_TEXT_SIZE, "%s", size ? raw + strspn(raw, " \t") : "(no instruction)");
  return (unsigned)size;
}
