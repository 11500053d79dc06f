// Small graphs through the add-on: which matchers win, and whether the results are those of a double-precision
// evaluation. The arguments name the tests to run; none means all.
#include "backend.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <numeric>
#include <random>

using namespace ggml::hrx;

namespace {

using Shape = std::array<int64_t, 4>;

// Builds a graph, and works out each value's elements as it goes.
class Model {
public:
  ValueId random(ggml_type type, Shape shape) {
    const ValueId id = make(type, shape);
    uint8_t *out = memory[id.value].data();
    double *element = expected[id.value].data();
    for (int64_t i = 0; i < at(id).element_count; i += ggml_blck_size(type), out += ggml_type_size(type)) {
      if (type == GGML_TYPE_F32) {
        const float number = float(int(next() % 2001) - 1000) / 1000;
        std::memcpy(out, &number, sizeof number);
        *element++ = number;
        continue;
      }
      const double scale = half(out, type == GGML_TYPE_F16 ? -1 : type == GGML_TYPE_Q4_0 ? -6 : -10);
      std::generate(out + 2, out + ggml_type_size(type), [&] { return uint8_t(next()); });
      if (type == GGML_TYPE_F16)
        *element++ = scale;
      for (int j = 0; type != GGML_TYPE_F16 && j < 32; j++)
        *element++ = scale * (type == GGML_TYPE_Q8_0 ? int8_t(out[2 + j]) : (out[2 + j % 16] >> (j / 16 * 4) & 15) - 8);
    }
    return id;
  }

  ValueId ids(Shape shape, int32_t limit) {
    const ValueId id = make(GGML_TYPE_I32, shape);
    for (int64_t i = 0; i < at(id).element_count; i++) {
      const auto number = int32_t(next() % limit);
      std::memcpy(&memory[id.value][4 * i], &number, sizeof number);
      expected[id.value][i] = number;
    }
    return id;
  }

  ValueId skip_rows(ValueId matrix, int64_t count) {
    const int64_t k = at(matrix).ne[0];
    const ValueId id = node(
        GGML_OP_VIEW, {matrix}, {k, at(matrix).ne[1] - count, 1, 1}, {},
        [&](int64_t i) { return get(matrix, count * k + i); }, at(matrix).type);
    at(id).storage = at(matrix).storage;
    at(id).storage_root = at(matrix).storage_root;
    at(id).storage_offset = count * at(matrix).nb[1];
    return id;
  }

  ValueId get_rows(ValueId table, ValueId rows) {
    const int64_t k = at(table).ne[0];
    return node(GGML_OP_GET_ROWS, {table, rows}, {k, at(rows).ne[0], 1, 1}, {},
                [&](int64_t i) { return get(table, int64_t(get(rows, i / k)) * k + i % k); });
  }

  ValueId mul_mat(ValueId w, ValueId x) {
    const int64_t m = at(w).ne[1];
    return node(GGML_OP_MUL_MAT, {w, x}, {m, at(x).ne[1], 1, 1}, {},
                [&](int64_t i) { return dot(w, i % m, x, i / m); });
  }

  // Each token has one row of activations.
  ValueId mul_mat_id(ValueId w, ValueId x, ValueId experts) {
    const int64_t m = at(w).ne[1], used = at(experts).ne[0];
    return node(GGML_OP_MUL_MAT_ID, {w, x, experts}, {m, used, at(x).ne[2], 1}, {},
                [&](int64_t i) { return dot(w, int64_t(get(experts, i / m)) * m + i % m, x, i / m / used); });
  }

  ValueId add(ValueId a, ValueId b) {
    return node(GGML_OP_ADD, {a, b}, at(a).ne, {},
                [&](int64_t i) { return get(a, i) + get(b, i % at(b).element_count); });
  }

  ValueId square(ValueId a) {
    return node(GGML_OP_SQR, {a}, at(a).ne, {}, [&](int64_t i) { return get(a, i) * get(a, i); });
  }

  void hint_hadamard() { graph.all_nodes.back().params = MulMatParams{tensors.back().op_params[1] = 1}; }

  ValueId glu(ValueId gate, ValueId up, ggml_glu_op kind = GGML_GLU_OP_SWIGLU) {
    return node(GGML_OP_GLU, {gate, up}, at(gate).ne, {kind},
                [&](int64_t i) { return get(gate, i) / (1 + std::exp(-get(gate, i))) * get(up, i); });
  }

