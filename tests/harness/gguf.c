#include "expect.h"
#include "image.h"

#include "harness/model.h"

#include <stdlib.h>

enum { F32 = 0, F16 = 1, Q4_0 = 2, Q8_0 = 8 };

static const lg_format_facts facts[] = {{"f32", F32, 1, 4, 0, 0, false},
                                        {"f16", F16, 1, 2, 0, 0, true},
                                        {"q4_0", Q4_0, 32, 18, 0, 0, true},
                                        {"q8_0", Q8_0, 32, 34, 0, 0, true}};
static const lg_format_list formats = {facts, 4};
static lg_signatures *ops;
static const char path[] = "a model's \"é\".gguf";

static lg_gguf *open_model(const char *name) {
  lg_problem problem;
  lg_gguf *model = lg_gguf_open(name, formats, &problem);
  EXPECT_OK(model, problem);
  return model;
}

static void expect_refused(const char *name, const char *place, const char *cause) {
  lg_problem problem;
  assert_null(lg_gguf_open(name, formats, &problem));
  EXPECT_SAYS(problem.text, place);
  EXPECT_SAYS(problem.text, cause);
}

static void expect_image_refused(image *file, const char *place, const char *cause) {
  image_finish(file, path);
  expect_refused(path, path, cause);
  expect_refused(path, place, cause);
}

// A block of 18 bytes that are all 7, and then three floats.
static image two_tensors(uint32_t version, uint32_t stated_alignment, size_t alignment) {
  image file = image_start(version, 2, 2);
  image_key(&file, "general.name", VALUE_STRING);
  image_text(&file, "tiny");
  image_key(&file, "general.alignment", VALUE_U32);
  image_number(&file, stated_alignment, 4);
  image_tensor(&file, "blocks", Q4_0, (int64_t[]){32, 1, 1, 1}, 0);
  image_tensor(&file, "floats", F32, (int64_t[]){3, 1, 1, 1}, (18 + alignment - 1) / alignment * alignment);
  image_pad(&file, alignment);
  for (int i = 0; i < 18; i++)
    image_number(&file, 7, 1);
  image_pad(&file, alignment);
  image_add(&file, (float[]){1, 2, 3}, 12);
  return file;
}

static void tensors_are_found_at_any_alignment(void **state) {
  (void)state;
  for (uint32_t alignment = 8; alignment <= 64; alignment *= 2) {
    image file = two_tensors(alignment == 16 ? 2 : 3, alignment, alignment);
    image_finish(&file, path);
    lg_gguf *model = open_model(path);
    float values[3];
    lg_problem problem;
    EXPECT_OK(lg_gguf_read(model, lg_gguf_find(model, "floats"), 0, 12, values, &problem), problem);
    assert_true(values[0] == 1 && values[1] == 2 && values[2] == 3);
    assert_false(lg_gguf_read(model, lg_gguf_find(model, "floats"), 4, 12, values, &problem));
    assert_int_equal(lg_gguf_find(model, "blocks")->bytes, 18);
    assert_string_equal(lg_gguf_string(model, "general.name"), "tiny");
    lg_gguf_close(model);
  }
}

static void odd_alignments_are_refused_by_name(void **state) {
  (void)state;
  image zero = two_tensors(3, 0, 32), odd = two_tensors(3, 24, 24);
  expect_image_refused(&zero, "general.alignment is 0", "power of two");
  expect_image_refused(&odd, "general.alignment is 24", "power of two");
}

static void every_cut_is_incomplete(void **state) {
  (void)state;
  image file = two_tensors(3, 64, 64);
  for (size_t size = 0; size < file.size; size++) {
    image_write(&file, path, size);
    expect_refused(path, path, "the file is incomplete");
  }
  expect_refused(path, "'floats'", "incomplete");
  free(file.bytes);
}

