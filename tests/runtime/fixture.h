// Small libraries and ops for the runtime's tests.
#ifndef FIXTURE_H
#define FIXTURE_H

#include "expect.h"
#include "mock/mock.h"

#define ENTRY(name) cmocka_unit_test_setup_teardown(name, fixture_set_up, fixture_tear_down)

// Two made-up formats: 256 weights in 66 bytes, and 32 weights in 20 bytes after a row header of 4.
enum { PLAIN = 16, HEADED = 70 };
#define PLAIN_FORMAT "plain 16 256 66 0\n"
#define HEADED_FORMAT "headed 70 32 20 4\n"

// The library that the calls below add to. Each test starts with it empty and the mock fresh, and must hold nothing
// of the mock's at its end.
extern lg_library library;
int fixture_set_up(void **state);
int fixture_tear_down(void **state);

lg_status add_file(const char *target, const char *name, const char *text);
// `formats` is what follows "format "; `body` comes after that.
lg_status add_plan(const char *target, const char *op, const char *formats, const char *body);
// A mul_mat of PLAIN. Up to 8 tokens it is the kernel `decode`; past that `prepare` and `tiles`, with a workspace.
void add_product(const char *target);
// Writes the library as a kernel folder, which lasts until the test ends.
const char *write_folder(void);

lg_tensor dense(int32_t type, int64_t a, int64_t b, int64_t c, int64_t d);

// PLAIN [512, 10] times f32 [512, tokens], all in one buffer, with a workspace after them.
enum { WEIGHTS_AT = 2, INPUT_AT = 2048, OUTPUT_AT = 65536, WORKSPACE_AT = 73728, PRODUCT_BYTES = 131072 };
typedef struct {
  lg_tensor weights, input, output;
  lg_op op;
} product;
void make_product(product *p, lg_buffer buffer, int64_t tokens);

#endif
