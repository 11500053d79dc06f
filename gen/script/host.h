// What the parts of the Lua host share.
#ifndef LG_SCRIPT_HOST_H
#define LG_SCRIPT_HOST_H

#include "script/script.h"

// What of a file's code passes a guard. All does in a template: a format, an op, or a file that one requires.
typedef enum { LG_UNGUARDED, LG_TESTS_GUARDED, LG_ALL_GUARDED } lg_guarding;

typedef struct lg_source {
  const char *path, *shown_path, *text;
  bool in_language; // it lies in lua/, so it is never to blame for an error
  lg_guarding guarding;
  int environment; // a reference in the registry
} lg_source;

typedef struct lg_place {
  const lg_source *source; // NULL if there is no such place
  int line;
} lg_place;

// Unlike luaL_error, it does not put the caller's line in front, which may lie in lua/.
int lg_raise(lua_State *L, const char *message);

// Compiles a file, with the value on top of the stack as its _ENV, and puts the function in that value's place.
void lg_source_load(lua_State *L, lg_inputs *inputs, const char *path);

void lg_source_rewrite(lg_text *code, const char *text, const char *end, lg_guarding guarding); // of valid Lua

// The innermost Lua frame, or the innermost outside lua/. They allocate nothing.
lg_place lg_place_of_caller(lua_State *L);
lg_place lg_place_to_blame(lua_State *L);

// Makes the message start with a template's file and line, and quotes that line.
const char *lg_error_explain(const char *message, lg_place blamed);

void lg_modules_open(lua_State *L, lg_inputs *inputs); // require, and lanegen.host
void lg_sandbox_open(lua_State *L);

lua_State *lg_watched_state(void);
void lg_watch_start(void);
void lg_watch_stop(void);

#endif