static void other_files_are_named_for_what_they_are(void **state) {
  (void)state;
  static const char *const files[][2] = {
      {"\xef\xbb\xbf\n<!DOCTYPE html><html>", "web page"},
      {"version https://git-lfs.github.com/spec/v1\noid sha256:0", "Git LFS pointer"},
      {"PK\3\4 an archive", "'GGUF'"}};
  for (int i = 0; i < 3; i++) {
    image file = {0};
    image_add(&file, files[i][0], strlen(files[i][0]));
    expect_image_refused(&file, "not a GGUF file", files[i][1]);
  }
  image big_endian = image_start(0x03000000, 0, 0), old = image_start(1, 0, 0);
  expect_image_refused(&big_endian, "byte order", "big-endian");
  expect_image_refused(&old, "byte 4", "version 1");
  expect_refused(".", ".: ", "a folder");
  expect_refused("absent.gguf", "absent.gguf", "No such file");
}

static void expect_second_refused(const char *name, const int64_t ne[4], uint64_t offset, const char *place,
                                  const char *cause) {
  image file = image_start(3, 2, 0);
  image_tensor(&file, "first", Q4_0, (int64_t[]){64, 1, 1, 1}, 0);
  image_tensor(&file, name, Q4_0, ne, offset);
  image_add(&file, NULL, 512);
  expect_image_refused(&file, place, cause);
}

static void tensors_must_agree_with_their_places(void **state) {
  (void)state;
  const int64_t block[] = {32, 1, 1, 1};
  expect_second_refused("second", block, 32, "'first'", "sizes disagree with offsets");
  expect_second_refused("second", block, 96, "'first'", "sizes disagree with offsets");
  const char *assumed = "type, 2, was taken for q4_0, with 32 weights in 18 bytes";
  expect_second_refused("second", block, 96, "'first'", assumed);
  expect_second_refused("second", (int64_t[]){48, 1, 1, 1}, 64, "'second'", assumed);
  image lone = image_start(3, 1, 0);
  image_tensor(&lone, "lone", Q4_0, (int64_t[]){32, 32, 1, 1}, 0);
  image_add(&lone, NULL, 512);
  expect_image_refused(&lone, "'lone'", assumed);
  expect_second_refused("second", block, 40, "'second'", "not aligned");
  expect_second_refused("first", block, 64, "'first'", "two tensors");
  expect_second_refused("second", (int64_t[]){33, 1, 1, 1}, 64, "'second'", "block holds 32");
  expect_second_refused("second", (int64_t[]){32, -1, 1, 1}, 64, "'second'", "limit");
  expect_second_refused("second", (int64_t[]){INT64_C(1) << 32, INT64_C(1) << 32, 0, 1}, 64, "'second'", "limit");
}

static void counts_past_the_limits_are_refused_at_once(void **state) {
  (void)state;
  image tensors = image_start(3, (1 << 20) + 1, 0), keys = image_start(3, 0, UINT64_MAX), nested = image_start(3, 0, 1);
  expect_image_refused(&tensors, "byte 8", "limit");
  expect_image_refused(&keys, "byte 16", "limit");
  image_key(&nested, "deep", VALUE_ARRAY);
  for (int i = 0; i < 20; i++) {
    image_number(&nested, VALUE_ARRAY, 4);
    image_number(&nested, 1, 8);
  }
  expect_image_refused(&nested, "'deep'", "limit of 8");
}

static void large_vocabularies_and_many_tensors_are_read(void **state) {
  (void)state;
  enum { WORDS = 300000, TENSORS = 100000 };
  image file = image_start(3, TENSORS, 1);
  image_key(&file, "tokenizer.ggml.tokens", VALUE_ARRAY);
  image_number(&file, VALUE_STRING, 4);
  image_number(&file, WORDS, 8);
  for (int i = 0; i < WORDS; i++)
    image_text(&file, "word");
  for (int i = 0; i < TENSORS; i++) {
    char name[64];
    snprintf(name, sizeof name, "blk.%d.ffn_%s.weight", i / 2, i % 2 ? "up" : "gate");
    image_tensor(&file, name, Q4_0, (int64_t[]){32, 1, 1, 1}, 32 * (uint64_t)i);
  }
  image_pad(&file, 32);
  image_add(&file, NULL, 32 * TENSORS);
  image_finish(&file, path);
  lg_gguf *model = open_model(path);
  lg_need_list needs = {0};
  assert_int_equal(lg_model_needs(model, ops, formats, &needs, stderr), 0);
  assert_int_equal(needs.count, 2);
  assert_string_equal(lg_model_tensor_uses(model, ops, lg_gguf_find(model, "blk.49999.ffn_gate.weight")).up->name,
                      "blk.49999.ffn_up.weight");
  free(needs.items);
  lg_gguf_close(model);
}

