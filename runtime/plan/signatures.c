// Reads a library's signatures, and looks things up in them.
#include "first_release.h"
#include "library.h"
#include "pattern.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { SIGNATURES_VERSION = 1, MAX_LINES = 1 << 16 };

typedef struct {
  lg_rt_reader reader;
  lg_signatures *all;
  lg_signature *op;      // the one being read
  lg_rt_statement *next; // the place of its next rule
} parser;

static const char *name(parser *p) {
  return lg_rt_name(&p->reader.words, LG_NAME_SIZE);
}

static uint32_t number(parser *p, int64_t least, int64_t most) {
  return (uint32_t)lg_rt_number(&p->reader.words, least, most);
}

static lg_operand operand(parser *p) {
  return (lg_operand)lg_rt_one_of(&p->reader.words, "operand", lg_rt_operand_names, LG_RT_OPERAND_COUNT);
}

static void parse_type(parser *p) {
  lg_rt_reader_expect(&p->reader, p->all->type_count < LG_MAX_PLAIN_TYPES, "too many types");
  if (p->reader.words.failed)
    return;
  lg_plain_type *type = &p->all->types[p->all->type_count++];
  type->name = name(p);
  type->id = (int32_t)number(p, 0, INT32_MAX);
  type->block_weights = number(p, 1, INT32_MAX);
  type->block_bytes = number(p, 1, INT32_MAX);
  type->alignment = number(p, 1, LG_ALIGNMENT);
}

static void parse_op(parser *p) {
  static const char *const families[] = {"none", "rows", "product", "attention"};
  lg_signature *op = &p->all->items[p->all->count];
  op->name = name(p);
  op->kind = (lg_op_kind)number(p, p->op ? (int64_t)p->op->kind + 1 : 0, INT32_MAX);
  op->family = (lg_op_family)lg_rt_one_of(&p->reader.words, "family", families, LG_RT_COUNT(families));
  op->max_nmse = name(p);
  op->rules = p->next;
  p->op = op;
  p->all->count++;
  p->reader.let_count = 0;
}

static void parse_ggml(parser *p) {
  p->op->ggml_words = number(p, 0, (1 << LG_MAX_PARAMS) - 1);
  p->op->ggml_op = name(p);
  p->op->ggml_variant = p->reader.words.word ? name(p) : NULL;
}

static void parse_base(parser *p) {
  p->op->base_format = name(p);
}

static void parse_formats(parser *p) {
  p->op->format_trait = name(p);
}

static void parse_commutes(parser *p) {
  p->op->commutes = true;
}

static void parse_operand(parser *p) {
  static const char *const traits[] = {"optional",  "may_be_empty", "may_be_dst", "partial",
                                       "unordered", "written",      "fused"};
  static const char *const roles[] = {"format", "second"};
  lg_operand_rule *rule = &p->op->operands[operand(p)];
  rule->name = name(p);
  while (p->reader.words.word) {
    const char *word = name(p);
    int trait = lg_rt_find_word(word, traits, LG_RT_COUNT(traits));
    int role = lg_rt_find_word(word, roles, LG_RT_COUNT(roles));
    size_t type = 0;
    while (type < p->all->type_count && strcmp(p->all->types[type].name, word) != 0)
      type++;
    if (trait >= 0)
      rule->traits |= 1U << trait;
    else if (role >= 0)
      rule->format = LG_FIRST_FORMAT + role;
    else if (type < p->all->type_count)
      rule->plain_types |= 1U << type;
    else
      lg_rt_words_fail(&p->reader.words, "'%.40s' is neither a type nor a trait", word);
  }
}

static void parse_param(parser *p) {
  static const char *const types[] = {"i32", "f32"}, *const fields[] = {"scale", "max_bias", "softcap"};
  static const uint32_t offsets[] = {offsetof(lg_op, scale), offsetof(lg_op, max_bias), offsetof(lg_op, softcap)};
  lg_rt_reader_expect(&p->reader, p->op->param_count < LG_MAX_PARAMS, "too many parameters");
  if (p->reader.words.failed)
    return;
  lg_param_rule *rule = &p->op->params[p->op->param_count++];
  rule->name = name(p);
  rule->is_float = lg_rt_one_of(&p->reader.words, "type", types, LG_RT_COUNT(types));
  rule->word = number(p, 0, LG_MAX_PARAMS - 1);
  int field = lg_rt_find_word(rule->name, fields, LG_RT_COUNT(fields));
  rule->offset = field >= 0 ? offsets[field] : (uint32_t)(offsetof(lg_op, params) + rule->word * sizeof(lg_param));
}

