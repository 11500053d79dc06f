// Compiled C must give on the simulator what it gives on the host.
#include "expressions.h"
#include "support.h"

#include <math.h>

enum { SAMPLES = 8000, WORKGROUP_SIZE = 100 };

typedef enum { EXACT, FLOAT, NEAR } comparison;

#define ROW(name, kind, expression) {#name, kind, name},
static const struct {
  const char *name;
  comparison kind;
  uint32_t (*function)(uint32_t, uint32_t, uint32_t);
} expressions[] = {EXPRESSIONS(ROW)};

static uint32_t draw(uint64_t *random) {
  static const uint32_t edges[] = {0,          1,          0xffffffff, 0x80000000, 0x7fffffff, 0x7f800000,
                                   0xff800000, 0x7f7fffff, 0x00800000, 0x007fffff, 0x3f800000, 0x3f000000,
                                   0x477fe000, 0x477ff000, 0x33000000, 0x7c00fc00, 0x80017bff, 0x0000ffff};
  uint32_t bits = next_random(random);
  switch (next_random(random) % 8) {
  case 0:
    return edges[bits % COUNT(edges)];
  case 1:
    return bits >> next_random(random) % 32;
  case 2:
  case 3:
  case 4:
    return (bits & 0x87ffffff) + 0x3c000000; // a float of moderate size
  default:
    return bits;
  }
}

static bool agree(comparison kind, uint32_t got, uint32_t expected) {
  if (kind != EXACT && isnan(AS(float, uint32_t, expected)))
    return isnan(AS(float, uint32_t, got));
  return got == expected || (kind == NEAR && got - expected + 4 <= 8);
}

static int count_failures(const test_module *module, size_t index, bool scalar, const uint32_t *inputs) {
  static uint32_t outputs[SAMPLES];
  char name[64];
  (void)snprintf(name, sizeof name, "%s_%s", scalar ? "scalar" : "vector", expressions[index].name);
  uint32_t count = scalar ? SAMPLES / 8 : SAMPLES;
  uint32_t size = scalar ? 1 : WORKGROUP_SIZE;
  test_run run = {.name = name,
                  .workgroups = count / size,
                  .workgroup_size = size,
                  .input = inputs,
                  .output = outputs,
                  .input_size = count * 3 * sizeof *inputs,
                  .output_size = count * sizeof *outputs};
  const char *fault = run_kernel(module, &run);
  if (fault) {
    print_error("%s: %s\n", module->target->name, fault);
    return 1;
  }
  for (uint32_t i = 0; i < count; i++, inputs += 3) {
    uint32_t expected = expressions[index].function(inputs[0], inputs[1], inputs[2]);
    if (!agree(expressions[index].kind, outputs[i], expected)) {
      print_error("%s: %s(%#x, %#x, %#x) is %#x, not %#x\n", module->target->name, name, inputs[0], inputs[1],
                  inputs[2], outputs[i], expected);
      return 1;
    }
  }
  return 0;
}

static void expressions_match_the_host(void **state) {
  (void)state;
  static uint32_t inputs[3 * SAMPLES];
  uint64_t random = 1;
  int failures = 0;
  for (size_t t = 0; t < COUNT(targets); t++) {
    for (size_t i = 0; i < COUNT(inputs); i++)
      inputs[i] = draw(&random);
    test_module module = compile_c(&targets[t], LG_SOURCE_DIR "/tests/sim/expressions.h");
    for (size_t i = 0; i < COUNT(expressions); i++)
      failures += count_failures(&module, i, false, inputs) + count_failures(&module, i, true, inputs);
    close_module(&module);
  }
  assert_int_equal(failures, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(expressions_match_the_host)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
