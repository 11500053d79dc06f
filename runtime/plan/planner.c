// Finds the plan for an op among one target's, or composes it of the other ops that its signature offers.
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
  char *disabled;         // LANEGEN_DISABLE, or NULL
  char *disabled_fusions; // LANEGEN_DISABLE_FUSION, or NULL
  lg_signatures *signatures;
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
  const char *disabled = getenv("LANEGEN_DISABLE"), *fusions = getenv("LANEGEN_DISABLE_FUSION");
  if (!planner || (disabled && !(planner->disabled = strdup(disabled))) ||
      (fusions && !(planner->disabled_fusions = strdup(fusions)))) {
    lg_planner_destroy(planner);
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
  lg_status status = lg_signatures_load(library, target, &planner->signatures);
  if (status == LG_OK)
    *created = planner;
  else
    lg_planner_destroy(planner);
  return status;
}

void lg_planner_destroy(lg_planner *planner) {
  if (!planner)
    return;
  for (size_t i = 0; i < planner->count; i++)
    lg_rt_plan_free(planner->entries[i].plan);
  lg_signatures_free(planner->signatures);
  free(planner->disabled);
  free(planner->disabled_fusions);
  free(planner);
}

const char *lg_planner_target(const lg_planner *planner) {
  return planner->target;
}

