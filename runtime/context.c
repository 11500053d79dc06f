// A library's kernels on a device: loads each when it is first needed, and launches ops.
#include "context.h"

#include "device/recording.h"
#include "library.h"

#include <stdlib.h>
#include <string.h>

enum { COUNTERS = 4096 }; // more than any GPU runs workgroups at once

typedef struct lg_rt_object {
  struct lg_rt_object *next;
  const char *stem;
  char *code;
  void *module;
} object;

lg_status lg_context_create_for(lg_device *device, const lg_library *library, const char *target,
                                lg_context **created) {
  *created = NULL;
  LG_RT_TRY(lg_rt_check_target(&device->info, target));
  lg_planner *planner = NULL;
  LG_RT_TRY(lg_planner_create(library, target, &planner));
  lg_rt_planner_set_machine(planner, (lg_rt_machine){device->info.compute_units, device->shared_limit,
                                                     device->driver->handles_are_addresses, COUNTERS});
  lg_context *context = malloc(sizeof *context);
  if (!context) {
    lg_planner_destroy(planner);
    return lg_rt_out_of_memory();
  }
  *context =
      (lg_context){.device = device, .library = library, .planner = planner, .graph_lock = PTHREAD_MUTEX_INITIALIZER};
  lg_status status = lg_buffer_allocate(device, COUNTERS * sizeof(uint32_t), &context->counters);
  if (status == LG_OK)
    status = lg_buffer_fill(device, context->counters, 0, 0, context->counters.size);
  if (status == LG_OK)
    *created = context;
  else
    lg_context_destroy(context);
  return status;
}

lg_status lg_context_create(lg_device *device, const lg_library *library, lg_context **context) {
  LG_RT_NEED(context);
  *context = NULL;
  LG_RT_NEED(device);
  LG_RT_NEED(library);
  const char *target = NULL;
  LG_RT_TRY(lg_library_target(library, &device->info, &target));
  return lg_context_create_for(device, library, target, context);
}

void lg_context_destroy(lg_context *context) {
  if (!context)
    return;
  lg_buffer_free(context->device, context->scratch);
  lg_buffer_free(context->device, context->counters);
  if (context->objects) {
    lg_rt_device_enter_idle(context->device);
    for (object *loaded = context->objects, *next; loaded; loaded = next) {
      next = loaded->next;
      context->device->driver->unload(context->device, loaded->module);
      free(loaded->code);
      free(loaded);
    }
    lg_rt_device_leave(context->device);
  }
  lg_planner_destroy(context->planner);
  free(context);
}

lg_planner *lg_context_planner(lg_context *context) {
  return context->planner;
}

// The driver may refuse a cubin, which suits fewer GPUs and drivers than the PTX beside it does.
static lg_status load_object(lg_context *context, object *loading) {
  lg_device *device = context->device;
  const char *target = lg_planner_target(context->planner);
  lg_status status = LG_OK;
  for (const char *const *extension = device->driver->extensions; *extension; extension++) {
    const lg_file *file = lg_library_find(context->library, target, loading->stem, *extension);
    if (!file)
      continue;
    LG_RT_TRY(lg_rt_library_read(context->library, file, &loading->code));
    status = device->driver->load(device, loading->code, file->size, &loading->module);
    if (status == LG_OK)
      return LG_OK;
    free(loading->code);
    lg_rt_fail(status, "%s/%s: %s", target, file->name, lg_status_message());
  }
  return status != LG_OK ? status
                         : lg_rt_fail(LG_BAD_LIBRARY, "the library has no code object %s/%s", target, loading->stem);
}

static lg_status load_kernel(lg_context *context, lg_rt_kernel *kernel) {
  object *found = context->objects;
  while (found && strcmp(found->stem, kernel->kernel.object) != 0)
    found = found->next;
  if (!found) {
    if (!(found = malloc(sizeof *found)))
      return lg_rt_out_of_memory();
    *found = (object){.next = context->objects, .stem = kernel->kernel.object};
    lg_status status = load_object(context, found);
    if (status != LG_OK) {
      free(found);
      return status;
    }
    context->objects = found;
  }
  void *handle = NULL;
  lg_status status = context->device->driver->find(context->device, found->module, &kernel->kernel, &handle);
  if (status != LG_OK)
    return lg_rt_fail(status, "%s in %s: %s", kernel->kernel.name, found->stem, lg_status_message());
  kernel->function = (lg_rt_function){found->module, handle};
  return LG_OK;
}

