// The Lua host. A worker process has one sandboxed state, which lasts as long as the process.
#ifndef LG_SCRIPT_H
#define LG_SCRIPT_H

#include "cache/inputs.h"

#include <lua.h>

// Every file that the state reads is recorded in `inputs`.
lua_State *lg_script_open(lg_inputs *inputs);

// lua_call under the limits of time and memory. An error becomes a failure that names and quotes a template's line.
bool lg_script_call(lua_State *L, int arguments, int results);

// Pushes a member of a module.
bool lg_script_push(lua_State *L, const char *module, const char *member);

// In valid Lua source: where the next token starts, after any comments; and where the token at `at` ends.
const char *lg_script_skip_comments(const char *text, const char *end);
const char *lg_script_skip_token(const char *at, const char *end);

void lg_script_push_json(lua_State *L, const json_t *value);
// Functions and the like are left out. An empty table is a list.
json_t *lg_script_to_json(lua_State *L, int index);

#endif
