// Finds the plan for an op among one target's, and composes the SwiGLU pairs that have none.
#include "plan.h"

#include "library.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  int32_t op, type, second_type;
  const lg_file *file;
  lg_rt_plan *_Atomic plan; // NULL until it is needed
} entry;

struct lg_planner {
  const lg_library *library;
  const char *target;
  char *disabled; // LANEGEN_DISABLE, or NULL
  lg_rt_machine machine;
  size_t count;
  entry entries[]; // sorted
};

static int compare_entries(const void *left, const void *right) {
  const entry *a = left, *b = right;
  if (a->op != b->op)
    return a->op < b->op ? -1 : 1;
  if (a->type != b->type)
    return a->type < b->type ? -1 : 1;
  return (a->second_type > b->second_type) - (a->second_type < b->second_type);
}

lg_status lg_planner_create(const lg_library *library, const char *target, lg_planner **created) {
  *created = NULL;
  LG_RT_TRY(lg_rt_library_check(library));
  const lg_file *files = library->files;
  size_t count = 0;
  for (size_t i = 0; i < library->file_count; i++)
    count += files[i].op >= 0 && strcmp(files[i].target, target) == 0;
  if (!count)
    return lg_rt_fail(LG_WRONG_TARGET, "the library has no kernels for %s", target);
  lg_planner *planner = calloc(1, sizeof *planner + count * sizeof(entry));
  const char *disabled = getenv("LANEGEN_DISABLE");
  if (!planner || (disabled && !(planner->disabled = strdup(disabled)))) {
    free(planner);
    return lg_rt_out_of_memory();
  }
  planner->library = library;
  planner->machine.shared_bytes = UINT32_MAX;
  for (const lg_file *file = files; file < files + library->file_count; file++) {
    if (file->op < 0 || strcmp(file->target, target) != 0)
      continue;
    planner->entries[planner->count++] = (entry){file->op, file->type, file->second_type, file, NULL};
    planner->target = file->target;
  }
  qsort(planner->entries, count, sizeof(entry), compare_entries);
  *created = planner;
  return LG_OK;
}

void lg_planner_destroy(lg_planner *planner) {
  if (!planner)
    return;
  for (size_t i = 0; i < planner->count; i++)
    lg_rt_plan_free(planner->entries[i].plan);
  free(planner->disabled);
  free(planner);
}

const char *lg_planner_target(const lg_planner *planner) {
  return planner->target;
}
void lg_rt_planner_set_machine(lg_planner *planner, lg_rt_machine machine) {
  planner->machine = machine;
}

static bool is_disabled(const char *patterns, const lg_kernel *kernel) {
  while (patterns && *(patterns += strspn(patterns, ", "))) {
    size_t length = strcspn(patterns, ", ");
    char anywhere[NAME_MAX + 3];
    snprintf(anywhere, sizeof anywhere, "*%.*s*", length < NAME_MAX ? (int)length : NAME_MAX, patterns);
    if (fnmatch(anywhere, kernel->name, FNM_CASEFOLD) == 0 || fnmatch(anywhere, kernel->object, FNM_CASEFOLD) == 0)
      return true;
    patterns += length;
  }
  return false;
}

// Threads that race here each parse the plan, and all keep the first to be done.
static lg_status load(lg_planner *planner, entry *found, const lg_rt_plan **result) {
  lg_rt_plan *plan = atomic_load_explicit(&found->plan, memory_order_acquire), *first = NULL;
  if (!plan) {
    LG_RT_TRY(lg_rt_plan_load(planner->library, found->file, &plan));
    for (lg_rt_kernel *kernel = plan->kernels; kernel < plan->kernels + plan->kernel_count; kernel++) {
      if (is_disabled(planner->disabled, &kernel->kernel))
        kernel->ruled_out = "is turned off by LANEGEN_DISABLE";
      else if (kernel->kernel.shared_bytes > planner->machine.shared_bytes)
        kernel->ruled_out = "needs more shared memory than this GPU has";
    }
    if (!atomic_compare_exchange_strong(&found->plan, &first, plan)) {
      lg_rt_plan_free(plan);
      plan = first;
    }
  }
  *result = plan;
  return LG_OK;
}

static entry *find(lg_planner *planner, int32_t op, int32_t type, int32_t second_type) {
  entry key = {.op = op, .type = type, .second_type = second_type};
  return bsearch(&key, planner->entries, planner->count, sizeof key, compare_entries);
}

