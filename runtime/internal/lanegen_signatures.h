// What a library says of each op: the declarations of templates/ops, as the generator wrote them out. All that handles
// ops in C goes by these, and so names none.
#ifndef LANEGEN_SIGNATURES_H
#define LANEGEN_SIGNATURES_H

#include "lanegen.h"

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

#define LG_SIGNATURES_STEM "lanegen"
#define LG_SIGNATURES_EXTENSION ".signatures"
#define LG_SIGNATURES_NAME LG_SIGNATURES_STEM LG_SIGNATURES_EXTENSION

typedef enum {
  LG_SRC0,
  LG_SRC1,
  LG_SRC2,
  LG_SRC3,
  LG_SRC4,
  LG_ADDEND = LG_MAX_SOURCES,
  LG_DST,
  LG_WORKSPACE,
  LG_COUNTERS, // a context's own: ints that every kernel finds zero, and leaves so
} lg_operand;

enum { LG_MAX_PLAIN_TYPES = 32, LG_MAX_TRIALS = 32, LG_MAX_PATTERN_NODES = 24 };

// A type that needs no format's template.
typedef struct {
  const char *name;
  int32_t id; // ggml's
  uint32_t block_weights, block_bytes, alignment;
} lg_plain_type;

// Which of its plan's formats an operand may be in.
typedef enum { LG_NO_FORMAT, LG_FIRST_FORMAT, LG_SECOND_FORMAT } lg_format_role;

enum {
  LG_OPTIONAL = 1,     // it may be absent
  LG_MAY_BE_EMPTY = 2, // even where the result is not
  LG_MAY_BE_DST = 4,   // dst may be the very same elements
  LG_PARTIAL = 8,      // of a result: elements that the op does not address keep their values
  LG_UNORDERED = 16,   // of dst: ggml leaves the order within a row open
  LG_WRITTEN = 32,     // of a source: it is a further result
  LG_FUSED = 64,       // of a source: only a fusion gives it, and ggml's node has none
};

typedef struct {
  const char *name;     // NULL if the op has no such operand
  uint32_t traits;      // of those above
  uint32_t plain_types; // a bit for each that it may have, by its place in lg_signatures.types
  lg_format_role format;
} lg_operand_rule;

typedef struct {
  const char *name;
  bool is_float;
  uint32_t word;   // its place in ggml's op_params
  uint32_t offset; // and in lg_op, in bytes
} lg_param_rule;

// Large ops have hand-made inputs, references and cost models, which go by family.
typedef enum { LG_FAMILY_NONE, LG_FAMILY_ROWS, LG_FAMILY_PRODUCT, LG_FAMILY_ATTENTION } lg_op_family;

typedef struct {
  const char *name;
  lg_op_kind kind;
  lg_op_family family;
  const char *ggml_op;      // as ggml_op_name spells it; NULL if no single node of ggml's is this op
  const char *ggml_variant; // of UNARY and GLU, which keep its number in op_params[0]; else NULL
  uint32_t ggml_words;      // a bit for each word of op_params that the op reads, or may ignore
  const char *max_nmse;     // as text, since strtod follows the locale
  const char *format_trait; // a build that does not name the op takes only formats that have this key; NULL: all
  const char *base_format;  // whose code objects the plans of other formats launch too; or NULL
  bool commutes;            // src0 and src1 may change places
  lg_operand_rule operands[LG_DST + 1]; // sources in ggml's order
  lg_param_rule params[LG_MAX_PARAMS];
  size_t param_count;
  const char *trials[LG_MAX_TRIALS], *bench; // for the harness; docs/trials.md has their form
  size_t trial_count;
  const struct lg_rt_statement *rules;
} lg_signature;

typedef struct {
  lg_signature *items; // in the order of their kinds
  size_t count;
  lg_plain_type types[LG_MAX_PLAIN_TYPES];
  size_t type_count;
  char *text;
  struct lg_rt_statement *statements;
  struct lg_rt_patterns *patterns;
} lg_signatures;

// Any bytes may be given. `source` names them in messages.
lg_status lg_signatures_parse(const char *source, const char *text, size_t size, lg_signatures **signatures);
lg_status lg_signatures_load(const lg_library *library, const char *target, lg_signatures **signatures);
void lg_signatures_free(lg_signatures *signatures);

// NULL if there is none.
const lg_signature *lg_signature_of(const lg_signatures *signatures, lg_op_kind kind);
const lg_signature *lg_signature_named(const lg_signatures *signatures, const char *name);
const lg_plain_type *lg_operand_plain_type(const lg_signatures *signatures, const lg_operand_rule *rule, int32_t type);

// The first operand that may be in that format, or -1.
int lg_signature_format_operand(const lg_signature *signature, lg_format_role role);
// Whether the op has a plan that needs no format: each of its operands has a plain type to take.
bool lg_signature_has_plain_plan(const lg_signature *signature);

// The ggml type by which this op's plan is listed in that role, or -1.
int32_t lg_op_format_type(const lg_signatures *signatures, const lg_signature *signature, const lg_op *op,
                          lg_format_role role);

// dst, or a further result.
bool lg_signature_writes(const lg_signature *signature, lg_operand operand);

const lg_tensor *lg_op_operand(const lg_op *op, lg_operand operand);
const lg_tensor **lg_op_operand_place(lg_op *op, lg_operand operand);
void lg_op_set_params(lg_op *op, const lg_signature *signature, const void *ggml_op_params);

// Gives dst the sizes that the other operands and the parameters call for. Those that the op leaves open stay.
lg_status lg_op_result_shape(const lg_signature *signature, const lg_op *op, int64_t ne[4]);

// What a fused op stands for. The nodes point into it, and at the op's own tensors.
typedef struct {
  const char *names; // of the fusions, with spaces between
  lg_node nodes[LG_MAX_PATTERN_NODES];
  size_t count;
  uint64_t scratch_bytes; // that the temporary nodes' results take
  lg_tensor results[LG_MAX_PATTERN_NODES], views[LG_MAX_PATTERN_NODES];
} lg_unfused;

// The op is a valid one. LG_UNSUPPORTED if none of its patterns has these operands and parameters. `scratch` may be
// empty, to learn its size.
lg_status lg_op_unfuse(const lg_signatures *signatures, const lg_op *op, lg_buffer scratch, lg_unfused *unfused);

#ifdef __cplusplus
}
#endif

#endif
