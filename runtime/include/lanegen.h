// The lanegen runtime: chooses, loads and launches generated kernels. C99 or C++.
//
//   lg_device_open(LG_DEVICE_HRX, 0, &device);
//   lg_context_create(device, kernels_library(), &context);
//   lg_workspace_size(context, &op, &bytes);
//   lg_launch(context, &op, workspace, 0);
//
// Nothing here prints or exits. Threads may share any object, except while it is being closed.
#ifndef LANEGEN_H
#define LANEGEN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Status

typedef enum lg_status {
  LG_OK = 0,
  LG_UNSUPPORTED = 1,   // the op makes sense, but no kernel in the library takes it
  LG_INVALID = 2,       // the arguments make no sense: shapes that disagree, a buffer that is too small
  LG_NO_DEVICE = 3,     // no driver, one that is too old, or no such GPU
  LG_WRONG_TARGET = 4,  // the library was built for other GPUs
  LG_BAD_LIBRARY = 5,   // a file is missing, damaged, or of another version
  LG_OUT_OF_MEMORY = 6, // on the host or the device
  LG_DEVICE_ERROR = 7   // a driver call or a kernel failed
} lg_status;

// Why this thread's latest call that did not return LG_OK failed. The next such call overwrites the text.
const char *lg_status_message(void);

// Libraries: the files of one `lanegen build`. Programs only pass them on. The fields are here for the stubs alone, and
// may change with LG_LIBRARY_VERSION.

#define LG_LIBRARY_VERSION 1

typedef struct lg_file {
  const char *target; // "gfx1151"
  const char *name;   // "q2_k.mul_mat.plan", "q2_k.mul_mat.decode1.hsaco"
  const void *data;   // NULL in a kernel folder, whose files are read when they are needed
  uint64_t size, checksum;
  int32_t op, type, second_type; // of a plan: an lg_op_kind and ggml type ids. Otherwise -1
} lg_file;

typedef struct lg_library {
  uint32_t version;
  size_t file_count;
  const lg_file *files;
  const char *folder; // NULL in the stubs
} lg_library;

// Reads a kernel folder's index. Close only what was opened here, after the contexts that use it.
lg_status lg_library_open(const char *folder, const lg_library **library);
void lg_library_close(const lg_library *library);

// Devices: a GPU and one stream on it. Work runs in the order in which it was given.

typedef enum lg_device_kind { LG_DEVICE_HRX = 0, LG_DEVICE_CUDA = 1, LG_DEVICE_HIP = 2 } lg_device_kind;

typedef struct lg_device lg_device;

// The driver is libhrx.so.0, libcuda.so.1, or libamdhip64.so.7 or .6, unless LANEGEN_HRX_LIBRARY, LANEGEN_CUDA_LIBRARY
// or LANEGEN_HIP_LIBRARY names another. An index past the last GPU gives LG_NO_DEVICE.
lg_status lg_device_open(lg_device_kind kind, int index, lg_device **device);

// Work on what the caller has, and keeps alive until lg_device_close: an hrx_device_t and an hrx_stream_t; a
// CUcontext (NULL: the current one) and a CUstream or cudaStream_t; or the number of a HIP device (-1: the current one)
// and a hipStream_t. With CUDA and HIP, a NULL stream is the default one.
lg_status lg_device_adopt_hrx(void *hrx_device, void *hrx_stream, lg_device **device);
lg_status lg_device_adopt_cuda(void *cuda_context, void *cuda_stream, lg_device **device);
lg_status lg_device_adopt_hip(int hip_device, void *hip_stream, lg_device **device);

// Destroy the device's contexts and free its buffers first. Like the other destructors, it accepts NULL.
void lg_device_close(lg_device *device);

typedef struct lg_device_info {
  const char *name;
  const char *architecture; // "gfx1151", "gfx942:sramecc+:xnack-", "sm_90"
  uint64_t memory_bytes;
  const char *pci_id;     // in lower case, as "0000:c1:00.0"; "" if the driver does not say
  lg_device_kind kind;    // with `index`, what lg_device_open takes
  int index;              // -1 if adopted
  int integrated;         // its memory is the host's
  uint32_t compute_units; // 0 if the driver does not say
} lg_device_info;

// Lives as long as the device.
const lg_device_info *lg_device_describe(const lg_device *device);