static lg_status get_plan(lg_planner *planner, lg_op_kind op, int32_t type, int32_t second_type,
                          const lg_rt_plan **plan) {
  entry *found = find(planner, (int32_t)op, type, second_type);
  if (found)
    return load(planner, found, plan);
  if (second_type >= 0)
    return lg_rt_fail(LG_UNSUPPORTED, "the library has no %s for ggml types %d and %d on %s", lg_op_name(op), type,
                      second_type, planner->target);
  return lg_rt_fail(LG_UNSUPPORTED, "the library has no %s for ggml type %d on %s", lg_op_name(op), type,
                    planner->target);
}

lg_status lg_planner_kernel(lg_planner *planner, const lg_file *file, size_t i, const lg_kernel **kernel) {
  const lg_rt_plan *plan = NULL;
  LG_RT_TRY(get_plan(planner, (lg_op_kind)file->op, file->type, file->second_type, &plan));
  *kernel = i < plan->kernel_count ? &plan->kernels[i].kernel : NULL;
  return LG_OK;
}

static lg_status schedule_whole(lg_planner *planner, lg_rt_call *call, lg_schedule *schedule) {
  const lg_op *op = call->op;
  const lg_tensor *weights = op->src[op->kind == LG_OP_FLASH_ATTN_EXT ? LG_SRC1 : LG_SRC0];
  const lg_rt_plan *plan = NULL;
  LG_RT_TRY(get_plan(planner, op->kind, weights->type, lg_op_has_second(op->kind) ? op->src[2]->type : -1, &plan));
  if (lg_rt_tensor_empty(op->dst))
    return LG_OK;
  LG_RT_TRY(lg_rt_call_measure(call, &plan->info.format, &plan->info.second));
  return lg_rt_plan_evaluate(plan, call, schedule);
}

// The up product goes to dst, and then the gate's multiplies it in place.
static lg_status schedule_composed(lg_planner *planner, lg_rt_call *call, lg_schedule *schedule) {
  const lg_op *op = call->op;
  lg_op_kind product = op->src[3] ? LG_OP_MUL_MAT_ID : LG_OP_MUL_MAT;
  const lg_rt_plan *gate = NULL, *up = NULL;
  LG_RT_TRY(get_plan(planner, product, op->src[0]->type, -1, &gate));
  LG_RT_TRY(get_plan(planner, product, op->src[2]->type, -1, &up));
  if (lg_rt_tensor_empty(op->dst))
    return LG_OK;
  LG_RT_TRY(lg_rt_call_measure(call, &gate->info.format, &up->info.format));
  const lg_rt_operand *operands = call->operands;
  lg_rt_call part = {op,
                     {operands[LG_SRC2], operands[LG_SRC1], operands[LG_SRC3], [LG_DST] = operands[LG_DST]},
                     LG_RT_EPILOGUE_NONE,
                     call->machine};
  LG_RT_TRY(lg_rt_plan_evaluate(up, &part, schedule));
  part.operands[LG_SRC0] = operands[LG_SRC0];
  part.operands[LG_ADDEND] = operands[LG_DST];
  part.epilogue = LG_RT_EPILOGUE_SWIGLU;
  schedule->composed = true;
  return lg_rt_plan_evaluate(gate, &part, schedule);
}

static lg_status schedule_checked(lg_planner *planner, lg_rt_call *call, lg_schedule *schedule) {
  const lg_op *op = call->op;
  if (op->kind != LG_OP_MUL_MAT_SWIGLU)
    return schedule_whole(planner, call, schedule);
  if (!find(planner, (int32_t)op->kind, op->src[0]->type, op->src[2]->type))
    return schedule_composed(planner, call, schedule);
  lg_status status = schedule_whole(planner, call, schedule);
  if (status != LG_UNSUPPORTED)
    return status;
  char reason[LG_RT_MESSAGE_SIZE];
  memcpy(reason, lg_status_message(), strlen(lg_status_message()) + 1);
  status = schedule_composed(planner, call, schedule);
  if (status == LG_UNSUPPORTED && strcmp(reason, lg_status_message()) != 0)
    return lg_rt_fail(status, "%s; and as two products: %s", reason, lg_status_message());
  return status;
}

lg_status lg_rt_planner_schedule(lg_planner *planner, const lg_op *op, lg_rt_call *call, lg_schedule *schedule) {
  schedule->choice = "";
  schedule->composed = false;
  schedule->workspace_bytes = 0;
  schedule->dispatch_count = 0;
  call->machine = &planner->machine;
  LG_RT_TRY(lg_rt_call_check(op, call));
  return schedule_checked(planner, call, schedule);
}

lg_status lg_planner_schedule(lg_planner *planner, const lg_op *op, lg_schedule *schedule) {
  lg_rt_call call;
  return lg_rt_planner_schedule(planner, op, &call, schedule);
}
