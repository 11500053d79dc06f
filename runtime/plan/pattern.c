// Reads the patterns that follow an op's signature.
#include "pattern.h"

#include <stdlib.h>
#include <string.h>

lg_rt_patterns *lg_rt_patterns_create(size_t lines) {
  lg_rt_patterns *all = calloc(1, sizeof *all);
  if (!all)
    return NULL;
  all->items = malloc((lines + 1) * sizeof *all->items);
  all->settings = malloc((lines + 1) * sizeof *all->settings);
  all->statements = malloc((lines + 1) * sizeof *all->statements);
  all->nodes = malloc((lines + 1) * sizeof *all->nodes);
  all->views = malloc((lines + 1) * sizeof *all->views);
  if (all->items && all->settings && all->statements && all->nodes && all->views)
    return all;
  lg_rt_patterns_free(all);
  return NULL;
}

void lg_rt_patterns_free(lg_rt_patterns *patterns) {
  if (!patterns)
    return;
  free(patterns->items);
  free(patterns->settings);
  free(patterns->statements);
  free(patterns->nodes);
  free(patterns->views);
  free(patterns);
}

typedef struct {
  lg_rt_reader *reader;
  lg_rt_patterns *all;
  lg_rt_pattern *pattern;
  lg_rt_pattern_node *node; // the latest
} parser;

static lg_rt_statement *add_statement(parser *p, lg_rt_opcode opcode) {
  lg_rt_statement *statement = &p->all->statements[p->all->statement_count++];
  *statement = (lg_rt_statement){.opcode = opcode};
  return statement;
}

static void read_terms(parser *p, lg_rt_term *terms, int count) {
  lg_rt_statement statement = {0};
  lg_rt_read_terms(p->reader, &statement, count);
  memcpy(terms, statement.terms, (size_t)count * sizeof *terms);
}

// An operand of the fused op, or an earlier node or view.
static lg_rt_source read_source(parser *p) {
  const char *word = lg_rt_word(&p->reader->words);
  int operand = lg_rt_find_word(word, lg_rt_operand_names, LG_RT_OPERAND_COUNT);
  size_t earlier = word[0] == 'n' ? p->pattern->node_count : word[0] == 'v' ? p->pattern->view_count : 0;
  int64_t index = 0;
  if (operand >= 0 && p->pattern->op->operands[operand].name) {
    p->pattern->operand_mask |= 1U << operand;
    return (lg_rt_source){LG_RT_OPERAND, (uint8_t)operand};
  }
  if (earlier && lg_rt_to_number(word + 1, &index) && (uint64_t)index < earlier)
    return (lg_rt_source){word[0] == 'n' ? LG_RT_NODE : LG_RT_VIEW, (uint8_t)index};
  lg_rt_reader_expect(p->reader, strcmp(word, "-") == 0, "expected an operand, or an earlier node or view");
  return (lg_rt_source){LG_RT_ABSENT, 0};
}

static void parse_node(parser *p) {
  lg_rt_words *words = &p->reader->words;
  lg_rt_pattern_node *node = p->node = &p->all->nodes[p->all->node_count++];
  *node = (lg_rt_pattern_node){.op_name = lg_rt_name(words, LG_NAME_SIZE),
                               .settings = &p->all->settings[p->all->setting_count]};
  node->repeatable = lg_rt_number(words, 0, 1);
  lg_rt_source result = node->operands[LG_DST] = read_source(p);
  lg_rt_reader_expect(p->reader,
                      result.kind == LG_RT_ABSENT ||
                          (result.kind == LG_RT_OPERAND && lg_signature_writes(p->pattern->op, result.index)),
                      "a node's result must be one of the op's");
  while (words->word) {
    int own = lg_rt_one_of(words, "source", lg_rt_operand_names, LG_DST);
    node->operands[own] = read_source(p);
  }
  lg_rt_reader_expect(p->reader, ++p->pattern->node_count <= LG_MAX_PATTERN_NODES, "too many nodes");
}

