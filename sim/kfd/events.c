// Events, by which the GPU and the runtime's threads wake a thread that sleeps in the driver.
#include "kfd/driver.h"

#include <errno.h>

enum { NANOSECONDS_A_MILLISECOND = 1000 * 1000 };

typedef struct {
  uint64_t age; // 1 more than the times that it was set; 0 if there is no such event
  bool is_set, resets_itself;
} event;

static event events[KFD_MAX_EVENTS];
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

static event *find(uint32_t id) {
  return id < KFD_MAX_EVENTS && events[id].age ? &events[id] : NULL;
}

int lg_kfd_create_event(kfd_new_event *request) {
  uint32_t id = 1;
  while (find(id))
    id++;
  if (id == KFD_MAX_EVENTS)
    return ENOSPC;
  events[id] = (event){.age = 1, .resets_itself = request->resets_itself};
  request->id = request->slot = request->trigger = id;
  request->page_offset = LG_EVENT_PAGE_OFFSET;
  return 0;
}

int lg_kfd_destroy_event(uint32_t id) {
  if (!find(id))
    return EINVAL;
  events[id].age = 0;
  pthread_cond_broadcast(&changed);
  return 0;
}

int lg_kfd_set_event(uint32_t id, bool signalled) {
  if (!find(id))
    return EINVAL;
  events[id].is_set = signalled;
  events[id].age += signalled;
  pthread_cond_broadcast(&changed);
  return 0;
}

// The age tells a waiter that the event was set, even if another waiter has reset it since.
static bool has_happened(const kfd_awaited_event *awaited) {
  const event *found = &events[awaited->id];
  return found->is_set || (awaited->age && awaited->age != found->age);
}

int lg_kfd_wait(kfd_wait *request) {
  kfd_awaited_event *first = request->events, *end = first + request->count;
  uint64_t deadline = lg_kfd_now() + (uint64_t)request->milliseconds * NANOSECONDS_A_MILLISECOND;
  request->result = KFD_WAIT_TIMEOUT;
  for (bool in_time = true;; in_time = lg_kfd_sleep(&changed, deadline)) {
    uint32_t happened = 0;
    for (const kfd_awaited_event *awaited = first; awaited != end; awaited++) {
      if (!find(awaited->id))
        return EINVAL;
      happened += has_happened(awaited);
    }
    if (happened >= (request->waits_for_all ? request->count : 1))
      break;
    if (!in_time)
      return 0;
  }
  for (kfd_awaited_event *awaited = first; awaited != end; awaited++) {
    event *found = &events[awaited->id];
    found->is_set &= !found->resets_itself;
    awaited->age = awaited->age ? found->age : 0;
  }
  request->result = KFD_WAIT_COMPLETE;
  return 0;
}
