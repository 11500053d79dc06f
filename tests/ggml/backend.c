// The backend's parts under a real ggml: what it vouches for, what it declines, and what it does to memory.
#include "backend_kernels.h"
#include "device.h"
#include "ggml/host.h"
#include "lifetime.h"

#include <ggml-alloc.h>
#include <ggml-backend.h>
#include <ggml.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static lg_gpu gpu;
static gg_reg registry;
static gg_host real;
static struct ggml_context *context;
static char logged[4096];

static void remember(enum ggml_log_level level, const char *text, void *data) {
  (void)level, (void)data;
  size_t length = strlen(logged);
  snprintf(logged + length, sizeof logged - length, "%s", text);
}

static int open_gpu(void **state) {
  (void)state;
  ggml_backend_load_all();
  ggml_log_set(remember, NULL);
  const lg_device_info simulator = {.kind = LG_DEVICE_HRX, .name = "simulator", .architecture = "gfx1151"};
  if (lg_ggml_find_host((const void *)ggml_backend_load, &ggml) || lg_ggml_vouch_for(&ggml))
    return 1;
  real = ggml;
  return !lg_gpu_open(&gpu, &simulator, backend_kernels_library(), &registry, 0);
}

static int start(void **state) {
  (void)state;
  logged[0] = '\0';
  context = ggml_init((struct ggml_init_params){.mem_size = 1 << 20, .no_alloc = true});
  return 0;
}

static int finish(void **state) {
  (void)state;
  ggml = real;
  ggml_free(context);
  return 0;
}

static void assert_says(const char *text, const char *part) {
  if (!text || !strstr(text, part))
    fail_msg("'%s' is not in '%s'", part, text ? text : "");
}

// Other versions of ggml, each made by changing one function of this one.

static gg_device *device_after_one_more_call(gg_backend *backend) {
  return (&backend->device)[1];
}

static gg_device *device_of_long_buffer_type(gg_buffer_type *type) {
  return type->v3.device;
}

static gg_buffer_type *type_of_long_buffer(gg_buffer *buffer) {
  return ((gg_buffer_body *)((gg_buffer_calls *)buffer + 1))->buft;
}

static size_t size_of_long_buffer(gg_buffer *buffer) {
  return ((gg_buffer_body *)((gg_buffer_calls *)buffer + 1))->size;
}

static gg_tensor *scale_with_later_parameters(gg_context *owner, gg_tensor *source, float factor) {
  gg_tensor *result = real.scale(owner, source, factor);
  result->op_params[1] = result->op_params[0];
  result->op_params[0] = 0;
  return result;
}

static gg_reg *registry_of_version_4(size_t index) {
  static gg_reg newer = {.api_version = 4};
  (void)index;
  return &newer;
}

static size_t no_registries(void) {
  return 0;
}

static void refuses_a_ggml_that_it_cannot_vouch_for(void **state) {
  (void)state;
  gg_host other = real;
  other.backend_get_device = device_after_one_more_call;
  assert_says(lg_ggml_vouch_for(&other), "struct ggml_backend has another layout");
  other = real;
  other.scale = scale_with_later_parameters;
  assert_says(lg_ggml_vouch_for(&other), "struct ggml_tensor has another layout");
  other = real;
  other.backend_reg_get = registry_of_version_4;
  assert_says(lg_ggml_vouch_for(&other), "backend API 4");
  assert_says(lg_ggml_find_host((const void *)_cmocka_run_group_tests, &other), "it has no function ggml_");
}

static void knows_both_layouts_of_version_3(void **state) {
  (void)state;
  gg_host other = real;
  other.backend_buft_get_device = device_of_long_buffer_type;
  other.backend_reg_count = no_registries;
  assert_null(lg_ggml_vouch_for(&other));
  assert_true(other.long_buffer_types);
  assert_int_equal(other.api_version, 3);
  assert_int_equal(other.buffer_body_offset, 11 * sizeof(void *));
  other.backend_buffer_get_type = type_of_long_buffer;
  assert_says(lg_ggml_vouch_for(&other), "struct ggml_backend_buffer has another layout");
  other.backend_buffer_get_size = size_of_long_buffer;
  assert_null(lg_ggml_vouch_for(&other));
  assert_int_equal(other.buffer_body_offset, 14 * sizeof(void *));
}

// A fork in which Q8_0 has another number, and Q8_0's number is another format.

