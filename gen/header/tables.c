// The values of a header's arrays of numbers, each evaluated by clang.
#include "header/cursors.h"
#include "header/header.h"

#include <string.h>

enum { MOST_ELEMENTS = 1 << 20 };

typedef struct value_walk {
  lg_header_array *table;
  bool is_float;
} value_walk;

// The expression includes its conversion to the element's type.
static json_t *evaluated(CXCursor expression) {
  CXEvalResult result = clang_Cursor_Evaluate(expression);
  if (!result)
    return NULL;
  json_t *value = NULL;
  if (clang_EvalResult_getKind(result) == CXEval_Float)
    value = json_real(clang_EvalResult_getAsDouble(result));
  else if (clang_EvalResult_getKind(result) == CXEval_Int)
    value = json_integer(clang_EvalResult_isUnsignedInt(result) ? (json_int_t)clang_EvalResult_getAsUnsigned(result)
                                                                : clang_EvalResult_getAsLongLong(result));
  clang_EvalResult_dispose(result);
  return value;
}

static enum CXChildVisitResult add_values(CXCursor expression, CXCursor parent, CXClientData data) {
  (void)parent;
  value_walk *walk = data;
  json_t *values = walk->table->values;
  size_t start = json_array_size(values);
  if (clang_getCursorKind(expression) == CXCursor_InitListExpr) {
    long long count = 1;
    lg_clang_element_type(clang_getCursorType(expression), &count);
    if (clang_visitChildren(expression, add_values, walk))
      return CXChildVisit_Break;
    // C fills a short list with zeros, and drops what a long one has too many.
    while (json_array_size(values) < start + (size_t)count)
      json_array_append_new(values, walk->is_float ? json_real(0) : json_integer(0));
    while (json_array_size(values) > start + (size_t)count)
      json_array_remove(values, json_array_size(values) - 1);
  } else if (json_array_append_new(values, evaluated(expression)) != 0) {
    walk->table->reason = lg_string("element %zu has a designator or is not a finite number", start);
    return CXChildVisit_Break;
  }
  return CXChildVisit_Continue;
}

lg_header_array *lg_header_table_at(CXCursor variable) {
  long long count = 1;
  CXType type = clang_getCursorType(variable), element = lg_clang_element_type(type, &count);
  enum CXTypeKind kind = clang_getCanonicalType(element).kind;
  bool is_float = kind == CXType_Float || kind == CXType_Double || kind == CXType_Float16;
  bool is_integer = kind >= CXType_Char_U && kind <= CXType_LongLong && clang_Type_getSizeOf(element) <= 8;
  CXCursor initializer = clang_Cursor_getVarDeclInitializer(variable);
  if (clang_getCanonicalType(type).kind != CXType_ConstantArray || !(is_float || is_integer) ||
      clang_getCursorKind(initializer) != CXCursor_InitListExpr)
    return NULL;

  lg_header_array *table = lg_keep(1, sizeof *table);
  *table = (lg_header_array){.name = lg_clang_text(clang_getCursorSpelling(variable)),
                             .c_type = lg_clang_text(clang_getTypeSpelling(clang_getUnqualifiedType(element))),
                             .count = count,
                             .element_bytes = (int)clang_Type_getSizeOf(element),
                             .values = json_array()};
  if (count > MOST_ELEMENTS)
    table->reason = lg_string("it has more than the limit of %d elements", MOST_ELEMENTS);
  else
    add_values(initializer, variable, &(value_walk){table, is_float});
  if (table->reason) {
    json_decref(table->values);
    table->values = NULL;
  }
  return table;
}

const lg_header_array *lg_header_find_table(const lg_header *header, const char *name) {
  const char *expanded = lg_header_expand(header, name);
  lg_names names = {0};
  for (const lg_header_array *table = header->tables; table; table = table->next) {
    if (strcmp(table->name, expanded) == 0)
      return table;
    lg_names_add(&names, table->name);
  }
  lg_failure("%s has no table '%s'; %s", header->path, name, names.count ? lg_names_hint(&names, name) : "it has none");
  return NULL;
}

bool lg_header_table(const char *path, const char *name, json_t **table) {
  const lg_header *header = lg_header_read(path);
  const lg_header_array *found = header ? lg_header_find_table(header, name) : NULL;
  if (!found)
    return false;
  if (!found->values)
    return lg_failure("%s: cannot read the table %s: %s", path, name, found->reason);
  *table = json_pack("{sisO}", "element_bytes", found->element_bytes, "values", found->values);
  return true;
}
