// Runs a dispatch packet on the simulator: the code where AMD's loader placed it, with the arguments as the runtime
// packed them, at the runtime's own addresses. So the runtimes' own fills and copies run like any other kernel.
#include "kfd/queues.h"
#include "machine/settings.h"
#include "run/dispatch.h"

#include <elf.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { ARGUMENT_ALIGNMENT = 16, MAX_WORKGROUP_SIZE = 1024 };

typedef struct known_kernel {
  struct known_kernel *next;
  uint64_t descriptor, image; // addresses
  lg_code_object object;
  lg_program program;
  bool is_runtimes; // one of their own copies and fills
} known_kernel;

static known_kernel *known_kernels;

// The code of a mapping from `address` on.
static const uint8_t *code_at(uint64_t address, size_t *size) {
  uint64_t start = 0;
  const uint8_t *bytes = lg_kfd_bytes(address, sizeof(lg_descriptor));
  *size = lg_kfd_find(address, &start)->size - (address - start);
  return bytes;
}

// The loader puts an object's ELF header at the start of a page. 0 if there is none.
static uint64_t find_image(uint64_t descriptor) {
  uint64_t start = 0;
  const lg_memory *memory = lg_kfd_find(descriptor, &start);
  for (uint64_t pages = memory ? (descriptor - start) / LG_PAGE_BYTES + 1 : 0; pages--;)
    if (memcmp(memory->bytes + pages * LG_PAGE_BYTES, ELFMAG, SELFMAG) == 0)
      return start + pages * LG_PAGE_BYTES;
  return 0;
}

static void read_kernel(known_kernel *known) {
  uint64_t image = find_image(known->descriptor);
  known->image = image ? image : known->descriptor;
  size_t size = 0;
  const uint8_t *bytes = code_at(known->image, &size);
  lg_code_object *object = &known->object;
  if (!(image ? lg_read_loaded_object(object, bytes, size) : lg_read_bare_kernel(object, bytes, size)))
    lg_kfd_fault("the kernel at 0x%" PRIx64 " cannot be read: %s", known->descriptor, object->error);
  for (const lg_kernel *kernel = object->kernels; kernel != object->kernels + object->kernel_count; kernel++)
    if (known->image + kernel->entry - (uint64_t)kernel->descriptor.entry_offset == known->descriptor)
      known->program = (lg_program){.processor = lg_kfd_processor(), .object = object, .kernel = kernel};
  if (!known->program.kernel)
    lg_kfd_fault("no kernel has its descriptor at 0x%" PRIx64, known->descriptor);
  // The runtimes' own kernels are older than some of the rules, and not ours to mend.
  static const char hips_own[] = "__amd_rocclr_";
  known->is_runtimes = !image || strncmp(known->program.kernel->name, hips_own, strlen(hips_own)) == 0;
  known->program.skips_hazards = known->is_runtimes;
}

// The runtime may have loaded other code in its place.
static bool is_unchanged(const known_kernel *known) {
  uint64_t start = 0;
  const lg_memory *memory = lg_kfd_find(known->image, &start);
  uint64_t offset = known->image - start;
  return memory && known->object.image_bytes <= memory->size - offset &&
         memcmp(memory->bytes + offset, known->object.image, known->object.code_end) == 0;
}

static known_kernel *find_kernel(uint64_t descriptor) {
  known_kernel *known = known_kernels;
  while (known && known->descriptor != descriptor)
    known = known->next;
  if (known && is_unchanged(known))
    return known;
  if (known) {
    lg_free_program(&known->program);
    lg_free_code_object(&known->object);
    *known = (known_kernel){.next = known->next, .descriptor = descriptor};
  } else {
    if (!(known = malloc(sizeof *known)))
      lg_kfd_fault("out of memory");
    *known = (known_kernel){.next = known_kernels, .descriptor = descriptor};
    known_kernels = known;
  }
  read_kernel(known);
  return known;
}

// Hardware would run these too, and go wrong in silence.
static void check_packet(const lg_aql_dispatch *packet, const lg_kernel *kernel) {
  if (packet->lds_bytes < kernel->lds_bytes || packet->scratch_bytes < kernel->scratch_bytes)
    lg_kfd_fault("kernel %s is given less workgroup memory or scratch than it needs", kernel->name);
  if (packet->arguments % ARGUMENT_ALIGNMENT)
    lg_kfd_fault("the arguments of kernel %s are misaligned", kernel->name);
  uint64_t items = 1;
  for (int axis = 0; axis < 3; axis++) {
    unsigned size = packet->workgroup_size[axis], required = kernel->workgroup_size[axis];
    items *= size;
    if (size == 0 || packet->items[axis] == 0 || (required && (size != required || packet->items[axis] % size)))
      lg_kfd_fault("kernel %s cannot run %u work-items in workgroups of %u, on axis %d", kernel->name,
                   packet->items[axis], size, axis);
  }
  // HIP's own copy passes the limit that its metadata states, so only the hardware's is held.
  if (items > MAX_WORKGROUP_SIZE)
    lg_kfd_fault("kernel %s takes no workgroup of %" PRIu64 " work-items", kernel->name, items);
}

static void read_setting(const char *name, uint64_t *value) {
  if (!lg_read_setting(name, value))
    lg_kfd_fault(LG_BAD_SETTING, name, getenv(name));
}

void lg_kfd_run_kernel(const lg_aql_dispatch *packet, uint64_t address) {
  known_kernel *known = find_kernel(packet->descriptor);
  check_packet(packet, known->program.kernel);
  lg_placed_dispatch placed = {
      .image = known->image, .arguments = packet->arguments, .packet = address, .find = lg_kfd_find};
  lg_launch launch = {.program = &known->program, .placed = &placed, .step_limit = LG_DEFAULT_STEP_LIMIT};
  for (int axis = 0; axis < 3; axis++) {
    placed.items[axis] = packet->items[axis];
    launch.workgroup_size[axis] = packet->workgroup_size[axis];
    launch.grid[axis] = (packet->items[axis] - 1) / packet->workgroup_size[axis] + 1;
  }
  read_setting("LANEGEN_SIM_SEED", &launch.seed);
  if (!known->is_runtimes)
    read_setting("LANEGEN_SIM_STEPS", &launch.step_limit);
  lg_sim_dispatch counts = {0};
  char fault[LG_FAULT_SIZE];
  if (!lg_run_dispatch(&launch, &counts, fault))
    lg_kfd_fault("%s", fault);
}