enum { MOVED_Q8_0 = 200, RESIZED_Q8_0 = 201 };

static const char *name_in_fork(int type) {
  return type == GGML_TYPE_Q8_0 ? "turbo8" : "q8_0";
}

static int64_t weights_in_fork(int type) {
  (void)type;
  return 32;
}

static size_t bytes_in_fork(int type) {
  return type == RESIZED_Q8_0 ? 36 : 34;
}

static void finds_types_by_name_and_checks_their_blocks(void **state) {
  (void)state;
  lg_vocabulary words = {
      .library = gpu.vocabulary.library, .target = "gfx1151", .signatures = gpu.vocabulary.signatures};
  ggml.type_name = name_in_fork;
  ggml.blck_size = weights_in_fork;
  ggml.type_size = bytes_in_fork;
  assert_int_equal(lg_vocabulary_type(&words, MOVED_Q8_0), GGML_TYPE_Q8_0);
  assert_int_equal(lg_vocabulary_type(&words, GGML_TYPE_Q8_0), LG_TYPE_UNKNOWN);
  assert_int_equal(lg_vocabulary_type(&words, RESIZED_Q8_0), LG_TYPE_OTHER_BLOCKS);
}

static bool supports(const struct ggml_tensor *node) {
  return ggml_backend_dev_supports_op((ggml_backend_dev_t)&gpu.handle, node);
}

static struct ggml_tensor *vector(int64_t length) {
  return ggml_new_tensor_1d(context, GGML_TYPE_F32, length);
}

static struct ggml_tensor *product(void) {
  return ggml_mul_mat(context, ggml_new_tensor_2d(context, GGML_TYPE_Q8_0, 64, 4), vector(64));
}

static void declines_what_a_later_ggml_adds_to_an_op(void **state) {
  (void)state;
  struct ggml_tensor *node = product();
  assert_true(supports(node));
  node->op_params[15] = 1;
  assert_false(supports(node));
  assert_says(logged, "declined MUL_MAT of q8_0, f32: it has a parameter that lanegen does not know, op_params[15]");
  node->op_params[15] = 0;
  node->op_params[4] = 1; // where a fused norm has its epsilon
  assert_false(supports(node));
  node->op_params[4] = 0;
  node->src[2] = vector(4);
  assert_false(supports(node));
  assert_says(logged, "it has a source that lanegen does not know, src[2]");
}

// As llama.cpp has a layer's cache of a million tokens.
static void takes_a_permuted_view_of_2_gib(void **state) {
  (void)state;
  struct ggml_tensor *cache = ggml_new_tensor_3d(context, GGML_TYPE_Q8_0, 128, 16, 1 << 20);
  struct ggml_tensor *queries = ggml_new_tensor_3d(context, GGML_TYPE_F32, 128, 1, 16);
  assert_true(supports(ggml_mul_mat(context, ggml_permute(context, cache, 0, 2, 1, 3), queries)));
}

// One device of another backend's.

static gg_device_props neighbour;

static size_t one_device(void) {
  return 1;
}

static void describe_neighbour(gg_device *device, gg_device_props *props) {
  (void)device;
  *props = neighbour;
}

static int type_beside(int type, const char *id, bool integrated) {
  lg_device_info *own = (lg_device_info *)lg_device_describe(gpu.device), kept = *own;
  own->pci_id = "0000:c1:00.0";
  own->integrated = integrated;
  neighbour = (gg_device_props){.name = "Vulkan0", .type = type, .device_id = id};
  ggml.backend_dev_count = one_device;
  ggml.backend_dev_get_props = describe_neighbour;
  lg_gpu_choose_type(&gpu, false);
  *own = kept;
  return gpu.type;
}

static void never_lets_a_model_be_split_over_one_card(void **state) {
  (void)state;
  assert_int_equal(type_beside(GG_DEVICE_GPU, "0000:03:00.0", false), GG_DEVICE_GPU);
  assert_int_equal(type_beside(GG_DEVICE_IGPU, "0000:c1:00.0", true), GG_DEVICE_GPU);
  assert_string_equal(logged, "");
  assert_int_equal(type_beside(GG_DEVICE_GPU, "0000:C1:00.0", false), GG_DEVICE_IGPU);
  assert_int_equal(type_beside(GG_DEVICE_GPU, NULL, false), GG_DEVICE_IGPU);
  assert_int_equal(type_beside(GG_DEVICE_GPU, "0000:03:00.0", true), GG_DEVICE_IGPU);
  assert_string_equal(logged, "LANEGEN0: llama.cpp prefers Vulkan0 unless it is given `--device LANEGEN0`\n");
}

