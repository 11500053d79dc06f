#include "object/code_object.h"

#include <elf.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HSA_ABI = 64, ABI_V5 = 3, ABI_V6 = 4, METADATA_NOTE = 32 };

typedef struct {
  lg_code_object *object;
  const uint8_t *bytes;
  size_t size;
  Elf64_Ehdr header;
} elf_file;

bool lg_refuse_object(lg_code_object *object, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(object->error, sizeof object->error, format, arguments);
  va_end(arguments);
  return false;
}

static bool holds(const elf_file *file, uint64_t offset, uint64_t size) {
  return offset <= file->size && size <= file->size - offset;
}

// read_header has checked that both tables lie in the file.
static Elf64_Phdr segment_at(const elf_file *file, size_t index) {
  Elf64_Phdr segment;
  memcpy(&segment, file->bytes + file->header.e_phoff + index * sizeof segment, sizeof segment);
  return segment;
}

static Elf64_Shdr section_at(const elf_file *file, size_t index) {
  Elf64_Shdr section;
  memcpy(&section, file->bytes + file->header.e_shoff + index * sizeof section, sizeof section);
  return section;
}

static bool read_header(elf_file *file) {
  Elf64_Ehdr *header = &file->header;
  if (file->size < sizeof *header || memcmp(file->bytes, ELFMAG, SELFMAG) != 0)
    return lg_refuse_object(file->object, "it is not an ELF file");
  memcpy(header, file->bytes, sizeof *header);
  if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
      header->e_ident[EI_OSABI] != HSA_ABI || header->e_machine != EM_AMDGPU)
    return lg_refuse_object(file->object, "it is not a 64-bit AMDGPU object for HSA");
  int abi = header->e_ident[EI_ABIVERSION];
  if (abi != ABI_V5 && abi != ABI_V6)
    return lg_refuse_object(file->object, "its code object version is %d, not 5 or 6", abi + 2);
  if (header->e_type != ET_DYN)
    return lg_refuse_object(file->object, "it has not been linked");
  if (header->e_phentsize != sizeof(Elf64_Phdr) || header->e_shentsize != sizeof(Elf64_Shdr) ||
      !holds(file, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr)) ||
      !holds(file, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr)))
    return lg_refuse_object(file->object, "it is truncated: its header tables are not in the file");
  file->object->elf_machine = (uint8_t)header->e_flags;
  return true;
}

static bool load_segments(const elf_file *file) {
  lg_code_object *object = file->object;
  for (size_t i = 0; i < file->header.e_phnum; i++) {
    Elf64_Phdr segment = segment_at(file, i);
    if (segment.p_type != PT_LOAD)
      continue;
    if (!holds(file, segment.p_offset, segment.p_filesz) || segment.p_filesz > segment.p_memsz)
      return lg_refuse_object(object, "it is truncated: segment %zu is not in the file", i);
    if (segment.p_vaddr > LG_MAX_IMAGE_BYTES || segment.p_memsz > LG_MAX_IMAGE_BYTES - segment.p_vaddr)
      return lg_refuse_object(object, "it takes over %d MiB when loaded", LG_MAX_IMAGE_BYTES >> 20);
    if (segment.p_vaddr < object->image_bytes)
      return lg_refuse_object(object, "segment %zu overlaps an earlier one", i);
    object->image_bytes = (uint32_t)(segment.p_vaddr + segment.p_memsz);
    if (segment.p_flags & PF_X) {
      object->code_start = (uint32_t)segment.p_vaddr;
      object->code_end = object->image_bytes;
    }
  }
  object->image = calloc((size_t)object->image_bytes + 1, 1);
  if (!object->image)
    return lg_refuse_object(object, "out of memory");
  for (size_t i = 0; i < file->header.e_phnum; i++) {
    Elf64_Phdr segment = segment_at(file, i);
    if (segment.p_type == PT_LOAD)
      memcpy(object->image + segment.p_vaddr, file->bytes + segment.p_offset, segment.p_filesz);
  }
  return true;
}

static uint64_t padded(uint64_t size) {
  return (size + 3) & ~UINT64_C(3);
}

bool lg_read_notes(lg_code_object *object, const uint8_t *notes, size_t size, bool *found) {
  static const char owner[] = "AMDGPU";
  Elf64_Nhdr note;
  for (uint64_t at = 0; at + sizeof note <= size;) {
    memcpy(&note, notes + at, sizeof note);
    uint64_t name = at + sizeof note;
    uint64_t content = name + padded(note.n_namesz);
    if (content + note.n_descsz > size)
      return lg_refuse_object(object, "a note runs past its segment");
    if (note.n_type == METADATA_NOTE && note.n_namesz == sizeof owner &&
        memcmp(notes + name, owner, sizeof owner) == 0) {
      if (!lg_read_metadata(object, notes + content, note.n_descsz))
        return false;
      *found = true;
    }
    at = content + padded(note.n_descsz);
  }
  return true;
}

