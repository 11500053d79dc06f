// The module lanegen.core: the graph's nodes as Lua values.
#include "bind/core.h"
#include "bind/bind.h"

#include <math.h>
#include <string.h>

enum { MOST_BOOK_VALUES = 1 << 21 };
static const char graph_key = 0, value_type[] = "lanegen.value";

static void raise_error(void *host, const char *message) {
  lua_pushstring(host, message);
  lua_error(host);
}

lg_graph *lg_bind_graph(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &graph_key);
  lg_graph *g = lua_touserdata(L, -1);
  lua_pop(L, 1);
  g->host = L;
  return g;
}

void lg_push_node(lua_State *L, lg_node *node) {
  *(lg_node **)lua_newuserdatauv(L, sizeof(lg_node *), 0) = node;
  luaL_setmetatable(L, value_type);
}

static lg_node *test_node(lua_State *L, int index) {
  lg_node **node = (lg_node **)luaL_testudata(L, index, value_type);
  return node ? *node : NULL;
}

lg_node *lg_check_node(lua_State *L, int index, lg_type like) {
  lg_node *node = test_node(L, index);
  if (node)
    return node;
  lg_graph *g = lg_bind_graph(L);
  if (lua_isboolean(L, index))
    return lg_constant(g, LG_BOOL, lua_toboolean(L, index));
  if (lua_type(L, index) != LUA_TNUMBER)
    lg_graph_fail(g, "expected a number or a traced value, got %s", luaL_typename(L, index));
  if (!lua_isinteger(L, index) || like == LG_FLOAT)
    return lg_float(g, (float)lua_tonumber(L, index));
  lua_Integer value = lua_tointeger(L, index);
  if (like != LG_LONG && (value < INT32_MIN || value > UINT32_MAX))
    lg_graph_fail(g, "%lld does not fit in 32 bits", value);
  return lg_constant(g, like == LG_LONG ? LG_LONG : LG_INT, value);
}

lg_nodes lg_check_nodes(lua_State *L, int index) {
  luaL_checktype(L, index, LUA_TTABLE);
  index = lua_absindex(L, index);
  lg_nodes nodes = {0};
  for (lua_Integer i = 1, count = (lua_Integer)lua_rawlen(L, index); i <= count; i++) {
    lua_rawgeti(L, index, i);
    lg_nodes_push(lg_bind_graph(L), &nodes, lg_check_node(L, -1, LG_INT));
    lua_pop(L, 1);
  }
  return nodes;
}