static lg_status bind(lg_context *context, const lg_rt_call *call, const lg_dispatch *dispatch, lg_range workspace,
                      lg_rt_launch *launch) {
  lg_rt_kernel *kernel = (lg_rt_kernel *)dispatch->kernel;
  if (!kernel->function.module)
    LG_RT_TRY(load_kernel(context, kernel));
  launch->kernel = dispatch->kernel;
  launch->function = kernel->function;
  memcpy(launch->grid, dispatch->grid, sizeof launch->grid);
  memcpy(launch->constants, dispatch->constants, kernel->kernel.constant_count * sizeof *launch->constants);
  for (uint32_t i = 0; i < kernel->kernel.binding_count; i++) {
    const lg_binding *binding = &dispatch->bindings[i];
    lg_range start = binding->operand == LG_COUNTERS ? (lg_range){context->counters.handle, 0, 0} : workspace;
    if (binding->operand <= LG_DST) {
      const lg_tensor *tensor = call->operands[binding->operand].tensor;
      start = (lg_range){tensor->buffer.handle, tensor->offset, 0};
    }
    launch->bindings[i] = (lg_range){start.handle, start.offset + binding->offset, binding->length};
  }
  return LG_OK;
}

// All kernels are loaded before any is queued, so that a damaged library leaves dst as it was.
static lg_status run(lg_context *context, const lg_rt_call *call, const lg_schedule *schedule, lg_range workspace,
                     lg_recording *recording) {
  lg_rt_launch launches[LG_MAX_DISPATCHES];
  size_t count = schedule->dispatch_count;
  for (size_t i = 0; i < count; i++)
    LG_RT_TRY(bind(context, call, &schedule->dispatches[i], workspace, &launches[i]));
  return recording ? lg_rt_recording_append(recording, launches, count)
                   : lg_rt_dispatch_all(context->device, context->device->native.stream, launches, count);
}

lg_status lg_workspace_size(lg_context *context, const lg_op *op, uint64_t *bytes) {
  LG_RT_NEED(bytes);
  *bytes = 0;
  LG_RT_NEED(context);
  LG_RT_NEED(op);
  lg_schedule schedule;
  LG_RT_TRY(lg_planner_schedule(context->planner, op, &schedule));
  *bytes = schedule.workspace_bytes;
  return LG_OK;
}

lg_status lg_op_find(lg_context *context, const char *name, lg_op_kind *kind) {
  LG_RT_NEED(context);
  LG_RT_NEED(name);
  LG_RT_NEED(kind);
  const lg_signature *found = lg_signature_named(lg_planner_signatures(context->planner), name);
  if (!found)
    return lg_rt_fail(LG_UNSUPPORTED, "the library knows no op '%.63s'", name);
  *kind = found->kind;
  return LG_OK;
}

lg_status lg_supports(lg_context *context, const lg_op *op) {
  uint64_t bytes;
  return lg_workspace_size(context, op, &bytes);
}

static lg_status launch_or_record(lg_context *context, const lg_op *op, lg_buffer workspace, uint64_t workspace_offset,
                                  lg_recording *recording) {
  lg_rt_call call;
  lg_schedule schedule;
  LG_RT_TRY(lg_rt_planner_schedule(context->planner, op, &call, &schedule));
  if (!schedule.dispatch_count)
    return LG_OK;
  for (lg_operand i = 0; i <= LG_DST; i++)
    if (call.operands[i].tensor && !call.operands[i].span.placed)
      return lg_rt_fail(LG_INVALID, "%s has no buffer", lg_rt_operand_names[i]);
  lg_device *device = context->device;
  if (schedule.workspace_bytes)
    LG_RT_TRY(lg_rt_call_check_workspace(&call, workspace, workspace_offset, schedule.workspace_bytes));
  LG_RT_TRY(lg_rt_device_enter(device));
  const lg_range scratch = {workspace.handle, workspace_offset, 0};
  return lg_rt_device_leave_with(device, run(context, &call, &schedule, scratch, recording));
}

lg_status lg_launch(lg_context *context, const lg_op *op, lg_buffer workspace, uint64_t workspace_offset) {
  LG_RT_NEED(context);
  LG_RT_NEED(op);
  return launch_or_record(context, op, workspace, workspace_offset, NULL);
}

lg_status lg_recording_add(lg_recording *recording, lg_context *context, const lg_op *op, lg_buffer workspace,
                           uint64_t workspace_offset) {
  LG_RT_NEED(recording);
  LG_RT_NEED(context);
  LG_RT_NEED(op);
  if (recording->device != context->device)
    return lg_rt_fail(LG_INVALID, "the recording and the context are of different devices");
  return launch_or_record(context, op, workspace, workspace_offset, recording);
}
