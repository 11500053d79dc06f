// The module lanegen.core, and its functions that make and inspect nodes.
#include "script/bind/core.h"
#include "script/bind/bind.h"

// The functions' one upvalue maps the operations' names to their numbers.
static lg_opcode check_op(lua_State *L, int index) {
  lua_pushvalue(L, index);
  if (lua_rawget(L, lua_upvalueindex(1)) != LUA_TNUMBER)
    luaL_argerror(L, index, "no such operation");
  lg_opcode op = (lg_opcode)lua_tointeger(L, -1);
  lua_pop(L, 1);
  return op;
}

static int apply(lua_State *L) {
  lg_opcode op = check_op(L, 1);
  int count = lua_gettop(L) - 1;
  luaL_argcheck(L, count <= 3, 5, "too many operands");
  lg_type like = LG_INT;
  for (int i = 0; i < count; i++) {
    const lg_expr *node = lg_test_node(L, 2 + i);
    like = node && node->type > like ? node->type : like;
  }
  lg_expr *args[3];
  for (int i = 0; i < count; i++)
    args[i] = lg_check_node(L, 2 + i, like);
  lg_push_node(L, lg_apply(lg_bind_graph(L), op, count, args));
  return 1;
}

static int make(lua_State *L) {
  lg_exprs args = lg_check_nodes(L, 4);
  lg_expr draft = {.op = check_op(L, 1),
                   .type = (lg_type)luaL_checkoption(L, 2, NULL, lg_type_names),
                   .width = (int)luaL_checkinteger(L, 3),
                   .count = (int)args.count,
                   .args = args.items,
                   .a = luaL_optinteger(L, 5, 0),
                   .b = luaL_optinteger(L, 6, 0),
                   .data = lua_touserdata(L, 7)};
  lg_trace *g = lg_bind_graph(L);
  if (draft.op > LG_INPUT && !g->trace)
    lg_trace_fail(g, "'%s' belongs in a kernel's body", lg_opcode_name(draft.op));
  lg_push_node(L, lg_make(g, &draft));
  return 1;
}

static int value(lua_State *L) {
  lg_push_node(L, lg_check_node(L, 1, (lg_type)luaL_checkoption(L, 2, "int", lg_type_names)));
  return 1;
}

static int type_of(lua_State *L) {
  const lg_expr *node = lg_check_node(L, 1, LG_INT);
  lua_pushstring(L, lg_type_names[node->type]);
  lua_pushinteger(L, node->width);
  return 2;
}

static int range(lua_State *L) {
  const lg_expr *node = lg_check_node(L, 1, LG_INT);
  lua_pushinteger(L, node->low);
  lua_pushinteger(L, node->high);
  lua_pushinteger(L, (lua_Integer)1 << lg_trailing_zeros(node->possible_bits));
  return 3;
}

static int inspect(lua_State *L) {
  const lg_expr *node = lg_check_node(L, 1, LG_INT);
  lua_pushstring(L, lg_opcode_name(node->op));
  lg_push_nodes(L, node->args, (size_t)node->count);
  lua_pushinteger(L, node->id);
  return 3;
}

static int details(lua_State *L) {
  const lg_expr *node = lg_check_node(L, 1, LG_INT);
  lua_pushinteger(L, node->a);
  lua_pushinteger(L, node->b);
  if (node->op != LG_LOOKUP)
    return 2;
  lua_pushlightuserdata(L, (void *)node->data);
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
  lg_trace *g = lg_bind_graph(L);
  lg_exprs values = lg_check_nodes(L, 1), from = lg_check_nodes(L, 2), to = lg_check_nodes(L, 3);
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
  lg_exprs values = lg_check_nodes(L, 1);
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
  lg_callee *result = lg_trace_alloc(lg_bind_graph(L), 1, sizeof *result);
  *result =
      (lg_callee){lg_keep_string(L, 1), lg_keep_string(L, 2), lua_isnoneornil(L, 3) ? NULL : lg_keep_string(L, 3)};
  lua_pushlightuserdata(L, result);
  return 1;
}

static int set_strict(lua_State *L) {
  lg_bind_graph(L)->strict = lua_toboolean(L, 1);
  return 0;
}

int lg_open_core(lua_State *L) {
  static const luaL_Reg functions[] = {{"apply", apply},
                                       {"make", make},
                                       {"value", value},
                                       {"type", type_of},
                                       {"range", range},
                                       {"inspect", inspect},
                                       {"details", details},
                                       {"substitute", substitute},
                                       {"split_constant", split_constant},
                                       {"join", join},
                                       {"keep", keep},
                                       {"callee", callee},
                                       {"book", lg_bind_book},
                                       {"book_words", lg_bind_book_words},
                                       {"strict", set_strict},
                                       {"trace", lg_bind_trace},
                                       {"deferred", lg_bind_deferred},
                                       {"lower", lg_bind_lower},
                                       {"paths", lg_bind_paths},
                                       {NULL, NULL}};
  luaL_newlibtable(L, functions);
  lua_createtable(L, 0, LG_OPCODE_COUNT);
  for (int op = 0; op < LG_OPCODE_COUNT; op++) {
    lua_pushinteger(L, op);
    lua_setfield(L, -2, lg_opcode_name((lg_opcode)op));
  }
  luaL_setfuncs(L, functions, 1);
  lg_bind_open_graph(L);
  lua_setfield(L, -2, "value_metatable");
  return 1;
}
