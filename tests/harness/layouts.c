// Gives operands offsets and strides that no ggml view has, in buffers with no byte to spare. The runtime and the plan
// must refuse the op before any launch, or else its result must be right.
#include "expect.h"

#include "trial/recipe.h"
#include "trial/reference.h"

#include <stdlib.h>

enum { DRAWS = 60 }; // for each format and op

static lg_rig rig;
static lg_problem problem;

static void disturb(lg_input *input, lg_random *random) {
  static const uint64_t gaps[] = {0, 0, 0, 1, 2, 4, 4, 8, 12, 16};
  lg_tensor *tensor = &input->tensor;
  if (lg_random_below(random, 8) == 0)
    tensor->nb[0] += gaps[lg_random_below(random, 10)];
  uint64_t stride =
      (uint64_t)tensor->ne[0] / input->layout->block_weights * tensor->nb[0] + input->layout->header_bytes;
  for (int d = 1; d < 4; d++) {
    tensor->nb[d] = stride + (lg_random_below(random, 2) ? gaps[lg_random_below(random, 10)] : 0);
    stride = tensor->nb[d] * (uint64_t)tensor->ne[d];
  }
  tensor->offset = gaps[lg_random_below(random, 10)];
}

static uint64_t block_offset(const lg_input *input, int64_t row, int64_t block) {
  return lg_input_row_offset(input, row) + input->layout->header_bytes + (uint64_t)block * input->tensor.nb[0];
}

static void place(lg_input *input) {
  const lg_format_facts *layout = input->layout;
  int64_t rows = lg_input_rows(input), blocks = input->tensor.ne[0] / layout->block_weights;
  size_t size = block_offset(input, rows - 1, blocks - 1) + layout->block_bytes;
  uint8_t *image = memset(lg_must_allocate(size, 1), LG_POISON, size);
  for (int64_t row = 0; input->bytes && row < rows; row++) {
    const uint8_t *packed = input->bytes + row * lg_input_row_bytes(input);
    memcpy(image + lg_input_row_offset(input, row), packed, layout->header_bytes);
    for (int64_t block = 0; block < blocks; block++)
      memcpy(image + block_offset(input, row, block), packed + layout->header_bytes + block * layout->block_bytes,
             layout->block_bytes);
  }
  assert_int_equal(lg_buffer_allocate(rig.device, size, &input->owned), LG_OK);
  assert_int_equal(lg_buffer_write(rig.device, input->owned, 0, image, size), LG_OK);
  input->tensor.buffer = input->owned;
  free(image);
}

static bool read_row(void *context, int64_t row, float *into, lg_problem *trouble) {
  const lg_input *dst = context;
  bool ok = true;
  for (int64_t i = 0; ok && i < dst->tensor.ne[0]; i++)
    ok = lg_succeeded(lg_buffer_read(rig.device, dst->owned, block_offset(dst, row, i), into + i, sizeof *into),
                      trouble);
  return ok;
}

static lg_recipe draw_recipe(lg_op_kind op, const lg_format_facts *format, lg_random *random) {
  static const int64_t tokens[] = {1, 2, 5, 17};
  bool is_attention = op == LG_OP_FLASH_ATTN_EXT, is_product = op == LG_OP_MUL_MAT || op == LG_OP_MUL_MAT_ID;
  int64_t least_k = format->block_weights > 64 ? format->block_weights : 64;
  return (lg_recipe){op,
                     format,
                     .seed = lg_random_bits(random),
                     .rows = 2 + lg_random_below(random, 9),
                     .k = least_k * (1 + lg_random_below(random, is_attention ? 1 : 2)),
                     .tokens = tokens[lg_random_below(random, is_attention ? 3 : 4)],
                     .batch = {1 + lg_random_below(random, 2), 1 + lg_random_below(random, 2)},
                     .experts = op == LG_OP_MUL_MAT_ID ? 3 : 0,
                     .used = op == LG_OP_MUL_MAT_ID ? 2 : 0,
                     .mask = is_attention,
                     .sinks = is_attention,
                     .q8_1 = is_product && lg_random_below(random, 4) == 0,
                     .addend = is_product && lg_random_below(random, 2) ? LG_WHOLE_ADDEND : LG_NO_ADDEND};
}

// Returns whether the op was taken.
static bool try_layout(const lg_recipe *recipe, lg_random *random) {
  lg_trial trial;
  EXPECT_OK(lg_recipe_draw(&rig, recipe, &trial, &problem), problem);
  lg_input *operands[] = {&trial.src[0], &trial.src[1], &trial.src[2], &trial.src[3],
                          &trial.src[4], &trial.addend, &trial.dst};
  for (size_t i = 0; i < sizeof operands / sizeof *operands; i++) {
    if (operands[i]->layout && lg_random_below(random, 2))
      disturb(operands[i], random);
    if (operands[i]->layout)
      place(operands[i]);
  }
  lg_op op = lg_trial_op(&trial);
  uint64_t bytes;
  lg_buffer workspace;
  lg_status status = lg_workspace_size(rig.context, &op, &bytes);
  assert_true(status == LG_OK || status == LG_UNSUPPORTED);
  assert_int_equal(lg_buffer_allocate(rig.device, bytes, &workspace), LG_OK);
  rig.take_counts(NULL, 0, 0);
  assert_int_equal(lg_launch(rig.context, &op, workspace, 0), status);
  bool ok = lg_succeeded(lg_device_synchronize(rig.device), &problem) &&
            (status != LG_OK || lg_trial_compare(&trial, INT64_MAX, read_row, &trial.dst, NULL, &problem));
  if (!ok)
    fail_msg("%s: %s", lg_recipe_describe(rig.ops, recipe, &(lg_problem){{0}}), problem.text);
  assert_int_equal(rig.take_counts(NULL, 0, 0) > 0, status == LG_OK);
  lg_buffer_free(rig.device, workspace);
  lg_trial_free(&rig, &trial);
  return status == LG_OK;
}

static void odd_layouts_are_refused_or_right(void **state) {
  (void)state;
  lg_random random = {1};
  int tried = 0, taken = 0;
  for (const lg_format_facts *format = rig.known.items; format < rig.known.items + rig.known.count; format++)
    for (lg_op_kind op = 0; op <= LG_OP_FLASH_ATTN_EXT; op++)
      for (int i = 0; i < DRAWS && lg_rig_kit_with(&rig, op, format, NULL); i++) {
        lg_recipe recipe = draw_recipe(op, format, &random);
        taken += try_layout(&recipe, &random);
        tried++;
      }
  print_message("%d of %d were taken\n", taken, tried);
  assert_true(taken > tried / 4 && taken < tried);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(odd_layouts_are_refused_or_right)};
  lg_rig_request request = {.folders = {(const char **)argv + 1, (size_t)argc - 1}, .device = "sim"};
  bool started = lg_rig_open(&rig, request, &problem) && lg_rig_start(&rig, (lg_need_list){0}, &problem);
  int status = started ? cmocka_run_group_tests(tests, NULL, NULL) : puts(problem.text) >= 0;
  lg_rig_close(&rig);
  return status;
}
