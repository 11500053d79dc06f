// Arithmetic, comparisons and conversions.
#include "compiler/emit/emit.h"

LLVMTypeRef lg_emit_type(const lg_emitter *e, lg_type type, int width) {
  enum { GLOBAL_SPACE = 1, SHARED_SPACE = 3 }; // the same in LLVM's AMDGPU and NVPTX back ends
  if (type == LG_VOID)
    return LLVMVoidTypeInContext(e->context);
  if (type == LG_GLOBAL || type == LG_SHARED)
    return LLVMPointerTypeInContext(e->context, type == LG_GLOBAL ? GLOBAL_SPACE : SHARED_SPACE);
  static const unsigned bits[] = {[LG_BOOL] = 1, [LG_INT] = 32, [LG_LONG] = 64};
  LLVMTypeRef scalar =
      type == LG_FLOAT ? LLVMFloatTypeInContext(e->context) : LLVMIntTypeInContext(e->context, bits[type]);
  return width > 1 ? LLVMVectorType(scalar, (unsigned)width) : scalar;
}

static LLVMValueRef word(const lg_emitter *e, int64_t value) {
  return LLVMConstInt(LLVMInt32TypeInContext(e->context), (uint32_t)value, false);
}

static LLVMValueRef binary(lg_emitter *e, const lg_expr *node, LLVMValueRef *x) {
  static const LLVMOpcode on_ints[] = {[LG_ADD] = LLVMAdd,  [LG_SUB] = LLVMSub, [LG_MUL] = LLVMMul, [LG_DIV] = LLVMUDiv,
                                       [LG_MOD] = LLVMURem, [LG_AND] = LLVMAnd, [LG_OR] = LLVMOr,   [LG_XOR] = LLVMXor,
                                       [LG_SHL] = LLVMShl,  [LG_SHR] = LLVMLShr};
  static const LLVMOpcode on_floats[] = {
      [LG_ADD] = LLVMFAdd, [LG_SUB] = LLVMFSub, [LG_MUL] = LLVMFMul, [LG_DIV] = LLVMFDiv};
  const lg_expr *right = node->args[1];
  if (node->type == LG_FLOAT)
    return LLVMBuildBinOp(e->builder, on_floats[node->op], x[0], x[1], "");
  if (node->op == LG_MUL && node->type == LG_INT && right->op == LG_CONSTANT &&
      __builtin_popcount(right->possible_bits) == 1)
    return LLVMBuildShl(e->builder, x[0], word(e, lg_trailing_zeros(right->possible_bits)), "");
  return LLVMBuildBinOp(e->builder, on_ints[node->op], x[0], x[1], "");
}

static LLVMValueRef comparison(lg_emitter *e, const lg_expr *node, LLVMValueRef *x) {
  static const LLVMIntPredicate on_ints[] = {LLVMIntEQ, LLVMIntNE, LLVMIntSLT, LLVMIntSLE, LLVMIntULT};
  static const LLVMRealPredicate on_floats[] = {LLVMRealOEQ, LLVMRealUNE, LLVMRealOLT, LLVMRealOLE};
  if (node->args[0]->type == LG_FLOAT)
    return LLVMBuildFCmp(e->builder, on_floats[node->op - LG_EQ], x[0], x[1], "");
  return LLVMBuildICmp(e->builder, on_ints[node->op - LG_EQ], x[0], x[1], "");
}

static LLVMValueRef conversion(lg_emitter *e, const lg_expr *node, LLVMValueRef x) {
  LLVMBuilderRef b = e->builder;
  LLVMTypeRef type = lg_emit_type(e, node->type, 1), half = LLVMHalfTypeInContext(e->context),
              half_bits = LLVMInt16TypeInContext(e->context);
  switch (node->op) {
  case LG_TO_INT:
  case LG_TO_LONG:
    if (node->args[0]->type == LG_FLOAT)
      return LLVMBuildFreeze(b, LLVMBuildFPToSI(b, x, type, ""), "");
    return node->args[0]->type >= LG_GLOBAL ? LLVMBuildPtrToInt(b, x, type, "")
                                            : LLVMBuildIntCast2(b, x, type, false, "");
  case LG_TO_FLOAT:
    return node->args[0]->low >= 0 ? LLVMBuildUIToFP(b, x, type, "") : LLVMBuildSIToFP(b, x, type, "");
  case LG_FROM_F16:
    return LLVMBuildFPExt(b, LLVMBuildBitCast(b, LLVMBuildTrunc(b, x, half_bits, ""), half, ""), type, "");
  case LG_FROM_BF16:
    return LLVMBuildBitCast(b, LLVMBuildShl(b, x, word(e, 16), ""), type, "");
  case LG_TO_F16:
    // AMD's back end would join a product to its conversion as x * y + 0, which loses the sign of a zero.
    if (node->args[0]->op == LG_MUL || node->args[0]->op == LG_DIV)
      x = lg_emit_intrinsic(e, "llvm.arithmetic.fence", 1, &x);
    return LLVMBuildZExt(b, LLVMBuildBitCast(b, LLVMBuildFPTrunc(b, x, half, ""), half_bits, ""), type, "");
  default:
    return LLVMBuildBitCast(b, x, type, "");
  }
}

