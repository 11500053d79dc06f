// A kernel's function, and its statements. Values are emitted in the order in which the template made them.
#include "compiler/emit/emit.h"

#include <llvm-c/DebugInfo.h>
#include <string.h>

static LLVMBasicBlockRef new_block(const lg_emitter *e) {
  return LLVMAppendBasicBlockInContext(e->context, e->function, "");
}

static void continue_in(const lg_emitter *e, LLVMBasicBlockRef block) {
  LLVMMoveBasicBlockAfter(block, LLVMGetInsertBlock(e->builder));
  LLVMPositionBuilderAtEnd(e->builder, block);
}

static void set_metadata(const lg_emitter *e, LLVMValueRef instruction, const char *kind, LLVMMetadataRef node) {
  LLVMSetMetadata(instruction, LLVMGetMDKindIDInContext(e->context, kind, (unsigned)strlen(kind)),
                  LLVMMetadataAsValue(e->context, node));
}

// Templates unroll what they want unrolled; this stops LLVM and the assembler after it from doing more.
static void forbid_unrolling(const lg_emitter *e, LLVMValueRef branch) {
  const char *name = "llvm.loop.unroll.disable";
  LLVMMetadataRef hint = LLVMMDStringInContext2(e->context, name, strlen(name));
  LLVMMetadataRef parts[] = {LLVMTemporaryMDNode(e->context, NULL, 0), LLVMMDNodeInContext2(e->context, &hint, 1)};
  LLVMMetadataRef loop = LLVMMDNodeInContext2(e->context, parts, 2);
  LLVMMetadataReplaceAllUsesWith(parts[0], loop);
  set_metadata(e, branch, "llvm.loop", loop);
}

static void open_scope(lg_emitter *e, const lg_expr *node) {
  if (e->depth == LG_MAX_NESTING)
    lg_trace_fail(e->graph, "kernel %s nests more than %d blocks", e->kernel->name, LG_MAX_NESTING);
  LLVMValueRef condition = node->op == LG_IF ? lg_emit_value(e, node->args[0]) : NULL;
  struct lg_scope *scope = &e->scopes[e->depth++];
  *scope = (struct lg_scope){node->op, e->emitted.count, new_block(e), new_block(e)};
  LLVMBasicBlockRef body = condition ? new_block(e) : scope->other;
  if (condition)
    LLVMBuildCondBr(e->builder, condition, body, scope->other);
  else
    LLVMBuildBr(e->builder, body);
  continue_in(e, body);
}

// Every if has an else, and a loop's one while stands directly in it.
static void continue_scope(lg_emitter *e, const lg_expr *node) {
  struct lg_scope *scope = &e->scopes[e->depth - 1];
  if (node->op == LG_WHILE) {
    LLVMBasicBlockRef rest = new_block(e);
    LLVMBuildCondBr(e->builder, lg_emit_value(e, node->args[0]), rest, scope->exit);
    continue_in(e, rest);
    return;
  }
  while (e->emitted.count > scope->emitted)
    e->values[e->emitted.items[--e->emitted.count]->id] = NULL;
  LLVMValueRef branch = LLVMBuildBr(e->builder, scope->op == LG_LOOP ? scope->other : scope->exit);
  if (scope->op == LG_LOOP)
    forbid_unrolling(e, branch);
  continue_in(e, node->op == LG_ELSE ? scope->other : scope->exit);
  e->depth -= node->op == LG_END;
}

static LLVMValueRef fence(const lg_emitter *e, const lg_expr *node) {
  LLVMValueRef built =
      LLVMBuildFenceSyncScope(e->builder, node->a ? LLVMAtomicOrderingAcquire : LLVMAtomicOrderingRelease,
                              LLVMGetSyncScopeID(e->context, node->data, strlen(node->data)), "");
  if (node->b) { // a back end that does not know the tag orders all memory
    const char *prefix = "amdgpu-synchronize-as", *space = "local";
    LLVMMetadataRef tag[] = {LLVMMDStringInContext2(e->context, prefix, strlen(prefix)),
                             LLVMMDStringInContext2(e->context, space, strlen(space))};
    set_metadata(e, built, "mmra", LLVMMDNodeInContext2(e->context, tag, 2));
  }
  return built;
}

