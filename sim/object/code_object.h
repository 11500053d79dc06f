// Reads a linked AMDGPU code object, and refuses what HRX's loader refuses.
#ifndef LG_SIM_CODE_OBJECT_H
#define LG_SIM_CODE_OBJECT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { LG_LOAD_ERROR_SIZE = 256, LG_MAX_ARGUMENTS = 256, LG_MAX_KERNEL_BINDINGS = 64, LG_MAX_IMAGE_BYTES = 64 << 20 };

typedef struct {
  uint32_t offset, size;
  bool is_binding;
} lg_argument;

// The 64 bytes at a kernel's ".kd" symbol.
typedef struct {
  uint32_t lds_bytes, scratch_bytes, kernarg_bytes, reserved0;
  int64_t entry_offset;
  uint32_t reserved1[5], rsrc3, rsrc1, rsrc2;
  uint16_t properties, preload;
  uint32_t reserved2;
} lg_descriptor;

typedef struct {
  char *name, *symbol;
  lg_argument *arguments; // without the hidden ones
  uint32_t argument_count, binding_count, constant_bytes;
  uint32_t kernarg_bytes, hidden_offset; // equal if there are no hidden arguments
  uint32_t lds_bytes, scratch_bytes, vgprs, spills;
  uint32_t max_workgroup_size, workgroup_size[3]; // zeros if the kernel declares no size
  lg_descriptor descriptor;
  uint32_t entry; // in the image
} lg_kernel;

typedef struct {
  uint8_t *image; // the segments, at their distances
  uint32_t image_bytes, code_start, code_end;
  uint8_t elf_machine;
  bool takes_any_argument; // since another runtime packs them
  lg_kernel *kernels;
  uint32_t kernel_count;
  char error[LG_LOAD_ERROR_SIZE];
} lg_code_object;

// On failure, `object->error` says why. Free the object either way.
bool lg_read_code_object(lg_code_object *object, const uint8_t *file, size_t size);
// The same for what AMD's runtime has placed in `size` bytes of memory: an object, or one of ROCr's own copy and fill
// kernels, which are only a descriptor and code.
bool lg_read_loaded_object(lg_code_object *object, const uint8_t *image, size_t size);
bool lg_read_bare_kernel(lg_code_object *object, const uint8_t *start, size_t size);
void lg_free_code_object(lg_code_object *object);

// Between the parts of the reader. lg_refuse_object sets the error and returns false.
bool lg_read_notes(lg_code_object *object, const uint8_t *notes, size_t size, bool *found);
bool lg_match_symbol(lg_code_object *object, const char *name, uint64_t address);
bool lg_read_metadata(lg_code_object *object, const uint8_t *note, size_t size);
__attribute__((format(printf, 2, 3))) bool lg_refuse_object(lg_code_object *object, const char *format, ...);

#endif
