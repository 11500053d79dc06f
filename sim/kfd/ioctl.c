// The driver's calls, by their numbers.
#include "kfd/driver.h"

#include <errno.h>

static int read_clocks(kfd_clocks *clocks) {
  uint64_t now = lg_kfd_now();
  *clocks = (kfd_clocks){now / LG_NANOSECONDS_A_TICK, now, now, UINT64_C(1000000000)};
  return 0;
}

static int list_apertures(kfd_apertures *list) {
  const uint64_t lds = UINT64_C(1) << 48, scratch = 2 * lds, first_page = 0x10000;
  if (list->count)
    list->apertures[0] =
        (kfd_aperture){lds, lds + UINT32_MAX, scratch, scratch + UINT32_MAX, first_page, lds / 2 - 1, LG_GPU_ID, 0};
  list->count = 1;
  return 0;
}

// A negative mode only asks. Loads are never replayed after a page fault.
static int set_xnack_mode(int32_t *mode) {
  if (*mode > 0)
    return EPERM;
  *mode = 0;
  return 0;
}

static int serve(unsigned number, void *arguments) {
  const uint32_t *id = arguments;
  switch (number) {
  case KFD_GET_VERSION:
    *(kfd_version *)arguments = (kfd_version){KFD_MAJOR_VERSION, KFD_MINOR_VERSION};
    return 0;
  case KFD_GET_CLOCK_COUNTERS:
    return read_clocks(arguments);
  case KFD_GET_APERTURES:
    return list_apertures(arguments);
  case KFD_SET_XNACK_MODE:
    return set_xnack_mode(arguments);

  case KFD_ALLOCATE:
    return lg_kfd_allocate(arguments);
  case KFD_FREE:
    return lg_kfd_free(*(uint64_t *)arguments);
  case KFD_MAP:
  case KFD_UNMAP:
    return lg_kfd_set_mapped(arguments, number == KFD_MAP);
  case KFD_SHARE_RANGE:
    return lg_kfd_share(arguments);
  case KFD_AVAILABLE_MEMORY:
    *(uint64_t *)arguments = lg_kfd_free_bytes();
    return 0;

  case KFD_CREATE_EVENT:
    return lg_kfd_create_event(arguments);
  case KFD_DESTROY_EVENT:
    return lg_kfd_destroy_event(*id);
  case KFD_SET_EVENT:
  case KFD_RESET_EVENT:
    return lg_kfd_set_event(*id, number == KFD_SET_EVENT);
  case KFD_WAIT_EVENTS:
    lg_kfd_wake_gpu();
    return lg_kfd_wait(arguments);

  case KFD_CREATE_QUEUE:
    return lg_kfd_create_queue(arguments);
  case KFD_DESTROY_QUEUE:
    return lg_kfd_destroy_queue(*id);

  // These set up what the simulator has no need of.
  case KFD_ACQUIRE_VM:
  case KFD_GET_TILE_CONFIG:
  case KFD_RUNTIME_ENABLE:
  case KFD_SET_CU_MASK:
  case KFD_SET_MEMORY_POLICY:
  case KFD_SET_SCRATCH_BACKING:
  case KFD_SET_TRAP_HANDLER:
  case KFD_UPDATE_QUEUE:
    return 0;
  default:
    return EINVAL;
  }
}

int lg_kfd_call(unsigned number, void *arguments) {
  pthread_mutex_lock(&lg_kfd_lock);
  int error = serve(number, arguments);
  pthread_mutex_unlock(&lg_kfd_lock);
  return error;
}