// Describes the GPUs of every driver, and leaves none open. A card that two drivers see is listed once, under the
// first. With no GPU at all this gives LG_NO_DEVICE, and the message has each driver's reason.
lg_status lg_device_list(const lg_device_info **devices, size_t *count);
void lg_device_list_free(const lg_device_info *devices);

// "HRX", "CUDA" or "HIP"; NULL past the last kind.
const char *lg_device_kind_name(lg_device_kind kind);

// The library's best target for a GPU, or LG_WRONG_TARGET. The name lives as long as the library.
lg_status lg_library_target(const lg_library *library, const lg_device_info *device, const char **target);

// How much could be allocated now.
lg_status lg_device_free_memory(lg_device *device, uint64_t *bytes);

// Waits for all the work so far. A kernel's fault shows here.
lg_status lg_device_synchronize(lg_device *device);

// Buffers. To use memory that you already have, fill the two fields in yourself.

typedef struct lg_buffer {
  void *handle; // an hrx_buffer_t, or a CUDA or HIP device pointer
  uint64_t size;
} lg_buffer;

lg_status lg_buffer_allocate(lg_device *device, uint64_t size, lg_buffer *buffer); // size 0 gives an empty buffer
void lg_buffer_free(lg_device *device, lg_buffer buffer);                          // waits for the work so far

// Each follows the work so far. Writing and reading are complete on return; filling is queued like a launch.
lg_status lg_buffer_write(lg_device *device, lg_buffer buffer, uint64_t offset, const void *data, size_t size);
lg_status lg_buffer_read(lg_device *device, lg_buffer buffer, uint64_t offset, void *data, size_t size);
lg_status lg_buffer_fill(lg_device *device, lg_buffer buffer, uint64_t offset, uint8_t value, uint64_t size);

// Pinned host memory, on a 256-byte boundary: the GPU copies to and from it while the host goes on.
lg_status lg_host_allocate(lg_device *device, size_t size, void **data); // size 0 gives NULL
void lg_host_free(lg_device *device, void *data);                        // waits for the work so far

// Queued like launches. `data` belongs to the device until a wait has covered the transfer. It may be any memory, but
// unless it is pinned the call may wait. A copy's two ranges do not overlap.
lg_status lg_buffer_upload(lg_device *device, lg_buffer buffer, uint64_t offset, const void *data, size_t size);
lg_status lg_buffer_download(lg_device *device, lg_buffer buffer, uint64_t offset, void *data, size_t size);
lg_status lg_buffer_copy(lg_device *device, lg_buffer to, uint64_t to_offset, lg_buffer from, uint64_t from_offset,
                         uint64_t size);

// Events: a mark in a device's work. One that was never recorded has been passed.

typedef struct lg_event lg_event;

lg_status lg_event_create(lg_device *device, lg_event **event);
void lg_event_destroy(lg_event *event);                       // waits for its device's work so far
lg_status lg_event_record(lg_event *event);                   // moves the mark behind its device's work so far
lg_status lg_event_synchronize(lg_event *event);              // the host waits for the mark
lg_status lg_device_wait(lg_device *device, lg_event *event); // later work waits for the mark, which is of any device

// Tensors and ops, as ggml has them.

// The ggml type ids of operands other than weights.
enum { LG_TYPE_F32 = 0, LG_TYPE_F16 = 1, LG_TYPE_Q8_1 = 9, LG_TYPE_I32 = 26, LG_TYPE_I64 = 27, LG_TYPE_BF16 = 30 };

typedef struct lg_tensor {
  int32_t type;   // ggml's id
  int64_t ne[4];  // elements, fastest first
  uint64_t nb[4]; // strides in bytes; nb[0] is that of a block
  lg_buffer buffer;
  uint64_t offset;
} lg_tensor;