// Whole tensors side by side, parts of them, and more than the stage holds, against a copy on the host.
static void gathered_writes_arrive_in_order(void **state) {
  (void)state;
  enum { TENSORS = 6, LONGEST = 300000 };
  static const long lengths[TENSORS] = {4, 256, 1000, 200001, LONGEST, 7};
  static uint8_t expected[TENSORS][LONGEST], found[LONGEST];
  struct ggml_tensor *tensors[TENSORS];
  for (int i = 0; i < TENSORS; i++)
    tensors[i] = ggml_new_tensor_1d(context, GGML_TYPE_I8, lengths[i]);
  ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors_from_buft(context, (void *)&gpu.memory);
  ggml_backend_buffer_clear(buffer, 0);
  srand48(1);
  for (int turn = 0; turn < 600; turn++) {
    int i = lrand48() % 4 ? turn % TENSORS : (int)(lrand48() % TENSORS), whole = lrand48() % 3 != 0;
    long offset = whole ? 0 : lrand48() % lengths[i], size = whole ? lengths[i] : lrand48() % (lengths[i] - offset);
    memset(expected[i] + offset, turn, size);
    memset(found, turn, size);
    ggml_backend_tensor_set(tensors[i], found, offset, size);
    for (int j = 0; turn % 7 == 0 && j < TENSORS; j++) {
      ggml_backend_tensor_get(tensors[j], found, 0, lengths[j]);
      assert_memory_equal(found, expected[j], lengths[j]);
    }
  }
  ggml_backend_buffer_free(buffer);
}

// Steps, as llama.cpp takes them: a new graph for each, in memory that was reserved for the largest.

enum { WIDTH = 64, MOST_TOKENS = 512 };

typedef struct {
  struct ggml_cgraph *graph;
  struct ggml_tensor *inputs[2], *results[2];
} step;

static step build_step(struct ggml_tensor *weights, int tokens) {
  step built = {.graph = ggml_new_graph_custom(context, 32, false)};
  for (int i = 0; i < 2; i++) {
    ggml_set_input(built.inputs[i] = ggml_new_tensor_2d(context, GGML_TYPE_F32, WIDTH, tokens));
    ggml_set_output(built.results[i] = ggml_mul_mat(context, weights, built.inputs[i]));
    ggml_build_forward_expand(built.graph, built.results[i]);
  }
  for (int i = 0; i < 16; i++) // the layers of a model
    ggml_build_forward_expand(built.graph, ggml_mul_mat(context, weights, built.inputs[i % 2]));
  return built;
}

static void fill_with(struct ggml_tensor *tensor, float value) {
  float values[4 * WIDTH];
  uint8_t stored[sizeof values];
  for (int i = 0; i < ggml_nelements(tensor); i++)
    values[i] = value;
  ggml_quantize_chunk(tensor->type, values, stored, 0, ggml_nrows(tensor), WIDTH, NULL);
  ggml_backend_tensor_set(tensor, stored, 0, ggml_nbytes(tensor));
}

static void assert_all_near(const struct ggml_tensor *result, float expected) {
  float found[4];
  ggml_backend_tensor_get(result, found, 0, ggml_nbytes(result));
  for (int i = 0; i < ggml_nelements(result); i++)
    assert_float_equal(found[i], expected, expected / 100);
}

