// core.lower: a run's groups and the kernel's wishes in, the lowered run out. core.paths: only how each would be
// packed.
#include "compiler/lower/lower.h"
#include "script/bind/bind.h"

enum { REQUEST = 1 }; // the argument's place on the stack

static lg_expr *call_primitive(lg_lowering *l, const char *name, int count, lg_expr **args) {
  lua_State *L = l->host;
  lua_getfield(L, REQUEST, "target");
  lua_getfield(L, -1, name);
  for (int i = 0; i < count; i++)
    lg_push_node(L, args[i]);
  lua_call(L, count, 1);
  lg_expr *result = lg_check_node(L, -1, LG_INT);
  lua_pop(L, 2);
  return result;
}

static lg_expr *node_field(lua_State *L, int table, const char *name) {
  lg_expr *node = lua_getfield(L, table, name) == LUA_TNIL ? NULL : lg_check_node(L, -1, LG_INT);
  lua_pop(L, 1);
  return node;
}

static void read_groups(lua_State *L, lg_lowering *l) {
  lua_getfield(L, REQUEST, "groups");
  l->group_count = (int)lua_rawlen(L, -1);
  luaL_argcheck(L, l->group_count > 0, REQUEST, "a run has no groups");
  l->groups = lg_trace_alloc(l->graph, (size_t)l->group_count, sizeof *l->groups);
  for (int i = 0; i < l->group_count; i++) {
    lg_group *group = &l->groups[i];
    lua_rawgeti(L, -1, i + 1);
    group->scale = node_field(L, -1, "scale");
    group->bias = node_field(L, -1, "bias");
    lua_getfield(L, -1, "codes");
    lg_exprs codes = lg_check_nodes(L, -1);
    luaL_argcheck(L, group->scale && codes.count > 0 && codes.count <= LG_MAX_GROUP, REQUEST, "malformed group");
    for (; group->count < (int)codes.count; group->count++)
      group->codes[group->count] = codes.items[group->count];
    lua_pop(L, 2);
  }
  lua_pop(L, 1);
}

static void set_integer(lua_State *L, const char *name, lua_Integer value) {
  lua_pushinteger(L, value);
  lua_setfield(L, -2, name);
}

static void set_node(lua_State *L, const char *name, lg_expr *node) {
  if (!node)
    return;
  lg_push_node(L, node);
  lua_setfield(L, -2, name);
}

static void push_piece(lua_State *L, const lg_lowering *l, int index) {
  const lg_piece *piece = &l->pieces[index];
  set_node(L, "word", piece->word);
  set_node(L, "variable", piece->variable);
  set_node(L, "shifted", piece->shifted);
  set_node(L, "shift", piece->shift);
  set_integer(L, "at", piece->at);
  set_integer(L, "bytes", piece->bytes);
  lua_pushboolean(L, piece->in_header);
  lua_setfield(L, -2, "in_header");
}

static void push_table(lua_State *L, const lg_lowering *l, int index) {
  const lg_lookup_table *table = &l->tables[index];
  lua_pushlstring(L, (const char *)table->bytes, (size_t)table->entries * (size_t)table->entry_bytes);
  lua_setfield(L, -2, "bytes");
  set_integer(L, "entry_bytes", table->entry_bytes);
  set_integer(L, "copies", table->copies);
  set_integer(L, "offset", table->offset);
}

static void push_group(lua_State *L, const lg_lowering *l, int index) {
  const lg_group *group = &l->groups[index];
  set_node(L, "scale", group->scale);
  set_node(L, "bias", group->bias);
  set_node(L, "own_scale", group->own_scale);
  set_node(L, "own_bias", group->own_bias);
  set_integer(L, "shift", group->shift);
  lua_createtable(L, group->count, 0);
  for (int i = 0; i < group->count; i++) {
    lua_pushinteger(L, group->order[i]);
    lua_rawseti(L, -2, i + 1);
  }
  lua_setfield(L, -2, "order");
  if (group->word_count) {
    set_node(L, "offset", group->offset);
    set_integer(L, "low", group->low);
    set_integer(L, "high", group->high);
    set_integer(L, "bytes_a_load", group->bytes_a_load);
    lg_push_nodes(L, group->words, (size_t)group->word_count);
  } else {
    lg_push_nodes(L, group->codes, (size_t)group->count);
  }
  lua_setfield(L, -2, "values");
}

