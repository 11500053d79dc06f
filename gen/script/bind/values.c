// The state's graph, and its nodes as Lua values.
#include "script/bind/bind.h"

#include <string.h>

static const char graph_key = 0, value_type[] = "traced"; // as in Lua's own "attempt to call a traced value"

static void raise_error(void *host, const char *message) {
  lua_pushstring(host, message);
  lua_error(host);
}

static int free_graph(lua_State *L) {
  lg_trace_free(lua_touserdata(L, 1));
  return 0;
}

void lg_bind_open_graph(lua_State *L) {
  lg_trace *g = lua_newuserdatauv(L, sizeof *g, 0);
  memset(g, 0, sizeof *g);
  g->fail = raise_error;
  lua_createtable(L, 0, 1);
  lua_pushcfunction(L, free_graph);
  lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &graph_key);
  luaL_newmetatable(L, value_type);
}

lg_trace *lg_bind_graph(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &graph_key);
  lg_trace *g = lua_touserdata(L, -1);
  lua_pop(L, 1);
  g->host = L;
  return g;
}

void lg_push_node(lua_State *L, lg_expr *node) {
  *(lg_expr **)lua_newuserdatauv(L, sizeof(lg_expr *), 0) = node;
  luaL_setmetatable(L, value_type);
}

lg_expr *lg_test_node(lua_State *L, int index) {
  lg_expr **node = (lg_expr **)luaL_testudata(L, index, value_type);
  return node ? *node : NULL;
}

lg_expr *lg_check_node(lua_State *L, int index, lg_type like) {
  lg_expr *node = lg_test_node(L, index);
  if (node)
    return node;
  lg_trace *g = lg_bind_graph(L);
  if (lua_isboolean(L, index))
    return lg_constant(g, LG_BOOL, lua_toboolean(L, index));
  if (lua_type(L, index) != LUA_TNUMBER)
    lg_trace_fail(g, "expected a number or a traced value, got %s", luaL_typename(L, index));
  if (!lua_isinteger(L, index) || like == LG_FLOAT)
    return lg_float(g, (float)lua_tonumber(L, index));
  lua_Integer value = lua_tointeger(L, index);
  if (like != LG_LONG && (value < INT32_MIN || value > UINT32_MAX))
    lg_trace_fail(g, "%lld does not fit in 32 bits", value);
  return lg_constant(g, like == LG_LONG ? LG_LONG : LG_INT, value);
}

lg_exprs lg_check_nodes(lua_State *L, int index) {
  luaL_checktype(L, index, LUA_TTABLE);
  index = lua_absindex(L, index);
  lg_exprs nodes = {0};
  for (lua_Integer i = 1, count = (lua_Integer)lua_rawlen(L, index); i <= count; i++) {
    lua_rawgeti(L, index, i);
    lg_exprs_push(lg_bind_graph(L), &nodes, lg_check_node(L, -1, LG_INT));
    lua_pop(L, 1);
  }
  return nodes;
}

void lg_push_nodes(lua_State *L, lg_expr *const *nodes, size_t count) {
  lua_createtable(L, (int)count, 0);
  for (size_t i = 0; i < count; i++) {
    lg_push_node(L, nodes[i]);
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
}

const char *lg_keep_string(lua_State *L, int index) {
  size_t size;
  const char *text = luaL_checklstring(L, index, &size);
  return memcpy(lg_trace_alloc(lg_bind_graph(L), size + 16, 1), text, size);
}

int lg_int_field(lua_State *L, int table, const char *name) {
  bool is_flag = lua_getfield(L, table, name) == LUA_TBOOLEAN || lua_isnil(L, -1);
  int value = is_flag ? lua_toboolean(L, -1) : (int)luaL_checkinteger(L, -1);
  lua_pop(L, 1);
  return value;
}