// Shapes are fastest first. An id out of range selects a row, or a matrix, of zeros.
typedef enum lg_op_kind {
  // src: table [k, rows, B, C], i32 ids [n, B, C].  dst [k, n, B, C].
  LG_OP_GET_ROWS = 0,
  // docs/products.md has the types of activations, and the further sources by which products take on their neighbours.
  // src: weights [k, m, B, C], activations [k, n, B*r, C*s].  dst [m, n, B*r, C*s].
  LG_OP_MUL_MAT = 1,
  // src: experts [k, m, E], activations [k, R, n], i32 ids [U, n], where R divides U.  dst [m, U, n].
  LG_OP_MUL_MAT_ID = 2,
  // src: gate, activations, up, and optional ids.  dst = silu(gate product) * up product, shaped as either above.
  LG_OP_MUL_MAT_SWIGLU = 3,
  // src: f32 Q [D, n, H, S], K [D, L, Hkv, S], V [Dv, L, Hkv, S], optional f16 mask [L, n or more, H/r, S/s],
  // optional f32 sinks [H].  dst [Dv, H, n, S].
  LG_OP_FLASH_ATTN_EXT = 4,

  // The rest take the sources and parameters of ggml's op of the same name, in its order. docs/ops.md lists them.
  // Norms, and the rest that works by row.
  LG_OP_RMS_NORM = 5,
  LG_OP_NORM = 6,
  LG_OP_L2_NORM = 7,
  LG_OP_SOFT_MAX = 8,
  LG_OP_SUM_ROWS = 9,
  LG_OP_MEAN = 10,
  LG_OP_ARGMAX = 11,
  LG_OP_ARGSORT = 12,
  LG_OP_TOP_K = 13,
  // Positions, copies and stores.
  LG_OP_ROPE = 14,
  LG_OP_CPY = 15,
  LG_OP_CONT = 16,
  LG_OP_DUP = 17,
  LG_OP_SET_ROWS = 18,
  LG_OP_CONCAT = 19,
  LG_OP_REPEAT = 20,
  LG_OP_PAD = 21,
  LG_OP_FILL = 22,
  // Arithmetic.
  LG_OP_ADD = 23,
  LG_OP_SUB = 24,
  LG_OP_MUL = 25,
  LG_OP_DIV = 26,
  LG_OP_ADD_ID = 27,
  LG_OP_SCALE = 28,
  LG_OP_CLAMP = 29,
  LG_OP_SQR = 30,
  LG_OP_SQRT = 31,
  LG_OP_LOG = 32,
  LG_OP_SIN = 33,
  LG_OP_COS = 34,
  LG_OP_LEAKY_RELU = 35,
  // ggml's UNARY.
  LG_OP_ABS = 36,
  LG_OP_SGN = 37,
  LG_OP_NEG = 38,
  LG_OP_STEP = 39,
  LG_OP_TANH = 40,
  LG_OP_ELU = 41,
  LG_OP_RELU = 42,
  LG_OP_SIGMOID = 43,
  LG_OP_GELU = 44,
  LG_OP_GELU_QUICK = 45,
  LG_OP_SILU = 46,
  LG_OP_HARDSWISH = 47,
  LG_OP_HARDSIGMOID = 48,
  LG_OP_EXP = 49,
  LG_OP_EXPM1 = 50,
  LG_OP_SOFTPLUS = 51,
  LG_OP_GELU_ERF = 52,
  LG_OP_XIELU = 53,
  LG_OP_FLOOR = 54,
  LG_OP_CEIL = 55,
  LG_OP_ROUND = 56,
  LG_OP_TRUNC = 57,
  // ggml's GLU.
  LG_OP_REGLU = 58,
  LG_OP_GEGLU = 59,
  LG_OP_SWIGLU = 60,
  LG_OP_SWIGLU_OAI = 61,
  LG_OP_GEGLU_ERF = 62,
  LG_OP_GEGLU_QUICK = 63,
  // Recurrent layers.
  LG_OP_SSM_CONV = 64,
  LG_OP_SSM_SCAN = 65,
  LG_OP_GATED_DELTA_NET = 66,
  // One more of ggml's GLU.
  LG_OP_SWIGLU_CLAMP = 67,
  // Several of the above at once. A graph finds these by itself.
  LG_OP_RMS_NORM_MUL = 68,
  LG_OP_NORM_MUL = 69,
  LG_OP_PLACE_HEADS = 70,
  LG_OP_ROUTE = 71,
  LG_OP_MUL_MAT_QKV = 72,
  LG_OP_ADD_ROWS = 73,
  LG_OP_ROUTER = 74,

  LG_OP_NAMED // how many have a name here; lg_op_find gives the kind of any other
} lg_op_kind;

// A promise that no work in flight writes the weights, so that a kernel may read them before the one ahead of it ends.
#define LG_CONSTANT_WEIGHTS 1u

// In params[3] of a product, as ggml_prec_set_src puts it: the activations may not be narrowed.
enum { LG_PREC_F32 = 10 };

enum { LG_MAX_SOURCES = 12, LG_MAX_PARAMS = 16 };

