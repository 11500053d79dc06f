// What the parts of lanegen.core share.
#ifndef LG_BIND_H
#define LG_BIND_H

#include "compiler/graph/graph.h"

#include <lauxlib.h>

// values.c
void lg_bind_open_graph(lua_State *L); // pushes the metatable of traced values
// The state's one graph, set to raise its errors in L.
lg_trace *lg_bind_graph(lua_State *L);
void lg_push_node(lua_State *L, lg_expr *node);
lg_expr *lg_test_node(lua_State *L, int index); // NULL for any other Lua value
// A traced value, or a Lua number or boolean as a constant. An integer takes the type `like` if that is a number's.
lg_expr *lg_check_node(lua_State *L, int index, lg_type like);
lg_exprs lg_check_nodes(lua_State *L, int index);
void lg_push_nodes(lua_State *L, lg_expr *const *nodes, size_t count);
// A copy that lives as long as the graph, padded with zeros to whole 16 bytes.
const char *lg_keep_string(lua_State *L, int index);
int lg_int_field(lua_State *L, int table, const char *name); // true is 1; false and nil are 0

// Functions of the module that have files of their own.
int lg_bind_book(lua_State *L);
int lg_bind_book_words(lua_State *L);
int lg_bind_trace(lua_State *L);
int lg_bind_deferred(lua_State *L);
int lg_bind_lower(lua_State *L);
int lg_bind_paths(lua_State *L);

#endif
