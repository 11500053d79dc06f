// Each trial of each fused op, as a graph of the nodes that it stands for. The matcher must make that op of them again,
// and the result must be the nodes' own, even where an allocator has laid it on an input.
#include "suite.h"

#include "trial/declared.h"
#include "trial/result.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  lg_rig *rig;
  lg_trial trial;
  lg_buffer scratch, workspace, shared;
  uint8_t *expected[LG_DST + 1];
} fusion_trial;

static bool poison_results(fusion_trial *f, lg_problem *problem) {
  for (lg_operand i = 0; i <= LG_DST; i++) {
    lg_buffer buffer = lg_trial_operand(&f->trial, i)->tensor.buffer;
    if (lg_trial_writes(&f->trial, i) &&
        !lg_succeeded(lg_buffer_fill(f->rig->device, buffer, 0, LG_POISON, buffer.size), problem))
      return false;
  }
  return true;
}

static bool allocate(fusion_trial *f, lg_buffer *buffer, uint64_t size, lg_problem *problem) {
  lg_buffer_free(f->rig->device, *buffer);
  return lg_succeeded(lg_buffer_allocate(f->rig->device, size, buffer), problem);
}

static bool launch_singly(fusion_trial *f, lg_problem *problem) {
  lg_op op = lg_trial_op(&f->trial);
  lg_unfused unfused;
  bool ok = lg_succeeded(lg_op_unfuse(f->rig->ops, &op, f->scratch, &unfused), problem) &&
            allocate(f, &f->scratch, unfused.scratch_bytes, problem) &&
            lg_succeeded(lg_op_unfuse(f->rig->ops, &op, f->scratch, &unfused), problem) && poison_results(f, problem);
  for (size_t i = 0; ok && i < unfused.count; i++) {
    uint64_t bytes = 0;
    ok = lg_succeeded(lg_workspace_size(f->rig->context, &unfused.nodes[i].op, &bytes), problem) &&
         allocate(f, &f->workspace, bytes, problem) &&
         lg_succeeded(lg_launch(f->rig->context, &unfused.nodes[i].op, f->workspace, 0), problem);
  }
  for (lg_operand i = 0; ok && i <= LG_DST; i++)
    if (lg_trial_writes(&f->trial, i))
      ok = (f->expected[i] = lg_input_read_back(f->rig, lg_trial_operand(&f->trial, i), problem));
  return ok;
}

// Each side is within the op's bound of the truth.
static bool results_agree(fusion_trial *f, lg_problem *problem) {
  bool ok = true;
  for (lg_operand i = 0; ok && i <= LG_DST; i++) {
    if (!f->expected[i])
      continue;
    lg_result_rules rules = lg_result_rules_of(&f->trial, i);
    rules.max_nmse *= 4;
    uint8_t *got = lg_input_read_back(f->rig, lg_trial_operand(&f->trial, i), problem);
    ok = got && lg_result_compare(&rules, got, f->expected[i], &(double){0}, problem);
    free(got);
  }
  return ok;
}

static bool run_as_graph(fusion_trial *f, const lg_node *nodes, size_t count, size_t fused, lg_problem *problem) {
  lg_graph *graph = NULL;
  if (!poison_results(f, problem) || !lg_succeeded(lg_graph_create(f->rig->context, nodes, count, &graph), problem))
    return false;
  size_t launch_count = 0, widest = 0;
  for (const lg_graph_launch *launch = lg_graph_launches(graph, &launch_count); launch_count--; launch++)
    widest = launch->node_count > widest ? launch->node_count : widest;
  bool ok = (widest == fused || lg_problem_set(problem, "%zu of its %zu nodes were fused", widest, fused)) &&
            lg_succeeded(lg_graph_run(graph), problem) && results_agree(f, problem);
  lg_graph_destroy(graph);
  return ok;
}

static lg_tensor moved_to(const lg_tensor *tensor, lg_buffer buffer, uint64_t shift) {
  lg_tensor moved = *tensor;
  moved.buffer = buffer;
  moved.offset = tensor->offset % LG_ALIGNMENT + shift;
  return moved;
}

static bool is_dense_f32(const lg_input *input) {
  return input->layout && input->tensor.type == LG_TYPE_F32 &&
         lg_input_span(input) == lg_input_row_bytes(input) * (uint64_t)lg_input_rows(input);
}