  // One token, and one KV head. `extras` are a mask, sinks, or both.
  ValueId attention(ValueId q, ValueId k, ValueId v, const std::vector<ValueId> &extras, float scale) {
    std::vector<ValueId> inputs = {q, k, v};
    inputs.insert(inputs.end(), extras.begin(), extras.end());
    const bool masked = at(extras.front()).type == GGML_TYPE_F16, sinks = at(extras.back()).type == GGML_TYPE_F32;
    const int64_t size = at(v).ne[0];
    int32_t scale_bits;
    std::memcpy(&scale_bits, &scale, sizeof scale);
    const ValueId result =
        node(GGML_OP_FLASH_ATTN_EXT, inputs, {size, at(q).ne[2], 1, 1}, {scale_bits}, [&](int64_t i) {
          double sum = 0, total = sinks ? std::exp(get(extras.back(), i / size)) : 0;
          for (int64_t key = 0; key < at(k).ne[1]; key++) {
            const double weight = std::exp(scale * dot(k, key, q, i / size) + (masked ? get(extras[0], key) : 0));
            sum += weight * get(v, key * size + i % size);
            total += weight;
          }
          return sum / total;
        });
    if (!masked) // the backend's inputs have no gaps, and ggml's sources do
      std::swap(tensors.back().src[3], tensors.back().src[4]);
    return result;
  }

  void expect_winners(const std::string &names) {
    const std::string winners = schedule(graph, plan);
    if (winners != names)
      throw std::runtime_error("the winners are '" + winners + "', not '" + names + "'");
  }

  void expect_result(ValueId result, const std::string &winners) {
    expect_winners(winners);
    execute(graph, plan, memory);
    expect_values(result);
  }

  void expect_values(ValueId result) {
    double error = 0, norm = 0;
    for (int64_t i = 0; i < at(result).element_count; i++) {
      float got;
      std::memcpy(&got, &memory[at(result).storage.value][4 * i], sizeof got);
      error += std::pow(got - get(result, i), 2);
      norm += std::pow(get(result, i), 2);
    }
    REQUIRE(error < 5e-4 * norm);
  }

  Value &at(ValueId id) { return graph.all_values[id.value]; }
  CommandPlan plan;

private:
  double get(ValueId id, int64_t i) { return expected[id.value][i]; }

  double dot(ValueId a, int64_t a_row, ValueId b, int64_t b_row) {
    const int64_t k = at(a).ne[0];
    const double *first = &expected[a.value][a_row * k];
    return std::inner_product(first, first + k, &expected[b.value][b_row * k], 0.0);
  }

  // Writes an f16 of about this power of two.
  double half(uint8_t *out, int exponent) {
    const uint16_t bits = (next() & 0x83ff) | (exponent + 15) << 10;
    std::memcpy(out, &bits, sizeof bits);
    return std::ldexp(bits >> 15 ? -1 : 1, exponent) * (1 + (bits & 0x3ff) / 1024.0);
  }

  ValueId make(ggml_type type, Shape ne) {
    Value &value = graph.all_values.emplace_back();
    value.id = ValueId(int32_t(expected.size()));
    value.storage = ValueStorageId(value.id.value);
    value.storage_root = value.id;
    value.tensor = &tensors.emplace_back();
    value.type = type;
    value.ne = ne;
    const size_t row = ggml_row_size(type, ne[0]);
    value.nb = {ggml_type_size(type), row, row * ne[1], row * ne[1] * ne[2]};
    value.element_count = ne[0] * ne[1] * ne[2] * ne[3];
    value.byte_count = value.nb[3] * ne[3];
    memory[value.id.value].assign(value.byte_count, 0xff);
    expected.emplace_back(value.element_count);
    return value.id;
  }

  template <typename Element>
  ValueId node(ggml_op op, const std::vector<ValueId> &inputs, Shape shape, const std::vector<int32_t> &params,
               Element element, ggml_type type = GGML_TYPE_F32) {
    const ValueId id = make(type, shape);
    at(id).kind = op == GGML_OP_VIEW ? at(inputs[0]).kind : ValueKind::Transient;
    for (int64_t i = 0; i < at(id).element_count; i++)
      expected[id.value][i] = element(i);
    ggml_tensor &tensor = tensors.back();
    tensor.op = op;
    std::copy(params.begin(), params.end(), tensor.op_params);
    std::transform(inputs.begin(), inputs.end(), tensor.src, [&](ValueId input) { return at(input).tensor; });
    graph.all_nodes.push_back({op, id, inputs, {}});
    return id;
  }

