// Between Lua's values and JSON, which is how results leave a worker.
#include "script/host.h"

#include <lauxlib.h>

enum { DEEPEST = 8 };

void lg_script_push_json(lua_State *L, const json_t *value) {
  luaL_checkstack(L, 3, NULL);
  if (json_is_object(value)) {
    lua_newtable(L);
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach((json_t *)value, key, member) {
      lg_script_push_json(L, member);
      lua_setfield(L, -2, key);
    }
  } else if (json_is_array(value)) {
    lua_createtable(L, (int)json_array_size(value), 0);
    for (size_t i = 0; i < json_array_size(value); i++) {
      lg_script_push_json(L, json_array_get(value, i));
      lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
  } else if (json_is_string(value)) {
    lua_pushstring(L, json_string_value(value));
  } else if (json_is_integer(value)) {
    lua_pushinteger(L, json_integer_value(value));
  } else if (json_is_real(value)) {
    lua_pushnumber(L, json_real_value(value));
  } else if (json_is_boolean(value)) {
    lua_pushboolean(L, json_is_true(value));
  } else {
    lua_pushnil(L);
  }
}

static json_t *to_json(lua_State *L, int index, int depth);

static json_t *list_to_json(lua_State *L, int table, int depth) {
  json_t *list = json_array();
  for (lua_Integer i = 1; i <= (lua_Integer)lua_rawlen(L, table); i++, lua_pop(L, 1)) {
    lua_rawgeti(L, table, i);
    json_array_append_new(list, to_json(L, -1, depth + 1));
  }
  return list;
}

static json_t *table_to_json(lua_State *L, int table, int depth) {
  if (lua_rawlen(L, table))
    return list_to_json(L, table, depth);
  json_t *object = json_object();
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1))
    if (lua_type(L, -2) == LUA_TSTRING)
      json_object_set_new(object, lua_tostring(L, -2), to_json(L, -1, depth + 1));
  if (json_object_size(object))
    return object;
  json_decref(object);
  return json_array();
}

static json_t *to_json(lua_State *L, int index, int depth) {
  switch (lua_type(L, index)) {
  case LUA_TBOOLEAN:
    return json_boolean(lua_toboolean(L, index));
  case LUA_TNUMBER:
    return lua_isinteger(L, index) ? json_integer(lua_tointeger(L, index)) : json_real(lua_tonumber(L, index));
  case LUA_TSTRING:
    return json_string(lg_valid_utf8(lua_tostring(L, index)));
  case LUA_TTABLE:
    return depth < DEEPEST && lua_checkstack(L, 3) ? table_to_json(L, lua_absindex(L, index), depth) : NULL;
  default:
    return NULL;
  }
}

json_t *lg_script_to_json(lua_State *L, int index) {
  lg_watch_start(); // a small table that holds itself many times is a vast tree
  json_t *value = to_json(L, index, 0);
  lg_watch_stop();
  return value;
}
