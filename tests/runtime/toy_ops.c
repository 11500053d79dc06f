#include "toy_ops.h"

#include <stdio.h>

enum { MOST_ELEMENTS = 8, GARBAGE = 0xbad };

static const char *const names[] = {"stir",  "sum",      "bump",   "store",     "stir_sum",
                                    "twins", "sum_stir", "halves", "bump_store"};

#define LIKE_SRC0 "operand dst dst i32\nshape dst src0.ne0 1 1 1\n"
#define STIR_TWICE(x) "node stir 0 src1 src0 " x "\npass k other_k\nnode stir 0 dst src0 " x "\nend\n"

static const char signatures[] =
    "lanegen-signatures 1\ntype i32 26 1 4 4\n"
    "op stir 100 none 0\noperand src0 x i32\nparam k i32 0\n" LIKE_SRC0 "end\n"
    "op sum 101 none 0\ncommutes\noperand src0 a i32 may_be_dst\noperand src1 b i32 may_be_dst\n" LIKE_SRC0 "end\n"
    "op bump 102 none 0\noperand src0 x i32 may_be_dst\n" LIKE_SRC0 "end\n"
    "op store 103 none 0\noperand src0 x i32\noperand dst dst i32 partial\nend\n"

    "op stir_sum 104 none 0\noperand src0 x i32\noperand src1 b i32 may_be_dst\nparam k i32 0\n" LIKE_SRC0 "end\n"
    "pattern stir_sum\nwhen 1\nnode stir 0 - src0 src0\nnode sum 0 dst src0 n0 src1 src1\nend\n"

    "op twins 105 none 0\noperand src0 x i32\noperand src1 other i32 written\n"
    "param k i32 0\nparam other_k i32 1\nparam bumped i32 2\n" LIKE_SRC0 "end\n"
    "pattern twins\nwhen 1\n" STIR_TWICE("src0")                                               //
    "pattern twins bumped\nset bumped 1 0\nwhen 1\nnode bump 1 - src0 src0\n" STIR_TWICE("n0") //

    "op sum_stir 106 none 0\noperand src0 a i32\noperand src1 b i32\noperand src2 sum i32 optional written\n"
    "param k i32 0\n" LIKE_SRC0 "end\n"
    "pattern sum_stir\nwhen 1\nnode sum 0 - src0 src0 src1 src1\nnode stir 0 dst src0 n0\nend\n"
    "pattern sum_stir\nwhen 1\nnode sum 0 src2 src0 src0 src1 src1\nnode stir 0 dst src0 n0\nend\n"

    // Its kernel knows only k = 1.
    "op halves 107 none 0\noperand src0 x i32\noperand dst dst i32\nend\n"
    "pattern halves\nlet t1 eq src0.ne0 8\nwhen t1\nnode stir 0 - src0 src0\nset k 1 0\nlet t2 div src0.ne0 2\n"
    "view n0 t2 1 1 1 1 t2 t2 t2 0\nview n0 t2 1 1 1 1 t2 t2 t2 t2\nnode sum 0 dst src0 v0 src1 v1\nend\n"

    "op bump_store 108 none 0\noperand src0 x i32\noperand src1 y i32\noperand src2 cache i32 written partial\n"
    "param k i32 0\n" LIKE_SRC0 "shape src1 src0.ne0 1 1 1\nend\n"
    "pattern bump_store\nwhen 1\nnode stir 0 - src0 src1\nnode store 0 src2 src0 n0\nnode bump 0 dst src0 src0\nend\n";