const lg_signatures *lg_planner_signatures(const lg_planner *planner) {
  return planner->signatures;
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

static bool lists(const char *list, const char *word, size_t length) {
  for (size_t own; *(list += strspn(list, ", ")); list += own)
    if ((own = strcspn(list, ", ")) == length && strncmp(list, word, length) == 0)
      return true;
  return false;
}

bool lg_rt_planner_may_fuse(const lg_planner *planner, const lg_signature *op, const char *names) {
  const char *off = planner->disabled_fusions ? planner->disabled_fusions : "";
  for (size_t length; *(off += strspn(off, ", ")); off += length)
    if (length = strcspn(off, ", "), lists("all", off, length) || lists(names, off, length))
      return false;
  for (const lg_rt_statement *rule = op->rules; rule->opcode != LG_RT_END; rule++)
    if (rule->opcode == LG_RT_PART)
      return true;
  for (size_t i = 0; i < planner->count; i++)
    if (planner->entries[i].op == (int32_t)op->kind)
      return true;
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

static entry *find_for(lg_planner *planner, const lg_rt_call *call) {
  return find(planner, (int32_t)call->signature->kind, lg_rt_call_format_type(call, LG_FIRST_FORMAT),
              lg_rt_call_format_type(call, LG_SECOND_FORMAT));
}

static lg_status report_no_plan(const lg_planner *planner, const lg_rt_call *call) {
  const char *name = call->signature->name;
  int32_t type = lg_rt_call_format_type(call, LG_FIRST_FORMAT), second = lg_rt_call_format_type(call, LG_SECOND_FORMAT);
  if (second >= 0)
    return lg_rt_fail(LG_UNSUPPORTED, "the library has no %s for ggml types %d and %d on %s", name, type, second,
                      planner->target);
  if (type >= 0)
    return lg_rt_fail(LG_UNSUPPORTED, "the library has no %s for ggml type %d on %s", name, type, planner->target);
  return lg_rt_fail(LG_UNSUPPORTED, "the library has no %s on %s", name, planner->target);
}

lg_status lg_planner_kernel(lg_planner *planner, const lg_file *file, size_t i, const lg_kernel **kernel) {
  const lg_rt_plan *plan = NULL;
  entry *found = find(planner, file->op, file->type, file->second_type);
  if (!found)
    return lg_rt_fail(LG_INVALID, "%s is no plan for %s", file->name, planner->target);
  LG_RT_TRY(load(planner, found, &plan));
  *kernel = i < plan->kernel_count ? &plan->kernels[i].kernel : NULL;
  return LG_OK;
}

static lg_status schedule_whole(lg_planner *planner, lg_rt_call *call, lg_schedule *schedule) {
  entry *found = find_for(planner, call);
  if (!found)
    return report_no_plan(planner, call);
  const lg_rt_plan *plan = NULL;
  LG_RT_TRY(load(planner, found, &plan));
  if (lg_rt_tensor_empty(call->operands[LG_DST].tensor))
    return LG_OK;
  LG_RT_TRY(lg_rt_call_measure(call, &plan->info));
  return lg_rt_plan_evaluate(plan, call, schedule);
}

static lg_status schedule_part(lg_planner *planner, lg_rt_call *whole, const lg_rt_statement *statement,
                               lg_schedule *schedule) {
  lg_rt_call part = {.op = whole->op,
                     .signatures = whole->signatures,
                     .signature = lg_signature_of(whole->signatures, (lg_op_kind)statement->index),
                     .machine = whole->machine,
                     .epilogue = statement->terms[1].literal};
  for (lg_operand i = 0; i <= LG_DST; i++)
    if (statement->origins[i] >= 0)
      part.operands[i] = whole->operands[statement->origins[i]];
  LG_RT_TRY(schedule_whole(planner, &part, schedule));
  for (lg_operand i = 0; i <= LG_DST; i++)
    if (statement->origins[i] >= 0)
      whole->operands[statement->origins[i]] = part.operands[i];
  return LG_OK;
}

static lg_status schedule_composed(lg_planner *planner, lg_rt_call *call, lg_schedule *schedule) {
  schedule->composed = true;
  for (int i = 0; i < LG_RT_MAX_PARTS && call->parts[i]; i++)
    LG_RT_TRY(schedule_part(planner, call, call->parts[i], schedule));
  return LG_OK;
}

static lg_status schedule_checked(lg_planner *planner, lg_rt_call *call, lg_schedule *schedule) {
  if (!call->parts[0])
    return schedule_whole(planner, call, schedule);
  if (!find_for(planner, call))
    return schedule_composed(planner, call, schedule);
  lg_status status = schedule_whole(planner, call, schedule);
  if (status != LG_UNSUPPORTED)
    return status;
  char reason[LG_RT_MESSAGE_SIZE];
  memcpy(reason, lg_status_message(), strlen(lg_status_message()) + 1);
  status = schedule_composed(planner, call, schedule);
  if (status == LG_UNSUPPORTED && strcmp(reason, lg_status_message()) != 0)
    return lg_rt_fail(status, "%s; and in parts: %s", reason, lg_status_message());
  return status;
}

lg_status lg_rt_planner_schedule(lg_planner *planner, const lg_op *op, lg_rt_call *call, lg_schedule *schedule) {
  schedule->choice = "";
  schedule->composed = false;
  schedule->workspace_bytes = 0;
  schedule->dispatch_count = 0;
  *call = (lg_rt_call){.op = op, .signatures = planner->signatures, .machine = &planner->machine};
  LG_RT_TRY(lg_rt_call_check(call));
  return schedule_checked(planner, call, schedule);
}

lg_status lg_planner_schedule(lg_planner *planner, const lg_op *op, lg_schedule *schedule) {
  lg_rt_call call;
  return lg_rt_planner_schedule(planner, op, &call, schedule);
}

lg_status lg_rt_planner_admit(lg_planner *planner, const lg_op *op, lg_rt_call *call) {
  *call = (lg_rt_call){.op = op, .signatures = planner->signatures, .machine = &planner->machine};
  LG_RT_TRY(lg_rt_call_check(call));
  const lg_rt_plan *plan = &(lg_rt_plan){.info = {.format.type = -1, .second.type = -1}};
  if (lg_rt_call_format_type(call, LG_FIRST_FORMAT) >= 0 || lg_rt_call_format_type(call, LG_SECOND_FORMAT) >= 0) {
    entry *found = find_for(planner, call);
    lg_schedule schedule;
    if (!found) // only its parts' plans can say how large a block is
      return lg_rt_planner_schedule(planner, op, call, &schedule);
    LG_RT_TRY(load(planner, found, &plan));
  }
  return lg_rt_tensor_empty(op->dst) ? LG_OK : lg_rt_call_measure(call, &plan->info);
}

lg_status lg_planner_admit(lg_planner *planner, const lg_op *op) {
  lg_rt_call call;
  return lg_rt_planner_admit(planner, op, &call);
}
