// Turns a traced kernel into LLVM IR. What differs between GPUs comes with the kernel.
#ifndef LG_EMIT_H
#define LG_EMIT_H

#include "compiler/graph/graph.h"

#include <llvm-c/Core.h>

enum { LG_MAX_ATTRIBUTES = 16, LG_MAX_NESTING = 64 };

typedef struct {
  const char *name;
  lg_exprs parameters, statements;
  int threads, calling_convention;
  int shared_bytes; // negative if the launch gives the size
  int attribute_count;
  const char *attributes[LG_MAX_ATTRIBUTES][2];
} lg_kernel;

// Reports trouble through lg_trace_fail.
void lg_emit_kernel(lg_trace *g, const lg_kernel *kernel, LLVMModuleRef module, LLVMBuilderRef builder);

typedef struct {
  lg_trace *graph;
  const lg_kernel *kernel;
  LLVMModuleRef module;
  LLVMContextRef context;
  LLVMBuilderRef builder;
  LLVMValueRef function, *values; // by node id; NULL unless it was emitted in a block that is still open
  lg_exprs emitted;
  int depth;
  struct lg_scope {
    lg_opcode op;
    size_t emitted;
    LLVMBasicBlockRef other, exit; // `other` is an if's else branch, or a loop's head
  } scopes[LG_MAX_NESTING];
} lg_emitter;

// values.c
LLVMTypeRef lg_emit_type(const lg_emitter *e, lg_type type, int width);
LLVMValueRef lg_emit_value(lg_emitter *e, lg_expr *node);
// memory.c
LLVMValueRef lg_emit_memory(lg_emitter *e, const lg_expr *node);
// calls.c
LLVMValueRef lg_emit_call(lg_emitter *e, const lg_expr *node);
LLVMValueRef lg_emit_intrinsic(lg_emitter *e, const char *name, unsigned count, LLVMValueRef *args);

#endif
