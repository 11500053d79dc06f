// libhrx's queues, and the calls that take one where they once took a device.
#define LG_HRX_HAS_QUEUES
#include "hrx/handles.h"

// The first family only copies, so that a client has to choose.
static const uint32_t family_roles[LG_HRX_FAMILIES] = {HRX_QUEUE_ROLE_TRANSFER,
                                                       HRX_QUEUE_ROLE_DISPATCH | HRX_QUEUE_ROLE_TRANSFER};
enum { DISPATCHING_FAMILY = 1 };

size_t hrx_device_queue_family_count(hrx_device_t device) {
  return lg_hrx_is_device(device) ? LG_HRX_FAMILIES : 0;
}

hrx_status_t hrx_device_query_queue_family(hrx_device_t device, uint32_t family, hrx_queue_family_info_t *info) {
  LG_REQUIRE(lg_hrx_is_device(device) && family < LG_HRX_FAMILIES && info);
  *info = (hrx_queue_family_info_t){.provisioned_queue_count = 1, .roles = family_roles[family]};
  return NULL;
}

hrx_queue_t hrx_device_get_queue(hrx_device_t device, uint32_t family, uint32_t ordinal) {
  return lg_hrx_is_device(device) && family < LG_HRX_FAMILIES && ordinal == 0 ? &device->queues[family] : NULL;
}

hrx_queue_t hrx_stream_get_queue(hrx_stream_t stream) {
  return stream ? &stream->device->queues[DISPATCHING_FAMILY] : NULL;
}

// The real library would crash on a device. A device starts with its processor, which is no device.
static bool is_queue(hrx_queue_t queue) {
  return queue && lg_hrx_is_device(queue->device);
}

static bool dispatches(hrx_queue_t queue) {
  return is_queue(queue) && queue == &queue->device->queues[DISPATCHING_FAMILY];
}

hrx_status_t hrx_stream_create(hrx_queue_t queue, uint32_t flags, hrx_stream_t *stream) {
  LG_REQUIRE(dispatches(queue));
  return lg_hrx_create_stream(queue->device, flags, stream);
}

hrx_status_t hrx_synchronous_h2d(hrx_queue_t queue, const void *from, hrx_buffer_t to, size_t offset, size_t size) {
  LG_REQUIRE(is_queue(queue));
  return lg_hrx_write(queue->device, from, to, offset, size);
}

hrx_status_t hrx_synchronous_d2h(hrx_queue_t queue, hrx_buffer_t from, size_t offset, void *to, size_t size) {
  LG_REQUIRE(is_queue(queue));
  return lg_hrx_read(queue->device, from, offset, to, size);
}

hrx_status_t hrx_stream_copy_h2d(hrx_stream_t stream, const void *from, hrx_buffer_t to, size_t offset, size_t size) {
  LG_REQUIRE(stream && from);
  return lg_hrx_transfer(stream, LG_HRX_UPLOAD, (void *)from, (hrx_buffer_ref_t){to, offset, size});
}

hrx_status_t hrx_stream_copy_d2h(hrx_stream_t stream, hrx_buffer_t from, size_t offset, void *to, size_t size) {
  LG_REQUIRE(stream && to);
  return lg_hrx_transfer(stream, LG_HRX_DOWNLOAD, to, (hrx_buffer_ref_t){from, offset, size});
}

hrx_status_t hrx_graph_instantiate(hrx_graph_t graph, hrx_queue_t queue, uint32_t flags, hrx_graph_exec_t *executable) {
  LG_REQUIRE(dispatches(queue));
  return lg_hrx_instantiate(graph, flags, executable);
}
