// As in libhrx, a stream only records its commands until it is flushed. So a client that forgets to flush sees stale
// results here too.
#include "hrx/handles.h"

#include <stdlib.h>
#include <string.h>

typedef struct lg_hrx_command {
  struct lg_hrx_command *next;
  lg_hrx_command_kind kind;
  hrx_executable_t executable; // of a dispatch
  void *host;                  // of an upload or a download
  lg_launch launch;            // its bindings serve every kind; a copy's source is first
  hrx_buffer_t buffers[LG_MAX_KERNEL_BINDINGS];
  size_t buffer_count, data_size;
  uint8_t data[]; // the constants, or the pattern
} command;

static lg_sim_dispatch records[LG_SIM_MAX_DISPATCHES];
static size_t dispatches_run;

__attribute__((visibility("default"))) size_t lg_sim_take_counts(lg_sim_dispatch *dispatches, size_t capacity,
                                                                 size_t record_size) {
  pthread_mutex_lock(&lg_simulator_lock);
  size_t count = dispatches_run;
  for (size_t i = 0; i < count && i < capacity && i < LG_SIM_MAX_DISPATCHES; i++) {
    char *record = (char *)dispatches + i * record_size;
    memset(record, 0, record_size);
    memcpy(record, &records[i], record_size < sizeof *records ? record_size : sizeof *records);
  }
  dispatches_run = 0;
  pthread_mutex_unlock(&lg_simulator_lock);
  return count;
}

hrx_status_t lg_hrx_create_stream(hrx_device_t device, uint32_t flags, hrx_stream_t *stream) {
  LG_REQUIRE(lg_hrx_is_device(device) && stream && flags == 0);
  *stream = calloc(1, sizeof **stream);
  if (!*stream)
    return lg_hrx_out_of_memory();
  (*stream)->references = 1;
  (*stream)->device = device;
  (*stream)->end = &(*stream)->first;
  return NULL;
}

// Queues a copy of the command, which keeps what it uses alive.
static hrx_status_t append(hrx_stream_t stream, const command *model, const void *data) {
  command *added = malloc(sizeof *added + model->data_size);
  if (!added)
    return lg_hrx_out_of_memory();
  *added = *model;
  added->next = NULL;
  added->launch.constants = model->data_size ? memcpy(added->data, data, model->data_size) : NULL;
  hrx_executable_retain(added->executable);
  for (size_t i = 0; i < added->buffer_count; i++)
    hrx_buffer_retain(added->buffers[i]);
  pthread_mutex_lock(&lg_simulator_lock);
  *stream->end = added;
  stream->end = &added->next;
  pthread_mutex_unlock(&lg_simulator_lock);
  return NULL;
}

static hrx_status_t record(hrx_stream_t stream, command *model, const hrx_buffer_ref_t *buffers, const void *data) {
  for (size_t i = 0; i < model->buffer_count; i++) {
    hrx_status_t status = lg_check_range(buffers[i].buffer, buffers[i].offset, buffers[i].length);
    if (status)
      return status;
    if (buffers[i].buffer->device_index != stream->device->index)
      return lg_hrx_error(HRX_STATUS_INVALID_ARGUMENT, "a buffer belongs to another device");
    model->buffers[i] = buffers[i].buffer;
    model->launch.bindings[i] = (lg_binding){&buffers[i].buffer->memory, buffers[i].offset, buffers[i].length};
  }
  return append(stream, model, data);
}

hrx_status_t lg_hrx_repeat_commands(hrx_stream_t stream, hrx_stream_t kept) {
  hrx_status_t status = NULL;
  for (const command *next = kept->first; next && !status; next = next->next)
    status = append(stream, next, next->data);
  stream->submitted = true;
  return status;
}

// The host's memory is touched as late as the real library might, so a client that reuses it early is found out.
hrx_status_t lg_hrx_transfer(hrx_stream_t stream, lg_hrx_command_kind kind, void *host, hrx_buffer_ref_t range) {
  stream->submitted = true;
  return record(stream, &(command){.kind = kind, .host = host, .buffer_count = 1}, &range, NULL);
}

