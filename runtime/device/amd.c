#include "amd.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

// From LLVM's "User Guide for AMDGPU Backend".
enum { ABI_VERSION_5 = 3, ABI_VERSION_6 = 4, GENERIC_VERSION_SHIFT = 24, DESCRIPTOR_ARGUMENT_BYTES_AT = 8 };

static const char *advice(void) {
  if (access("/dev/kfd", R_OK | W_OK) == 0)
    return "/dev/kfd is in order, so check that ROCm is recent enough for this GPU, that /dev/dri/renderD* can be "
           "opened, and that no *_VISIBLE_DEVICES variable hides it";
  if (errno == ENOENT)
    return "there is no /dev/kfd: load the amdgpu kernel driver, or give the container --device /dev/kfd --device "
           "/dev/dri";
  return "you may not open /dev/kfd: run `sudo usermod -aG render,video $USER`, and log in again";
}

lg_status lg_rt_amd_no_gpu(const lg_device *device, const char *reason) {
  return lg_rt_fail(LG_NO_DEVICE, "%s finds no GPU (%s); %s", device->driver->name, reason, advice());
}

bool lg_rt_amd_is_integrated(const char *architecture) {
  return strncmp(architecture, "gfx115", 6) == 0 || strncmp(architecture, "gfx1103", 7) == 0;
}

typedef struct {
  const char *code;
  size_t size;
} image;

// Copies entry `index` of a table at `start`, if it lies in the file.
static bool read_entry(image file, uint64_t start, uint64_t index, void *entry, size_t entry_size) {
  if (start > file.size || index >= (file.size - start) / entry_size)
    return false;
  memcpy(entry, file.code + start + index * entry_size, entry_size);
  return true;
}

static bool read_header(image file, Elf64_Ehdr *header) {
  return read_entry(file, 0, 0, header, sizeof *header) && memcmp(header->e_ident, ELFMAG, SELFMAG) == 0;
}

bool lg_rt_amd_is_generic(const char *code, size_t size) {
  Elf64_Ehdr header;
  return read_header((image){code, size}, &header) && header.e_flags >> GENERIC_VERSION_SHIFT;
}

void lg_rt_amd_label_version_5(char *code, size_t size) {
  if (size >= sizeof(Elf64_Ehdr) && code[EI_ABIVERSION] == ABI_VERSION_6 && !lg_rt_amd_is_generic(code, size))
    code[EI_ABIVERSION] = ABI_VERSION_5;
}

static bool names_descriptor(image file, uint64_t name_at, const char *kernel) {
  size_t length = strlen(kernel);
  return name_at < file.size && file.size - name_at >= length + sizeof ".kd" &&
         memcmp(file.code + name_at, kernel, length) == 0 &&
         memcmp(file.code + name_at + length, ".kd", sizeof ".kd") == 0;
}

bool lg_rt_amd_argument_bytes(const char *code, size_t size, const char *kernel, uint32_t *bytes) {
  const image file = {code, size};
  Elf64_Ehdr header;
  Elf64_Shdr symbols = {0}, names, home;
  if (!read_header(file, &header))
    return false;
  for (unsigned i = 0; symbols.sh_type != SHT_DYNSYM; i++)
    if (i == header.e_shnum || !read_entry(file, header.e_shoff, i, &symbols, sizeof symbols))
      return false;
  if (!read_entry(file, header.e_shoff, symbols.sh_link, &names, sizeof names))
    return false;
  Elf64_Sym symbol;
  for (uint64_t i = 0;
       i < symbols.sh_size / sizeof symbol && read_entry(file, symbols.sh_offset, i, &symbol, sizeof symbol); i++)
    if (names_descriptor(file, names.sh_offset + symbol.st_name, kernel))
      return read_entry(file, header.e_shoff, symbol.st_shndx, &home, sizeof home) &&
             read_entry(file, symbol.st_value - home.sh_addr + home.sh_offset + DESCRIPTOR_ARGUMENT_BYTES_AT, 0, bytes,
                        sizeof *bytes);
  return false;
}
