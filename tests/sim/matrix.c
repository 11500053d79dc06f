// The matrix instructions against a plain product, with operands laid out as AMD's ISA guides give them.
#include "support.h"

// A lane's registers: 8 of A, 8 of B, then 16 of C and D.
enum { WORDS = 32, FIRST_B = 8, FIRST_C = 16 };

typedef enum { F32, F16, BF16, I8, U8, I4 } element_type;

static const struct matrix_case {
  unsigned families;
  const char *text;
  element_type a, b;
  unsigned side, depth, cycles;
} cases[] = {
    // clang-format off
    {GFX11, "v_wmma_f32_16x16x16_f16 v[32:39], v[16:23], v[24:31], v[32:39]", F16, F16, 16, 16, 32},
    {GFX11, "v_wmma_f32_16x16x16_bf16 v[32:39], v[16:23], v[24:31], v[32:39]", BF16, BF16, 16, 16, 32},
    {GFX11, "v_wmma_i32_16x16x16_iu8 v[32:39], v[16:19], v[24:27], v[32:39] neg_lo:[1,0,0]", I8, U8, 16, 16, 32},
    {GFX11, "v_wmma_i32_16x16x16_iu4 v[32:39], v[16:17], v[24:25], v[32:39] neg_lo:[1,1,0]", I4, I4, 16, 16, 16},
    {GFX12, "v_wmma_f32_16x16x16_f16 v[32:39], v[16:19], v[24:27], v[32:39]", F16, F16, 16, 16, 16},
    {GFX12, "v_wmma_f32_16x16x16_bf16 v[32:39], v[16:19], v[24:27], v[32:39]", BF16, BF16, 16, 16, 16},
    {GFX12, "v_wmma_i32_16x16x16_iu8 v[32:39], v[16:17], v[24:25], v[32:39] neg_lo:[0,1,0]", U8, I8, 16, 16, 8},
    {GFX12, "v_wmma_i32_16x16x32_iu4 v[32:39], v[16:17], v[24:25], v[32:39] neg_lo:[1,1,0]", I4, I4, 16, 32, 8},
    {CDNA, "v_mfma_f32_16x16x4_f32 v[32:35], v16, v24, v[32:35]", F32, F32, 16, 4, 8},
    {CDNA, "v_mfma_f32_32x32x2_f32 v[32:47], v16, v24, v[32:47]", F32, F32, 32, 2, 16},
    {CDNA, "v_mfma_f32_16x16x16_f16 v[32:35], v[16:17], v[24:25], v[32:35]", F16, F16, 16, 16, 4},
    {CDNA, "v_mfma_f32_16x16x16_bf16 v[32:35], v[16:17], v[24:25], v[32:35]", BF16, BF16, 16, 16, 4},
    {CDNA, "v_mfma_f32_32x32x8_f16 v[32:47], v[16:17], v[24:25], v[32:47]", F16, F16, 32, 8, 8},
    {CDNA, "v_mfma_f32_32x32x8_bf16 v[32:47], v[16:17], v[24:25], v[32:47]", BF16, BF16, 32, 8, 8},
    {CDNA, "v_mfma_i32_16x16x32_i8 v[32:35], v[16:17], v[24:25], v[32:35]", I8, I8, 16, 32, 4},
    {CDNA, "v_mfma_i32_32x32x16_i8 v[32:47], v[16:17], v[24:25], v[32:47]", I8, I8, 32, 16, 8},
    {CDNA, "global_load_dwordx4 a[4:7], v1, s[4:5] offset:64\nwait_loads 0\n"
           "v_mfma_f32_16x16x16_f16 a[0:3], v[16:17], v[24:25], a[4:7]\nsettle\n"
           "v_accvgpr_read_b32 v32, a0\nv_accvgpr_read_b32 v33, a1\nv_accvgpr_read_b32 v34, a2\nv_accvgpr_read_b32 v35, a3",
     F16, F16, 16, 16, 4},
    {GFX950, "v_mfma_f32_16x16x32_f16 v[32:35], v[16:19], v[24:27], v[32:35]", F16, F16, 16, 32, 4},
    {GFX950, "v_mfma_f32_16x16x32_bf16 v[32:35], v[16:19], v[24:27], v[32:35]", BF16, BF16, 16, 32, 4},
    {GFX950, "v_mfma_f32_32x32x16_f16 v[32:47], v[16:19], v[24:27], v[32:47]", F16, F16, 32, 16, 8},
    {GFX950, "v_mfma_f32_32x32x16_bf16 v[32:47], v[16:19], v[24:27], v[32:47]", BF16, BF16, 32, 16, 8},
    {GFX950, "v_mfma_i32_16x16x64_i8 v[32:35], v[16:19], v[24:27], v[32:35]", I8, I8, 16, 64, 4},
    {GFX950, "v_mfma_i32_32x32x32_i8 v[32:47], v[16:19], v[24:27], v[32:47]", I8, I8, 32, 32, 8},
    // clang-format on
};