static void parse_view(parser *p) {
  lg_rt_pattern_view *view = &p->all->views[p->all->view_count++];
  lg_rt_source node = read_source(p);
  view->node = node.index;
  read_terms(p, view->ne, 4);
  read_terms(p, view->steps, 4);
  read_terms(p, &view->start, 1);
  lg_rt_reader_expect(p->reader, node.kind == LG_RT_NODE, "only a node has views");
  lg_rt_reader_expect(p->reader, ++p->pattern->view_count <= LG_MAX_PATTERN_NODES, "too many views");
}

// It belongs to the latest node, or before any to the fused op.
static lg_rt_setting *add_setting(parser *p) {
  lg_rt_setting *setting = &p->all->settings[p->all->setting_count++];
  *setting = (lg_rt_setting){.name = lg_rt_name(&p->reader->words, LG_NAME_SIZE)};
  ++*(p->node ? &p->node->setting_count : &p->pattern->setting_count);
  return setting;
}

static void parse_statement(parser *p, const char *keyword) {
  lg_rt_words *words = &p->reader->words;
  if (strcmp(keyword, "node") == 0) {
    parse_node(p);
  } else if (strcmp(keyword, "view") == 0) {
    parse_view(p);
  } else if (strcmp(keyword, "let") == 0) {
    lg_rt_read_let(p->reader, add_statement(p, LG_RT_ADD));
  } else if (strcmp(keyword, "when") == 0) {
    read_terms(p, &p->pattern->when, 1);
  } else if (strcmp(keyword, "set") == 0) {
    lg_rt_setting *setting = add_setting(p);
    setting->value = (int32_t)lg_rt_number(words, INT32_MIN, INT32_MAX);
    setting->float_value = (int32_t)lg_rt_number(words, INT32_MIN, INT32_MAX);
  } else if (strcmp(keyword, "pass") == 0 && p->node) {
    lg_rt_setting *setting = add_setting(p);
    setting->passed_name = lg_rt_name(words, LG_NAME_SIZE);
  } else if (strcmp(keyword, "sizes") == 0 && p->node) {
    lg_rt_statement *sizes = add_statement(p, LG_RT_SHAPE);
    lg_rt_read_terms(p->reader, sizes, 4);
    p->node->sizes = sizes;
  } else {
    lg_rt_words_fail(words, "'%.40s' is out of place in a pattern", keyword);
  }
}

void lg_rt_pattern_read(lg_rt_reader *reader, const lg_signature *op, lg_rt_patterns *patterns) {
  parser p = {reader, patterns, &patterns->items[patterns->count++], NULL};
  *p.pattern = (lg_rt_pattern){.op = op,
                               .names = lg_rt_rest(&reader->words),
                               .settings = &patterns->settings[patterns->setting_count],
                               .statements = &patterns->statements[patterns->statement_count],
                               .nodes = &patterns->nodes[patterns->node_count],
                               .views = &patterns->views[patterns->view_count]};
  reader->let_count = 0;
  const char *keyword = "";
  while (lg_rt_next_line(&reader->words) && strcmp(keyword = lg_rt_word(&reader->words), "end") != 0)
    parse_statement(&p, keyword);
  lg_rt_reader_expect(reader, strcmp(keyword, "end") == 0, "the file is cut short");
  lg_rt_reader_expect(reader, p.pattern->operand_mask >> LG_DST, "the pattern above does not write dst");
  add_statement(&p, LG_RT_END);
}

static const lg_param_rule *param_named(const lg_signature *op, const char *name) {
  for (size_t i = 0; i < op->param_count; i++)
    if (strcmp(op->params[i].name, name) == 0)
      return &op->params[i];
  return NULL;
}