static void parse_let(parser *p) {
  lg_rt_read_let(&p->reader, p->next++);
}

static void parse_condition(parser *p, lg_rt_opcode opcode) {
  p->next->opcode = opcode;
  lg_rt_read_terms(&p->reader, p->next, 3);
  p->next++->text = lg_rt_rest(&p->reader.words);
}

static void parse_expect(parser *p) {
  parse_condition(p, LG_RT_EXPECT);
}

static void parse_require(parser *p) {
  parse_condition(p, LG_RT_REQUIRE);
}

static void parse_multiple(parser *p) {
  p->next->opcode = LG_RT_MULTIPLE;
  lg_rt_read_terms(&p->reader, p->next, 2);
  p->next++->text = lg_rt_rest(&p->reader.words);
}

static void parse_broadcast(parser *p) {
  *p->next = (lg_rt_statement){.opcode = LG_RT_BROADCAST, .index = operand(p)};
  lg_rt_read_terms(&p->reader, p->next++, 4);
}

static void parse_shape(parser *p) {
  *p->next = (lg_rt_statement){.opcode = LG_RT_SHAPE, .index = operand(p)};
  lg_rt_read_terms(&p->reader, p->next++, 4);
}

static void parse_part(parser *p) {
  lg_rt_statement *part = p->next++;
  const lg_signature *other = lg_signature_named(p->all, name(p));
  lg_rt_reader_expect(&p->reader, other, "a part must be this op, or one of a lower kind");
  *part = (lg_rt_statement){.opcode = LG_RT_PART, .index = other ? other->kind : 0};
  lg_rt_read_terms(&p->reader, part, 2);
  memset(part->origins, -1, sizeof part->origins);
  while (p->reader.words.word) {
    lg_operand own = operand(p);
    part->origins[own] = (int8_t)operand(p);
  }
  lg_rt_reader_expect(&p->reader, part->origins[LG_DST] == LG_DST, "a part must write dst");
}

static void parse_trial(parser *p) {
  lg_rt_reader_expect(&p->reader, p->op->trial_count < LG_MAX_TRIALS, "too many trials");
  if (!p->reader.words.failed)
    p->op->trials[p->op->trial_count++] = lg_rt_rest(&p->reader.words);
}

static void parse_bench(parser *p) {
  p->op->bench = lg_rt_rest(&p->reader.words);
}

static void parse_statement(parser *p) {
  static const struct {
    const char *keyword;
    void (*parse)(parser *);
  } statements[] = {{"let", parse_let},           {"shape", parse_shape},
                    {"multiple", parse_multiple}, {"broadcast", parse_broadcast},
                    {"expect", parse_expect},     {"require", parse_require},
                    {"part", parse_part},         {"operand", parse_operand},
                    {"param", parse_param},       {"ggml", parse_ggml},
                    {"formats", parse_formats},   {"base", parse_base},
                    {"trial", parse_trial},       {"bench", parse_bench},
                    {"commutes", parse_commutes}};
  const char *keyword = lg_rt_word(&p->reader.words);
  for (size_t i = 0; i < LG_RT_COUNT(statements); i++)
    if (strcmp(keyword, statements[i].keyword) == 0) {
      statements[i].parse(p);
      return;
    }
  lg_rt_words_fail(&p->reader.words, "unknown statement '%.40s'", keyword);
}

static void parse_lines(parser *p) {
  lg_rt_words *words = &p->reader.words;
  lg_rt_expect_version(words, "lanegen-signatures", SIGNATURES_VERSION);
  while (lg_rt_take_line(words, "type"))
    parse_type(p);
  while (lg_rt_take_line(words, "op")) {
    parse_op(p);
    bool ended = false;
    while (lg_rt_next_line(words) && !(ended = strcmp(words->word, "end") == 0))
      parse_statement(p);
    words->word = NULL;
    const lg_operand_rule *dst = &p->op->operands[LG_DST];
    lg_rt_reader_expect(&p->reader, ended, "the file is cut short");
    lg_rt_reader_expect(&p->reader, dst->name && !(dst->traits & LG_OPTIONAL), "the op above has no dst");
    p->next++->opcode = LG_RT_END;
    while (lg_rt_take_line(words, "pattern"))
      lg_rt_pattern_read(&p->reader, p->op, p->all->patterns);
  }
  lg_rt_reader_expect(&p->reader, !lg_rt_next_line(words), "expected 'op'");
}