static const unsigned element_bits[] = {[F32] = 32, [F16] = 16, [BF16] = 16, [I8] = 8, [U8] = 8, [I4] = 4};

static uint32_t encode(element_type type, int value) {
  float real = (float)value;
  _Float16 half = (_Float16)value;
  uint32_t bits = 0;
  if (type == F16)
    memcpy(&bits, &half, sizeof half);
  else if (type == F32 || type == BF16)
    memcpy(&bits, &real, sizeof real);
  else
    bits = (uint32_t)value & ((1U << element_bits[type]) - 1);
  return type == BF16 ? bits >> 16 : bits;
}

// Draws a matrix of small integers, which every type holds exactly, and gives line `i` of it to the lanes.
static void draw_operand(const test_target *target, const struct matrix_case *test, element_type type,
                         int values[32][64], uint32_t *words, uint64_t *random) {
  unsigned range = type == I4 ? 16 : 256;
  for (unsigned i = 0; i < test->side; i++)
    for (unsigned k = 0; k < test->depth; k++)
      values[i][k] = (int)(next_random(random) % range) - (type == U8 ? 0 : (int)range / 2);
  unsigned held = target->bit == GFX11 ? test->depth : test->depth * test->side / target->lanes;
  for (unsigned lane = 0; lane < target->lanes; lane++)
    for (unsigned e = 0; e < held; e++) {
      unsigned bit = e * element_bits[type];
      int value = values[lane % test->side][(lane / test->side * held + e) % test->depth];
      words[lane * WORDS + bit / 32] |= encode(type, value) << bit % 32;
    }
}

static unsigned result_row(const test_target *target, unsigned side, unsigned lane, unsigned i) {
  if (target->bit == GFX11)
    return 2 * i + lane / 16;
  if (target->bit == GFX12)
    return 8 * (lane / 16) + i;
  return side == 16 ? 4 * (lane / 16) + i : 8 * (i / 4) + 4 * (lane / 32) + i % 4;
}

static void check_product(const test_module *module, size_t index) {
  const test_target *target = module->target;
  const struct matrix_case *test = &cases[index];
  uint32_t input[64 * WORDS] = {0};
  uint32_t output[64 * WORDS];
  uint32_t expected[64][16];
  int a[32][64];
  int b[32][64];
  uint64_t random = index;
  draw_operand(target, test, test->a, a, input, &random);
  draw_operand(target, test, test->b, b, input + FIRST_B, &random);
  unsigned results = test->side * test->side / target->lanes;
  bool is_float = test->a <= BF16;
  for (unsigned lane = 0; lane < target->lanes; lane++)
    for (unsigned i = 0; i < results; i++) {
      int sum = (int)(next_random(&random) >> (is_float ? 16 : 2));
      input[lane * WORDS + FIRST_C + i] = is_float ? encode(F32, sum) : (uint32_t)sum;
      for (unsigned k = 0; k < test->depth; k++)
        sum += a[result_row(target, test->side, lane, i)][k] * b[lane % test->side][k];
      expected[lane][i] = is_float ? encode(F32, sum) : (uint32_t)sum;
    }
  test_run run = {
      .index = index, .input = input, .input_size = sizeof input, .output = output, .output_size = sizeof output};
  const char *fault = run_kernel(module, &run);
  if (fault)
    fail_msg("%s", fault);
  for (unsigned lane = 0; lane < target->lanes; lane++)
    if (memcmp(expected[lane], &output[lane * WORDS + FIRST_C], results * sizeof *output) != 0)
      fail_msg("%s: lane %u is wrong after %s", target->name, lane, test->text);
  assert_int_equal(run.counts.matrix_instructions, 1);
  assert_int_equal(run.counts.matrix_cycles, test->cycles);
}

static void products_are_exact(void **state) {
  (void)state;
  for (const test_target *target = targets; target != targets + COUNT(targets); target++) {
    static char texts[COUNT(cases)][1024];
    const char *bodies[COUNT(cases)];
    for (size_t i = 0; i < COUNT(cases); i++) {
      (void)snprintf(texts[i], sizeof texts[i],
                     "v_lshlrev_b32 v1, 7, v0\n.irp n, 0, 4, 8, 12, 16, 20, 24, 28\n"
                     "global_load_dwordx4 v[16+\\n:19+\\n], v1, s[4:5] offset:4*\\n\n.endr\nwait_loads 0\n%s\nsettle\n"
                     ".irp n, 16, 20, 24, 28\nglobal_store_dwordx4 v1, v[16+\\n:19+\\n], s[6:7] offset:4*\\n\n.endr",
                     cases[i].text);
      bodies[i] = cases[i].families & target->bit ? texts[i] : NULL;
    }
    test_module module = assemble(target, bodies, COUNT(cases));
    for (size_t i = 0; i < COUNT(cases); i++)
      if (bodies[i])
        check_product(&module, i);
    close_module(&module);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(products_are_exact)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
