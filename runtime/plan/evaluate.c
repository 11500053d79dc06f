// Runs a plan on an op's shapes. This is on the path of every launch: it allocates nothing.
#include "plan.h"

#include "arithmetic.h"

#include <inttypes.h>

// Both vendors have GPUs that keep a workgroup's y and z in 16 bits each.
enum { MAX_GRID_YZ = 65535 };

static lg_status set_grid(const lg_rt_plan *plan, lg_dispatch *dispatch, int64_t x, int64_t y, int64_t z) {
  // AMD's dispatch packet counts work-items in 32 bits.
  int64_t most_x = plan->info.isa == LG_ISA_AMDGPU ? UINT32_MAX / dispatch->kernel->workgroup_size : INT32_MAX;
  if ((x | y | z) < 0 || x > most_x || y > MAX_GRID_YZ || z > MAX_GRID_YZ)
    return lg_rt_fail(LG_UNSUPPORTED, "too large: %s would need %" PRId64 " x %" PRId64 " x %" PRId64 " workgroups",
                      dispatch->kernel->name, x, y, z);
  dispatch->grid[0] = (uint32_t)x;
  dispatch->grid[1] = (uint32_t)y;
  dispatch->grid[2] = (uint32_t)z;
  return LG_OK;
}

// Gives each binding its length, and its place in the caller's op.
static lg_status finish_bindings(const lg_rt_call *call, uint64_t workspace, lg_dispatch *dispatch) {
  for (uint32_t i = 0; i < dispatch->kernel->binding_count; i++) {
    lg_binding *binding = &dispatch->bindings[i];
    uint64_t size = binding->operand == LG_COUNTERS ? call->machine->counters * sizeof(uint32_t) : workspace;
    if (binding->operand <= LG_DST) {
      size = call->operands[binding->operand].span.size;
      binding->operand = call->operands[binding->operand].origin;
    }
    if (size && binding->offset > size)
      return lg_rt_fail(LG_BAD_LIBRARY, "the plan points %s past the end of %s", dispatch->kernel->name,
                        lg_rt_operand_names[binding->operand]);
    if (binding->offset < size)
      binding->length = size - binding->offset;
    else // HRX takes no null or empty binding
      *binding = (lg_binding){LG_DST, 0, call->operands[LG_DST].span.size, true};
  }
  return LG_OK;
}

static lg_status choose(const lg_rt_plan *plan, int64_t *slots, lg_rt_answer *answer, lg_dispatch *dispatches) {
  const lg_rt_statement *choice = NULL, *next = plan->statements;
  const lg_rt_kernel *kernel = NULL;
  const char *reason = "";
  size_t count = 0;
  uint64_t workspace = 0;
  lg_binding *binding = NULL; // the dispatch's next arguments; NULL while it is being skipped
  uint32_t *constant = NULL;
  for (;;) {
    const lg_rt_statement *statement = next++;
    const lg_rt_term *terms = statement->terms;
    int64_t a = lg_rt_term_value(slots, terms[0]);
    int64_t b = lg_rt_term_value(slots, terms[1]);
    int64_t c = lg_rt_term_value(slots, terms[2]);
    switch (statement->opcode) {
    default:
      if (!lg_rt_compute(statement->opcode, a, b, c, &slots[statement->index]))
        return lg_rt_fail(LG_UNSUPPORTED, "too large: its sizes overflow 64 bits");
      continue;
    case LG_RT_REQUIRE:
      if (!a)
        return lg_rt_fail(LG_UNSUPPORTED, "%s", statement->text);
      continue;
    case LG_RT_WORKSPACE:
      if (a < 0)
        return lg_rt_fail(LG_BAD_LIBRARY, "the plan asks for a negative workspace");
      workspace = (uint64_t)a;
      continue;
    case LG_RT_GRID:
      binding = NULL;
      constant = NULL;
      if (a && b && c) {
        lg_dispatch *dispatch = &dispatches[count++];
        dispatch->kernel = &kernel->kernel;
        binding = dispatch->bindings;
        constant = dispatch->constants;
        LG_RT_TRY(set_grid(plan, dispatch, a, b, c));
      }
      continue;
    case LG_RT_BUFFER:
      if (binding)
        *binding++ = (lg_binding){.operand = (lg_operand)statement->index, .offset = (uint64_t)a};
      continue;
    case LG_RT_CONSTANT:
      if (constant && (a < INT32_MIN || a > UINT32_MAX))
        return lg_rt_fail(LG_UNSUPPORTED, "too large: %s would need %" PRId64 " in 32 bits", kernel->kernel.name, a);
      if (constant)
        *constant++ = (uint32_t)a;
      continue;
    case LG_RT_DISPATCH:
      kernel = &plan->kernels[statement->index];
      if (!kernel->ruled_out)
        continue;
      reason = NULL;
      break;
    case LG_RT_WHEN:
      if (a)
        continue;
      reason = statement->text;
      break;
    case LG_RT_CHOICE:
    case LG_RT_END:
      if (choice) { // it ran to its end
        *answer = (lg_rt_answer){choice->text, workspace, count};
        return LG_OK;
      }
      if (statement->opcode == LG_RT_END)
        return reason ? lg_rt_fail(LG_UNSUPPORTED, "%s", reason)
                      : lg_rt_fail(LG_UNSUPPORTED, "%s %s", kernel->kernel.name, kernel->ruled_out);
      choice = statement;
      continue;
    }
    // This choice does not apply.
    next = plan->statements + choice->index;
    choice = NULL;
    count = 0;
    workspace = 0;
  }
}

lg_status lg_rt_plan_evaluate(const lg_rt_plan *plan, const lg_rt_call *call, lg_schedule *schedule) {
  int64_t slots[LG_RT_SLOT_COUNT];
  lg_rt_fill_variables(call, slots);
  lg_rt_answer answer = {0};
  lg_dispatch *dispatches = &schedule->dispatches[schedule->dispatch_count];
  if (!lg_rt_answers_recall(plan->answers, slots, &answer, dispatches)) {
    LG_RT_TRY(choose(plan, slots, &answer, dispatches));
    lg_rt_answers_keep(plan->answers, slots, answer, dispatches);
  }
  for (size_t i = 0; i < answer.dispatch_count; i++)
    LG_RT_TRY(finish_bindings(call, answer.workspace_bytes, &dispatches[i]));
  schedule->choice = answer.choice;
  schedule->dispatch_count += answer.dispatch_count;
  if (answer.workspace_bytes > schedule->workspace_bytes)
    schedule->workspace_bytes = answer.workspace_bytes;
  return LG_OK;
}
