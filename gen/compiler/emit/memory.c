// Addresses, constant data, loads and stores.
#include "compiler/emit/emit.h"

#include <string.h>

// LLVM makes equal constants one object, so data that the module already has is found by its initializer.
static LLVMValueRef constant_data(const lg_emitter *e, const void *bytes, size_t size) {
  LLVMValueRef contents = LLVMConstStringInContext2(e->context, bytes, size, true);
  for (LLVMValueRef global = LLVMGetFirstGlobal(e->module); global; global = LLVMGetNextGlobal(global))
    if (LLVMGetInitializer(global) == contents)
      return global;
  unsigned space = LLVMGetPointerAddressSpace(lg_emit_type(e, LG_GLOBAL, 1));
  LLVMValueRef global = LLVMAddGlobalInAddressSpace(e->module, LLVMTypeOf(contents), "table", space);
  LLVMSetInitializer(global, contents);
  LLVMSetGlobalConstant(global, true);
  LLVMSetLinkage(global, LLVMInternalLinkage);
  LLVMSetAlignment(global, 16);
  return global;
}

static LLVMValueRef shared_memory(const lg_emitter *e) {
  int bytes = e->kernel->shared_bytes;
  LLVMTypeRef type = LLVMArrayType2(LLVMInt8TypeInContext(e->context), bytes < 0 ? 0 : (uint64_t)bytes);
  LLVMValueRef global = bytes < 0 ? LLVMGetNamedGlobal(e->module, "launch_memory") : NULL;
  if (global)
    return global;
  global = LLVMAddGlobalInAddressSpace(e->module, type, bytes < 0 ? "launch_memory" : "workgroup_memory",
                                       LLVMGetPointerAddressSpace(lg_emit_type(e, LG_SHARED, 1)));
  if (bytes >= 0) {
    LLVMSetInitializer(global, LLVMGetPoison(type));
    LLVMSetLinkage(global, LLVMInternalLinkage);
  }
  LLVMSetAlignment(global, 1024); // swizzled tiles need it
  return global;
}

// An int offset to global memory is unsigned, unless it is a constant.
static LLVMValueRef offset(lg_emitter *e, LLVMValueRef pointer, lg_expr *bytes) {
  bool is_global = LLVMTypeOf(pointer) == lg_emit_type(e, LG_GLOBAL, 1);
  LLVMValueRef index =
      LLVMBuildIntCast2(e->builder, lg_emit_value(e, bytes), lg_emit_type(e, is_global ? LG_LONG : LG_INT, 1),
                        bytes->op == LG_CONSTANT, "");
  return LLVMBuildGEP2(e->builder, LLVMInt8TypeInContext(e->context), pointer, &index, 1, "");
}

static LLVMValueRef aligned(LLVMValueRef access, int64_t alignment) {
  LLVMSetAlignment(access, (unsigned)alignment);
  return access;
}

// A lookup that lowering found no better form for: one load from the whole codebook.
static LLVMValueRef lookup(lg_emitter *e, const lg_expr *node) {
  const lg_book *book = node->data;
  size_t count = (size_t)book->entries * (size_t)book->width;
  LLVMTypeRef type = lg_emit_type(e, node->type, 1), index_type = lg_emit_type(e, LG_INT, 1);
  LLVMValueRef place[] = {lg_emit_value(e, node->args[0]), LLVMConstInt(index_type, (uint64_t)node->a, false)};
  LLVMValueRef address = LLVMBuildGEP2(e->builder, LLVMArrayType2(type, (uint64_t)book->width),
                                       constant_data(e, book->values, count * sizeof *book->values), place, 2, "");
  return aligned(LLVMBuildLoad2(e->builder, type, address, ""), 4);
}

LLVMValueRef lg_emit_memory(lg_emitter *e, const lg_expr *node) {
  if (node->op == LG_DATA)
    return constant_data(e, node->data, (size_t)node->a);
  if (node->op == LG_SHARED_MEMORY)
    return shared_memory(e);
  if (node->op == LG_LOOKUP)
    return lookup(e, node);

  LLVMBuilderRef b = e->builder;
  LLVMValueRef pointer = lg_emit_value(e, node->args[0]);
  LLVMTypeRef type = lg_emit_type(e, node->type, node->width),
              narrow = node->b ? LLVMIntTypeInContext(e->context, 8 * (unsigned)node->b) : NULL;
  if (node->args[0]->type == LG_INT)
    pointer = LLVMBuildIntToPtr(b, pointer, lg_emit_type(e, LG_SHARED, 1), "");
  if (node->op == LG_OFFSET)
    return offset(e, pointer, node->args[1]);
  if (node->op == LG_LOAD || node->op == LG_TABLE_LOAD)
    return LLVMBuildZExtOrBitCast(b, aligned(LLVMBuildLoad2(b, narrow ? narrow : type, pointer, ""), node->a), type,
                                  "");

  LLVMValueRef value = lg_emit_value(e, node->args[1]);
  if (node->op == LG_ATOMIC_ADD)
    return LLVMBuildAtomicRMWSyncScope(b, LLVMAtomicRMWBinOpAdd, pointer, value, LLVMAtomicOrderingMonotonic,
                                       LLVMGetSyncScopeID(e->context, node->data, strlen(node->data)));
  return aligned(LLVMBuildStore(b, narrow ? LLVMBuildTrunc(b, value, narrow, "") : value, pointer), node->a);
}