static lg_status parse(lg_signatures *all, const char *source, const char *text, size_t size) {
  size_t lines = lg_rt_count_lines(text, size);
  if (lines > MAX_LINES)
    return lg_rt_fail(LG_BAD_LIBRARY, "%s: more than %d lines", source, MAX_LINES);
  size_t ops = 0;
  for (const char *at = text; (at = memmem(at, (size_t)(text + size - at), "\nop ", strlen("\nop "))); at++)
    ops++;
  all->text = malloc(size + 1);
  all->statements = calloc(lines + 1, sizeof *all->statements);
  all->items = calloc(ops + 1, sizeof *all->items);
  all->patterns = lg_rt_patterns_create(lines);
  if (!all->text || !all->statements || !all->items || !all->patterns)
    return lg_rt_out_of_memory();
  memcpy(all->text, text, size);
  parser p = {.reader.words = lg_rt_words_open(source, all->text, size), .all = all, .next = all->statements};
  parse_lines(&p);
  return p.reader.words.failed ? LG_BAD_LIBRARY : lg_rt_patterns_link(source, all);
}

lg_status lg_signatures_parse(const char *source, const char *text, size_t size, lg_signatures **parsed) {
  *parsed = NULL;
  lg_signatures *all = calloc(1, sizeof *all);
  if (!all)
    return lg_rt_out_of_memory();
  lg_status status = parse(all, source, text, size);
  if (status == LG_OK)
    *parsed = all;
  else
    lg_signatures_free(all);
  return status;
}

lg_status lg_signatures_load(const lg_library *library, const char *target, lg_signatures **loaded) {
  char source[LG_NAME_SIZE + NAME_MAX + 2], *text = NULL;
  snprintf(source, sizeof source, "%s/" LG_SIGNATURES_NAME, target);
  const lg_file *file = lg_library_find(library, target, LG_SIGNATURES_STEM, LG_SIGNATURES_EXTENSION);
  if (!file)
    return lg_signatures_parse(source, lg_rt_first_release_signatures, strlen(lg_rt_first_release_signatures), loaded);
  LG_RT_TRY(lg_rt_library_read(library, file, &text));
  lg_status status = lg_signatures_parse(source, text, file->size, loaded);
  free(text);
  return status;
}

void lg_signatures_free(lg_signatures *signatures) {
  if (!signatures)
    return;
  lg_rt_patterns_free(signatures->patterns);
  free(signatures->items);
  free(signatures->statements);
  free(signatures->text);
  free(signatures);
}

static int compare_kind(const void *kind, const void *item) {
  int32_t wanted = *(const int32_t *)kind, found = (int32_t)((const lg_signature *)item)->kind;
  return (wanted > found) - (wanted < found);
}

const lg_signature *lg_signature_of(const lg_signatures *signatures, lg_op_kind kind) {
  return bsearch(&(int32_t){(int32_t)kind}, signatures->items, signatures->count, sizeof(lg_signature), compare_kind);
}

const lg_signature *lg_signature_named(const lg_signatures *signatures, const char *name) {
  for (size_t i = 0; i < signatures->count; i++)
    if (strcmp(signatures->items[i].name, name) == 0)
      return &signatures->items[i];
  return NULL;
}

const lg_plain_type *lg_operand_plain_type(const lg_signatures *signatures, const lg_operand_rule *rule, int32_t type) {
  for (uint32_t left = rule->plain_types; left; left &= left - 1)
    if (signatures->types[__builtin_ctz(left)].id == type)
      return &signatures->types[__builtin_ctz(left)];
  return NULL;
}

int lg_signature_format_operand(const lg_signature *signature, lg_format_role role) {
  for (int i = 0; i <= LG_DST; i++)
    if (signature->operands[i].format == role)
      return i;
  return -1;
}

bool lg_signature_writes(const lg_signature *signature, lg_operand operand) {
  return operand == LG_DST || signature->operands[operand].traits & LG_WRITTEN;
}

bool lg_signature_has_plain_plan(const lg_signature *signature) {
  for (int i = 0; i <= LG_DST; i++)
    if (signature->operands[i].name && !signature->operands[i].plain_types)
      return false;
  return true;
}