static LLVMValueRef scalar_operation(lg_emitter *e, const lg_expr *node) {
  LLVMBuilderRef b = e->builder;
  LLVMValueRef x[3] = {0}, no = LLVMConstNull(LLVMInt1TypeInContext(e->context));
  for (int i = 0; i < node->count && i < 3; i++)
    x[i] = lg_emit_value(e, node->args[i]);
  bool is_float = node->type == LG_FLOAT;
  if (node->op >= LG_ADD && node->op <= LG_SHR)
    return binary(e, node, x);
  if (node->op >= LG_EQ && node->op <= LG_BELOW)
    return comparison(e, node, x);
  if (node->op >= LG_TO_INT && node->op <= LG_TO_F16)
    return conversion(e, node, x[0]);
  switch (node->op) {
  case LG_MIN:
    return lg_emit_intrinsic(e, is_float ? "llvm.minnum" : "llvm.smin", 2, x);
  case LG_MAX:
    return lg_emit_intrinsic(e, is_float ? "llvm.maxnum" : "llvm.smax", 2, x);
  case LG_SELECT:
    return LLVMBuildSelect(b, x[0], x[1], x[2], "");
  case LG_FMA:
    return lg_emit_intrinsic(e, "llvm.fma", 3, x);
  case LG_NEG:
    return LLVMBuildFNeg(b, x[0], "");
  case LG_ABS:
    return lg_emit_intrinsic(e, is_float ? "llvm.fabs" : "llvm.abs", is_float ? 1 : 2, (LLVMValueRef[]){x[0], no});
  case LG_FUNNEL:
    return lg_emit_intrinsic(e, "llvm.fshr", 3, (LLVMValueRef[]){x[1], x[0], x[2]});
  case LG_NEGATE_IF:
    return LLVMBuildSelect(b, LLVMBuildIsNotNull(b, x[1], ""), LLVMBuildNeg(b, x[0], ""), x[0], "");
  case LG_POPCOUNT:
    return lg_emit_intrinsic(e, "llvm.ctpop", 1, x);
  case LG_LEADING_ZEROS:
    return lg_emit_intrinsic(e, "llvm.ctlz", 2, (LLVMValueRef[]){x[0], no});
  case LG_FIELD: {
    LLVMValueRef shifted = node->a ? LLVMBuildLShr(b, x[0], word(e, node->a), "") : x[0];
    return node->a + node->b < 32 ? LLVMBuildAnd(b, shifted, word(e, lg_low_mask(node->b)), "") : shifted;
  }
  case LG_EXTEND:
    return LLVMBuildAShr(b, LLVMBuildShl(b, x[0], word(e, 32 - node->b), ""), word(e, 32 - node->b), "");
  case LG_ELEMENT:
    return LLVMBuildExtractElement(b, x[0], word(e, node->a), "");
  default:
    lg_trace_fail(e->graph, "kernel %s uses a value from '%s' outside the block or the lane function that made it",
                  e->kernel->name, lg_opcode_name(node->op));
  }
}

static bool is_half_of_table(const lg_expr *node) {
  return node->op == LG_TABLE_LOAD && node->b == 2;
}

// Two 16-bit loads side by side. As a vector, each may go straight to its half of a register.
static bool joins_halves(const lg_expr *node) {
  const lg_expr *upper = node->op == LG_OR ? node->args[1] : NULL;
  return upper && is_half_of_table(node->args[0]) && upper->op == LG_MUL && is_half_of_table(upper->args[0]) &&
         upper->args[1]->op == LG_CONSTANT && upper->args[1]->a == 1 << 16;
}

static LLVMValueRef joined_halves(lg_emitter *e, const lg_expr *node) {
  LLVMTypeRef half = LLVMInt16TypeInContext(e->context);
  LLVMValueRef pair = LLVMGetPoison(LLVMVectorType(half, 2));
  for (int i = 0; i < 2; i++) {
    LLVMValueRef loaded = lg_emit_value(e, i ? node->args[1]->args[0] : node->args[0]);
    pair = LLVMBuildInsertElement(e->builder, pair, LLVMBuildTrunc(e->builder, loaded, half, ""), word(e, i), "");
  }
  return LLVMBuildBitCast(e->builder, pair, lg_emit_type(e, LG_INT, 1), "");
}

static LLVMValueRef pure_value(lg_emitter *e, const lg_expr *node) {
  LLVMTypeRef type = lg_emit_type(e, node->type, node->width);
  switch (node->op) {
  case LG_CONSTANT:
    return node->type == LG_FLOAT ? LLVMConstBitCast(word(e, node->a), type)
                                  : LLVMConstInt(type, (uint64_t)node->a, node->type != LG_BOOL);
  case LG_VECTOR: {
    LLVMValueRef vector = LLVMGetPoison(type);
    for (int i = 0; i < node->count; i++)
      vector = LLVMBuildInsertElement(e->builder, vector, lg_emit_value(e, node->args[i]), word(e, i), "");
    return vector;
  }
  case LG_CALL:
    return lg_emit_call(e, node);
  case LG_OFFSET:
  case LG_LOOKUP:
  case LG_DATA:
  case LG_TABLE_LOAD:
    return lg_emit_memory(e, node);
  default:
    return joins_halves(node) ? joined_halves(e, node) : scalar_operation(e, node);
  }
}

LLVMValueRef lg_emit_value(lg_emitter *e, lg_expr *node) {
  if (!e->values[node->id]) {
    e->values[node->id] = pure_value(e, node);
    lg_exprs_push(e->graph, &e->emitted, node);
  }
  return e->values[node->id];
}