// The input is copied to where the result will be, or `shift` bytes before that, and the result is copied out.
static bool run_with_result_on(fusion_trial *f, lg_operand input, uint64_t shift, lg_problem *problem) {
  lg_op op = lg_trial_op(&f->trial);
  const lg_tensor *own_input = lg_op_operand(&op, input), *own_result = op.dst;
  uint64_t size = lg_input_span(lg_trial_operand(&f->trial, input)) + lg_input_span(&f->trial.dst) + shift;
  if (!allocate(f, &f->shared, size + LG_ALIGNMENT, problem))
    return false;
  lg_tensor copy = moved_to(own_input, f->shared, 0), result = moved_to(own_result, f->shared, shift);
  *lg_op_operand_place(&op, input) = &copy;
  op.dst = &result;
  lg_unfused unfused;
  if (!lg_succeeded(lg_op_unfuse(f->rig->ops, &op, f->scratch, &unfused), problem))
    return false;
  if (lg_supports(f->rig->context, &unfused.nodes[unfused.count - 1].op) != LG_OK)
    return true; // the last node reads it, so no allocator would do this
  lg_node nodes[LG_MAX_PATTERN_NODES + 2] = {{{.kind = LG_OP_CPY, .src = {own_input}, .dst = &copy}, true}};
  memcpy(nodes + 1, unfused.nodes, unfused.count * sizeof *nodes);
  nodes[unfused.count].temporary = !shift; // so that each of the two has to move once
  nodes[unfused.count + 1] = (lg_node){{.kind = LG_OP_CPY, .src = {&result}, .dst = own_result}, false};
  return run_as_graph(f, nodes, unfused.count + 2, unfused.count, problem) ||
         lg_problem_set(problem, "with dst %s %s: %s", shift ? "a row along" : "on", f->trial.op->operands[input].name,
                        problem->text);
}

static bool check_fusion(fusion_trial *f, lg_problem *problem) {
  if (!lg_trial_run(f->rig, &f->trial, problem) || !launch_singly(f, problem))
    return false;
  lg_op op = lg_trial_op(&f->trial);
  lg_unfused unfused;
  if (!lg_succeeded(lg_op_unfuse(f->rig->ops, &op, f->scratch, &unfused), problem) ||
      !run_as_graph(f, unfused.nodes, unfused.count, unfused.count, problem))
    return false;
  for (lg_operand i = 0; is_dense_f32(&f->trial.dst) && i < LG_DST; i++) // on the first activations
    if (is_dense_f32(lg_trial_operand(&f->trial, i)) && !lg_trial_writes(&f->trial, i) &&
        f->trial.op->operands[i].format == LG_NO_FORMAT)
      return run_with_result_on(f, i, 0, problem) &&
             run_with_result_on(f, i, lg_input_row_bytes(&f->trial.dst), problem);
  return true;
}

static void try_trial(suite *s, const lg_signature *op, const char *text) {
  lg_rig *rig = &s->rig;
  fusion_trial f = {.rig = rig};
  lg_declared declared;
  lg_problem problem;
  if (!lg_declared_parse(&declared, op, text, (lg_shape){0}, &problem) || lg_trial_words_take_format(&declared.words) ||
      !lg_declared_shape(&declared, rig->ops, rig->known, &f.trial, &problem))
    return;
  lg_op shaped = lg_trial_op(&f.trial);
  if (lg_op_unfuse(rig->ops, &shaped, (lg_buffer){0}, &(lg_unfused){0}) != LG_OK)
    return;
  if (!s->complete && lg_supports(rig->context, &shaped) != LG_OK) {
    s->skipped++;
    return;
  }
  f.trial.in_place = false;
  bool ok = lg_declared_fill(rig, &declared, &f.trial, &problem) && check_fusion(&f, &problem);
  if (!ok || s->verbose)
    printf("%s  fusions: %s %s\n%s%s%s", ok ? "ok  " : "FAIL", op->name, text, ok ? "" : "      ",
           ok ? "" : problem.text, ok ? "" : "\n");
  ++*(ok ? &s->passed : &s->failed);
  for (lg_operand i = 0; i <= LG_DST; i++)
    free(f.expected[i]);
  lg_buffer_free(rig->device, f.scratch);
  lg_buffer_free(rig->device, f.workspace);
  lg_buffer_free(rig->device, f.shared);
  lg_trial_free(rig, &f.trial);
}

void test_fusions(suite *s) {
  const lg_signatures *ops = s->rig.ops;
  for (const lg_signature *op = ops->items; op < ops->items + ops->count; op++)
    for (size_t i = 0; lg_rig_wants_op(&s->rig, op) && i < op->trial_count; i++)
      try_trial(s, op, op->trials[i]);
}
