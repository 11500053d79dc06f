// Schedules a graph as ggml-hrx does, and runs it on libhrx. It throws where ggml-hrx would refuse the result.
#ifndef STAND_IN_BACKEND_H
#define STAND_IN_BACKEND_H

#include "hip/hip-dispatches.h"

#include <stdexcept>

#define REQUIRE(condition)                                                                                             \
  ((condition) ? (void)0 : throw std::runtime_error(__FILE__ ":" + std::to_string(__LINE__) + ": " #condition))

namespace ggml::hrx {

// The names of the matchers that won, without the add-on's prefix. Those of the stand-in's own, which take any node and
// dispatch nothing, are "built-in".
std::string schedule(const Graph &graph, CommandPlan &plan);

using Memory = std::map<int32_t, std::vector<uint8_t>>; // by storage
void execute(const Graph &graph, const CommandPlan &plan, Memory &memory);

} // namespace ggml::hrx

#endif