static void write_part(const char *name, uint64_t number, const char *tensor, uint32_t type) {
  image file = image_start(3, tensor != NULL, 3);
  image_key(&file, "split.no", VALUE_U16);
  image_number(&file, number, 2);
  image_key(&file, "split.count", VALUE_U16);
  image_number(&file, 3, 2);
  image_key(&file, "split.tensors.count", VALUE_I32);
  image_number(&file, 2, 4);
  if (tensor) {
    image_tensor(&file, tensor, type, (int64_t[]){32, 1, 1, 1}, 0);
    image_pad(&file, 32);
    image_number(&file, 40 + number, 1);
    image_add(&file, NULL, 63);
  }
  image_finish(&file, name);
}

static void a_split_model_is_whole_from_any_part(void **state) {
  (void)state;
  const char *parts[] = {"model-00001-of-00003.gguf", "model-00002-of-00003.gguf", "model-00003-of-00003.gguf"};
  write_part(parts[0], 0, NULL, 0);
  write_part(parts[1], 1, "a", Q4_0);
  write_part(parts[2], 2, "b", Q8_0);
  for (int i = 0; i < 3; i++) {
    lg_gguf *model = open_model(parts[i]);
    size_t count;
    uint8_t first_byte;
    lg_problem problem;
    lg_gguf_tensors(model, &count);
    assert_int_equal(count, 2);
    EXPECT_OK(lg_gguf_read(model, lg_gguf_find(model, "b"), 0, 1, &first_byte, &problem), problem);
    assert_int_equal(first_byte, 42);
    lg_gguf_close(model);
  }
  write_part(parts[2], 1, "b", Q8_0);
  expect_refused(parts[0], parts[2], "split.no");
  write_part(parts[2], 2, NULL, 0);
  expect_refused(parts[0], parts[0], "split.tensors.count");
  assert_int_equal(rename(parts[1], "renamed.gguf"), 0);
  expect_refused(parts[0], parts[1], "part 2 of 3");
  expect_refused("renamed.gguf", "renamed.gguf", "one of 3 parts");
}

static void a_model_needs_just_its_own_kernels(void **state) {
  (void)state;
  static const struct {
    const char *name;
    uint32_t type;
    int64_t ne[4];
  } tensors[] = {
      {"token_embd.weight", Q8_0, {32, 16, 1, 1}},       {"output.weight", F16, {17, 16, 1, 1}},
      {"blk.0.attn_norm.weight", F32, {136, 1, 1, 1}},   {"blk.0.attn_q.weight", 36, {32, 16, 1, 1}},
      {"blk.0.attn_k.weight", 142, {32, 16, 1, 1}},      {"blk.0.ffn_gate_exps.weight", Q4_0, {32, 15, 2, 1}},
      {"blk.0.ffn_up_exps.weight", Q8_0, {32, 15, 2, 1}}};
  image file = image_start(3, 7, 0);
  for (uint64_t i = 0; i < 7; i++)
    image_tensor(&file, tensors[i].name, tensors[i].type, tensors[i].ne, 544 * i);
  image_add(&file, NULL, 544 * 9);
  image_finish(&file, path);

  lg_gguf *model = open_model(path);
  char notices[512] = "";
  FILE *stream = fmemopen(notices, sizeof notices, "w");
  lg_need_list needs = {0};
  assert_int_equal(lg_model_needs(model, ops, formats, &needs, stream), 2);
  fclose(stream);
  EXPECT_SAYS(notices, "'blk.0.attn_q.weight': no format has its type, 36");
  EXPECT_SAYS(notices, "'blk.0.attn_k.weight': no format has its type, 142");
  lg_problem list = {{0}};
  for (const lg_need *need = needs.items; need < needs.items + needs.count; need++)
    lg_problem_set(&list, "%s%s %s %s;", list.text, need->op, need->format->name,
                   need->second ? need->second->name : "-");
  assert_string_equal(list.text, "get_rows q8_0 -;mul_mat f16 -;mul_mat_id q4_0 -;mul_mat_swiglu q4_0 q8_0;"
                                 "mul_mat_id q8_0 -;flash_attn_ext f16 f16;");
  free(needs.items);
  lg_gguf_close(model);
}

