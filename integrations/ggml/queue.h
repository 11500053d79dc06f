// A GPU's one queue of work, which all of ggml's backends on it share.
//
// Before each step ggml writes half a dozen small inputs, and waits for the device between them. So small writes are
// gathered in pinned memory and go up together when other work follows, and a wait for nothing else returns at once.
#ifndef LG_GGML_QUEUE_H
#define LG_GGML_QUEUE_H

#include "lanegen.h"

#include <pthread.h>
#include <stdbool.h>

// Above this, copying to the stage would take longer than a transfer of its own.
enum { LG_LARGEST_GATHERED = 256 << 10 };

typedef struct {
  lg_device *device;
  pthread_mutex_t lock;
  uint64_t given, finished; // batches of work, counted from the start

  uint8_t *stage;
  size_t stage_used;
  struct {
    lg_buffer buffer;
    uint64_t offset, size;
    uint64_t slack; // bytes after it that belong to no tensor
    size_t stage_offset;
  } waiting; // the writes that have not gone up, which lie side by side; none if `size` is 0
} lg_queue;

lg_status lg_queue_start(lg_queue *queue, lg_device *device);

// All other work on the device is given between these two.
void lg_queue_enter(lg_queue *queue);
void lg_queue_leave(lg_queue *queue);

// False if the write is too large to be gathered. Otherwise `data` is free on return, and the write precedes all later
// work. It may overwrite `slack` more bytes.
bool lg_queue_gather(lg_queue *queue, lg_buffer buffer, uint64_t offset, const void *data, size_t size, size_t slack);

// Waits for all the work so far.
void lg_queue_finish(lg_queue *queue);

#endif
