// A library's kernels on a device: loads each when it is first needed, and launches ops.
#include "device/device.h"
#include "library.h"

#include <stdlib.h>
#include <string.h>

typedef struct object {
  struct object *next;
  const char *stem;
  char *code;
  void *module;
} object;

struct lg_context {
  lg_device *device;
  const lg_library *library;
  lg_planner *planner;
  object *objects; // those loaded. The device's lock guards them, and each kernel's `function`
};

lg_status lg_context_create_for(lg_device *device, const lg_library *library, const char *target,
                                lg_context **created) {
  *created = NULL;
  if (!device->backend->fit(device, target))
    return lg_rt_fail(LG_WRONG_TARGET, "the kernels were built for %s, and the device (%s) is %s", target, device->name,
                      device->architecture);
  lg_planner *planner = NULL;
  LG_RT_TRY(lg_planner_create(library, target, &planner));
  lg_rt_planner_set_machine(planner, (lg_rt_machine){device->native.compute_units, device->shared_limit,
                                                     device->native.kind != LG_DEVICE_HRX});
  lg_context *context = malloc(sizeof *context);
  if (!context) {
    lg_planner_destroy(planner);
    return lg_rt_out_of_memory();
  }
  *context = (lg_context){device, library, planner, NULL};
  *created = context;
  return LG_OK;
}

lg_status lg_context_create(lg_device *device, const lg_library *library, lg_context **context) {
  LG_RT_NEED(context);
  *context = NULL;
  LG_RT_NEED(device);
  LG_RT_NEED(library);
  const char *target = NULL;
  LG_RT_TRY(lg_device_pick_target(device, library, &target));
  return lg_context_create_for(device, library, target, context);
}

void lg_context_destroy(lg_context *context) {
  if (!context)
    return;
  if (context->objects) {
    lg_rt_device_enter_idle(context->device);
    for (object *loaded = context->objects, *next; loaded; loaded = next) {
      next = loaded->next;
      context->device->backend->unload(context->device, loaded->module);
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
  for (const char *const *extension = device->backend->extensions; *extension; extension++) {
    const lg_file *file = lg_library_find(context->library, target, loading->stem, *extension);
    if (!file)
      continue;
    LG_RT_TRY(lg_rt_library_read(context->library, file, &loading->code));
    status = device->backend->load(device, loading->code, file->size, &loading->module);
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
  lg_status status = context->device->backend->find(context->device, found->module, &kernel->kernel, &handle);
  if (status != LG_OK)
    return lg_rt_fail(status, "%s in %s: %s", kernel->kernel.name, found->stem, lg_status_message());
  kernel->function = (lg_rt_function){found->module, handle};
  return LG_OK;
}

static lg_status run(lg_context *context, const lg_rt_call *call, const lg_schedule *schedule, lg_range workspace) {
  lg_device *device = context->device;
  const lg_dispatch *first = schedule->dispatches, *end = first + schedule->dispatch_count;
  // All are loaded before any is queued, so that a damaged library leaves dst as it was.
  for (const lg_dispatch *dispatch = first; dispatch < end; dispatch++) {
    lg_rt_kernel *kernel = (lg_rt_kernel *)dispatch->kernel;
    if (!kernel->function.module)
      LG_RT_TRY(load_kernel(context, kernel));
  }
  for (const lg_dispatch *dispatch = first; dispatch < end; dispatch++) {
    const lg_rt_kernel *kernel = (const lg_rt_kernel *)dispatch->kernel;
    lg_range ranges[LG_MAX_BINDINGS];
    for (uint32_t i = 0; i < kernel->kernel.binding_count; i++) {
      const lg_binding *binding = &dispatch->bindings[i];
      const lg_tensor *tensor = binding->operand == LG_WORKSPACE ? NULL : call->operands[binding->operand].tensor;
      ranges[i] = tensor ? (lg_range){tensor->buffer.handle, tensor->offset + binding->offset, binding->length}
                         : (lg_range){workspace.handle, workspace.offset + binding->offset, binding->length};
    }
    lg_status status = device->backend->dispatch(device, &kernel->kernel, kernel->function, dispatch->grid, ranges,
                                                 dispatch->constants);
    if (status != LG_OK)
      return lg_rt_fail(status, "%s: %s", kernel->kernel.name, lg_status_message());
  }
  return LG_OK;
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

lg_status lg_supports(lg_context *context, const lg_op *op) {
  uint64_t bytes;
  return lg_workspace_size(context, op, &bytes);
}

lg_status lg_launch(lg_context *context, const lg_op *op, lg_buffer workspace, uint64_t workspace_offset) {
  LG_RT_NEED(context);
  LG_RT_NEED(op);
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
  lg_status status = run(context, &call, &schedule, (lg_range){workspace.handle, workspace_offset, 0});
  lg_rt_device_leave(device);
  return status;
}
