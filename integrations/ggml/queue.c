#include "queue.h"

#include "log.h"

#include <string.h>

enum { STAGE_BYTES = 4 << 20 };

lg_status lg_queue_start(lg_queue *queue, lg_device *device) {
  *queue = (lg_queue){.device = device, .lock = PTHREAD_MUTEX_INITIALIZER};
  return lg_host_allocate(device, STAGE_BYTES, (void **)&queue->stage);
}

static void send_waiting(lg_queue *queue) {
  if (!queue->waiting.size)
    return;
  lg_ggml_require(lg_buffer_upload(queue->device, queue->waiting.buffer, queue->waiting.offset,
                                   queue->stage + queue->waiting.stage_offset, queue->waiting.size));
  queue->waiting.size = 0;
}

void lg_queue_enter(lg_queue *queue) {
  pthread_mutex_lock(&queue->lock);
  send_waiting(queue);
}

void lg_queue_leave(lg_queue *queue) {
  queue->given++;
  pthread_mutex_unlock(&queue->lock);
}

bool lg_queue_gather(lg_queue *queue, lg_buffer buffer, uint64_t offset, const void *data, size_t size, size_t slack) {
  if (size > LG_LARGEST_GATHERED)
    return false;
  pthread_mutex_lock(&queue->lock);
  if (queue->stage_used + size + slack > STAGE_BYTES) {
    send_waiting(queue);
    lg_ggml_require(lg_device_synchronize(queue->device));
    queue->stage_used = 0;
  }
  if (queue->waiting.size && queue->waiting.buffer.handle == buffer.handle &&
      queue->waiting.offset + queue->waiting.size + queue->waiting.slack == offset) {
    queue->waiting.size += queue->waiting.slack;
  } else {
    send_waiting(queue);
    queue->waiting.buffer = buffer;
    queue->waiting.offset = offset;
    queue->waiting.stage_offset = queue->stage_used;
  }
  memcpy(queue->stage + queue->stage_used, data, size);
  queue->stage_used += size + slack;
  queue->waiting.size += size;
  queue->waiting.slack = slack;
  pthread_mutex_unlock(&queue->lock);
  return true;
}

void lg_queue_finish(lg_queue *queue) {
  pthread_mutex_lock(&queue->lock);
  uint64_t awaited = queue->given;
  bool idle = queue->finished == awaited;
  pthread_mutex_unlock(&queue->lock);
  if (idle)
    return;
  // Without the lock, so that other threads go on giving work.
  lg_ggml_require(lg_device_synchronize(queue->device));
  pthread_mutex_lock(&queue->lock);
  if (queue->finished < awaited)
    queue->finished = awaited;
  pthread_mutex_unlock(&queue->lock);
}
