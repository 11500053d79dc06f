// Traces a kernel's body, and hands traced kernels to LLVM.
#include "compiler/emit/emit.h"
#include "script/bind/bind.h"
#include "script/bind/core.h"

static const char kernel_type[] = "lanegen.kernel";

int lg_bind_trace(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  luaL_checktype(L, 2, LUA_TFUNCTION);
  lg_trace *g = lg_bind_graph(L);
  lg_kernel *kernel = lg_trace_alloc(g, 1, sizeof *kernel);
  lua_getfield(L, 1, "name");
  kernel->name = lg_keep_string(L, -1);
  kernel->threads = lg_int_field(L, 1, "threads");
  kernel->calling_convention = lg_int_field(L, 1, "calling_convention");
  kernel->shared_bytes = lg_int_field(L, 1, "shared_bytes");
  lua_getfield(L, 1, "attributes");
  luaL_checktype(L, -1, LUA_TTABLE);
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
    luaL_argcheck(L, kernel->attribute_count < LG_MAX_ATTRIBUTES, 1, "too many attributes");
    kernel->attributes[kernel->attribute_count][0] = lg_keep_string(L, -2);
    kernel->attributes[kernel->attribute_count++][1] = lg_keep_string(L, -1);
  }

  g->trace = &kernel->statements;
  lua_pushvalue(L, 2);
  lua_call(L, 0, 0);
  g->trace = NULL;
  for (size_t i = 0; i < kernel->statements.count; i++)
    if (kernel->statements.items[i]->op == LG_PARAMETER)
      lg_exprs_push(g, &kernel->parameters, kernel->statements.items[i]);

  *(lg_kernel **)lua_newuserdatauv(L, sizeof(lg_kernel *), 0) = kernel;
  luaL_newmetatable(L, kernel_type);
  lua_setmetatable(L, -2);
  return 1;
}

int lg_bind_deferred(lua_State *L) {
  lg_trace *g = lg_bind_graph(L);
  lg_exprs *trace = g->trace;
  g->trace = NULL;
  lua_call(L, lua_gettop(L) - 1, 1);
  g->trace = trace;
  return 1;
}

void lg_emit_kernels(lua_State *L, LLVMModuleRef module, LLVMBuilderRef builder) {
  luaL_checktype(L, -1, LUA_TTABLE);
  for (lua_Integer i = 1; i <= (lua_Integer)lua_rawlen(L, -1); i++, lua_pop(L, 1)) {
    lua_rawgeti(L, -1, i);
    lg_emit_kernel(lg_bind_graph(L), *(lg_kernel **)luaL_checkudata(L, -1, kernel_type), module, builder);
  }
}
