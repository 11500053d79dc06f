// The standard library that templates get: nothing that reaches outside, and nothing that differs between runs.
#include "script/host.h"

#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// A worker's output waits in memory, which the limit on a template's memory does not see.
enum { MOST_PRINTED = 1 << 20 };

static void print_text(const char *text) {
  static size_t left = MOST_PRINTED;
  size_t size = strnlen(text, left);
  fwrite(text, 1, size, stderr);
  left -= size;
  if (size && !left)
    fputs("\n(print stops at its limit of 1 MiB)\n", stderr);
}

static int print_to_stderr(lua_State *L) {
  for (int i = 1, count = lua_gettop(L); i <= count; i++) {
    print_text(i > 1 ? "\t" : "");
    print_text(luaL_tolstring(L, i, NULL));
    lua_pop(L, 1);
  }
  print_text("\n");
  return 0;
}

typedef struct key {
  int type;
  lua_Number number;
  const char *string;
  lua_Integer position;
} key;

static int compare_keys(const void *first, const void *second) {
  const key *a = first, *b = second;
  if (a->type != b->type)
    return a->type - b->type;
  return a->string ? strcmp(a->string, b->string) : (a->number > b->number) - (a->number < b->number);
}

// Upvalues: the table, its keys, their order, and how many have been visited.
static int next_in_order(lua_State *L) {
  const key *order = lua_touserdata(L, lua_upvalueindex(3));
  lua_Integer count = (lua_Integer)lua_rawlen(L, lua_upvalueindex(2));
  for (lua_Integer i = lua_tointeger(L, lua_upvalueindex(4)); i < count; i++) {
    lua_pushinteger(L, i + 1);
    lua_replace(L, lua_upvalueindex(4));
    lua_rawgeti(L, lua_upvalueindex(2), order[i].position);
    lua_pushvalue(L, -1);
    if (lua_rawget(L, lua_upvalueindex(1)) != LUA_TNIL)
      return 2;
    lua_pop(L, 2);
  }
  return 0;
}

// Lua seeds its string hashes afresh in each process, so its own order would change the kernels from build to build.
static int pairs_in_order(lua_State *L) {
  luaL_checkany(L, 1);
  lua_settop(L, 1);
  if (luaL_getmetafield(L, 1, "__pairs") != LUA_TNIL) {
    lua_insert(L, 1);
    lua_call(L, 1, 3);
    return 3;
  }
  luaL_checktype(L, 1, LUA_TTABLE);
  lua_Integer count = 0;
  lua_newtable(L);
  for (lua_pushnil(L); lua_next(L, 1);) {
    lua_copy(L, -2, -1);
    lua_rawseti(L, 2, ++count);
  }
  key *order = lua_newuserdatauv(L, (size_t)count * sizeof *order, 0);
  for (lua_Integer i = 0; i < count; i++) {
    int type = lua_rawgeti(L, 2, i + 1);
    order[i] = (key){type, type == LUA_TNUMBER ? lua_tonumber(L, -1) : lua_toboolean(L, -1),
                     type == LUA_TSTRING ? lua_tostring(L, -1) : NULL, i + 1};
    lua_pop(L, 1);
  }
  qsort(order, (size_t)count, sizeof *order, compare_keys);
  lua_pushinteger(L, 0);
  lua_pushcclosure(L, next_in_order, 4);
  return 1;
}

static void remove_member(lua_State *L, const char *library, const char *member) {
  lua_getglobal(L, library);
  lua_pushnil(L);
  lua_setfield(L, -2, member);
  lua_pop(L, 1);
}

void lg_sandbox_open(lua_State *L) {
  static const luaL_Reg libraries[] = {{LUA_GNAME, luaopen_base},
                                       {LUA_STRLIBNAME, luaopen_string},
                                       {LUA_TABLIBNAME, luaopen_table},
                                       {LUA_MATHLIBNAME, luaopen_math},
                                       {LUA_UTF8LIBNAME, luaopen_utf8}};
  static const char *const removed[][2] = {{LUA_GNAME, "load"},
                                           {LUA_GNAME, "loadfile"},
                                           {LUA_GNAME, "dofile"},
                                           {LUA_GNAME, "warn"},
                                           {LUA_STRLIBNAME, "dump"},
                                           {LUA_MATHLIBNAME, "random"},
                                           {LUA_MATHLIBNAME, "randomseed"},
                                           {LUA_GNAME, "collectgarbage"}};
  for (size_t i = 0; i < LG_COUNT_OF(libraries); i++) {
    luaL_requiref(L, libraries[i].name, libraries[i].func, true);
    lua_pop(L, 1);
  }
  for (size_t i = 0; i < LG_COUNT_OF(removed); i++)
    remove_member(L, removed[i][0], removed[i][1]);
  lua_register(L, "print", print_to_stderr);
  lua_register(L, "pairs", pairs_in_order);
}