static void set_list(lua_State *L, const lg_lowering *l, const char *name, int count,
                     void (*fill)(lua_State *, const lg_lowering *, int)) {
  lua_createtable(L, count, 0);
  for (int i = 0; i < count; i++) {
    lua_newtable(L);
    fill(L, l, i);
    lua_rawseti(L, -2, i + 1);
  }
  lua_setfield(L, -2, name);
}

static lg_lowering read_run(lua_State *L) {
  luaL_checktype(L, REQUEST, LUA_TTABLE);
  lg_lowering l = {.graph = lg_bind_graph(L),
                   .block_bytes = lg_int_field(L, REQUEST, "block_bytes"),
                   .header_bytes = lg_int_field(L, REQUEST, "header_bytes"),
                   .block_alignment = lg_int_field(L, REQUEST, "block_alignment"),
                   .part = node_field(L, REQUEST, "part"),
                   .is_exact = lg_int_field(L, REQUEST, "is_exact"),
                   .takes_floats = lg_int_field(L, REQUEST, "takes_floats")};
  luaL_argcheck(L, l.part, REQUEST, "incomplete request");
  read_groups(L, &l);
  return l;
}

static void set_flag(lua_State *L, const char *name, bool value) {
  lua_pushboolean(L, value);
  lua_setfield(L, -2, name);
}

static void push_path(lua_State *L, const lg_lowering *l, int index) {
  static const char *const paths[] = {"fields", "registers", "table", "grid", "floats"};
  static const char *const obstacles[] = {NULL,        "many_bits",  "many_variants", "unlike",      "odd_count",
                                          "not_bytes", "lone_signs", "neighbour",     "short_blocks"};
  const lg_group *group = &l->groups[index];
  bool has_table = group->path != LG_FIELD_PATH && group->path != LG_FLOAT_PATH;
  lua_pushstring(L, paths[group->path]);
  lua_setfield(L, -2, "name");
  lua_pushstring(L, obstacles[group->obstacle]);
  lua_setfield(L, -2, "obstacle");
  set_flag(L, "has_lookups", !has_table && lg_has_lookups(l->graph, group->codes, group->count));
  set_flag(L, "is_computed", group->path == LG_FIELD_PATH && lg_are_computed(group->codes, group->count));
  lua_pushnumber(L, group->rounding);
  lua_setfield(L, -2, "rounding");
  if (group->tabulation) {
    set_integer(L, "entries", group->book->entries);
    set_integer(L, "weights_a_load", group->tabulation->width * lg_entries_a_load(l, group));
  }
}

int lg_bind_paths(lua_State *L) {
  lg_lowering l = read_run(L);
  lg_choose_paths(&l);
  lua_newtable(L);
  set_list(L, &l, "paths", l.group_count, push_path);
  lua_getfield(L, -1, "paths");
  return 1;
}

int lg_bind_lower(lua_State *L) {
  lg_lowering l = read_run(L);
  l.selector_bits = lg_int_field(L, REQUEST, "selector_bits");
  l.has_dot2 = lg_int_field(L, REQUEST, "has_dot2");
  l.use_selectors = lg_int_field(L, REQUEST, "use_selectors");
  l.max_byte = lg_int_field(L, REQUEST, "max_byte");
  l.prefer_unsigned = lg_int_field(L, REQUEST, "prefer_unsigned");
  l.keep_shifts = lg_int_field(L, REQUEST, "keep_shifts");
  l.funnels_words = lg_int_field(L, REQUEST, "funnels_words");
  l.makes_pairs = lg_int_field(L, REQUEST, "makes_pairs");
  l.table_budget = lg_int_field(L, REQUEST, "table_budget");
  l.bank_bytes = lg_int_field(L, REQUEST, "bank_bytes");
  l.primitive = call_primitive;
  l.host = L;
  l.table_base = node_field(L, REQUEST, "table_base");
  l.lane = node_field(L, REQUEST, "lane");
  luaL_argcheck(L, l.table_base && l.lane && l.selector_bits > 0, REQUEST, "incomplete request");
  lg_lower(&l);

  lua_newtable(L);
  set_list(L, &l, "pieces", l.piece_count, push_piece);
  set_list(L, &l, "tables", l.table_count, push_table);
  set_list(L, &l, "groups", l.group_count, push_group);
  set_integer(L, "table_bytes", l.table_bytes);
  set_node(L, "common_scale", l.scale.common);
  set_node(L, "common_bias", l.bias.common);
  lua_pushnumber(L, l.scale.constant);
  lua_setfield(L, -2, "scale_constant");
  lua_pushnumber(L, l.bias.constant);
  lua_setfield(L, -2, "bias_constant");
  return 1;
}
