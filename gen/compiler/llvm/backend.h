// From an LLVM module to machine code. For worker processes only: LLVM's options are global, and it may abort.
#ifndef LG_BACKEND_H
#define LG_BACKEND_H

#include "cache/inputs.h"

#include <llvm-c/TargetMachine.h>

typedef struct lg_backend {
  const lg_target_info *target;
  LLVMTargetMachineRef machine;
  LLVMModuleRef module;
  LLVMBuilderRef builder;
  json_t *kernels; // of the module: each one's name, and what it uses once that is known
  lg_text errors;
} lg_backend;

bool lg_backend_open(lg_backend *backend, const lg_target_info *target);

// The stages of one object, in order.
void lg_backend_begin(lg_backend *backend, const char *name);
bool lg_backend_optimize(lg_backend *backend);
bool lg_backend_emit(lg_backend *backend, LLVMCodeGenFileType type, lg_text *code);
bool lg_backend_assemble(lg_backend *backend, const lg_text *assembly, lg_text *object); // AMD only
void lg_backend_end(lg_backend *backend);

void lg_backend_print(const lg_backend *backend, lg_text *ir);

bool lg_link_code_object(lg_inputs *inputs, const lg_text *object, lg_text *linked);
// Adds what ptxas reports to the back end's `kernels`.
bool lg_assemble_ptx(lg_inputs *inputs, lg_backend *backend, const lg_text *ptx, lg_text *cubin);

#endif
