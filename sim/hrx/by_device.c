// The calls that took a device, before libhrx had queues.
#include "hrx/handles.h"

hrx_status_t hrx_stream_create(hrx_device_t device, uint32_t flags, hrx_stream_t *stream) {
  return lg_hrx_create_stream(device, flags, stream);
}

hrx_status_t hrx_synchronous_h2d(hrx_device_t device, const void *from, hrx_buffer_t to, size_t offset, size_t size) {
  return lg_hrx_write(device, from, to, offset, size);
}

hrx_status_t hrx_synchronous_d2h(hrx_device_t device, hrx_buffer_t from, size_t offset, void *to, size_t size) {
  return lg_hrx_read(device, from, offset, to, size);
}

hrx_status_t hrx_graph_instantiate(hrx_graph_t graph, uint32_t flags, hrx_graph_exec_t *executable) {
  return lg_hrx_instantiate(graph, flags, executable);
}