hrx_status_t hrx_stream_copy_buffer(hrx_stream_t stream, hrx_buffer_t from, size_t from_offset, hrx_buffer_t to,
                                    size_t to_offset, size_t size) {
  LG_REQUIRE(stream && (from != to || from_offset + size <= to_offset || to_offset + size <= from_offset));
  const hrx_buffer_ref_t ranges[] = {{from, from_offset, size}, {to, to_offset, size}};
  return record(stream, &(command){.kind = LG_HRX_COPY, .buffer_count = 2}, ranges, NULL);
}

hrx_status_t hrx_stream_fill_buffer(hrx_stream_t stream, hrx_buffer_t buffer, size_t offset, size_t size,
                                    const void *pattern, size_t pattern_size) {
  LG_REQUIRE(stream && pattern && (pattern_size == 1 || pattern_size == 2 || pattern_size == 4));
  LG_REQUIRE(offset % pattern_size == 0 && size % pattern_size == 0);
  return record(stream, &(command){.kind = LG_HRX_FILL, .buffer_count = 1, .data_size = pattern_size},
                &(hrx_buffer_ref_t){buffer, offset, size}, pattern);
}

static hrx_status_t set_geometry(lg_launch *launch, const hrx_dispatch_config_t *config) {
  const lg_kernel *kernel = launch->program->kernel;
  const uint32_t *asked = config->workgroup_size;
  const uint32_t *declared = kernel->workgroup_size;
  bool uses_own_size = (asked[0] | asked[1] | asked[2]) == 0;
  double items = 1;
  for (int axis = 0; axis < 3; axis++) {
    uint32_t own = declared[axis] ? declared[axis] : 1;
    uint32_t size = launch->workgroup_size[axis] = uses_own_size ? own : asked[axis];
    launch->grid[axis] = config->workgroup_count[axis];
    items *= size;
    if (size == 0 || (declared[axis] && size != own))
      return lg_hrx_error(HRX_STATUS_INVALID_ARGUMENT, "%s cannot run with a workgroup size of %u on axis %d",
                          kernel->name, size, axis);
    if ((uint64_t)launch->grid[axis] * size > UINT32_MAX)
      return lg_hrx_error(HRX_STATUS_OUT_OF_RANGE, "the grid of %s passes 32 bits on axis %d", kernel->name, axis);
  }
  if (items > kernel->max_workgroup_size)
    return lg_hrx_error(HRX_STATUS_OUT_OF_RANGE, "%s takes at most %u work-items a workgroup", kernel->name,
                        kernel->max_workgroup_size);
  if ((double)launch->grid[0] * launch->grid[1] * launch->grid[2] > UINT32_MAX)
    return lg_hrx_error(HRX_STATUS_OUT_OF_RANGE, "the simulator runs under 2^32 workgroups of %s", kernel->name);
  return NULL;
}

hrx_status_t hrx_stream_dispatch(hrx_stream_t stream, hrx_executable_t executable, uint32_t ordinal,
                                 const hrx_dispatch_config_t *config, const void *constants, size_t constants_size,
                                 const hrx_buffer_ref_t *bindings, size_t binding_count, uint32_t flags) {
  LG_REQUIRE(stream && executable && config && flags == 0 && ordinal < executable->object.kernel_count);
  LG_REQUIRE((constants || constants_size == 0) && (bindings || binding_count == 0));
  LG_REQUIRE(executable->processor == stream->device->processor);
  lg_launch launch = {.program = &executable->programs[ordinal], .step_limit = LG_DEFAULT_STEP_LIMIT};
  const lg_kernel *kernel = launch.program->kernel;
  if (constants_size != kernel->constant_bytes || binding_count != kernel->binding_count)
    return lg_hrx_error(HRX_STATUS_INVALID_ARGUMENT, "%s takes %u bindings and %u bytes of constants, not %zu and %zu",
                        kernel->name, kernel->binding_count, kernel->constant_bytes, binding_count, constants_size);
  hrx_status_t status = NULL;
  if ((status = set_geometry(&launch, config)) || (status = lg_hrx_read_setting("LANEGEN_SIM_SEED", &launch.seed)) ||
      (status = lg_hrx_read_setting("LANEGEN_SIM_STEPS", &launch.step_limit)))
    return status;
  if (!launch.grid[0] || !launch.grid[1] || !launch.grid[2])
    return NULL;
  command dispatch = {.kind = LG_HRX_DISPATCH,
                      .executable = executable,
                      .launch = launch,
                      .buffer_count = binding_count,
                      .data_size = constants_size};
  return record(stream, &dispatch, bindings, constants);
}