  Graph graph;
  std::deque<ggml_tensor> tensors;
  Memory memory;
  std::vector<std::vector<double>> expected;
  std::mt19937 next{1}; // NOLINT(bugprone-random-generator-seed)
};

// A Q8_0 matrix and its activations.
struct Layer : Model {
  explicit Layer(int64_t rows = 24, int64_t tokens = 2)
      : w(random(GGML_TYPE_Q8_0, {256, rows, 1, 1})), x(random(GGML_TYPE_F32, {256, tokens, 1, 1})) {}
  ValueId w, x;
};

void get_rows_feeds_a_product() {
  Layer m;
  const ValueId rows = m.get_rows(m.random(GGML_TYPE_Q4_0, {256, 9, 1, 1}), m.ids({3, 1, 1, 1}, 9));
  m.expect_result(m.mul_mat(m.skip_rows(m.w, 3), rows), "get_rows mul_mat");
}

void each_shape_gets_its_own_grid() {
  for (int64_t rows : {8, 700, 8, 300}) {
    Layer m(rows, 1);
    m.expect_result(m.mul_mat(m.w, m.x), "mul_mat");
  }
}

void the_512_token_probe_is_taken() {
  Layer m(16, 512);
  const ValueId hidden = m.mul_mat(m.random(GGML_TYPE_Q4_0, {256, 32, 1, 1}), m.x);
  m.expect_result(m.mul_mat(m.random(GGML_TYPE_Q8_0, {32, 16, 1, 1}), hidden), "mul_mat mul_mat");
}

// The backend keeps a result that leaves the graph in ggml's memory, so a fusion's result has a reader here.
void an_add_is_fused() {
  for (int variant = 0; variant < 3; variant++) {
    Layer m;
    const ValueId other = m.random(GGML_TYPE_F32, {24, variant == 0 ? 1 : 3, 1, 1}), product = m.mul_mat(m.w, m.x);
    const ValueId addend = variant == 0 ? other : m.skip_rows(other, 1); // a view that comes after the root
    const ValueId sum = variant == 1 ? m.add(addend, product) : m.add(product, addend);
    m.square(sum);
    m.expect_result(sum, "mul_mat*2 built-in");
  }
}

void an_add_is_left_when_it_must_be() {
  Layer late; // the first product's addend is not there yet
  const ValueId first = late.mul_mat(late.w, late.x),
                second = late.mul_mat(late.random(GGML_TYPE_Q4_0, {256, 24, 1, 1}), late.x);
  const ValueId both = late.add(first, second);
  late.square(both);
  late.expect_result(both, "mul_mat mul_mat*2 built-in");

  for (int variant = 0; variant < 3; variant++) {
    Layer m;
    const ValueId product = m.mul_mat(m.w, m.x), bias = m.random(GGML_TYPE_F32, {24, 1, 1, 1});
    const ValueId sum = m.add(product, variant ? bias : product);
    m.square(sum);
    if (variant) // in another graph that shares this program, ggml may put the sum on the activations
      m.at(variant == 1 ? product : sum).kind = ValueKind::External;
    m.expect_result(product, "mul_mat built-in built-in");
  }
}

void a_swiglu_pair_is_fused() {
  for (ggml_type second : {GGML_TYPE_Q8_0, GGML_TYPE_Q4_0})
    for (bool gate_first : {true, false}) {
      Layer m;
      const ValueId a = m.mul_mat(m.w, m.x), b = m.mul_mat(m.random(second, {256, 24, 1, 1}), m.x);
      const ValueId result = gate_first ? m.glu(a, b) : m.glu(b, a);
      m.square(result);
      m.expect_result(result, "mul_mat*3 built-in");
    }
}

void products_of_one_input_share_a_launch() {
  Layer m;
  const ValueId a = m.mul_mat(m.w, m.x), b = m.mul_mat(m.random(GGML_TYPE_Q8_0, {256, 24, 1, 1}), m.x);
  m.glu(a, b, GGML_GLU_OP_GEGLU);
  m.expect_result(a, "mul_mat*2 built-in");
  m.expect_values(b);
}

void products_of_two_inputs_are_two() {
  Layer m;
  const ValueId a = m.mul_mat(m.w, m.x);
  m.square(m.glu(a, m.mul_mat(m.w, m.random(GGML_TYPE_F32, {256, 2, 1, 1}))));
  m.expect_winners("mul_mat mul_mat built-in built-in");
}

void experts_are_matched() {
  for (int64_t tokens : {1, 20})
    for (bool pair : {false, true}) {
      Model m;
      const ValueId x = m.random(GGML_TYPE_F32, {256, 1, tokens, 1}), ids = m.ids({2, tokens, 1, 1}, 4);
      auto product = [&] { return m.mul_mat_id(m.random(GGML_TYPE_Q8_0, {256, 16, 4, 1}), x, ids); };
      const ValueId up = product();
      const ValueId result = pair ? m.glu(product(), up) : up;
      m.square(result);
      behaviour.takes_experts = true;
      m.expect_result(result, pair ? "mul_mat_id*3 built-in" : "mul_mat_id built-in");
    }
}

void attention_is_matched() {
  for (int variant = 0; variant < 3; variant++) {
    Model m;
    const ValueId q = m.random(GGML_TYPE_F32, {64, 1, 2, 1});
    const ValueId k = m.random(GGML_TYPE_Q8_0, {64, 20, 1, 1}), v = m.random(GGML_TYPE_Q8_0, {64, 20, 1, 1});
    const ValueId mask = m.random(GGML_TYPE_F16, {20, 1, 1, 1}), sinks = m.random(GGML_TYPE_F32, {2, 1, 1, 1});
    const std::vector<ValueId> extras[] = {{mask}, {sinks}, {mask, sinks}};
    m.expect_result(m.attention(q, k, v, extras[variant], 1.5f), "flash_attn_ext");
  }
}

void what_it_cannot_read_is_declined() {
  for (int variant = 0; variant < 3; variant++) {
    Layer m;
    const ValueId product = m.mul_mat(variant == 0 ? m.random(GGML_TYPE_F16, {256, 24, 1, 1}) : m.w, m.x);
    if (variant == 1)
      m.plan.dispatches.push_back({{}, {{m.w, 0, 1, "q4k-packed-k256-row64"}}});
    if (variant == 2)
      m.at(product).storage = m.at(m.x).storage;
    m.expect_winners("built-in");
  }
}

void an_input_is_read_only_if_it_was_written() {
  for (bool published : {false, true})
    for (bool skipped : {false, true}) {
      behaviour.publishes_another_form = published;
      behaviour.skips_the_result = skipped;
      Layer m;
      m.mul_mat(m.w, m.skip_rows(m.square(m.x), 1));
      m.expect_winners(skipped ? "built-in built-in" : "built-in mul_mat");
    }
}

void a_wider_fusion_is_left_whole() {
  behaviour.fuses_product_with_square = true;
  Layer m;
  m.square(m.mul_mat(m.w, m.x));
  m.expect_winners("wide*2");

  Layer beside; // the second product belongs to one, so the first goes alone
  const ValueId first = beside.mul_mat(beside.w, beside.x);
  beside.glu(first, beside.square(beside.mul_mat(beside.random(GGML_TYPE_Q8_0, {256, 24, 1, 1}), beside.x)));
  beside.expect_result(first, "mul_mat wide*2 built-in");
}

void what_the_backend_does_better_is_left_to_it() {
  for (bool *habit : {&behaviour.transforms_hadamard, &behaviour.repacks_q4_0, &behaviour.publishes_another_form}) {
    behaviour = {};
    *habit = true;
    Layer m;
    m.mul_mat(m.random(GGML_TYPE_Q4_0, {256, 256, 1, 1}), m.x);
    if (behaviour.transforms_hadamard)
      m.hint_hadamard();
    m.expect_winners(behaviour.transforms_hadamard ? "hadamard" : "built-in");
  }
}

void the_guards_on_experts_stay_on() {
  REQUIRE(experts_require_cpu(GGML_TYPE_IQ4_NL));
}

} // namespace

