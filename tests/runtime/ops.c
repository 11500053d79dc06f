// What the runtime checks of an op, whatever its plan says.
#include "fixture.h"

#define F32(...) dense(LG_TYPE_F32, __VA_ARGS__)
#define I32(...) dense(LG_TYPE_I32, __VA_ARGS__)
#define ANY                                                                                                            \
  "choice any\nworkspace src0.nb1\ndispatch o k 64 0 ordered\ngrid 1 1 1\n"                                            \
  "buffer src0 0\nbuffer src1 0\nbuffer src2 0\nbuffer addend 0\nconstant epilogue\nconstant src0.type\n"

static lg_schedule schedule;
static lg_planner *planner;
static lg_tensor t[LG_DST + 1];
static lg_op op;

static int set_up(void **state) {
  int failed = fixture_set_up(state);
  static const char *const ops[] = {"get_rows", "mul_mat", "mul_mat_id"};
  for (size_t i = 0; i < COUNT(ops); i++) {
    assert_ok(add_plan("gfx1151", ops[i], PLAIN_FORMAT, ANY));
    assert_ok(add_plan("gfx1151", ops[i], HEADED_FORMAT, ANY));
  }
  assert_ok(
      add_plan("gfx1151", "mul_mat_swiglu", PLAIN_FORMAT "second " PLAIN_FORMAT,
               "choice fused\nlet t1 eq src1.ne1 1\nwhen t1 not one token\ndispatch o k 64 0 ordered\ngrid 1 1 1\n"));
  assert_ok(add_plan("gfx1151", "flash_attn_ext", PLAIN_FORMAT "second " HEADED_FORMAT, ANY));
  assert_ok(lg_planner_create(&library, "gfx1151", &planner));
  return failed;
}

static int tear_down(void **state) {
  lg_planner_destroy(planner);
  return fixture_tear_down(state);
}

static lg_status check(void) {
  return lg_planner_schedule(planner, &op, &schedule);
}

// A right op of each kind, with every operand that it may have.
static void make(lg_op_kind kind) {
  const lg_tensor none = {.type = -1},
                  ops[][7] /* five sources, the addend and dst */ = {
                      {dense(PLAIN, 512, 7, 2, 3), I32(5, 2, 3, 1), none, none, none, none, F32(512, 5, 2, 3)},
                      {dense(PLAIN, 512, 7, 2, 3), F32(512, 5, 4, 6), none, none, none, F32(7, 1, 4, 1),
                       F32(7, 5, 4, 6)},
                      {dense(PLAIN, 512, 7, 9, 1), F32(512, 4, 5, 1), I32(4, 5, 1, 1), none, none, F32(7, 4, 5, 1),
                       F32(7, 4, 5, 1)},
                      {dense(PLAIN, 512, 7, 9, 1), F32(512, 4, 5, 1), dense(HEADED, 512, 7, 9, 1), I32(4, 5, 1, 1),
                       none, none, F32(7, 4, 5, 1)},
                      {F32(256, 3, 8, 2), dense(PLAIN, 256, 50, 4, 2), dense(HEADED, 64, 50, 4, 2),
                       dense(LG_TYPE_F16, 50, 3, 1, 2), F32(8, 1, 1, 1), none, F32(64, 8, 3, 2)}};
  for (int i = 0; i < LG_ADDEND; i++)
    t[i] = i < 5 ? ops[kind][i] : none;
  t[LG_ADDEND] = ops[kind][5];
  t[LG_DST] = ops[kind][6];
  op = (lg_op){.kind = kind, .addend = t[LG_ADDEND].type < 0 ? NULL : &t[LG_ADDEND], .dst = &t[LG_DST]};
  for (int i = 0; i < LG_ADDEND; i++)
    op.src[i] = t[i].type < 0 ? NULL : &t[i];
}

