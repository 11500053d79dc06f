#include "vocabulary.h"

#include "ggml/host.h"

#include <string.h>
#include <strings.h>

// An answer is kept with this added, so that none is 0.
enum { KNOWN = 3 };

enum { NO_SUCH_OP = -1, HAS_VARIANTS = -2 };

bool lg_ggml_only_names_memory(const gg_tensor *node) {
  static const char *const names[] = {"NONE", "VIEW", "RESHAPE", "PERMUTE", "TRANSPOSE"};
  static _Atomic int8_t answers[LG_MAX_GGML_OPS];
  if (node->op >= LG_MAX_GGML_OPS)
    return false;
  if (!answers[node->op]) {
    bool found = false;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
      found |= strcmp(ggml.op_name(node->op), names[i]) == 0;
    answers[node->op] = (int8_t)(KNOWN + found);
  }
  return answers[node->op] - KNOWN;
}

// `variant` is NULL to ask whether the op has any.
static int32_t find_op(const lg_signatures *signatures, const char *name, const char *variant) {
  for (size_t i = 0; i < signatures->count; i++) {
    const lg_signature *signature = &signatures->items[i];
    if (!signature->ggml_op || strcmp(signature->ggml_op, name) != 0)
      continue;
    if (!signature->ggml_variant)
      return (int32_t)i;
    if (!variant)
      return HAS_VARIANTS;
    if (strcmp(signature->ggml_variant, variant) == 0)
      return (int32_t)i;
  }
  return NO_SUCH_OP;
}

const lg_signature *lg_vocabulary_op(lg_vocabulary *vocabulary, const gg_tensor *node) {
  if (node->op >= LG_MAX_GGML_OPS)
    return NULL;
  if (!vocabulary->ops[node->op])
    vocabulary->ops[node->op] = KNOWN + find_op(vocabulary->signatures, ggml.op_name(node->op), NULL);
  int32_t index = vocabulary->ops[node->op] - KNOWN;
  if (index == HAS_VARIANTS)
    index = find_op(vocabulary->signatures, ggml.op_name(node->op), ggml.op_desc(node));
  return index >= 0 ? &vocabulary->signatures->items[index] : NULL;
}

static int32_t if_same_blocks(int32_t ggml_type, int32_t id, uint32_t weights, uint32_t bytes) {
  return ggml.blck_size(ggml_type) == weights && ggml.type_size(ggml_type) == bytes ? id : LG_TYPE_OTHER_BLOCKS;
}

static int32_t find_type(const lg_vocabulary *vocabulary, int32_t ggml_type) {
  const char *name = ggml.type_name(ggml_type);
  const lg_signatures *signatures = vocabulary->signatures;
  for (const lg_plain_type *type = signatures->types; type < signatures->types + signatures->type_count; type++)
    if (strcasecmp(type->name, name) == 0)
      return if_same_blocks(ggml_type, type->id, type->block_weights, type->block_bytes);

  // A plan's file is named after its format.
  const lg_library *library = vocabulary->library;
  for (const lg_file *file = library->files; file < library->files + library->file_count; file++) {
    lg_plan_info plan;
    if (file->op < 0 || !strcasestr(file->name, name) || strcmp(file->target, vocabulary->target) != 0 ||
        lg_plan_describe(library, file, &plan) != LG_OK)
      continue;
    const lg_format_facts *format = strcasecmp(plan.second.name, name) == 0 ? &plan.second : &plan.format;
    if (strcasecmp(format->name, name) == 0)
      return if_same_blocks(ggml_type, format->type, format->block_weights, format->block_bytes);
  }
  return LG_TYPE_UNKNOWN;
}

int32_t lg_vocabulary_type(lg_vocabulary *vocabulary, int32_t ggml_type) {
  if (ggml_type >= LG_MAX_GGML_TYPES)
    return LG_TYPE_UNKNOWN;
  if (!vocabulary->types[ggml_type])
    vocabulary->types[ggml_type] = KNOWN + find_type(vocabulary, ggml_type);
  return vocabulary->types[ggml_type] - KNOWN;
}