typedef union lg_param {
  int32_t i;
  float f;
} lg_param;

// Start from zeros. An absent operand is NULL.
typedef struct lg_op {
  lg_op_kind kind;
  uint32_t flags;
  const lg_tensor *src[LG_MAX_SOURCES];
  const lg_tensor *addend;        // mul_mat and mul_mat_id: f32, of dst's shape or 1 in any dimension; may be dst
  const lg_tensor *dst;           // it overlaps no src, unless the op may run in place and it is the very same elements
  float scale, max_bias, softcap; // the parameters of these names, in any op
  lg_param params[LG_MAX_PARAMS]; // the others, at their places in ggml's op_params
} lg_op;

// Contexts: a library's kernels on a device. Each code object is loaded by the first launch that needs it.

typedef struct lg_context lg_context;

// Picks the library's best target for the device, and reads LANEGEN_DISABLE. Both arguments outlive the context.
lg_status lg_context_create(lg_device *device, const lg_library *library, lg_context **context);
void lg_context_destroy(lg_context *context); // waits for the device's work so far

// The kind of an op that the library knows, such as one of your own.
lg_status lg_op_find(lg_context *context, const char *name, lg_op_kind *kind);

// LG_OK, or the reason why not. These two never call the driver, and take tensors that have no buffer yet; such a
// tensor is taken to lie at its offset from a 256-byte boundary.
lg_status lg_supports(lg_context *context, const lg_op *op);
lg_status lg_workspace_size(lg_context *context, const lg_op *op, uint64_t *bytes);

// Checks the op and queues it. The workspace starts on a 256-byte boundary and may hold anything; all the ops of one
// device may share it. It may be empty if the op needs none.
lg_status lg_launch(lg_context *context, const lg_op *op, lg_buffer workspace, uint64_t workspace_offset);

// Recordings: launches that are planned once, and queued again and again with one call, as a graph of the driver's.
// A recording holds addresses, shapes and parameters, and no contents. Its contexts and buffers outlive it.

typedef struct lg_recording lg_recording;

lg_status lg_recording_create(lg_device *device, lg_recording **recording);
void lg_recording_destroy(lg_recording *recording); // its queued replays still run; it may wait for them

// As lg_launch, but nothing runs yet. Ops can be added until the first replay.
lg_status lg_recording_add(lg_recording *recording, lg_context *context, const lg_op *op, lg_buffer workspace,
                           uint64_t workspace_offset);
lg_status lg_recording_replay(lg_recording *recording);

// Graphs: ops that are fused, given their workspace and planned once, and then run again and again.
//
//   const lg_node nodes[] = {{norm, 1}, {product, 1}, {add, 0}};
//   lg_graph_create(context, nodes, 3, &graph);
//   while (more_tokens)
//     lg_graph_run(graph);
//
// A run gives what launching the nodes one by one, in order, would. A node depends on whichever wrote the bytes that it
// reads, so views and reused memory need no declaring. Like a recording, a graph holds addresses, shapes and
// parameters, and no contents. Its context and buffers outlive it. LANEGEN_DISABLE_FUSION names fusions to leave out,
// or is `all`.

typedef struct lg_node {
  lg_op op;
  int temporary; // only the graph's later nodes read its result, so that may be written elsewhere, or not at all
} lg_node;

typedef struct lg_graph lg_graph;

// Every node must be one that lg_launch would take. The nodes and their tensors are not needed afterwards.
lg_status lg_graph_create(lg_context *context, const lg_node *nodes, size_t count, lg_graph **graph);
void lg_graph_destroy(lg_graph *graph);  // its queued runs still take place; it may wait for them
lg_status lg_graph_run(lg_graph *graph); // queued like a launch

typedef struct lg_graph_launch {
  const char *kernel, *op;
  const char *fusions;           // their names, with spaces between; "" for a single node
  size_t first_node, node_count; // that its op replaces, which need not be adjacent
  double microseconds;           // in the latest lg_graph_profile
} lg_graph_launch;

// What a run launches, in order. It lives as long as the graph.
const lg_graph_launch *lg_graph_launches(const lg_graph *graph, size_t *count);

// Runs the graph once, timing each launch, and waits for it. Launches then do not overlap, so their times add up to
// more than a run takes.
lg_status lg_graph_profile(lg_graph *graph);

#ifdef __cplusplus
}
#endif

#endif
