// What the project's own tools use of the runtime, beyond lanegen.h. Not installed, and free to change.
#ifndef LANEGEN_INTERNAL_H
#define LANEGEN_INTERNAL_H

#include "lanegen.h"
#include "lanegen_signatures.h"

#include <stdbool.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
  LG_NAME_SIZE = 64,      // of a target or a format, with its NUL
  LG_MAX_DISPATCHES = 32, // of an op; a choice may have half as many
  LG_MAX_BINDINGS = 16,
  LG_MAX_CONSTANTS = 96,
  LG_ALIGNMENT = 256, // of allocations and workspaces
};

// Kernel folders

#define LG_INDEX_NAME "lanegen.index"

// Fills in the record of a file that a build has made, keeping the three pointers. A plan is parsed, and so checked.
lg_status lg_file_describe(const char *target, const char *name, const void *data, size_t size, lg_file *file);

// Writes the index, with the files in the order given. The caller checks the stream for errors.
void lg_index_write(FILE *stream, const lg_file *files, size_t count);

// NULL if there is none.
const lg_file *lg_library_find(const lg_library *library, const char *target, const char *stem, const char *extension);

// Plans. A library's plans are its files with op >= 0.

typedef struct {
  char name[LG_NAME_SIZE];
  int32_t type;                                      // -1 if the plan has no such format
  uint32_t block_weights, block_bytes, header_bytes; // of one row, as ggml counts them
  uint32_t interleaved_rows;                         // that share each block; 0 if none do
  bool kv_cache;                                     // attention is built for it by default. Only a template says so
} lg_format_facts;

// A target has an instruction set. Which driver runs it is the device's matter.
typedef enum { LG_ISA_AMDGPU, LG_ISA_NVPTX } lg_isa;

typedef struct {
  lg_op_kind op;
  char target[LG_NAME_SIZE];
  lg_isa isa;
  uint32_t wave_size;
  lg_format_facts format, second;
} lg_plan_info;

lg_status lg_plan_describe(const lg_library *library, const lg_file *file, lg_plan_info *info);

// One `dispatch` of a plan: all that is known before the shapes are.
typedef struct {
  const char *object; // the file's stem
  const char *name;
  uint32_t workgroup_size, wave_size, shared_bytes;
  uint32_t binding_count, constant_count;
  bool overlap;                         // it waits for the kernel ahead of it by itself
  lg_operand operands[LG_MAX_BINDINGS]; // as the plan names them
} lg_kernel;

typedef struct {
  lg_operand operand; // one that the op has, and LG_WORKSPACE or LG_COUNTERS only if that is not empty
  uint64_t offset;    // from the operand's start
  uint64_t length;    // from there to its end
  bool unused;        // the plan named something absent or empty, and dst stands in
} lg_binding;

typedef struct {
  const lg_kernel *kernel; // lives as long as the planner
  uint32_t grid[3];
  lg_binding bindings[LG_MAX_BINDINGS];
  uint32_t constants[LG_MAX_CONSTANTS];
} lg_dispatch;

// What an op comes to. Dispatches with an empty grid are left out, and an empty result has none.
typedef struct {
  const char *choice; // "" for an empty result; of the last part if `composed`
  bool composed;      // made of other ops, as a SwiGLU pair is of two products
  uint64_t workspace_bytes;
  size_t dispatch_count;
  lg_dispatch dispatches[LG_MAX_DISPATCHES];
} lg_schedule;

// A planner holds one target's plans, each parsed when it is first needed. It needs no device.
typedef struct lg_planner lg_planner;

lg_status lg_planner_create(const lg_library *library, const char *target, lg_planner **planner);
void lg_planner_destroy(lg_planner *planner);
const char *lg_planner_target(const lg_planner *planner);
const lg_signatures *lg_planner_signatures(const lg_planner *planner);

// Checks the op and evaluates its plan.
lg_status lg_planner_schedule(lg_planner *planner, const lg_op *op, lg_schedule *schedule);

// Whether a graph may hold the op: it makes sense, and its formats are known. It needs no kernel if it is then fused.
lg_status lg_planner_admit(lg_planner *planner, const lg_op *op);

// Fuses the nodes as a graph would, and gives the op that the first of them has become, with the nodes' own tensors.
// `covered` says of each node whether it is part of that. The op's inputs may be results of other nodes.
lg_status lg_planner_fuse_first(lg_planner *planner, const lg_node *nodes, size_t count, lg_op *op, bool *covered);

// The i-th kernel of a plan of this planner's target, over all its choices; NULL past the last.
lg_status lg_planner_kernel(lg_planner *planner, const lg_file *plan, size_t i, const lg_kernel **kernel);

lg_planner *lg_context_planner(lg_context *context);

// Devices

// As lg_device_open, through the driver at this path (the simulator's, say). NULL is the usual driver.
lg_status lg_device_open_driver(lg_device_kind kind, int index, const char *driver, lg_device **device);

// 0 if a GPU of this architecture cannot run code for this target; higher is better.
int lg_target_fit(const char *architecture, const char *target);

// As lg_context_create, for this target and no other, if it fits the device.
lg_status lg_context_create_for(lg_device *device, const lg_library *library, const char *target, lg_context **context);

typedef struct {
  void *driver; // for dlsym
  void *device; // hrx_device_t, or CUcontext. The runtime leaves a thread's current CUDA context as it found it
  void *stream;
} lg_device_native;

const lg_device_native *lg_device_handles(const lg_device *device);

// A kernel from outside any library: PTX with a NUL after it, a cubin, or an AMDGPU code object.
typedef struct lg_raw_kernel lg_raw_kernel;

typedef struct {
  void *handle; // as in lg_buffer
  uint64_t offset, length;
} lg_range;

// `kernel` is copied, and its `object` is not used. Arguments are pointers, then 32-bit values.
lg_status lg_raw_kernel_load(lg_device *device, const void *code, size_t size, const lg_kernel *kernel,
                             lg_raw_kernel **raw);
lg_status lg_raw_kernel_launch(lg_raw_kernel *raw, const uint32_t grid[3], const lg_range *bindings,
                               const uint32_t *constants);
void lg_raw_kernel_destroy(lg_raw_kernel *raw);

#ifdef __cplusplus
}
#endif

#endif
