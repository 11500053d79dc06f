// Reads code that AMD's own loader has placed in memory. It has no sections there, and its relocations are applied.
#include "object/code_object.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

enum { BARE_KERNEL_BYTES = 4096 };

// Copies entry `index` of a table in the image, if it is there.
static bool read_entry(const uint8_t *image, size_t image_bytes, uint64_t table, uint64_t index, void *entry,
                       size_t size) {
  if (table > image_bytes || index >= (image_bytes - table) / size)
    return false;
  memcpy(entry, image + table + index * size, size);
  return true;
}

static bool copy_image(lg_code_object *object, const uint8_t *image) {
  object->image = calloc((size_t)object->image_bytes + 1, 1);
  if (!object->image)
    return lg_refuse_object(object, "out of memory");
  memcpy(object->image, image, object->image_bytes);
  return true;
}

static bool read_symbols(lg_code_object *object, uint64_t dynamic) {
  const uint8_t *image = object->image;
  size_t size = object->image_bytes;
  uint64_t tables[DT_NUM] = {0};
  Elf64_Dyn entry;
  for (size_t i = 0; read_entry(image, size, dynamic, i, &entry, sizeof entry) && entry.d_tag != DT_NULL; i++)
    if ((uint64_t)entry.d_tag < DT_NUM)
      tables[entry.d_tag] = entry.d_un.d_ptr;
  // Only the hash table says how many symbols there are, in its second word.
  uint32_t count = 0;
  if (!tables[DT_HASH] || !read_entry(image, size, tables[DT_HASH], 1, &count, sizeof count))
    return lg_refuse_object(object, "it has no table of symbols");
  Elf64_Sym symbol;
  for (uint32_t i = 1; i < count && read_entry(image, size, tables[DT_SYMTAB], i, &symbol, sizeof symbol); i++) {
    uint64_t name = tables[DT_STRTAB] + symbol.st_name;
    if (name < size && !lg_match_symbol(object, (const char *)image + name, symbol.st_value))
      return false;
  }
  return true;
}

bool lg_read_loaded_object(lg_code_object *object, const uint8_t *image, size_t size) {
  *object = (lg_code_object){.takes_any_argument = true};
  Elf64_Ehdr header = {0};
  Elf64_Phdr segment, notes = {0}, dynamic = {0};
  size = size < LG_MAX_IMAGE_BYTES ? size : LG_MAX_IMAGE_BYTES;
  (void)read_entry(image, size, 0, 0, &header, sizeof header);
  for (size_t i = 0; i < header.e_phnum && read_entry(image, size, header.e_phoff, i, &segment, sizeof segment); i++) {
    if (segment.p_vaddr > size || segment.p_memsz > size - segment.p_vaddr)
      return lg_refuse_object(object, "segment %zu is not in memory", i);
    uint32_t end = (uint32_t)(segment.p_vaddr + segment.p_memsz);
    object->image_bytes = end > object->image_bytes ? end : object->image_bytes;
    if (segment.p_type == PT_NOTE || segment.p_type == PT_DYNAMIC)
      *(segment.p_type == PT_NOTE ? &notes : &dynamic) = segment;
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X)) {
      object->code_start = (uint32_t)segment.p_vaddr;
      object->code_end = end;
    }
  }
  bool found = false;
  return copy_image(object, image) && lg_read_notes(object, image + notes.p_vaddr, notes.p_memsz, &found) &&
         (found || lg_refuse_object(object, "it has no AMDGPU metadata note")) && read_symbols(object, dynamic.p_vaddr);
}

bool lg_read_bare_kernel(lg_code_object *object, const uint8_t *start, size_t size) {
  enum { FLOAT_MODE = 0xff << 12, KEEPS_DENORMALS = 0xf0 << 12 };
  uint32_t bytes = size < BARE_KERNEL_BYTES ? (uint32_t)size : BARE_KERNEL_BYTES;
  *object = (lg_code_object){.image_bytes = bytes, .code_end = bytes, .kernels = calloc(1, sizeof(lg_kernel))};
  if (!object->kernels)
    return lg_refuse_object(object, "out of memory");
  lg_kernel *kernel = &object->kernels[object->kernel_count++];
  *kernel = (lg_kernel){.name = strdup("(ROCr's own)"), .symbol = strdup("")};
  if (!kernel->name || !kernel->symbol)
    return lg_refuse_object(object, "out of memory");
  if (!copy_image(object, start))
    return false;
  if (!lg_match_symbol(object, kernel->symbol, 0))
    return false;
  // It only moves bytes, so its float mode is of no account.
  kernel->descriptor.rsrc1 = (kernel->descriptor.rsrc1 & ~(uint32_t)FLOAT_MODE) | KEEPS_DENORMALS;
  return true;
}