static void a_step_is_one_upload_and_is_planned_once(void **state) {
  (void)state;
  ggml_backend_t backend = ggml_backend_dev_init((ggml_backend_dev_t)&gpu.handle, NULL);
  struct ggml_tensor *weights[2];
  for (int i = 0; i < 2; i++)
    weights[i] = ggml_new_tensor_2d(context, GGML_TYPE_Q8_0, WIDTH, 1);
  ggml_backend_buffer_t model = ggml_backend_alloc_ctx_tensors(context, backend);
  fill_with(weights[0], 1);
  fill_with(weights[1], 3);
  ggml_gallocr_t allocator = ggml_gallocr_new(ggml_backend_get_default_buffer_type(backend));
  assert_true(ggml_gallocr_reserve(allocator, build_step(weights[0], MOST_TOKENS).graph));

  for (int turn = 1; turn <= 24; turn++) {
    int tokens = 1 + turn % 3, chosen = turn % 2;
    step next = build_step(weights[chosen], tokens);
    ((gg_cgraph *)next.graph)->uid = (uint64_t)turn;
    assert_true(ggml_gallocr_alloc_graph(allocator, next.graph));
    fill_with(next.inputs[0], (float)turn);
    fill_with(next.inputs[1], (float)turn / 2);
    assert_int_equal(gpu.queue.waiting.size, 2 * ggml_nbytes(next.inputs[0]));
    assert_int_equal(ggml_backend_graph_compute(backend, next.graph), GGML_STATUS_SUCCESS);
    assert_all_near(next.results[0], (float)(WIDTH * turn * (chosen ? 3 : 1)));
    assert_all_near(next.results[1], (float)(WIDTH * turn * (chosen ? 3 : 1)) / 2);
  }
  assert_int_equal(gpu.shelf.count, 3 * 2);

  ggml_gallocr_free(allocator);
  assert_int_equal(gpu.shelf.count, 0);
  ggml_backend_buffer_free(model);
  ggml_backend_free(backend);
}

// The GPU and the CPU under ggml's scheduler, with a row of ones on the GPU.
typedef struct {
  ggml_backend_t backends[2];
  struct ggml_tensor *weights;
  ggml_backend_sched_t scheduler;
} machine;

static machine start_machine(void) {
  machine both = {{ggml_backend_dev_init((ggml_backend_dev_t)&gpu.handle, NULL),
                   ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, NULL)},
                  .weights = ggml_new_tensor_2d(context, GGML_TYPE_Q8_0, WIDTH, 1)};
  ggml_backend_buffer_set_usage(ggml_backend_alloc_ctx_tensors(context, both.backends[0]),
                                GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
  fill_with(both.weights, 1);
  both.scheduler = ggml_backend_sched_new(both.backends, NULL, 2, 64, false, false);
  return both;
}

static void stop_machine(machine both) {
  ggml_backend_sched_free(both.scheduler);
  ggml_backend_buffer_free(both.weights->buffer);
  ggml_backend_free(both.backends[0]);
  ggml_backend_free(both.backends[1]);
}

static void a_program_is_made_as_soon_as_its_graph_is_placed(void **state) {
  (void)state;
  machine both = start_machine();
  assert_true(ggml_backend_sched_reserve(both.scheduler, build_step(both.weights, MOST_TOKENS).graph));
  assert_int_equal(gpu.shelf.count, 0);

  for (int tokens = 1; tokens <= 3; tokens++) {
    step next = build_step(both.weights, tokens);
    ggml_backend_sched_reset(both.scheduler);
    assert_true(ggml_backend_sched_alloc_graph(both.scheduler, next.graph));
    assert_int_equal(gpu.shelf.count, tokens);
    fill_with(next.inputs[0], 2);
    fill_with(next.inputs[1], 3);
    assert_int_equal(ggml_backend_sched_graph_compute(both.scheduler, next.graph), GGML_STATUS_SUCCESS);
    assert_int_equal(gpu.shelf.count, tokens);
    assert_all_near(next.results[1], 3 * WIDTH);
  }
  stop_machine(both);
}

// ggml copies a view of the CPU's memory to the GPU before a split, and so before any node of that split has written
// it.
static void an_op_in_place_follows_a_declined_one_to_the_cpu(void **state) {
  (void)state;
  machine both = start_machine();
  struct ggml_tensor *input = vector(WIDTH), *scaled = ggml_scale_inplace(context, ggml_sqr(context, input), 3);
  struct ggml_tensor *result = ggml_mul_mat(context, both.weights, ggml_view_1d(context, scaled, WIDTH, 0));
  ggml_set_input(input);
  ggml_set_output(result);
  struct ggml_cgraph *graph = ggml_new_graph_custom(context, 8, false);
  ggml_build_forward_expand(graph, result);
  assert_true(ggml_backend_sched_alloc_graph(both.scheduler, graph));
  fill_with(input, 2);
  assert_int_equal(ggml_backend_sched_graph_compute(both.scheduler, graph), GGML_STATUS_SUCCESS);
  assert_all_near(result, 2 * 2 * 3 * WIDTH);
  stop_machine(both);
}

