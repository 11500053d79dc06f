// The layouts of a header's block_* types.
#include "header/cursors.h"

#include <string.h>
#include <strings.h>

static CXType desugared_once(CXType type) {
  if (type.kind == CXType_Elaborated)
    return clang_Type_getNamedType(type);
  if (type.kind == CXType_Typedef)
    return clang_getTypedefDeclUnderlyingType(clang_getTypeDeclaration(type));
  return clang_getCanonicalType(type);
}

CXType lg_clang_element_type(CXType type, long long *count) {
  while (clang_getCanonicalType(type).kind == CXType_ConstantArray) {
    if (type.kind == CXType_ConstantArray) {
      *count *= clang_getArraySize(type);
      type = clang_getArrayElementType(type);
    } else {
      type = desugared_once(type);
    }
  }
  return type;
}

// To C these are integers, or a struct of one; only their names tell what they hold.
static const struct {
  const char *c_name, *type;
  int count;
} float_typedefs[] = {
    {"ggml_half", "f16", 1}, {"ggml_half2", "f16", 2}, {"ggml_fp16_t", "f16", 1}, {"ggml_bf16_t", "bf16", 1}};

static const char *template_type(CXType type, long long *count) {
  for (; type.kind == CXType_Typedef || type.kind == CXType_Elaborated; type = desugared_once(type)) {
    const char *name = lg_clang_text(clang_getCursorSpelling(clang_getTypeDeclaration(type)));
    for (size_t i = 0; i < LG_COUNT_OF(float_typedefs); i++) {
      if (strcmp(name, float_typedefs[i].c_name) == 0 && clang_Type_getSizeOf(type) == 2 * float_typedefs[i].count) {
        *count *= float_typedefs[i].count;
        return float_typedefs[i].type;
      }
    }
  }
  switch (clang_getCanonicalType(type).kind) {
  case CXType_UChar:
  case CXType_Char_U:
    return "u8";
  case CXType_SChar:
  case CXType_Char_S:
    return "i8";
  case CXType_UShort:
    return "u16";
  case CXType_Short:
    return "i16";
  case CXType_UInt:
    return "u32";
  case CXType_Int:
    return "i32";
  case CXType_Half:
  case CXType_Float16:
    return "f16";
  case CXType_BFloat16:
    return "bf16";
  case CXType_Float:
    return "f32";
  default:
    return NULL;
  }
}

typedef struct field_walk {
  lg_header_field **next;
  long long base;
  bool in_union, alternative;
} field_walk;

static void add_fields(CXType record, field_walk *outer, long long base);

static enum CXVisitorResult add_field(CXCursor cursor, CXClientData data) {
  field_walk *walk = data;
  CXType type = clang_getCursorType(cursor);
  long long offset = walk->base + clang_Cursor_getOffsetOfField(cursor) / 8, size = clang_Type_getSizeOf(type);
  if (clang_Cursor_isAnonymousRecordDecl(clang_getTypeDeclaration(type))) {
    add_fields(type, walk, offset);
  } else if (!clang_Cursor_isBitField(cursor) && size > 0) {
    lg_header_field *field = lg_keep(1, sizeof *field);
    *field = (lg_header_field){.name = lg_clang_text(clang_getCursorSpelling(cursor)),
                               .c_type = lg_clang_text(clang_getTypeSpelling(type)),
                               .offset = offset,
                               .count = 1,
                               .size = size,
                               .alternative = walk->alternative};
    field->type = template_type(lg_clang_element_type(type, &field->count), &field->count);
    if (!field->type)
      field->count = size;
    *walk->next = field;
    walk->next = &field->next;
  }
  walk->alternative |= walk->in_union;
  return CXVisit_Continue;
}

static void add_fields(CXType record, field_walk *outer, long long base) {
  record = clang_getCanonicalType(record);
  bool is_union = clang_getCursorKind(clang_getTypeDeclaration(record)) == CXCursor_UnionDecl;
  field_walk walk = {outer->next, base, is_union, outer->alternative};
  clang_Type_visitFields(record, add_field, &walk);
  outer->next = walk.next;
}

// By ggml's convention the weights in a block are a macro QK..., from which its arrays' lengths are worked out.
static const char *weights_macro(CXCursor record) {
  CXTranslationUnit unit = clang_Cursor_getTranslationUnit(record);
  CXToken *tokens = NULL;
  unsigned count = 0;
  const char *found = NULL;
  clang_tokenize(unit, clang_getCursorExtent(record), &tokens, &count);
  for (unsigned i = 0; i < count && !found; i++) {
    const char *word = lg_clang_text(clang_getTokenSpelling(unit, tokens[i]));
    if (strncmp(word, "QK", 2) == 0)
      found = word;
  }
  clang_disposeTokens(unit, tokens, count);
  return found;
}

lg_header_block *lg_header_block_at(CXCursor declaration) {
  const char *name = lg_clang_text(clang_getCursorSpelling(declaration));
  CXType type = clang_getCanonicalType(clang_getCursorType(declaration));
  if (strncmp(name, LG_BLOCK_PREFIX, strlen(LG_BLOCK_PREFIX)) != 0 || type.kind != CXType_Record ||
      clang_Type_getSizeOf(type) <= 0)
    return NULL;
  lg_header_block *block = lg_keep(1, sizeof *block);
  *block =
      (lg_header_block){name, weights_macro(clang_getTypeDeclaration(type)), clang_Type_getSizeOf(type), NULL, NULL};
  add_fields(type, &(field_walk){.next = &block->fields}, 0);
  return block;
}

const lg_header_block *lg_header_find_block(const lg_header *header, const char *name) {
  const lg_header_block *block = header->blocks;
  while (block && strcasecmp(block->name, name) != 0)
    block = block->next;
  return block;
}

const char *lg_header_shape(const char *type, long long count) {
  return count == 1 ? type : lg_string("%s[%lld]", type, count);
}
