// From libclang's cursors to the model.
#ifndef LG_HEADER_CURSORS_H
#define LG_HEADER_CURSORS_H

#include "header/model.h"

#include <clang-c/Index.h>

const char *lg_clang_text(CXString string); // disposes of it

// Strips every array dimension from a type, and multiplies `count` by them. Keeps the element's typedef name.
CXType lg_clang_element_type(CXType type, long long *count);

// Each returns NULL for a declaration of another kind.
lg_header_block *lg_header_block_at(CXCursor declaration);
lg_header_array *lg_header_table_at(CXCursor variable);

#endif
