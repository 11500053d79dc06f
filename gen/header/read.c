// Parses a header as ggml's own C sources do, and gathers its declarations.
#include "header/cursors.h"
#include "header/header.h"

#include <string.h>

enum { LARGEST_HEADER = 64 << 20, LONGEST_MACRO_CHAIN = 16 };

const char *lg_clang_text(CXString string) {
  const char *text = clang_getCString(string);
  text = lg_string("%s", text ? text : "");
  clang_disposeString(string);
  return text;
}

static void add_macro(lg_header *header, CXCursor macro) {
  CXTranslationUnit unit = clang_Cursor_getTranslationUnit(macro);
  CXToken *tokens = NULL;
  unsigned count = 0;
  clang_tokenize(unit, clang_getCursorExtent(macro), &tokens, &count);
  if (count == 2)
    json_object_set_new(header->definitions, lg_clang_text(clang_getCursorSpelling(macro)),
                        json_string(lg_clang_text(clang_getTokenSpelling(unit, tokens[1]))));
  clang_disposeTokens(unit, tokens, count);
}

typedef struct gatherer {
  lg_header *header;
  lg_header_block **next_block;
  lg_header_array **next_table;
} gatherer;

static enum CXChildVisitResult gather(CXCursor cursor, CXCursor parent, CXClientData data) {
  (void)parent;
  gatherer *into = data;
  enum CXCursorKind kind = clang_getCursorKind(cursor);
  if (clang_Location_isInSystemHeader(clang_getCursorLocation(cursor)))
    return CXChildVisit_Continue;
  if (kind == CXCursor_MacroDefinition) {
    add_macro(into->header, cursor);
  } else if (kind == CXCursor_EnumConstantDecl) {
    json_object_set_new(into->header->definitions, lg_clang_text(clang_getCursorSpelling(cursor)),
                        json_sprintf("%lld", clang_getEnumConstantDeclValue(cursor)));
  } else if (kind == CXCursor_VarDecl) {
    if ((*into->next_table = lg_header_table_at(cursor)))
      into->next_table = &(*into->next_table)->next;
  } else if (kind == CXCursor_TypedefDecl || kind == CXCursor_StructDecl || kind == CXCursor_UnionDecl) {
    lg_header_block *block = lg_header_block_at(cursor);
    if (block && !lg_header_find_block(into->header, block->name)) {
      *into->next_block = block;
      into->next_block = &block->next;
    }
  }
  return kind == CXCursor_EnumDecl ? CXChildVisit_Recurse : CXChildVisit_Continue;
}

typedef struct file_gatherer {
  CXTranslationUnit unit;
  lg_names *files;
} file_gatherer;

// The last part of a path is not resolved, so that a build notices a link that has been pointed elsewhere.
static void gather_file(CXFile file, CXSourceLocation *stack, unsigned depth, CXClientData data) {
  (void)stack;
  const file_gatherer *into = data;
  const char *path = lg_path_absolute(lg_clang_text(clang_getFileName(file)));
  if (!path || (depth && clang_Location_isInSystemHeader(clang_getLocationForOffset(into->unit, file, 0))))
    return;
  for (size_t i = 0; i < into->files->count; i++)
    if (strcmp(into->files->items[i], path) == 0)
      return;
  lg_names_add(into->files, path);
}

static bool compiled(CXTranslationUnit unit, lg_header *header) {
  bool ok = true;
  for (unsigned i = 0; ok && i < clang_getNumDiagnostics(unit); i++) {
    CXDiagnostic diagnostic = clang_getDiagnostic(unit, i);
    if (clang_getDiagnosticSeverity(diagnostic) >= CXDiagnostic_Error) {
      const char *message = lg_clang_text(clang_formatDiagnostic(diagnostic, CXDiagnostic_DisplaySourceLocation));
      if (strstr(message, "error: static assertion failed"))
        lg_names_add(&header->failed_assertions, message);
      else
        ok = lg_failure("%s does not compile as C:\n%s", header->path, message);
    }
    clang_disposeDiagnostic(diagnostic);
  }
  return ok;
}

static bool parse(lg_header *header) {
  // Read first for the errors: libclang says nothing of why a file failed, and would wait on a FIFO.
  lg_text contents = {0};
  bool ok = lg_file_read(header->path, LARGEST_HEADER, &contents);
  lg_text_free(&contents);
  if (!ok)
    return false;

  static const char *const flags[] = {"-xc", "-std=gnu11", "-w", "-DGGML_COMMON_DECL_C", "-DGGML_COMMON_IMPL_C"};
  const char *path = strchr("-@", header->path[0]) ? lg_string("./%s", header->path) : header->path;
  CXIndex index = clang_createIndex(0, 0);
  CXTranslationUnit unit =
      clang_parseTranslationUnit(index, path, flags, LG_COUNT_OF(flags), NULL, 0,
                                 CXTranslationUnit_DetailedPreprocessingRecord | CXTranslationUnit_SkipFunctionBodies);
  ok = unit ? compiled(unit, header) : lg_failure("libclang cannot parse %s", header->path);
  if (ok) {
    header->definitions = json_object();
    clang_visitChildren(clang_getTranslationUnitCursor(unit), gather,
                        &(gatherer){header, &header->blocks, &header->tables});
    clang_getInclusions(unit, gather_file, &(file_gatherer){unit, &header->files});
  }
  clang_disposeTranslationUnit(unit);
  clang_disposeIndex(index);
  clang_toggleCrashRecovery(0); // takes libclang's signal handlers out again
  return ok;
}

const lg_header *lg_header_parse(const char *path) {
  static lg_header *parsed;
  for (const lg_header *header = parsed; header; header = header->next)
    if (strcmp(header->path, path) == 0)
      return header;
  lg_header *header = lg_keep(1, sizeof *header);
  *header = (lg_header){.path = lg_string("%s", path), .next = parsed};
  return parse(header) ? parsed = header : NULL;
}

const lg_header *lg_header_read(const char *path) {
  const lg_header *header = lg_header_parse(path);
  if (!header || header->blocks || header->tables)
    return header;
  lg_failure("%s declares no " LG_BLOCK_PREFIX "* struct and no table; is it ggml-common.h?", path);
  return NULL;
}

bool lg_header_assertions_hold(const lg_header *header) {
  return header->failed_assertions.count == 0 || lg_failure("%s", lg_names_join(&header->failed_assertions, "\n"));
}

const char *lg_header_expand(const lg_header *header, const char *name) {
  for (int i = 0; i < LONGEST_MACRO_CHAIN && json_object_get(header->definitions, name); i++)
    name = json_string_value(json_object_get(header->definitions, name));
  return name;
}

bool lg_header_files(const char *path, lg_names *paths) {
  const lg_header *header = lg_header_read(path);
  for (size_t i = 0; header && i < header->files.count; i++)
    lg_names_add(paths, header->files.items[i]);
  return header != NULL;
}