int main(int argc, char **argv) { // NOLINT(bugprone-exception-escape)
#define TEST(name)                                                                                                     \
  {                                                                                                                    \
    #name, name                                                                                                        \
  }
  const std::pair<std::string, void (*)()> tests[] = {TEST(get_rows_feeds_a_product),
                                                      TEST(each_shape_gets_its_own_grid),
                                                      TEST(the_512_token_probe_is_taken),
                                                      TEST(an_add_is_fused),
                                                      TEST(an_add_is_left_when_it_must_be),
                                                      TEST(a_swiglu_pair_is_fused),
                                                      TEST(products_of_one_input_share_a_launch),
                                                      TEST(products_of_two_inputs_are_two),
                                                      TEST(experts_are_matched),
                                                      TEST(attention_is_matched),
                                                      TEST(what_it_cannot_read_is_declined),
                                                      TEST(an_input_is_read_only_if_it_was_written),
                                                      TEST(a_wider_fusion_is_left_whole),
                                                      TEST(what_the_backend_does_better_is_left_to_it),
                                                      TEST(the_guards_on_experts_stay_on)};
  int passed = 0, failed = 0;
  for (const auto &[name, test] : tests) {
    if (argc > 1 && std::find(argv + 1, argv + argc, name) == argv + argc)
      continue;
    try {
      behaviour = {};
      test();
      passed++;
    } catch (const std::exception &error) {
      std::printf("%s: %s\n", name.c_str(), error.what());
      failed++;
    }
  }
  std::printf("%d passed, %d failed\n", passed, failed);
  return failed || !passed;
}
