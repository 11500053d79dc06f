#include "fixture.h"

#include <ftw.h>
#include <sys/stat.h>

static lg_file files[64];
static char texts[1 << 18], folder[64];
static size_t texts_used;
lg_library library;

int fixture_set_up(void **state) {
  (void)state;
  library = (lg_library){LG_LIBRARY_VERSION, 0, files, NULL};
  texts_used = 0;
  mock_reset();
  return setenv("LANEGEN_HRX_LIBRARY", MOCK_DRIVER, 1) | setenv("LANEGEN_CUDA_LIBRARY", MOCK_DRIVER, 1) |
         setenv("LANEGEN_HIP_LIBRARY", MOCK_DRIVER, 1) | unsetenv("LANEGEN_DISABLE");
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
  (void)facts, (void)kind, (void)place;
  return remove(path);
}

int fixture_tear_down(void **state) {
  (void)state;
  if (*folder)
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
  *folder = 0;
  return mock.held || mock_pushed ? -1 : 0;
}

__attribute__((format(printf, 1, 2))) static const char *keep(const char *format, ...) {
  char *text = texts + texts_used;
  va_list arguments;
  va_start(arguments, format);
  texts_used += (size_t)vsnprintf(text, sizeof texts - texts_used, format, arguments) + 1;
  va_end(arguments);
  assert_true(texts_used < sizeof texts);
  return text;
}

lg_status add_file(const char *target, const char *name, const char *text) {
  assert_true(library.file_count < COUNT(files));
  lg_status status = lg_file_describe(target, name, text, strlen(text), &files[library.file_count]);
  library.file_count += status == LG_OK;
  return status;
}

lg_status add_plan(const char *target, const char *op, const char *formats, const char *body) {
  return add_file(target, keep("%.*s.%s.plan", (int)strcspn(formats, " "), formats, op),
                  keep("lanegen-plan 1\nop %s\ntarget %s %s\nformat %s%s", op, target,
                       *target == 's' ? "nvptx 32" : "amdgpu 64", formats, body));
}

void add_product(const char *target) {
  bool nvidia = *target == 's';
  assert_ok(add_plan(target, "mul_mat", PLAIN_FORMAT,
                     keep("choice decode\nlet t1 le src1.ne1 8\nwhen t1 more than 8 tokens\n"
                          "let t2 ceildiv src0.ne1 4\n"
                          "dispatch small decode 256 0 overlap\ngrid t2 src1.ne1 1\n"
                          "buffer src0 0\nbuffer src1 0\nbuffer addend 0\nbuffer dst 0\n"
                          "constant src0.ne0\nconstant -1\n"
                          "choice prefill\nlet t3 mul src1.ne1 1024\nworkspace t3\n"
                          "dispatch large prepare 64 0 ordered\ngrid src1.ne1 1 1\nbuffer src1 16\nbuffer workspace 0\n"
                          "dispatch large tiles 128 %d overlap\ngrid src1.ne1 2 3\n"
                          "buffer src0 0\nbuffer workspace 256\nbuffer dst 0\nconstant src1.ne1\n",
                          nvidia ? 120000 : 0)));
  assert_ok(add_file(target, nvidia ? "small.ptx" : "small.hsaco", keep("decode 4 2; for_%s 0 0;", target)));
  assert_ok(add_file(target, nvidia ? "large.ptx" : "large.hsaco", "prepare 2 0; tiles 3 1;"));
}

const char *write_folder(void) {
  strcpy(folder, "kernels \"é\" XXXXXX");
  assert_non_null(mkdtemp(folder));
  for (const lg_file *file = files; file < files + library.file_count; file++) {
    mkdir(keep("%s/%s", folder, file->target), 0777);
    FILE *stream = fopen(keep("%s/%s/%s", folder, file->target, file->name), "wb");
    fwrite(file->data, 1, file->size, stream);
    assert_int_equal(fclose(stream), 0);
  }
  FILE *index = fopen(keep("%s/" LG_INDEX_NAME, folder), "wb");
  lg_index_write(index, files, library.file_count);
  assert_int_equal(fclose(index), 0);
  return folder;
}

lg_tensor dense(int32_t type, int64_t a, int64_t b, int64_t c, int64_t d) {
  uint64_t block = type == PLAIN ? 66 : type == HEADED ? 20 : type == LG_TYPE_Q8_1 ? 36 : type == LG_TYPE_F16 ? 2 : 4;
  uint64_t row = (uint64_t)a / (type == PLAIN ? 256 : block > 4 ? 32 : 1) * block + (type == HEADED ? 4 : 0);
  return (lg_tensor){.type = type, .ne = {a, b, c, d}, .nb = {block, row, row * b, row * b * c}};
}

void make_product(product *p, lg_buffer buffer, int64_t tokens) {
  *p = (product){dense(PLAIN, 512, 10, 1, 1),
                 dense(LG_TYPE_F32, 512, tokens, 1, 1),
                 dense(LG_TYPE_F32, 10, tokens, 1, 1),
                 {.kind = LG_OP_MUL_MAT, .src = {&p->weights, &p->input}, .dst = &p->output}};
  p->weights.buffer = p->input.buffer = p->output.buffer = buffer;
  p->weights.offset = WEIGHTS_AT;
  p->input.offset = INPUT_AT;
  p->output.offset = OUTPUT_AT;
}
