// A plan in memory.
#ifndef LG_RT_PLAN_H
#define LG_RT_PLAN_H

#include "answers.h"

typedef struct {
  void *module, *handle;
} lg_rt_function;

typedef struct {
  lg_kernel kernel;        // first, so that a dispatch leads back here
  const char *ruled_out;   // why it may not be chosen, or NULL
  lg_rt_function function; // once the context has loaded it
} lg_rt_kernel;

typedef struct {
  lg_plan_info info;
  char *text; // every string points into it
  lg_rt_statement *statements;
  lg_rt_kernel *kernels;
  size_t kernel_count;
  lg_rt_answers *answers;
} lg_rt_plan;

lg_status lg_rt_plan_load(const lg_library *library, const lg_file *file, lg_rt_plan **plan);
void lg_rt_plan_free(lg_rt_plan *plan);

// Adds the call's dispatches to the schedule.
lg_status lg_rt_plan_evaluate(const lg_rt_plan *plan, const lg_rt_call *call, lg_schedule *schedule);

// Plans for this device from now on. Call it before the planner's first use.
void lg_rt_planner_set_machine(lg_planner *planner, lg_rt_machine machine);

// False if the library has no plan for the op, or LANEGEN_DISABLE_FUSION has one of these names.
bool lg_rt_planner_may_fuse(const lg_planner *planner, const lg_signature *op, const char *names);

// As lg_planner_admit. It finds the call's spans.
lg_status lg_rt_planner_admit(lg_planner *planner, const lg_op *op, lg_rt_call *call);

// As lg_planner_schedule, keeping what the checks found out.
lg_status lg_rt_planner_schedule(lg_planner *planner, const lg_op *op, lg_rt_call *call, lg_schedule *schedule);

#endif
