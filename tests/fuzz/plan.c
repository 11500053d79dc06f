// Fuzzes the plan parser, and evaluates what it accepts on an op of each kind.
#include "lanegen_internal.h"

#include <stdlib.h>

static lg_tensor dense(int32_t type, int64_t a, int64_t b, int64_t c) {
  return (lg_tensor){type, {a, b, c, 1}, {4, 4 * a, 4 * a * b, 4 * a * b * c}, {NULL, 0}, 0};
}

static void check(lg_planner *planner, lg_op op) {
  static lg_schedule schedule;
  if (lg_planner_schedule(planner, &op, &schedule) != LG_OK)
    return;
  for (const lg_dispatch *d = schedule.dispatches; d < schedule.dispatches + schedule.dispatch_count; d++)
    for (const lg_binding *binding = d->bindings; binding < d->bindings + d->kernel->binding_count; binding++)
      if (!binding->length ||
          (binding->operand == LG_WORKSPACE && binding->offset + binding->length > schedule.workspace_bytes))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  lg_file file;
  lg_library library = {LG_LIBRARY_VERSION, 1, &file, NULL};
  lg_planner *planner;
  if (!size || lg_file_describe("gfx1151", "fuzz.plan", data, size, &file) != LG_OK ||
      lg_planner_create(&library, "gfx1151", &planner) != LG_OK)
    return 0;
  lg_tensor w = dense(file.type, 256, 5, 1), second = dense(file.second_type, 256, 5, 1);
  lg_plan_info info;
  if (lg_plan_describe(&library, &file, &info) != LG_OK)
    abort();
  w.nb[0] = info.format.block_bytes;
  second.nb[0] = info.second.block_bytes;
  lg_tensor x = dense(LG_TYPE_F32, 256, 1, 1), y = dense(LG_TYPE_F32, 5, 1, 1), id = dense(LG_TYPE_I32, 1, 1, 1);
  check(planner, (lg_op){.kind = LG_OP_GET_ROWS, .src = {&w, &id}, .dst = &x});
  check(planner, (lg_op){.kind = LG_OP_MUL_MAT, .src = {&w, &x}, .addend = &y, .dst = &y});
  check(planner, (lg_op){.kind = LG_OP_MUL_MAT_ID, .src = {&w, &x, &id}, .dst = &y});
  check(planner,
        (lg_op){.kind = LG_OP_MUL_MAT_SWIGLU, .src = {&w, &x, file.second_type < 0 ? &w : &second}, .dst = &y});
  check(planner, (lg_op){.kind = LG_OP_FLASH_ATTN_EXT, .src = {&x, &w, &second}, .dst = &x});
  lg_planner_destroy(planner);
  return 0;
}
