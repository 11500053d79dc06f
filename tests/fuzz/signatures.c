// Fuzzes the parser of signatures and fusion patterns, and then fuses and unfuses a graph by what it accepts.
// The text ends at the first NUL. The bytes after that choose the graph's nodes.
#include "graph/flow.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_OPS = 24, MOST_NODES = 12, PLAN_SIZE = 256, PLACE_BYTES = 64 };

typedef struct {
  const uint8_t *at, *end;
} choices;

static unsigned pick(choices *c, size_t count) {
  return c->at < c->end ? *c->at++ % count : 0;
}

static lg_tensor draw_tensor(choices *c, const lg_signatures *all, const lg_operand_rule *rule) {
  static char memory;
  const lg_plain_type *type = rule->plain_types ? &all->types[__builtin_ctz(rule->plain_types)] : NULL;
  lg_tensor tensor = {.type = type ? type->id : 0, .buffer = {&memory, 1 << 20}};
  uint64_t stride = type ? type->block_bytes : sizeof(float);
  unsigned sizes = pick(c, 256);
  for (int d = 0; d < 4; d++) {
    tensor.ne[d] = 1 << (sizes >> 2 * d & 3);
    tensor.nb[d] = stride;
    stride *= (uint64_t)tensor.ne[d];
  }
  tensor.offset = (uint64_t)pick(c, 256) * PLACE_BYTES;
  return tensor;
}

static void draw_node(choices *c, const lg_signatures *all, lg_node *node, lg_tensor tensors[LG_DST + 1]) {
  const lg_signature *op = &all->items[pick(c, all->count)];
  *node = (lg_node){{.kind = op->kind}, (int)pick(c, 2)};
  for (lg_operand i = 0; i <= LG_DST; i++)
    if (op->operands[i].name && (!(op->operands[i].traits & LG_OPTIONAL) || pick(c, 2))) {
      tensors[i] = draw_tensor(c, all, &op->operands[i]);
      *lg_op_operand_place(&node->op, i) = &tensors[i];
    }
  lg_param params[LG_MAX_PARAMS] = {0};
  for (size_t i = 0; i < op->param_count; i++)
    params[op->params[i].word].i = (int32_t)pick(c, 4);
  lg_op_set_params(&node->op, op, params);
}

static void use(lg_planner *planner, choices *c) {
  static lg_tensor tensors[MOST_NODES][LG_DST + 1];
  static lg_schedule schedule;
  static lg_unfused unfused;
  const lg_signatures *all = lg_planner_signatures(planner);
  lg_node nodes[MOST_NODES];
  size_t count = 0;
  while (count < MOST_NODES && c->at < c->end) {
    draw_node(c, all, &nodes[count], tensors[count]);
    if (lg_planner_schedule(planner, &nodes[count].op, &schedule) == LG_OK)
      lg_op_unfuse(all, &nodes[count++].op, (lg_buffer){0}, &unfused);
  }
  lg_rt_flow flow;
  uint64_t arena_bytes;
  if (lg_rt_flow_trace(planner, nodes, count, &flow) == LG_OK && lg_rt_flow_fuse(planner, &flow) == LG_OK)
    lg_rt_flow_place(&flow, &arena_bytes);
  lg_rt_flow_free(&flow);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static char plans[MOST_OPS][2][PLAN_SIZE];
  size_t length = strnlen((const char *)data, size);
  lg_signatures *all;
  if (!length || lg_signatures_parse("fuzz", (const char *)data, length, &all) != LG_OK)
    return 0;
  lg_file files[1 + MOST_OPS];
  lg_library library = {LG_LIBRARY_VERSION, 1, files, NULL};
  lg_file_describe("gfx1151", LG_SIGNATURES_NAME, data, length, files);
  for (size_t i = 0; i < all->count && i < MOST_OPS; i++) {
    snprintf(plans[i][0], PLAN_SIZE, "%zu.plan", i);
    snprintf(plans[i][1], PLAN_SIZE,
             "lanegen-plan 2\nop %d\ntarget gfx1151 amdgpu 32\nchoice only\ndispatch o k 32 0 ordered\ngrid 1 1 1\n"
             "buffer src0 0\nbuffer dst 0\n",
             (int)all->items[i].kind);
    if (lg_file_describe("gfx1151", plans[i][0], plans[i][1], strlen(plans[i][1]), &files[library.file_count++]) !=
        LG_OK)
      abort();
  }
  lg_planner *planner;
  if (all->count && lg_planner_create(&library, "gfx1151", &planner) == LG_OK) {
    use(planner, &(choices){data + length, data + size});
    lg_planner_destroy(planner);
  }
  lg_signatures_free(all);
  return 0;
}