static lg_status link_settings(const lg_signature *fused, const lg_signature *op, lg_rt_setting *settings,
                               size_t count) {
  for (lg_rt_setting *setting = settings; setting < settings + count; setting++) {
    const lg_param_rule *own = param_named(op, setting->name);
    const lg_param_rule *passed = setting->passed_name ? param_named(fused, setting->passed_name) : NULL;
    if (!own)
      return lg_rt_fail(LG_BAD_LIBRARY, "%s has no parameter '%s'", op->name, setting->name);
    if (setting->passed_name && (!passed || passed->is_float != own->is_float))
      return lg_rt_fail(LG_BAD_LIBRARY, "'%s' is no parameter of the type of %s's '%s'", setting->passed_name, op->name,
                        setting->name);
    setting->offset = own->offset;
    setting->passed_offset = passed ? passed->offset : 0;
    setting->value = own->is_float ? setting->float_value : setting->value;
  }
  return LG_OK;
}

static lg_status link_node(const lg_signatures *signatures, const lg_rt_pattern *pattern, lg_rt_pattern_node *node) {
  if (!(node->op = lg_signature_named(signatures, node->op_name)))
    return lg_rt_fail(LG_BAD_LIBRARY, "there is no op '%s'", node->op_name);
  for (lg_operand i = 0; i < LG_DST; i++) {
    const lg_operand_rule *rule = &node->op->operands[i];
    if (node->operands[i].kind != LG_RT_ABSENT && (!rule->name || lg_signature_writes(node->op, i)))
      return lg_rt_fail(LG_BAD_LIBRARY, "%s reads no %s", node->op_name, lg_rt_operand_names[i]);
    if (node->operands[i].kind == LG_RT_ABSENT && rule->name && !(rule->traits & LG_OPTIONAL))
      return lg_rt_fail(LG_BAD_LIBRARY, "%s needs its '%s'", node->op_name, rule->name);
  }
  return link_settings(pattern->op, node->op, node->settings, node->setting_count);
}

static lg_status link_pattern(const lg_signatures *signatures, lg_rt_pattern *pattern) {
  for (size_t i = 0; i < pattern->node_count; i++)
    LG_RT_TRY(link_node(signatures, pattern, &pattern->nodes[i]));
  for (lg_operand i = 0; i <= LG_DST; i++) {
    const lg_operand_rule *rule = &pattern->op->operands[i];
    if (rule->name && !(rule->traits & LG_OPTIONAL) && !(pattern->operand_mask >> i & 1))
      return lg_rt_fail(LG_BAD_LIBRARY, "it leaves out '%s', which is not optional", rule->name);
  }
  return link_settings(pattern->op, pattern->op, pattern->settings, pattern->setting_count);
}

// Patterns of one size keep the order of their text, which is that of their nodes in the pool.
static int largest_first(const void *first, const void *second) {
  const lg_rt_pattern *a = first, *b = second;
  if (a->node_count != b->node_count)
    return a->node_count > b->node_count ? -1 : 1;
  return (a->nodes > b->nodes) - (a->nodes < b->nodes);
}

lg_status lg_rt_patterns_link(const char *source, lg_signatures *signatures) {
  lg_rt_patterns *all = signatures->patterns;
  for (lg_rt_pattern *pattern = all->items; pattern < all->items + all->count; pattern++)
    if (link_pattern(signatures, pattern) != LG_OK)
      return lg_rt_fail(LG_BAD_LIBRARY, "%s: in what %s stands for: %s", source, pattern->op->name,
                        lg_status_message());
  qsort(all->items, all->count, sizeof *all->items, largest_first);
  return LG_OK;
}

lg_rt_setting lg_rt_pattern_setting(const lg_rt_pattern *pattern, const lg_rt_pattern_node *node,
                                    const lg_param_rule *param) {
  for (size_t i = 0; i < node->setting_count; i++)
    if (node->settings[i].offset == param->offset)
      return node->settings[i];
  const lg_param_rule *namesake = param_named(pattern->op, param->name);
  bool passed = namesake && namesake->is_float == param->is_float;
  return (lg_rt_setting){.offset = param->offset, .passed_offset = passed ? namesake->offset : 0};
}