TEST(every_dimension_that_must_agree_is_checked) {
  for (lg_op_kind kind = 0; kind <= LG_OP_FLASH_ATTN_EXT; kind++)
    for (int operand = 0; operand <= LG_DST; operand++)
      for (int dimension = 0; dimension < 4; dimension++) {
        make(kind);
        assert_ok(check());
        if (t[operand].type < 0)
          continue;
        // The rows of a table, the experts, and the padding of a mask.
        bool is_free = (kind == LG_OP_GET_ROWS && operand == 0 && dimension == 1) ||
                       (kind == LG_OP_MUL_MAT_ID && operand == 0 && dimension == 2) ||
                       (kind == LG_OP_FLASH_ATTN_EXT && operand == 3 && dimension == 1);
        t[operand].ne[dimension] += 257;
        if (check() != (is_free ? LG_OK : LG_INVALID))
          fail_msg("op %d, operand %d, dimension %d", (int)kind, operand, dimension);
        t[operand].ne[dimension] = -1;
        assert_fails(check(), LG_INVALID, "negative");
      }
}

TEST(every_buffer_must_hold_its_tensor_exactly) {
  for (lg_op_kind kind = 0; kind <= LG_OP_FLASH_ATTN_EXT; kind++)
    for (int operand = 0; operand <= LG_DST; operand++) {
      make(kind);
      lg_tensor *tensor = &t[operand];
      if (tensor->type < 0)
        continue;
      tensor->offset = 64;
      tensor->buffer = (lg_buffer){tensor, 64 + tensor->nb[3] * (uint64_t)tensor->ne[3]};
      assert_ok(check());
      tensor->buffer.size--;
      assert_fails(check(), LG_INVALID, "at offset 64, and its buffer has");
      tensor->offset = UINT64_MAX - 63;
      assert_fails(check(), LG_INVALID, "its buffer has");
    }
}

TEST(operands_and_types_are_checked) {
  make(LG_OP_MUL_MAT);
  t[1] = dense(LG_TYPE_Q8_1, 512, 5, 4, 6);
  assert_ok(check());
  assert_int_equal(schedule.dispatches[0].bindings[1].length, 16 * 36 * 120);
  t[1].type = LG_TYPE_F16;
  assert_fails(check(), LG_UNSUPPORTED, "src1 has ggml type 1, not f32 or q8_1");
  op.src[1] = NULL;
  assert_fails(check(), LG_INVALID, "src1 is missing");
  make(LG_OP_GET_ROWS);
  t[0].type = 12;
  assert_fails(check(), LG_UNSUPPORTED, "no get_rows for ggml type 12 on gfx1151");
  op.addend = op.dst;
  assert_fails(check(), LG_INVALID, "takes no addend");
  op.flags = 2;
  assert_fails(check(), LG_INVALID, "unknown flags");
  op.kind = (lg_op_kind)500;
  assert_fails(check(), LG_INVALID, "no op 500");
  make(LG_OP_FLASH_ATTN_EXT);
  t[3].ne[1] = 2;
  assert_fails(check(), LG_INVALID, "src3 is [50, 2, 1, 2]");
  t[3].ne[1] = 3;
  t[3].ne[2] = 4;
  assert_fails(check(), LG_UNSUPPORTED, "src3.ne2 is 4, which is neither 1 nor 8");
}

TEST(strides_and_alignment_are_checked) {
  make(LG_OP_MUL_MAT);
  t[0].nb[1] = UINT64_C(5) << 30;
  assert_ok(check());
  assert_int_equal(schedule.dispatches[0].bindings[0].length, (UINT64_C(30) << 30) + 132 + 924 + 2 * 1848);
  t[0].nb[1] = UINT64_C(1) << 62;
  assert_fails(check(), LG_INVALID, "src0 spans more bytes");
  make(LG_OP_MUL_MAT);
  t[1].nb[2] += 2;
  assert_fails(check(), LG_UNSUPPORTED, "src1 has an offset or a stride that is not a multiple of 4");
  t[1] = dense(LG_TYPE_Q8_1, 512, 5, 4, 6);
  t[1].nb[0] = 40;
  assert_fails(check(), LG_UNSUPPORTED, "src1.nb0 is 40, and its type's blocks have 36 bytes");
  make(LG_OP_FLASH_ATTN_EXT);
  t[3].nb[0] = 0;
  assert_fails(check(), LG_UNSUPPORTED, "src3.nb0 is 0");
  make(LG_OP_MUL_MAT);
  t[LG_DST].offset = 2;
  assert_fails(check(), LG_UNSUPPORTED, "dst has an offset");
  make(LG_OP_MUL_MAT);
  t[LG_DST].nb[1] -= 4;
  assert_fails(check(), LG_INVALID, "elements overlap");
  t[LG_DST].nb[0] = 20;
  t[LG_DST].nb[1] = 4;
  assert_ok(check());
  t[0].ne[0] = t[1].ne[0] = 300;
  assert_fails(check(), LG_UNSUPPORTED, "not whole blocks of 256");
}

