// Schedules a graph as ggml-hrx does, and runs it on libhrx. It throws where ggml-hrx would refuse the result.
#ifndef STAND_IN_BACKEND_H
#define STAND_IN_BACKEND_H

#include "hip/hip-dispatches.h"

#include <stdexcept>

#define REQUIRE(condition)                                                                                             \
  ((condition) ? (void)0 : throw std::runtime_error(__FILE__ ":" + std::to_string(__LINE__) + ": " #condition))

namespace ggml::hrx {

// The matchers that won, without the add-on's prefix, and after a * how many nodes each covered if more than one.
std::string schedule(const Graph &graph, CommandPlan &plan);

// The stand-in's own matchers dispatch this, which does nothing. It writes its one binding.
inline constexpr uint64_t built_in_kernel = 1;

// How they behave, for a test to choose. By default there is only "built-in", which takes any one node.
struct Behaviour {
  bool fuses_product_with_square = false; // at 300, as the fork's wide fusions
  bool transforms_hadamard = false;       // at 400
  bool takes_experts = false;             // one node, at 1200
  bool publishes_another_form = false;    // of a square, or of a product in Q4_0
  bool skips_the_result = false;          // of a square
  bool repacks_q4_0 = false;
};
extern Behaviour behaviour;
extern const char *last_winner;

// The fork's guard: these experts stay on the CPU, unless it takes an add-on for its own.
bool experts_require_cpu(ggml_type type);

using Memory = std::map<int32_t, std::vector<uint8_t>>; // by storage
void execute(const Graph &graph, const CommandPlan &plan, Memory &memory);

} // namespace ggml::hrx

#endif
