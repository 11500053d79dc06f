// As in libhrx, a stream only records its commands until it is flushed. So a client that forgets to flush sees stale
// results here too.
#include "hrx/handles.h"

#include <stdlib.h>
#include <string.h>

enum { DEFAULT_STEP_LIMIT = 20 * 1000 * 1000 };

// A dispatch or, without an executable, a fill of its one buffer.
typedef struct command {
  struct command *next;
  hrx_executable_t executable;
  lg_launch launch;
  hrx_buffer_t buffers[LG_MAX_KERNEL_BINDINGS];
  size_t buffer_count, data_size;
  uint8_t data[]; // the constants, or the pattern
} command;

struct hrx_stream {
  atomic_int references;
  hrx_device_t device;
  command *first, **end;
};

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

hrx_status_t hrx_stream_create(hrx_device_t device, uint32_t flags, hrx_stream_t *stream) {
  LG_REQUIRE(device && stream && flags == 0);
  *stream = calloc(1, sizeof **stream);
  if (!*stream)
    return lg_hrx_out_of_memory();
  (*stream)->references = 1;
  (*stream)->device = device;
  (*stream)->end = &(*stream)->first;
  return NULL;
}

static hrx_status_t record(hrx_stream_t stream, hrx_executable_t executable, const lg_launch *launch,
                           const hrx_buffer_ref_t *buffers, size_t buffer_count, const void *data, size_t data_size) {
  for (size_t i = 0; i < buffer_count; i++) {
    hrx_status_t status = lg_check_range(buffers[i].buffer, buffers[i].offset, buffers[i].length);
    if (status)
      return status;
  }
  command *added = malloc(sizeof *added + data_size);
  if (!added)
    return lg_hrx_out_of_memory();
  *added = (command){.executable = executable, .launch = *launch, .buffer_count = buffer_count, .data_size = data_size};
  added->launch.constants = data_size ? memcpy(added->data, data, data_size) : NULL;
  hrx_executable_retain(executable);
  for (size_t i = 0; i < buffer_count; i++) {
    hrx_buffer_retain(added->buffers[i] = buffers[i].buffer);
    added->launch.bindings[i] = (lg_binding){&buffers[i].buffer->memory, buffers[i].offset, buffers[i].length};
  }
  pthread_mutex_lock(&lg_simulator_lock);
  *stream->end = added;
  stream->end = &added->next;
  pthread_mutex_unlock(&lg_simulator_lock);
  return NULL;
}

hrx_status_t hrx_stream_fill_buffer(hrx_stream_t stream, hrx_buffer_t buffer, size_t offset, size_t size,
                                    const void *pattern, size_t pattern_size) {
  LG_REQUIRE(stream && pattern && (pattern_size == 1 || pattern_size == 2 || pattern_size == 4));
  LG_REQUIRE(offset % pattern_size == 0 && size % pattern_size == 0);
  return record(stream, NULL, &(lg_launch){0}, &(hrx_buffer_ref_t){buffer, offset, size}, 1, pattern, pattern_size);
}

static hrx_status_t read_setting(const char *name, uint64_t *value) {
  const char *text = getenv(name);
  if (!text || !*text)
    return NULL;
  if (text[strspn(text, "0123456789")] != 0)
    return lg_hrx_error(HRX_STATUS_INVALID_ARGUMENT, "%s is \"%s\", which is not a whole number", name, text);
  *value = strtoull(text, NULL, 10);
  return NULL;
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
  lg_launch launch = {.program = &executable->programs[ordinal], .step_limit = DEFAULT_STEP_LIMIT};
  const lg_kernel *kernel = launch.program->kernel;
  if (constants_size != kernel->constant_bytes || binding_count != kernel->binding_count)
    return lg_hrx_error(HRX_STATUS_INVALID_ARGUMENT, "%s takes %u bindings and %u bytes of constants, not %zu and %zu",
                        kernel->name, kernel->binding_count, kernel->constant_bytes, binding_count, constants_size);
  hrx_status_t status = NULL;
  if ((status = set_geometry(&launch, config)) || (status = read_setting("LANEGEN_SIM_SEED", &launch.seed)) ||
      (status = read_setting("LANEGEN_SIM_STEPS", &launch.step_limit)))
    return status;
  if (!launch.grid[0] || !launch.grid[1] || !launch.grid[2])
    return NULL;
  return record(stream, executable, &launch, bindings, binding_count, constants, constants_size);
}

static void run_fill(const command *fill) {
  const lg_binding *range = &fill->launch.bindings[0];
  uint8_t *bytes = lg_touch_memory(range->memory, range->offset, range->length);
  for (size_t i = 0; i < range->length; i++)
    bytes[i] = fill->data[i & (fill->data_size - 1)];
}

static hrx_status_t run_dispatch(const command *dispatch) {
  lg_sim_dispatch counts = {0};
  for (size_t i = 0; i < dispatch->buffer_count && i < LG_SIM_MAX_BINDINGS; i++) {
    const lg_binding *binding = &dispatch->launch.bindings[i];
    counts.bindings[counts.binding_count++] =
        (lg_sim_binding){.buffer = dispatch->buffers[i], .offset = binding->offset, .length = binding->length};
  }
  char fault[LG_FAULT_SIZE];
  if (!lg_run_dispatch(&dispatch->launch, &counts, fault))
    return lg_hrx_error(HRX_STATUS_ABORTED, "%s", fault);
  if (dispatches_run++ < LG_SIM_MAX_DISPATCHES)
    records[dispatches_run - 1] = counts;
  return NULL;
}

static void discard_commands(hrx_stream_t stream) {
  for (command *done = stream->first; done; done = stream->first) {
    stream->first = done->next;
    for (size_t i = 0; i < done->buffer_count; i++)
      hrx_buffer_release(done->buffers[i]);
    hrx_executable_release(done->executable);
    free(done);
  }
  stream->end = &stream->first;
}

// The commands after a fault are dropped, and the stream can be used again.
hrx_status_t hrx_stream_flush(hrx_stream_t stream) {
  LG_REQUIRE(stream);
  hrx_status_t status = NULL;
  pthread_mutex_lock(&lg_simulator_lock);
  for (const command *next = stream->first; next && !status; next = next->next)
    if (next->executable)
      status = run_dispatch(next);
    else
      run_fill(next);
  discard_commands(stream);
  pthread_mutex_unlock(&lg_simulator_lock);
  return status;
}

hrx_status_t hrx_stream_wait(hrx_stream_t stream) {
  LG_REQUIRE(stream);
  return NULL;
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
    discard_commands(stream);
    free(stream);
  }
}
