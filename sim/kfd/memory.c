// The device file and the GPU's page table. An allocation is a part of the file, which the runtime may map for the host
// too. The GPU has a view of its own, so memory that the runtime has not mapped stays closed to the host.
#include "kfd/driver.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// The file is sparse, and no part of it is given out twice.
#define FILE_BYTES (INT64_C(1) << 60)

typedef struct block {
  struct block *next;
  uint64_t address; // for the GPU
  uint64_t offset;  // in the file, or 0 for the host's own memory
  bool is_mapped, is_vram;
  lg_memory memory;
} block;

static int file = -1;
static struct stat file_status;
static uint64_t next_offset = LG_ALLOCATIONS_OFFSET, vram_used;
static block *allocations;
static block *shared_ranges; // where the GPU sees the process as it is

int lg_kfd_open(void) {
  (void)lg_kfd_processor();
  pthread_mutex_lock(&lg_kfd_lock);
  if (file < 0 && ((file = memfd_create("lanegen-kfd", MFD_CLOEXEC)) < 0 || ftruncate(file, FILE_BYTES) != 0 ||
                   fstat(file, &file_status) != 0))
    lg_kfd_fault("cannot make the device's memory: %s", strerror(errno));
  pthread_mutex_unlock(&lg_kfd_lock);
  return fcntl(file, F_DUPFD_CLOEXEC, 0);
}

bool lg_kfd_owns(int descriptor) {
  struct stat status;
  return fstat(descriptor, &status) == 0 && status.st_dev == file_status.st_dev && status.st_ino == file_status.st_ino;
}

void *lg_kfd_map_file(uint64_t offset, size_t size) {
  void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file, (off_t)offset);
  return bytes == MAP_FAILED ? NULL : bytes;
}

static block *add_block(block **list, uint64_t address, uint8_t *bytes, size_t size) {
  block *added = calloc(1, sizeof *added);
  if (!added || !lg_watch_memory(&added->memory, bytes, size)) {
    free(added);
    return NULL;
  }
  added->address = address;
  added->next = *list;
  return *list = added;
}

static void remove_block(block **link) {
  block *removed = *link;
  size_t size = removed->memory.size;
  if (removed->offset) {
    munmap(removed->memory.bytes, size);
    (void)fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)removed->offset, (off_t)size);
  }
  vram_used -= removed->is_vram ? size : 0;
  lg_free_memory(&removed->memory);
  *link = removed->next;
  free(removed);
}

// The link to the allocation with this handle, or to the end of the list.
static block **link_to(uint64_t handle) {
  block **link = &allocations;
  while (*link && (uintptr_t)*link != handle)
    link = &(*link)->next;
  return link;
}

int lg_kfd_allocate(kfd_allocation *request) {
  size_t size = (request->size + LG_PAGE_BYTES - 1) / LG_PAGE_BYTES * LG_PAGE_BYTES;
  bool is_vram = request->flags & KFD_VRAM, is_users = request->flags & KFD_USER_POINTER;
  if (size == 0 || size > (is_vram ? lg_kfd_free_bytes() : LG_VRAM_BYTES))
    return size ? ENOMEM : EINVAL;
  uint8_t *bytes = is_users ? (uint8_t *)(uintptr_t)request->offset : lg_kfd_map_file(next_offset, size);
  block *added = bytes ? add_block(&allocations, request->address, bytes, size) : NULL;
  if (!added) {
    if (bytes && !is_users)
      munmap(bytes, size);
    return ENOMEM;
  }
  if (!is_users) {
    added->offset = request->offset = next_offset;
    next_offset += size;
  }
  added->is_vram = is_vram;
  vram_used += is_vram ? size : 0;
  request->handle = (uintptr_t)added;
  return 0;
}

int lg_kfd_free(uint64_t handle) {
  block **link = link_to(handle);
  if (!*link)
    return EINVAL;
  remove_block(link);
  return 0;
}

int lg_kfd_set_mapped(kfd_mapping *request, bool mapped) {
  block *found = *link_to(request->handle);
  if (!found)
    return EINVAL;
  found->is_mapped = mapped;
  request->gpus_done = request->gpu_count;
  return 0;
}

// A real driver forgets a range when the process unmaps it, which cannot be seen from here. Ranges that touch are
// joined.
int lg_kfd_share(const kfd_shared_range *request) {
  if (request->operation != KFD_SET_ATTRIBUTES)
    return EINVAL;
  uint64_t start = request->address, end = start + request->size;
  for (block **link = &shared_ranges; *link;) {
    uint64_t other_start = (*link)->address, other_end = other_start + (*link)->memory.size;
    if (other_start <= start && end <= other_end)
      return 0;
    if (other_start > end || other_end < start) {
      link = &(*link)->next;
      continue;
    }
    start = other_start < start ? other_start : start;
    end = other_end > end ? other_end : end;
    remove_block(link);
  }
  block *added = add_block(&shared_ranges, start, (uint8_t *)(uintptr_t)start, end - start);
  if (added)
    added->is_mapped = true;
  return added ? 0 : ENOMEM;
}

uint64_t lg_kfd_free_bytes(void) {
  return LG_VRAM_BYTES - vram_used;
}

static const block *find_in(const block *list, uint64_t address) {
  while (list && !(list->is_mapped && address - list->address < list->memory.size))
    list = list->next;
  return list;
}

const lg_memory *lg_kfd_find(uint64_t address, uint64_t *start) {
  const block *found = find_in(allocations, address);
  if (!found && !(found = find_in(shared_ranges, address)))
    return NULL;
  *start = found->address;
  return &found->memory;
}

void *lg_kfd_bytes(uint64_t address, uint64_t size) {
  uint64_t start = 0;
  const lg_memory *memory = lg_kfd_find(address, &start);
  if (!memory || size > memory->size - (address - start))
    lg_kfd_fault("a page fault: a packet names %" PRIu64 " bytes at 0x%" PRIx64, size, address);
  return memory->bytes + (address - start);
}
