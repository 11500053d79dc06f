#include "support.h"

#include "buffer.h"
#include "ggml/host.h"
#include "log.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum { TEXT_SIZE = 512 };

// From this many tokens, a product gains more on the GPU than its weights take to get there.
enum { OFFLOADED_TOKENS = 32 };

static void append(char text[TEXT_SIZE], const char *before, const char *word) {
  size_t length = strlen(text);
  snprintf(text + length, TEXT_SIZE - length, "%s%s", before, word);
}

static bool has_plan(const lg_vocabulary *vocabulary, const lg_restated *restated) {
  int32_t first = lg_op_format_type(vocabulary->signatures, restated->signature, &restated->op, LG_FIRST_FORMAT);
  int32_t second = lg_op_format_type(vocabulary->signatures, restated->signature, &restated->op, LG_SECOND_FORMAT);
  const lg_library *library = vocabulary->library;
  for (const lg_file *file = library->files; file < library->files + library->file_count; file++)
    if (file->op == (int32_t)restated->op.kind && file->type == first && file->second_type == second &&
        strcmp(file->target, vocabulary->target) == 0)
      return true;
  return false;
}

// The others, such as a store that quantizes, need more of a format's template, and no command adds that.
static bool takes_any_format(const lg_signature *signature) {
  return !signature->format_trait || signature->family == LG_FAMILY_ATTENTION;
}

static const char *format_in_role(const lg_signature *signature, const gg_tensor *node, lg_format_role role) {
  int operand = lg_signature_format_operand(signature, role);
  return ggml.type_name(operand >= 0 && operand < LG_MAX_SOURCES && node->src[operand] ? node->src[operand]->type
                                                                                       : node->type);
}

// The command for a folder that has every format, and so replaces the kernels in use.
static void suggest_build(const lg_gpu *gpu, const gg_tensor *node, const lg_signature *signature,
                          char text[TEXT_SIZE]) {
  append(text, ". To build it: `lanegen build --target ", gpu->vocabulary.target);
  size_t formats_start = strlen(text);
  if (signature->family == LG_FAMILY_ATTENTION) {
    append(text, " --kv ", format_in_role(signature, node, LG_FIRST_FORMAT));
    append(text, "+", format_in_role(signature, node, LG_SECOND_FORMAT));
  }
  for (char *letter = text + formats_start; *letter; letter++)
    *letter = (char)tolower(*letter);
  append(text, " --format all -o kernels`", ", and set LANEGEN_KERNELS=kernels");
}

static void explain(const lg_gpu *gpu, const gg_tensor *node, const char *reason, const char *advice) {
  char types[TEXT_SIZE] = "";
  for (int i = 0; i < GG_MAX_SRC; i++)
    if (node->src[i])
      append(types, types[0] ? ", " : " of ", ggml.type_name(node->src[i]->type));
  lg_ggml_warn_once("%s: declined %s%s: %s%s", gpu->name, ggml.op_desc(node), types, reason, advice);
}

bool lg_ggml_has_kernels(lg_gpu *gpu, const gg_tensor *node, lg_placement placement, lg_restated *restated) {
  const char *reason = lg_ggml_restate(gpu, node, placement, restated);
  bool unbuilt = restated->lacking;
  if (!reason) {
    lg_status status = lg_supports(gpu->context, &restated->op);
    if (status == LG_OK)
      return true;
    reason = lg_status_message();
    unbuilt =
        status == LG_UNSUPPORTED && !has_plan(&gpu->vocabulary, restated) && takes_any_format(restated->signature);
  }
  char advice[TEXT_SIZE] = "";
  if (unbuilt)
    suggest_build(gpu, node, restated->signature, advice);
  explain(gpu, node, reason, advice);
  return false;
}

bool lg_ggml_supports_op(gg_device *device, const gg_tensor *node) {
  if (lg_ggml_only_names_memory(node) || lg_ggml_is_empty(node))
    return true;
  // A node that works in place goes where its memory does. Here, its views would be copied over before it had run.
  const gg_tensor *owner = node->view_src;
  if (owner && !owner->buffer && !lg_ggml_supports_op(device, owner))
    return false;
  lg_restated restated;
  if (lg_ggml_has_kernels(lg_gpu_of(device), node, LG_UNPLACED, &restated))
    return true;
  // ggml cannot move a node that writes into another tensor: it would abort, or have the CPU write to the GPU's memory.
  // So it is taken, and fallback.c runs it.
  gg_device *cpu = owner ? ggml.backend_dev_by_type(GG_DEVICE_CPU) : NULL;
  return cpu && ggml.backend_dev_supports_op(cpu, node);
}

bool lg_ggml_offload_op(gg_device *device, const gg_tensor *node) {
  const lg_signature *signature = lg_vocabulary_op(&lg_gpu_of(device)->vocabulary, node);
  // A lookup reads only a few of its table's rows.
  if (!signature || signature->family == LG_FAMILY_ROWS)
    return false;
  int64_t tokens = node->ne[1] * node->ne[2] * node->ne[3];
  if (signature->family == LG_FAMILY_PRODUCT)
    tokens = node->src[2] ? node->ne[2] : node->ne[1]; // with ids, a token has a row for each of its experts
  return tokens >= OFFLOADED_TOKENS;
}
