// Edits the table that a Lua file returns, and leaves every other byte of the source as it is.
// It reads the text and does not run it, so the caller must check that the result means what was wanted.
#ifndef LG_LUA_EDIT_H
#define LG_LUA_EDIT_H

#include "base/keep.h"

// Sets table[keys[0]][keys[1]].. in the last value that the source returns. Keys are plain, and ignore case.
// NULL if a table on the way, or the old value, is computed and not written out.
const char *lg_lua_set_number(const char *source, lg_names keys, long long value);

// Makes the source return one more table, empty but for the comment. NULL unless it ends in a `return`.
const char *lg_lua_return_another_table(const char *source, const char *comment);

#endif