// As in llama.cpp's LLM_TENSOR_INFOS.
static void each_tensor_has_the_op_that_reads_it(void **state) {
  (void)state;
  static const struct {
    const char *name, *op;
    uint32_t type;
  } tensors[] = {{"enc.blk.0.attn_rel_b.weight", "get_rows", Q8_0},
                 {"blk.3.indexer_compressor_ape.weight", "get_rows", F32},
                 {"per_layer_token_embd.weight", "get_rows", Q4_0},
                 {"markov_w1.weight", "get_rows", Q8_0},
                 {"markov_w2.weight", "mul_mat", Q8_0},
                 {"blk.0.altup_unembd_proj.weight", "mul_mat", F16},
                 {"blk.0.time_mix_decay_w1.weight", "mul_mat", F32},
                 {"blk.0.shortconv.in_proj.weight", "mul_mat", F32},
                 {"blk.0.shortconv.conv.weight", NULL, F32},
                 {"blk.0.ssm_a", NULL, F32},
                 {"blk.0.ffn_norm_exps.weight", NULL, F32},
                 {"posnet.0.conv1.weight", NULL, F16}};
  for (size_t i = 0; i < sizeof tensors / sizeof *tensors; i++) {
    image file = image_start(3, 1, 0);
    image_tensor(&file, tensors[i].name, tensors[i].type, (int64_t[]){32, 2, 1, 1}, 0);
    image_add(&file, NULL, 512);
    image_finish(&file, path);
    lg_gguf *model = open_model(path);
    lg_need_list needs = {0};
    lg_model_needs(model, ops, formats, &needs, stderr);
    assert_string_equal(needs.count ? needs.items->op : "none", tensors[i].op ? tensors[i].op : "none");
    free(needs.items);
    lg_gguf_close(model);
  }
}

static void a_written_file_has_the_specified_bytes(void **state) {
  (void)state;
  const int64_t ne[] = {1, 1, 1, 2};
  const float values[] = {1.5F, -2};
  lg_problem problem;
  lg_gguf_item item = {"dst", facts, {ne[0], ne[1], ne[2], ne[3]}, values};
  EXPECT_OK(lg_gguf_write(path, &item, 1, &problem), problem);
  image expected = image_start(3, 1, 0);
  image_tensor(&expected, "dst", F32, ne, 0);
  image_pad(&expected, 32);
  image_add(&expected, values, sizeof values);
  image_pad(&expected, 32);
  uint8_t got[256];
  FILE *file = fopen(path, "rb");
  assert_int_equal(fread(got, 1, sizeof got, file), expected.size);
  fclose(file);
  assert_memory_equal(got, expected.bytes, expected.size);
  free(expected.bytes);
  assert_false(lg_gguf_write("absent/out.gguf", &item, 1, &problem));
  EXPECT_SAYS(problem.text, "cannot write absent/out.gguf: No such file");
}

int main(void) {
  lg_signatures_load(&(lg_library){.version = LG_LIBRARY_VERSION}, "", &ops);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(tensors_are_found_at_any_alignment),
      cmocka_unit_test(odd_alignments_are_refused_by_name),
      cmocka_unit_test(every_cut_is_incomplete),
      cmocka_unit_test(other_files_are_named_for_what_they_are),
      cmocka_unit_test(tensors_must_agree_with_their_places),
      cmocka_unit_test(counts_past_the_limits_are_refused_at_once),
      cmocka_unit_test(large_vocabularies_and_many_tensors_are_read),
      cmocka_unit_test(a_split_model_is_whole_from_any_part),
      cmocka_unit_test(a_model_needs_just_its_own_kernels),
      cmocka_unit_test(each_tensor_has_the_op_that_reads_it),
      cmocka_unit_test(a_written_file_has_the_specified_bytes),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
