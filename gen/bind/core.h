// The compiler as its host sees it.
#ifndef LG_CORE_H
#define LG_CORE_H

#include <llvm-c/Core.h>
#include <lua.h>
#include <stdbool.h>

// Opens the Lua module lanegen.core, which lua/lanegen/core.d.lua describes.
int lg_open_core(lua_State *L);

// Adds the traced kernels in the list at `list_index` to a module that has its triple and data layout.
bool lg_emit_kernels(lua_State *L, int list_index, LLVMModuleRef module, char error[512]);

#endif