static LLVMValueRef effect(lg_emitter *e, const lg_expr *node) {
  LLVMBuilderRef b = e->builder;
  switch (node->op) {
  case LG_GET:
    return LLVMBuildLoad2(b, lg_emit_type(e, node->type, node->width), e->values[node->args[0]->id], "");
  case LG_SET:
    return LLVMBuildStore(b, lg_emit_value(e, node->args[1]), e->values[node->args[0]->id]);
  case LG_EFFECT:
    return lg_emit_call(e, node);
  case LG_FENCE:
    return fence(e, node);
  default:
    return lg_emit_memory(e, node);
  }
}

static void mark_used(bool *used, const lg_expr *node) {
  if (used[node->id])
    return;
  used[node->id] = true;
  for (int i = 0; i < node->count; i++)
    mark_used(used, node->args[i]);
}

static void declare_function(lg_emitter *e) {
  const lg_kernel *kernel = e->kernel;
  size_t count = kernel->parameters.count;
  LLVMTypeRef *types = (LLVMTypeRef *)lg_trace_alloc(e->graph, count, sizeof(LLVMTypeRef));
  for (size_t i = 0; i < count; i++)
    types[i] = lg_emit_type(e, kernel->parameters.items[i]->type, 1);
  e->function = LLVMAddFunction(e->module, kernel->name,
                                LLVMFunctionType(lg_emit_type(e, LG_VOID, 1), types, (unsigned)count, false));
  LLVMSetFunctionCallConv(e->function, (unsigned)kernel->calling_convention);
  LLVMSetVisibility(e->function, LLVMProtectedVisibility);
  for (int i = 0; i < kernel->attribute_count; i++)
    LLVMAddTargetDependentFunctionAttr(e->function, kernel->attributes[i][0], kernel->attributes[i][1]);

  const char *kind = "reqd_work_group_size";
  LLVMMetadataRef size[3];
  for (int i = 0; i < 3; i++)
    size[i] = LLVMValueAsMetadata(LLVMConstInt(lg_emit_type(e, LG_INT, 1), i ? 1 : (unsigned)kernel->threads, false));
  LLVMGlobalSetMetadata(e->function, LLVMGetMDKindIDInContext(e->context, kind, (unsigned)strlen(kind)),
                        LLVMMDNodeInContext2(e->context, size, 3));
}

void lg_emit_kernel(lg_trace *g, const lg_kernel *kernel, LLVMModuleRef module, LLVMBuilderRef builder) {
  lg_emitter e = {
      .graph = g, .kernel = kernel, .module = module, .context = LLVMGetModuleContext(module), .builder = builder};
  e.values = (LLVMValueRef *)lg_trace_alloc(g, g->node_count, sizeof(LLVMValueRef));
  bool *used = lg_trace_alloc(g, g->node_count, sizeof *used);
  declare_function(&e);
  LLVMPositionBuilderAtEnd(builder, new_block(&e));

  const lg_exprs *statements = &kernel->statements;
  for (size_t i = 0; i < statements->count; i++) {
    const lg_expr *node = statements->items[i];
    if (node->op == LG_PARAMETER)
      e.values[node->id] = LLVMGetParam(e.function, (unsigned)node->a);
    else if (node->op == LG_VARIABLE)
      e.values[node->id] = LLVMBuildAlloca(builder, lg_emit_type(&e, node->type, node->width), "");
    else if (node->op > LG_VARIABLE)
      mark_used(used, node);
  }
  for (size_t i = 0; i < statements->count; i++) {
    lg_expr *node = statements->items[i];
    if (!used[node->id] || e.values[node->id])
      continue;
    if (node->op < LG_INPUT) {
      lg_emit_value(&e, node);
    } else if (node->op == LG_IF || node->op == LG_LOOP) {
      open_scope(&e, node);
    } else if (node->op >= LG_ELSE) {
      continue_scope(&e, node);
    } else {
      e.values[node->id] = effect(&e, node);
      lg_exprs_push(g, &e.emitted, node);
    }
  }
  LLVMBuildRetVoid(builder);
}