void lg_push_nodes(lua_State *L, lg_node *const *nodes, size_t count) {
  lua_createtable(L, (int)count, 0);
  for (size_t i = 0; i < count; i++) {
    lg_push_node(L, nodes[i]);
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
}

const char *lg_keep_string(lua_State *L, int index) {
  size_t size;
  const char *text = luaL_checklstring(L, index, &size);
  return memcpy(lg_graph_alloc(lg_bind_graph(L), size + 16, 1), text, size);
}

int lg_int_field(lua_State *L, int table, const char *name) {
  bool is_flag = lua_getfield(L, table, name) == LUA_TBOOLEAN || lua_isnil(L, -1);
  int value = is_flag ? lua_toboolean(L, -1) : (int)luaL_checkinteger(L, -1);
  lua_pop(L, 1);
  return value;
}

static lg_op check_op(lua_State *L, int index) {
  lua_pushvalue(L, index);
  if (lua_rawget(L, lua_upvalueindex(1)) != LUA_TNUMBER)
    luaL_argerror(L, index, "no such operation");
  lg_op op = (lg_op)lua_tointeger(L, -1);
  lua_pop(L, 1);
  return op;
}

static int apply(lua_State *L) {
  lg_op op = check_op(L, 1);
  int count = lua_gettop(L) - 1;
  luaL_argcheck(L, count <= 3, 5, "too many operands");
  lg_type like = LG_INT;
  for (int i = 0; i < count; i++) {
    const lg_node *node = test_node(L, 2 + i);
    like = node && node->type > like ? node->type : like;
  }
  lg_node *args[3];
  for (int i = 0; i < count; i++)
    args[i] = lg_check_node(L, 2 + i, like);
  lg_push_node(L, lg_apply(lg_bind_graph(L), op, count, args));
  return 1;
}

static int make(lua_State *L) {
  lg_nodes args = lg_check_nodes(L, 4);
  lg_node draft = {.op = check_op(L, 1),
                   .type = (lg_type)luaL_checkoption(L, 2, NULL, lg_type_names),
                   .width = (int)luaL_checkinteger(L, 3),
                   .count = (int)args.count,
                   .args = args.items,
                   .a = luaL_optinteger(L, 5, 0),
                   .b = luaL_optinteger(L, 6, 0),
                   .data = lua_touserdata(L, 7)};
  lg_graph *g = lg_bind_graph(L);
  if (draft.op > LG_INPUT && !g->trace)
    lg_graph_fail(g, "'%s' belongs in a kernel's body", lg_opcode_name(draft.op));
  lg_push_node(L, lg_make(g, &draft));
  return 1;
}

static int value(lua_State *L) {
  lg_push_node(L, lg_check_node(L, 1, (lg_type)luaL_checkoption(L, 2, "int", lg_type_names)));
  return 1;
}

static int type_of(lua_State *L) {
  const lg_node *node = lg_check_node(L, 1, LG_INT);
  lua_pushstring(L, lg_type_names[node->type]);
  lua_pushinteger(L, node->width);
  return 2;
}

static int range(lua_State *L) {
  const lg_node *node = lg_check_node(L, 1, LG_INT);
  lua_pushinteger(L, node->low);
  lua_pushinteger(L, node->high);
  lua_pushinteger(L, (lua_Integer)1 << lg_trailing_zeros(node->possible_bits));
  return 3;
}

static int inspect(lua_State *L) {
  const lg_node *node = lg_check_node(L, 1, LG_INT);
  lua_pushstring(L, lg_opcode_name(node->op));
  lg_push_nodes(L, node->args, (size_t)node->count);
  lua_pushinteger(L, node->id);
  return 3;
}

static int split_constant(lua_State *L) {
  lg_affine sum = lg_affine_of(lg_check_node(L, 1, LG_INT));
  int64_t constant = sum.constant;
  sum.constant = 0;
  lg_push_node(L, lg_affine_node(lg_bind_graph(L), &sum));
  lua_pushinteger(L, constant);
  return 2;
}

static int substitute(lua_State *L) {
  lg_graph *g = lg_bind_graph(L);
  lg_nodes values = lg_check_nodes(L, 1), from = lg_check_nodes(L, 2), to = lg_check_nodes(L, 3);
  luaL_argcheck(L, from.count == to.count, 3, "one replacement is needed for each input");
  lg_rewrite_begin(g);
  for (size_t i = 0; i < from.count; i++)
    lg_rewrite_replace(g, from.items[i], to.items[i]);
  for (size_t i = 0; i < values.count; i++)
    values.items[i] = lg_rewrite(g, values.items[i]);
  lg_push_nodes(L, values.items, values.count);
  return 1;
}

static int join(lua_State *L) {
  lg_nodes values = lg_check_nodes(L, 1);
  int bits = (int)luaL_checkinteger(L, 2);
  luaL_argcheck(L, bits > 0 && (size_t)bits * values.count <= 32, 2, "the fields must fit in 32 bits");
  lg_bits joined = lg_bits_join(values.items, (int)values.count, bits, bits, 0);
  lg_push_node(L, lg_bits_node(lg_bind_graph(L), &joined));
  return 1;
}

static int keep(lua_State *L) {
  lua_pushlightuserdata(L, (void *)lg_keep_string(L, 1));
  return 1;
}

static int callee(lua_State *L) {
  lg_callee *result = lg_graph_alloc(lg_bind_graph(L), 1, sizeof *result);
  *result =
      (lg_callee){lg_keep_string(L, 1), lg_keep_string(L, 2), lua_isnoneornil(L, 3) ? NULL : lg_keep_string(L, 3)};
  lua_pushlightuserdata(L, result);
  return 1;
}

static int book(lua_State *L) {
  lg_graph *g = lg_bind_graph(L);
  luaL_checktype(L, 1, LUA_TTABLE);
  lua_Integer count = (lua_Integer)lua_rawlen(L, 1), width = luaL_checkinteger(L, 2);
  if (count < 1 || count > MOST_BOOK_VALUES)
    lg_graph_fail(g, "a codebook has 1 to %d numbers, not %lld", MOST_BOOK_VALUES, count);
  if (width < 1 || count % width)
    lg_graph_fail(g, "a codebook of %lld numbers cannot have entries of %lld", count, width);
  int32_t *values = lg_graph_alloc(g, (size_t)count, sizeof *values);
  lg_book *result = lg_graph_alloc(g, 1, sizeof *result);
  *result = (lg_book){(int)width, (int)(count / width), false, values, INT32_MAX, INT32_MIN};
  for (lua_Integer i = 0; i < count; i++) {
    if (lua_rawgeti(L, 1, i + 1) != LUA_TNUMBER)
      lg_graph_fail(g, "item %lld of the codebook is a %s, not a number", i + 1, luaL_typename(L, -1));
    double number = lua_tonumber(L, -1);
    result->is_float |= number != floor(number) || number < INT32_MIN || number > UINT32_MAX;
    lua_pop(L, 1);
  }
  for (lua_Integer i = 0; i < count; i++) {
    lua_rawgeti(L, 1, i + 1);
    float level = (float)lua_tonumber(L, -1);
    if (result->is_float)
      memcpy(&values[i], &level, sizeof level);
    else
      values[i] = (int32_t)(uint32_t)lua_tointeger(L, -1);
    result->low = values[i] < result->low ? values[i] : result->low;
    result->high = values[i] > result->high ? values[i] : result->high;
    lua_pop(L, 1);
  }
  lua_pushlightuserdata(L, result);
  lua_pushstring(L, lg_type_names[result->is_float ? LG_FLOAT : LG_INT]);
  return 2;
}

static int set_strict(lua_State *L) {
  lg_bind_graph(L)->strict = lua_toboolean(L, 1);
  return 0;
}

static int free_graph(lua_State *L) {
  lg_graph_free(lua_touserdata(L, 1));
  return 0;
}

int lg_open_core(lua_State *L) {
  static const luaL_Reg functions[] = {{"apply", apply},
                                       {"make", make},
                                       {"value", value},
                                       {"type", type_of},
                                       {"range", range},
                                       {"inspect", inspect},
                                       {"substitute", substitute},
                                       {"split_constant", split_constant},
                                       {"join", join},
                                       {"keep", keep},
                                       {"callee", callee},
                                       {"book", book},
                                       {"strict", set_strict},
                                       {"trace", lg_bind_trace},
                                       {"deferred", lg_bind_deferred},
                                       {"lower", lg_bind_lower},
                                       {NULL, NULL}};
  lg_graph *g = lua_newuserdatauv(L, sizeof *g, 0);
  memset(g, 0, sizeof *g);
  g->fail = raise_error;
  lua_createtable(L, 0, 1);
  lua_pushcfunction(L, free_graph);
  lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &graph_key);

  luaL_newlibtable(L, functions);
  lua_createtable(L, 0, LG_OP_COUNT);
  for (int op = 0; op < LG_OP_COUNT; op++) {
    lua_pushinteger(L, op);
    lua_setfield(L, -2, lg_opcode_name((lg_op)op));
  }
  luaL_setfuncs(L, functions, 1);
  luaL_newmetatable(L, value_type);
  lua_setfield(L, -2, "value_metatable");
  return 1;
}