static uint8_t *touch(const lg_binding *range) {
  return lg_touch_memory(range->memory, range->offset, range->length);
}

static void run_transfer(const command *transfer) {
  const lg_binding *ranges = transfer->launch.bindings;
  uint8_t *bytes = touch(&ranges[0]);
  size_t size = ranges[0].length;
  if (transfer->kind == LG_HRX_UPLOAD)
    memcpy(bytes, transfer->host, size);
  else if (transfer->kind != LG_HRX_FILL)
    memcpy(transfer->kind == LG_HRX_COPY ? touch(&ranges[1]) : transfer->host, bytes, size);
  else
    for (size_t i = 0; i < size; i++)
      bytes[i] = transfer->data[i & (transfer->data_size - 1)];
}

static void run_dispatch(const command *dispatch, char device_fault[LG_FAULT_SIZE]) {
  lg_sim_dispatch counts = {0};
  for (size_t i = 0; i < dispatch->buffer_count && i < LG_SIM_MAX_BINDINGS; i++) {
    const lg_binding *binding = &dispatch->launch.bindings[i];
    counts.bindings[counts.binding_count++] =
        (lg_sim_binding){.buffer = dispatch->buffers[i], .offset = binding->offset, .length = binding->length};
  }
  char fault[LG_FAULT_SIZE];
  if (!lg_run_dispatch(&dispatch->launch, &counts, fault))
    memcpy(device_fault, fault, sizeof fault);
  else if (dispatches_run++ < LG_SIM_MAX_DISPATCHES)
    records[dispatches_run - 1] = counts;
}

void lg_hrx_discard_commands(hrx_stream_t stream) {
  for (command *done = stream->first; done; done = stream->first) {
    stream->first = done->next;
    for (size_t i = 0; i < done->buffer_count; i++)
      hrx_buffer_release(done->buffers[i]);
    hrx_executable_release(done->executable);
    free(done);
  }
  stream->end = &stream->first;
}

// After a fault the device runs nothing more, on any stream.
hrx_status_t hrx_stream_flush(hrx_stream_t stream) {
  LG_REQUIRE(stream);
  hrx_device_t device = stream->device;
  pthread_mutex_lock(&lg_simulator_lock);
  for (const command *next = stream->first; next && !device->fault[0]; next = next->next)
    if (next->kind == LG_HRX_DISPATCH)
      run_dispatch(next, device->fault);
    else
      run_transfer(next);
  lg_hrx_discard_commands(stream);
  stream->submitted = false;
  hrx_status_t status = lg_hrx_earlier_fault(device);
  pthread_mutex_unlock(&lg_simulator_lock);
  return status;
}

hrx_status_t hrx_stream_wait(hrx_stream_t stream) {
  LG_REQUIRE(stream);
  return stream->submitted ? hrx_stream_flush(stream) : NULL;
}

hrx_status_t hrx_stream_synchronize(hrx_stream_t stream) {
  return hrx_stream_flush(stream);
}

void hrx_stream_retain(hrx_stream_t stream) {
  if (stream)
    stream->references++;
}

void hrx_stream_release(hrx_stream_t stream) {
  if (stream && --stream->references == 0) {
    if (stream->first) // as in libhrx, its pending work still runs
      hrx_status_ignore(hrx_stream_flush(stream));
    free(stream);
  }
}
