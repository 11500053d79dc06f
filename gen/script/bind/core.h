// The compiler as its host sees it.
#ifndef LG_CORE_H
#define LG_CORE_H

#include <llvm-c/Core.h>
#include <lua.h>

// Opens the Lua module lanegen.core, which lua/lanegen/core.d.lua describes.
int lg_open_core(lua_State *L);

// Adds the list of traced kernels on top of the stack to a module that has its triple and data layout.
// Raises a Lua error on failure.
void lg_emit_kernels(lua_State *L, LLVMModuleRef module, LLVMBuilderRef builder);

#endif
