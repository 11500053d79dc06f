// Calls of intrinsics and of inline assembly. A signature reads like "v8f32(v16i16,i1,p3)": iN, fN and bf16 are
// scalars, pN a pointer to address space N, vN a vector, and sN a structure of N equal members. Values of the same size
// are reinterpreted, and ints cut or extended, to fit it. The name "fptrunc" means that instruction, which has no
// intrinsic.
#include "compiler/emit/emit.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_OPERANDS = 320 };

static LLVMTypeRef parse_type(const lg_emitter *e, const char **text) {
  if (strncmp(*text, "void", 4) == 0 || strncmp(*text, "bf16", 4) == 0) {
    *text += 4;
    return (*text)[-4] == 'v' ? LLVMVoidTypeInContext(e->context) : LLVMBFloatTypeInContext(e->context);
  }
  char kind = **text, *end = NULL;
  unsigned long number = kind ? strtoul(*text + 1, &end, 10) : 0;
  if (!kind || end == *text + 1 || !strchr("ifpvs", kind) || number > MAX_OPERANDS)
    lg_trace_fail(e->graph, "a signature has no type at '%s'", *text);
  *text = end;
  if (kind == 'i')
    return LLVMIntTypeInContext(e->context, (unsigned)number);
  if (kind == 'f')
    return number == 16 ? LLVMHalfTypeInContext(e->context) : LLVMFloatTypeInContext(e->context);
  if (kind == 'p')
    return LLVMPointerTypeInContext(e->context, (unsigned)number);
  LLVMTypeRef member = parse_type(e, text), members[MAX_OPERANDS];
  for (unsigned long i = 0; i < number; i++)
    members[i] = member;
  return kind == 'v' ? LLVMVectorType(member, (unsigned)number)
                     : LLVMStructTypeInContext(e->context, members, (unsigned)number, false);
}

static LLVMValueRef fit(const lg_emitter *e, LLVMValueRef value, LLVMTypeRef type) {
  LLVMBuilderRef b = e->builder;
  LLVMTypeKind from = LLVMGetTypeKind(LLVMTypeOf(value)), to = LLVMGetTypeKind(type);
  if (from == LLVMStructTypeKind) {
    LLVMValueRef vector = LLVMGetPoison(type);
    for (unsigned i = 0; i < LLVMCountStructElementTypes(LLVMTypeOf(value)); i++)
      vector =
          LLVMBuildInsertElement(b, vector, fit(e, LLVMBuildExtractValue(b, value, i, ""), LLVMGetElementType(type)),
                                 LLVMConstInt(LLVMInt32TypeInContext(e->context), i, false), "");
    return vector;
  }
  if (from == LLVMPointerTypeKind)
    return LLVMBuildPointerCast(b, value, type, "");
  if (from == LLVMIntegerTypeKind && to == LLVMIntegerTypeKind)
    return LLVMBuildIntCast2(b, value, type, false, "");
  return to == LLVMVoidTypeKind ? value : LLVMBuildBitCast(b, value, type, "");
}

static void add_attribute(const lg_emitter *e, LLVMValueRef call, const char *name) {
  unsigned kind = LLVMGetEnumAttributeKindForName(name, strlen(name));
  LLVMAddCallSiteAttribute(call, (LLVMAttributeIndex)LLVMAttributeFunctionIndex,
                           LLVMCreateEnumAttribute(e->context, kind, 0));
}

LLVMValueRef lg_emit_call(lg_emitter *e, const lg_expr *node) {
  const lg_callee *callee = node->data;
  const char *text = callee->signature;
  LLVMTypeRef result = parse_type(e, &text), types[MAX_OPERANDS];
  LLVMValueRef args[MAX_OPERANDS];
  int count = 0;
  for (; count < node->count && count < MAX_OPERANDS && *text++ == (count ? ',' : '('); count++) {
    types[count] = parse_type(e, &text);
    args[count] = fit(e, lg_emit_value(e, node->args[count]), types[count]);
  }
  if (count != node->count || strcmp(text, count ? ")" : "()") != 0)
    lg_trace_fail(e->graph, "%s is called with %d values, against its signature %s", callee->name, node->count,
                  callee->signature);

  if (count == 1 && strcmp(callee->name, "fptrunc") == 0)
    return fit(e, LLVMBuildFPTrunc(e->builder, args[0], result, ""), lg_emit_type(e, node->type, node->width));

  LLVMTypeRef type = LLVMFunctionType(result, types, (unsigned)count, false);
  LLVMValueRef target =
      callee->constraints
          ? LLVMGetInlineAsm(type, callee->name, strlen(callee->name), callee->constraints, strlen(callee->constraints),
                             node->op == LG_EFFECT, false, LLVMInlineAsmDialectATT, false)
          : LLVMGetOrInsertFunction(e->module, callee->name, strlen(callee->name), type);
  LLVMValueRef call = LLVMBuildCall2(e->builder, type, target, args, (unsigned)count, "");
  if (callee->constraints) {
    add_attribute(e, call, "nounwind");
    add_attribute(e, call, node->op == LG_EFFECT ? "convergent" : "willreturn");
    if (node->op == LG_CALL)
      add_attribute(e, call, "memory"); // with the value 0: none
  }
  return fit(e, call, lg_emit_type(e, node->type, node->width));
}

LLVMValueRef lg_emit_intrinsic(lg_emitter *e, const char *name, unsigned count, LLVMValueRef *args) {
  LLVMTypeRef overload = LLVMTypeOf(args[0]);
  LLVMValueRef function =
      LLVMGetIntrinsicDeclaration(e->module, LLVMLookupIntrinsicID(name, strlen(name)), &overload, 1);
  return LLVMBuildCall2(e->builder, LLVMGlobalGetValueType(function), function, args, count, "");
}
