// What an op means: its operands' types, shapes and extents. What its kernels need besides is for its plan to say.
#ifndef LG_RT_OP_H
#define LG_RT_OP_H

#include "status.h"

enum { LG_RT_OPERAND_COUNT = LG_DST + 1 };

extern const char *const lg_rt_op_names[LG_OP_COUNT];
extern const char *const lg_rt_operand_names[LG_WORKSPACE + 1];

// What a plan needs to know of the device, and its target cannot say.
typedef struct {
  uint32_t compute_units;     // 0 if unknown: a plan then takes its target's figure
  uint32_t shared_bytes;      // the most dynamic shared memory a workgroup
  bool handles_are_addresses; // as with CUDA and HIP. HRX's handles only name their buffers
} lg_rt_machine;

// The bytes from a tensor's first to its last. Spans with different bases never overlap.
typedef struct {
  const void *base; // an HRX buffer. NULL where handles are addresses, and so is `start`
  uint64_t start, size;
  bool placed; // it has a buffer
} lg_rt_span;

typedef struct {
  const lg_tensor *tensor; // NULL if absent
  lg_rt_span span;
  lg_operand origin; // its place in the caller's op, which differs in a composed one
} lg_rt_operand;

typedef enum { LG_RT_EPILOGUE_NONE, LG_RT_EPILOGUE_ADD, LG_RT_EPILOGUE_SWIGLU } lg_rt_epilogue;

typedef struct {
  const lg_op *op;
  lg_rt_operand operands[LG_RT_OPERAND_COUNT];
  lg_rt_epilogue epilogue;
  const lg_rt_machine *machine;
} lg_rt_call;

// Checks which operands there are, their types, and that their shapes agree.
lg_status lg_rt_call_check(const lg_op *op, lg_rt_call *call);

// Finds each span, and checks strides, alignment, buffer sizes and overlaps. `second` is the format of src2, if that
// holds weights. The result is not empty.
lg_status lg_rt_call_measure(lg_rt_call *call, const lg_format_facts *format, const lg_format_facts *second);

lg_status lg_rt_call_check_workspace(const lg_rt_call *call, lg_buffer workspace, uint64_t offset, uint64_t bytes);

bool lg_rt_tensor_empty(const lg_tensor *tensor);

#endif
