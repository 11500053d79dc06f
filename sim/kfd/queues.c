// One thread plays the command processor and the copy engine. It gives each queue a packet in turn.
#include "kfd/queues.h"

#include <errno.h>

enum { MAX_QUEUES = 128 };
// A doorbell is plain memory here, so it must be polled: often after work, and seldom after a long rest.
enum { SHORTEST_REST = 20 * 1000, LONGEST_REST = 2 * 1000 * 1000 };
static const uint64_t never_rung = UINT64_MAX;

static lg_ring rings[MAX_QUEUES];
static _Atomic uint64_t *doorbells;
static pthread_cond_t roused = PTHREAD_COND_INITIALIZER;

static bool step_each_queue(void) {
  bool worked = false;
  for (size_t id = 0; id < MAX_QUEUES; id++)
    if (rings[id].step && doorbells[id] != never_rung)
      worked |= rings[id].step(&rings[id], doorbells[id]);
  return worked;
}

static void *play_gpu(void *unused) {
  for (uint64_t rest = SHORTEST_REST;;) {
    pthread_mutex_lock(&lg_kfd_lock);
    if (step_each_queue() || lg_kfd_sleep(&roused, lg_kfd_now() + rest))
      rest = SHORTEST_REST;
    else if (rest < LONGEST_REST)
      rest += rest / 4;
    pthread_mutex_unlock(&lg_kfd_lock);
  }
  return unused;
}

void lg_kfd_wake_gpu(void) {
  pthread_cond_signal(&roused);
}

static void start_gpu(void) {
  pthread_t thread;
  doorbells = lg_kfd_map_file(LG_DOORBELL_OFFSET, MAX_QUEUES * sizeof *doorbells);
  if (!doorbells || pthread_create(&thread, NULL, play_gpu, NULL) != 0)
    lg_kfd_fault("cannot start the GPU's thread");
  pthread_detach(thread);
}

int lg_kfd_create_queue(kfd_new_queue *request) {
  if ((request->type != KFD_AQL_QUEUE && request->type != KFD_SDMA_QUEUE) || request->ring_bytes == 0)
    return EINVAL;
  uint32_t id = 0;
  while (id < MAX_QUEUES && rings[id].step)
    id++;
  if (id == MAX_QUEUES)
    return ENOMEM;
  if (!doorbells)
    start_gpu();
  doorbells[id] = never_rung;
  rings[id] = (lg_ring){.step = request->type == KFD_AQL_QUEUE ? lg_step_aql : lg_step_sdma,
                        .address = request->ring,
                        .bytes = request->ring_bytes,
                        .read_pointer = request->read_pointer};
  request->id = id;
  request->doorbell_offset = LG_DOORBELL_OFFSET + id * sizeof *doorbells;
  return 0;
}

int lg_kfd_destroy_queue(uint32_t id) {
  if (id >= MAX_QUEUES || !rings[id].step)
    return EINVAL;
  rings[id].step = NULL;
  return 0;
}
