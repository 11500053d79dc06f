// From AMD assembly to an object, for targets that mend LLVM's text. LLVM's C interface has no assembler, but an empty
// module may carry assembly of its own.
#include "compiler/llvm/backend.h"

#include <elf.h>
#include <llvm-c/Core.h>
#include <string.h>

// The empty module adds a note of its own, which lists no kernels. Loaders expect only the first.
static void keep_first_note(lg_text *object) {
  Elf64_Ehdr header;
  memcpy(&header, object->data, sizeof header);
  for (size_t i = 0; i < header.e_shnum; i++) {
    Elf64_Shdr section;
    char *place = object->data + header.e_shoff + i * sizeof section;
    memcpy(&section, place, sizeof section);
    if (section.sh_type != SHT_NOTE)
      continue;
    Elf64_Nhdr note;
    memcpy(&note, object->data + section.sh_offset, sizeof note);
    section.sh_size = sizeof note + ((note.n_namesz + 3) & ~3U) + ((note.n_descsz + 3) & ~3U);
    memcpy(place, &section, sizeof section);
  }
}

bool lg_backend_assemble(lg_backend *backend, const lg_text *assembly, lg_text *object) {
  LLVMModuleRef compiled = backend->module;
  size_t size = 0;
  backend->module =
      LLVMModuleCreateWithNameInContext(LLVMGetModuleIdentifier(compiled, &size), LLVMGetModuleContext(compiled));
  LLVMSetTarget(backend->module, LLVMGetTarget(compiled));
  LLVMSetDataLayout(backend->module, LLVMGetDataLayoutStr(compiled));
  LLVMSetModuleInlineAsm2(backend->module, assembly->data, assembly->size);
  bool ok = lg_backend_emit(backend, LLVMObjectFile, object);
  LLVMDisposeModule(backend->module);
  backend->module = compiled;
  if (ok)
    keep_first_note(object);
  return ok;
}