void add_toy_ops(const char *target) {
  static char texts[2][COUNT(names)][2][512];
  bool nvidia = *target == 's';
  assert_ok(add_file(target, LG_SIGNATURES_NAME, signatures));
  assert_ok(add_file(target, nvidia ? "toy.ptx" : "toy.hsaco", "toy 5 5;"));
  for (size_t i = 0; i < COUNT(names); i++) {
    char *name = texts[nvidia][i][0], *plan = texts[nvidia][i][1];
    snprintf(name, sizeof **texts[0], "%s.plan", names[i]);
    snprintf(plan, sizeof **texts[0],
             "lanegen-plan 2\nop %zu\ntarget %s %s\nchoice only\nlet t1 mul src0.ne0 %d\nworkspace t1\n"
             "dispatch toy toy 32 0 overlap\ngrid 1 1 1\nbuffer src0 0\nbuffer src1 0\nbuffer src2 0\nbuffer dst 0\n"
             "buffer workspace 0\nconstant %zu\nconstant src0.ne0\nconstant param0\nconstant param1\n"
             "let t2 le 0 src2.type\nlet t3 or t2 param2\nconstant t3\n",
             STIR + i, target, nvidia ? "nvptx 32" : "amdgpu 64", STIR + i == BUMP_STORE ? 256 : 0, STIR + i);
    assert_ok(add_file(target, name, plan));
  }
}

lg_tensor toy_vector(lg_buffer buffer, uint64_t first, int64_t count) {
  lg_tensor tensor = dense(LG_TYPE_I32, count, 1, 1, 1);
  tensor.buffer = buffer;
  tensor.offset = first * sizeof(uint32_t);
  return tensor;
}

static uint32_t hash(uint32_t x) {
  x = (x ^ x >> 15) * 0x2c1b3c6dU + 1;
  return x ^ x >> 13;
}

static void stir(uint32_t *to, const uint32_t *from, uint32_t n, uint32_t k) {
  for (uint32_t i = 0; i < n; i++)
    to[i] = hash(hash(from[i] + k) + from[n - 1 - i]);
}

static void sum(uint32_t *to, const uint32_t *a, const uint32_t *b, uint32_t n) {
  for (uint32_t i = 0; i < n; i++)
    to[i] = hash(a[i] + b[i]);
}

static void bump(uint32_t *to, const uint32_t *from, uint32_t n) {
  for (uint32_t i = 0; i < n; i++)
    to[i] = hash(~from[i]);
}

static void store(uint32_t *to, const uint32_t *from, uint32_t n) {
  for (uint32_t i = 0; i < n; i += 2)
    to[i] = from[i];
}

static void spoil(uint32_t *to, uint32_t n) {
  for (uint32_t i = 0; i < n; i++)
    to[i] = GARBAGE;
}

// A fused kernel spoils its results before it reads, as one on a GPU might, unless its op lets them lie on an input.
static void run(const mock_launch *launch) {
  uint32_t *at[5], inner[MOST_ELEMENTS] = {0};
  for (size_t i = 0; i < COUNT(at); i++)
    at[i] = (uint32_t *)(uintptr_t)launch->addresses[i];
  uint32_t *a = at[0], *b = at[1], *c = at[2], *dst = at[3], *workspace = at[4];
  uint32_t op = launch->constants[0], n = launch->constants[1], k = launch->constants[2], option = launch->constants[4];
  if (op > STIR_SUM || (op == STIR_SUM && dst != b))
    spoil(dst, op == HALVES ? n / 2 : n);
  switch (op) {
  case STIR:
    stir(dst, a, n, k);
    break;
  case SUM:
    sum(dst, a, b, n);
    break;
  case BUMP:
    bump(dst, a, n);
    break;
  case STORE:
    store(dst, a, n);
    break;
  case STIR_SUM:
    stir(inner, a, n, k);
    sum(dst, inner, b, n);
    break;
  case TWINS:
    spoil(b, n);
    bump(inner, a, n);
    stir(dst, option ? inner : a, n, k);
    stir(b, option ? inner : a, n, launch->constants[3]);
    break;
  case SUM_STIR:
    spoil(c, option ? n : 0);
    sum(option ? c : inner, a, b, n);
    stir(dst, option ? c : inner, n, k);
    break;
  case HALVES:
    stir(inner, a, n, 1);
    sum(dst, inner, inner + n / 2, n / 2);
    break;
  default:
    stir(workspace, b, n, k);
    store(c, workspace, n);
    bump(dst, a, n);
  }
}

void run_logged_launches(void) {
  assert_true(mock.launch_count <= MOCK_LOG_SIZE);
  for (size_t i = 0; i < mock.launch_count; i++)
    run(&mock.launches[i]);
  mock.launch_count = 0;
}
