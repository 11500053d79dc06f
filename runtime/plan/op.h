// One use of an op, checked against its signature. What its kernels need besides is for its plan to say.
#ifndef LG_RT_OP_H
#define LG_RT_OP_H

#include "status.h"

enum { LG_RT_OPERAND_COUNT = LG_DST + 1 };

extern const char *const lg_rt_operand_names[LG_COUNTERS + 1];

// What a plan needs to know of the device, and its target cannot say.
typedef struct {
  uint32_t compute_units;     // 0 if unknown: a plan then takes its target's figure
  uint32_t shared_bytes;      // the most dynamic shared memory a workgroup
  bool handles_are_addresses; // as with CUDA and HIP. HRX's handles only name their buffers
  uint32_t counters;          // in LG_COUNTERS; 0 for a planner that has no context
} lg_rt_machine;

// The bytes from a tensor's first to its last. Spans with different bases never overlap.
typedef struct {
  const void *base; // an HRX buffer. NULL where handles are addresses, and so is `start`
  uint64_t start, size;
  bool placed; // it has a buffer
} lg_rt_span;

typedef struct {
  uint64_t counts[4]; // of blocks
  uint64_t bytes;     // of the last of them, with its row's header
} lg_rt_layout;

typedef struct {
  const lg_tensor *tensor; // NULL if absent
  lg_rt_span span;
  lg_rt_layout layout;
  lg_operand origin; // its place in the caller's op, which differs in a composed one
} lg_rt_operand;

// What a plan's `epilogue` is where the caller gives an addend. The parts of a composed op may state others.
enum { LG_RT_EPILOGUE_ADD = 1, LG_RT_MAX_PARTS = 2 };

typedef struct {
  const lg_op *op;
  const lg_signatures *signatures;
  const lg_signature *signature;
  const lg_rt_machine *machine;
  lg_rt_operand operands[LG_RT_OPERAND_COUNT];
  int64_t epilogue;
  const struct lg_rt_statement *parts[LG_RT_MAX_PARTS]; // other ops that come to the same; NULL past the last
} lg_rt_call;

// Checks which operands there are, their types, and that their shapes agree. The caller gives `op`, `signatures`
// and `machine`.
lg_status lg_rt_call_check(lg_rt_call *call);

// As lg_op_format_type.
int32_t lg_rt_call_format_type(const lg_rt_call *call, lg_format_role role);

// Finds each span, and checks strides, alignment, buffer sizes and overlaps. The result is not empty.
lg_status lg_rt_call_measure(lg_rt_call *call, const lg_plan_info *plan);

lg_status lg_rt_call_check_workspace(const lg_rt_call *call, lg_buffer workspace, uint64_t offset, uint64_t bytes);

bool lg_rt_tensor_empty(const lg_tensor *tensor);

// Type, sizes, and the strides that matter.
bool lg_rt_same_layout(const lg_tensor *a, const lg_tensor *b);

static inline bool lg_rt_spans_overlap(lg_rt_span a, lg_rt_span b) {
  return a.placed && b.placed && a.base == b.base && a.start < b.start + b.size && b.start < a.start + a.size;
}

#endif