TEST(only_the_addend_may_share_memory_with_dst) {
  make(LG_OP_MUL_MAT_ID);
  t[LG_DST].buffer = t[LG_ADDEND].buffer = t[2].buffer = (lg_buffer){t, 4096};
  t[2].offset = 560;
  assert_ok(check());
  assert_int_equal(schedule.dispatches[0].constants[0], 1);
  t[2].offset = 556;
  assert_fails(check(), LG_UNSUPPORTED, "dst overlaps src2");
  t[2].offset = 2048;
  t[LG_ADDEND].offset = 4;
  assert_fails(check(), LG_UNSUPPORTED, "dst overlaps addend");
  t[LG_ADDEND].offset = 0;
  t[LG_ADDEND].ne[2] = 1;
  assert_fails(check(), LG_UNSUPPORTED, "dst overlaps addend");
}

TEST(an_empty_result_does_nothing) {
  make(LG_OP_MUL_MAT);
  t[1].ne[1] = t[LG_DST].ne[1] = 0;
  assert_ok(check());
  assert_int_equal(schedule.dispatch_count, 0);
  make(LG_OP_MUL_MAT);
  t[0].ne[0] = t[1].ne[0] = 0;
  assert_fails(check(), LG_UNSUPPORTED, "src0 is empty");
}

TEST(a_pair_without_a_plan_is_two_products) {
  make(LG_OP_MUL_MAT_SWIGLU);
  assert_ok(check());
  assert_true(schedule.composed && schedule.dispatch_count == 2);
  assert_int_equal(schedule.workspace_bytes, t[2].nb[1]);
  const lg_dispatch *up = &schedule.dispatches[0], *gate = up + 1;
  assert_true(up->constants[0] == 0 && up->constants[1] == HEADED && up->bindings[3].unused);
  assert_true(up->bindings[0].operand == LG_SRC2 && up->bindings[0].length == t[2].nb[3]);
  assert_true(gate->constants[0] == 2 && gate->constants[1] == PLAIN && gate->bindings[0].operand == LG_SRC0);
  assert_true(gate->bindings[2].operand == LG_SRC3 && gate->bindings[3].operand == LG_DST && !gate->bindings[3].unused);

  for (int64_t tokens = 1; tokens <= 2; tokens++) {
    t[0] = t[2] = dense(PLAIN, 512, 7, 1, 1);
    t[1] = F32(512, tokens, 1, 1);
    t[LG_DST] = F32(7, tokens, 1, 1);
    op.src[3] = NULL;
    assert_ok(check());
    assert_int_equal(schedule.dispatch_count, tokens);
  }
}

int main(void) {
#define WITH_PLANS(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
  const struct CMUnitTest tests[] = {WITH_PLANS(every_dimension_that_must_agree_is_checked),
                                     WITH_PLANS(every_buffer_must_hold_its_tensor_exactly),
                                     WITH_PLANS(operands_and_types_are_checked),
                                     WITH_PLANS(strides_and_alignment_are_checked),
                                     WITH_PLANS(only_the_addend_may_share_memory_with_dst),
                                     WITH_PLANS(an_empty_result_does_nothing),
                                     WITH_PLANS(a_pair_without_a_plan_is_two_products)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
