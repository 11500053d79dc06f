#include "script/bind/core.h"
#include "script/host.h"

#include <lauxlib.h>
#include <stdlib.h>

lua_State *lg_script_open(lg_inputs *inputs) {
  lua_State *L = lg_watched_state();
  lua_gc(L, LUA_GCGEN, 0, 0);
  lg_sandbox_open(L);
  lg_modules_open(L, inputs);
  luaL_requiref(L, "lanegen.core", lg_open_core, false);
  lua_pop(L, 1);
  return L;
}

static int explain_error(lua_State *L) {
  const char *message = lua_isstring(L, 1) ? lua_tostring(L, 1) : "an error was raised that is not a string";
  if (lg_ends_with(message, "stack overflow"))
    message = lg_string("%s: calls are nested beyond Lua's limit, which is 200 through built-in functions", message);
  if (getenv("LANEGEN_TRACEBACK")) {
    luaL_traceback(L, L, message, 1);
    message = lua_tostring(L, -1);
  }
  lua_pushstring(L, lg_error_explain(message, lg_place_to_blame(L)));
  return 1;
}

bool lg_script_call(lua_State *L, int arguments, int results) {
  int handler = lua_gettop(L) - arguments;
  lua_pushcfunction(L, explain_error);
  lua_insert(L, handler);
  lg_watch_start();
  int status = lua_pcall(L, arguments, results, handler);
  lg_watch_stop();
  lua_remove(L, handler);
  return status == LUA_OK || lg_failure("%s", lua_tostring(L, -1));
}

bool lg_script_push(lua_State *L, const char *module, const char *member) {
  lua_getglobal(L, "require");
  lua_pushstring(L, module);
  if (!lg_script_call(L, 1, 1))
    return false;
  lua_getfield(L, -1, member);
  lua_remove(L, -2);
  return true;
}
