// Where a graph's time goes, launch by launch.
#include "graph.h"

#include <time.h>

// The host queues a batch while the stream is held, so that the GPU never waits for it between two marks. A driver's
// queue takes a batch without blocking.
enum { BATCH = 128, HOLD_US_A_LAUNCH = 25 };

static double now_us(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return 1e6 * (double)now.tv_sec + 1e-3 * (double)now.tv_nsec;
}

static lg_status time_on_the_host(lg_graph *graph) {
  lg_device *device = graph->context->device;
  LG_RT_TRY(device->driver->synchronize(device));
  for (size_t i = 0; i < graph->recording->count; i++) {
    double start = now_us();
    LG_RT_TRY(lg_rt_dispatch(device, device->native.stream, &graph->recording->launches[i]));
    LG_RT_TRY(device->driver->synchronize(device));
    graph->launches[i].microseconds = now_us() - start;
  }
  return LG_OK;
}

static lg_status time_batch(lg_graph *graph, size_t first, size_t count, void *const *marks) {
  lg_device *device = graph->context->device;
  const lg_rt_event_calls *events = device->driver->events;
  LG_RT_TRY(events->hold(device, (uint32_t)count * HOLD_US_A_LAUNCH));
  LG_RT_TRY(events->record(device, marks[0]));
  for (size_t i = 0; i < count; i++) {
    LG_RT_TRY(lg_rt_dispatch(device, device->native.stream, &graph->recording->launches[first + i]));
    LG_RT_TRY(events->record(device, marks[i + 1]));
  }
  LG_RT_TRY(device->driver->synchronize(device));
  for (size_t i = 0; i < count; i++)
    LG_RT_TRY(events->elapsed(device, marks[i], marks[i + 1], &graph->launches[first + i].microseconds));
  return LG_OK;
}

static lg_status time_on_the_gpu(lg_graph *graph) {
  lg_device *device = graph->context->device;
  void *marks[BATCH + 1] = {0};
  size_t count = graph->recording->count, made = 0;
  lg_status status = LG_OK;
  while (made <= BATCH && made <= count &&
         (status = device->driver->events->create(device, true, &marks[made])) == LG_OK)
    made++;
  for (size_t first = 0; status == LG_OK && first < count; first += BATCH)
    status = time_batch(graph, first, count - first < BATCH ? count - first : BATCH, marks);
  while (made)
    device->driver->events->destroy(device, marks[--made]);
  return status;
}

lg_status lg_graph_profile(lg_graph *graph) {
  LG_RT_NEED(graph);
  return lg_rt_graph_run_by(graph,
                            graph->context->device->driver->events->elapsed ? time_on_the_gpu : time_on_the_host);
}
