// The simulator's reader of code objects: ELF, MessagePack metadata and kernel descriptors. Seed it with .hsaco files.
#include "object/code_object.h"

#include <stdlib.h>

// What the rest of the simulator relies on.
static bool is_sound(const lg_code_object *object, const lg_kernel *kernel) {
  for (uint32_t i = 0; i < kernel->argument_count; i++)
    if ((uint64_t)kernel->arguments[i].offset + kernel->arguments[i].size > kernel->kernarg_bytes)
      return false;
  return kernel->entry < object->code_end && object->code_end <= object->image_bytes &&
         kernel->hidden_offset <= kernel->kernarg_bytes && kernel->binding_count <= LG_MAX_KERNEL_BINDINGS;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  lg_code_object object;
  if (lg_read_code_object(&object, data, size)) {
    for (uint32_t i = 0; i < object.kernel_count; i++)
      if (!is_sound(&object, &object.kernels[i]))
        abort();
  } else if (object.error[0] == 0) {
    abort();
  }
  lg_free_code_object(&object);
  return 0;
}
