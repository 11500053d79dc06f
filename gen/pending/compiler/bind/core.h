#include <stdbool.h>
#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/Linker.h>
#include <lua.h>
#include <string.h>
static inline int lg_open_core(lua_State *L) { return lua_newtable(L), 1; }
static inline bool lg_emit_kernels(lua_State *L, int list, LLVMModuleRef module, char *error) {
  const char *ir = lua_tostring(L, list);
  LLVMModuleRef parsed;
  char *message = NULL;
  if (LLVMParseIRInContext(LLVMGetModuleContext(module), LLVMCreateMemoryBufferWithMemoryRangeCopy(ir, strlen(ir), "x"), &parsed, &message))
    return strncpy(error, message, 500), false;
  return !LLVMLinkModules2(module, parsed);
}
