// What a fused op stands for: a small graph of other ops, over its own operands and parameters.
#ifndef LG_RT_PATTERN_H
#define LG_RT_PATTERN_H

#include "statement.h"

#include <string.h>

// Where a node's operand comes from.
typedef struct {
  enum { LG_RT_ABSENT, LG_RT_OPERAND, LG_RT_NODE, LG_RT_VIEW } kind : 8;
  uint8_t index;
} lg_rt_source;

// A parameter, by its offset in lg_op: a constant, or one of the fused op's.
typedef struct {
  const char *name, *passed_name; // as the text has them, until they are looked up
  uint32_t offset, passed_offset; // the second is 0 for a constant
  int32_t value, float_value;     // after the look-up, the first serves for both types
} lg_rt_setting;

typedef struct {
  const char *op_name;
  const lg_signature *op;
  lg_rt_source operands[LG_RT_OPERAND_COUNT]; // dst is absent if the result stays inside the pattern
  bool repeatable;                            // it may also stay in the graph, for its other readers
  const lg_rt_statement *sizes;               // NULL unless the op leaves its result's sizes open
  lg_rt_setting *settings;
  size_t setting_count;
} lg_rt_pattern_node;

typedef struct {
  uint8_t node;
  lg_rt_term ne[4], steps[4], start; // in elements
} lg_rt_pattern_view;

// Each node comes after those that it reads.
typedef struct lg_rt_pattern {
  const lg_signature *op;
  const char *names; // with spaces between
  lg_rt_term when;
  uint32_t operand_mask; // those of the fused op that are present
  lg_rt_setting *settings;
  lg_rt_statement *statements; // its lets, up to an LG_RT_END
  lg_rt_pattern_node *nodes;
  lg_rt_pattern_view *views;
  size_t setting_count, node_count, view_count;
} lg_rt_pattern;

// The patterns of all ops, largest first, and the pools that they point into.
typedef struct lg_rt_patterns {
  lg_rt_pattern *items;
  lg_rt_setting *settings;
  lg_rt_statement *statements;
  lg_rt_pattern_node *nodes;
  lg_rt_pattern_view *views;
  size_t count, setting_count, statement_count, node_count, view_count;
} lg_rt_patterns;

// With room for a text of so many lines. NULL if memory ran out.
lg_rt_patterns *lg_rt_patterns_create(size_t lines);
void lg_rt_patterns_free(lg_rt_patterns *patterns);

// Reads from what follows the keyword `pattern` to its `end`.
void lg_rt_pattern_read(lg_rt_reader *reader, const lg_signature *op, lg_rt_patterns *patterns);

// Looks up the ops and parameters that the patterns name, once all ops are known.
lg_status lg_rt_patterns_link(const char *source, lg_signatures *signatures);

// A node's parameter is what its setting says; or else the fused op's of that name; or else 0.
lg_rt_setting lg_rt_pattern_setting(const lg_rt_pattern *pattern, const lg_rt_pattern_node *node,
                                    const lg_param_rule *param);

// The nodes that a use of the pattern's op comes to, or false if this pattern is not the one for it.
bool lg_rt_pattern_expand(const lg_signatures *signatures, const lg_rt_pattern *pattern, const lg_op *op,
                          lg_buffer scratch, lg_unfused *unfused);

// A parameter's bits, whatever its type.
static inline int32_t lg_rt_param(const lg_op *op, uint32_t offset) {
  int32_t bits;
  memcpy(&bits, (const char *)op + offset, sizeof bits);
  return bits;
}

static inline void lg_rt_set_param(lg_op *op, uint32_t offset, int32_t bits) {
  memcpy((char *)op + offset, &bits, sizeof bits);
}

#endif
