// Adds graphs to the runtime's mock of the CUDA driver, and one kernel that really runs: `product`, of f32 weights and
// one token. It also stands in for cuBLAS's product of f16.
#ifndef LG_TEST_STAND_IN_CUDA_H
#define LG_TEST_STAND_IN_CUDA_H

#include "mock.h"

typedef struct {
  bool refuses_nodes;
  int cublas_status; // that its product returns
  void *stream;
  size_t node_count; // of the latest graph
  mock_launch nodes[MOCK_LOG_SIZE];
} stand_in_state;

extern stand_in_state stand_in;

#endif