// One huge activation, whose weight is zero, would leave nothing of its neighbours if they were rounded to 8 bits.
static void a_request_for_precision_is_honoured_or_declined(void **state) {
  (void)state;
  enum { ACTIVATIONS_WORD = 3, F32 = 10, BF16 = 15, F16 = 20, Q8 = 30 };
  static const int32_t precisions[] = {F32, BF16, F16, Q8};
  struct ggml_tensor *node = product();
  ggml_backend_t backend = ggml_backend_dev_init((ggml_backend_dev_t)&gpu.handle, NULL);
  ggml_backend_buffer_t memory = ggml_backend_alloc_ctx_tensors(context, backend);
  struct ggml_cgraph *graph = ggml_new_graph_custom(context, 4, false);
  ggml_build_forward_expand(graph, node);
  fill_with(node->src[0], 1);
  fill_with(node->src[1], 1);
  for (int row = 0; row < node->ne[0]; row++) // a block starts with its scale, in two bytes
    ggml_backend_tensor_memset(node->src[0], 0, row * node->src[0]->nb[1] + 2, 1);
  ggml_backend_tensor_set(node->src[1], &(float){4096}, 0, sizeof(float));

  for (size_t i = 0; i < sizeof precisions / sizeof *precisions; i++) {
    node->op_params[ACTIVATIONS_WORD] = precisions[i];
    if (precisions[i] == Q8) {
      assert_true(supports(node));
    } else if (supports(node)) {
      assert_int_equal(ggml_backend_graph_compute(backend, graph), GGML_STATUS_SUCCESS);
      assert_all_near(node, WIDTH - 1);
    }
  }
  ggml_backend_buffer_free(memory);
  ggml_backend_free(backend);
}

// A letter for each of the graph's first `count` nodes: T if it is temporary.
static const char *temporaries(struct ggml_tensor *result, int count, uint64_t uid) {
  static char letters[16];
  struct ggml_cgraph *whole = ggml_new_graph_custom(context, 16, false);
  ggml_build_forward_expand(whole, result);
  gg_cgraph slice = *(gg_cgraph *)whole;
  slice.size = 0;
  slice.n_nodes = count;
  slice.uid = uid;
  bool *temporary = lg_ggml_find_temporaries(&slice);
  for (int i = 0; i < count; i++)
    letters[i] = temporary[i] ? 'T' : '-';
  letters[count] = '\0';
  free(temporary);
  return letters;
}

static void only_what_nothing_reads_later_is_temporary(void **state) {
  (void)state;
  struct ggml_tensor *first = ggml_sqr(context, vector(8)), *second = ggml_sqr(context, first);
  struct ggml_tensor *third = ggml_sqr(context, second);
  assert_string_equal(temporaries(third, 3, 1), "TT-");
  assert_string_equal(temporaries(third, 3, 0), "T--");                           // a callback reads the last source
  assert_string_equal(temporaries(ggml_add(context, third, first), 3, 1), "-T-"); // a later split reads the first

  assert_string_equal(temporaries(ggml_cast(context, first, GGML_TYPE_F16), 2, 1), "T-");

  struct ggml_tensor *view = ggml_view_1d(context, first, 8, 0);
  assert_string_equal(temporaries(ggml_sqr(context, view), 3, 1), "TT-");
  ggml_set_output(view);
  assert_string_equal(temporaries(ggml_sqr(context, view), 3, 1), "---");

  struct ggml_tensor *cache = vector(8);
  assert_string_equal(temporaries(ggml_sqr(context, ggml_scale_inplace(context, cache, 2)), 2, 1), "--");
}

int main(void) {
#define TEST(name) cmocka_unit_test_setup_teardown(name, start, finish)
  const struct CMUnitTest tests[] = {
      TEST(refuses_a_ggml_that_it_cannot_vouch_for),          TEST(knows_both_layouts_of_version_3),
      TEST(finds_types_by_name_and_checks_their_blocks),      TEST(declines_what_a_later_ggml_adds_to_an_op),
      TEST(never_lets_a_model_be_split_over_one_card),        TEST(gathered_writes_arrive_in_order),
      TEST(a_step_is_one_upload_and_is_planned_once),         TEST(a_program_is_made_as_soon_as_its_graph_is_placed),
      TEST(an_op_in_place_follows_a_declined_one_to_the_cpu), TEST(takes_a_permuted_view_of_2_gib),
      TEST(a_request_for_precision_is_honoured_or_declined),  TEST(only_what_nothing_reads_later_is_temporary),
  };
  return cmocka_run_group_tests(tests, open_gpu, NULL);
}