static bool find_metadata(const elf_file *file) {
  bool found = false;
  for (size_t i = 0; i < file->header.e_phnum; i++) {
    Elf64_Phdr segment = segment_at(file, i);
    if (segment.p_type != PT_NOTE)
      continue;
    if (!holds(file, segment.p_offset, segment.p_filesz) || segment.p_offset != segment.p_vaddr)
      return lg_refuse_object(file->object, "its notes are not at the same offset in the file and once loaded");
    if (!lg_read_notes(file->object, file->bytes + segment.p_offset, segment.p_filesz, &found))
      return false;
  }
  return found || lg_refuse_object(file->object, "it has no AMDGPU metadata note");
}

static bool read_descriptor(lg_code_object *object, lg_kernel *kernel, uint64_t address) {
  lg_descriptor *descriptor = &kernel->descriptor;
  if (address > object->image_bytes || object->image_bytes - address < sizeof *descriptor)
    return lg_refuse_object(object, "the descriptor of %s is outside the image", kernel->name);
  memcpy(descriptor, object->image + address, sizeof *descriptor);
  uint64_t entry = address + (uint64_t)descriptor->entry_offset;
  if (entry < object->code_start || entry >= object->code_end || entry % 256 != 0)
    return lg_refuse_object(object, "the entry of %s is not an aligned address in the code", kernel->name);
  if (descriptor->lds_bytes != kernel->lds_bytes || descriptor->scratch_bytes != kernel->scratch_bytes)
    return lg_refuse_object(object, "the descriptor and the metadata of %s disagree on segment sizes", kernel->name);
  kernel->entry = (uint32_t)entry;
  return true;
}

bool lg_match_symbol(lg_code_object *object, const char *name, uint64_t address) {
  for (lg_kernel *kernel = object->kernels; kernel != object->kernels + object->kernel_count; kernel++)
    if (strcmp(kernel->symbol, name) == 0 && !read_descriptor(object, kernel, address))
      return false;
  return true;
}

static bool read_symbols(const elf_file *file, const Elf64_Shdr *table) {
  lg_code_object *object = file->object;
  if (table->sh_link >= file->header.e_shnum)
    return lg_refuse_object(object, "its symbols have no names");
  Elf64_Shdr names = section_at(file, table->sh_link);
  if (!holds(file, table->sh_offset, table->sh_size) || !holds(file, names.sh_offset, names.sh_size) ||
      names.sh_size == 0 || file->bytes[names.sh_offset + names.sh_size - 1] != 0)
    return lg_refuse_object(object, "its symbol table is damaged");
  Elf64_Sym symbol;
  for (size_t i = 1; i < table->sh_size / sizeof symbol; i++) {
    memcpy(&symbol, file->bytes + table->sh_offset + i * sizeof symbol, sizeof symbol);
    if (symbol.st_name >= names.sh_size)
      return lg_refuse_object(object, "the name of symbol %zu is outside its table", i);
    const char *name = (const char *)file->bytes + names.sh_offset + symbol.st_name;
    if (symbol.st_shndx == SHN_UNDEF)
      return lg_refuse_object(object, "the symbol %s is undefined", name);
    if (!lg_match_symbol(object, name, symbol.st_value))
      return false;
  }
  return true;
}

static bool find_descriptors(const elf_file *file) {
  lg_code_object *object = file->object;
  for (size_t i = 0; object->kernel_count && i < file->header.e_shnum; i++) {
    Elf64_Shdr section = section_at(file, i);
    if (section.sh_type == SHT_DYNSYM && !read_symbols(file, &section))
      return false;
    if (section.sh_type == SHT_RELA && section.sh_size != 0)
      return lg_refuse_object(object, "it has relocations, which the simulator does not apply");
  }
  for (uint32_t i = 0; i < object->kernel_count; i++)
    if (object->kernels[i].entry == 0)
      return lg_refuse_object(object, "it does not export %s", object->kernels[i].symbol);
  return true;
}

bool lg_read_code_object(lg_code_object *object, const uint8_t *file, size_t size) {
  *object = (lg_code_object){0};
  elf_file elf = {.object = object, .bytes = file, .size = size};
  return read_header(&elf) && load_segments(&elf) && find_metadata(&elf) && find_descriptors(&elf);
}

void lg_free_code_object(lg_code_object *object) {
  for (uint32_t i = 0; i < object->kernel_count; i++) {
    free(object->kernels[i].name);
    free(object->kernels[i].symbol);
    free(object->kernels[i].arguments);
  }
  free(object->kernels);
  free(object->image);
}
