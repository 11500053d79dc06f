// Plan text to statements. Whatever passes here can be evaluated without a check on any index.
#include "plan.h"

#include "library.h"
#include "words.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { PLAN_VERSION = 1, MAX_LINES = 1 << 16, MAX_WORKGROUP_SIZE = 1024, MAX_KERNEL_NAME = 256 };

static const char *const operators[LG_RT_REQUIRE] = {"add", "sub", "mul", "div", "mod",   "ceildiv",
                                                     "min", "max", "and", "or",  "shl",   "shr",
                                                     "eq",  "ne",  "lt",  "le",  "select"};
// In the order of their opcodes, from LG_RT_REQUIRE on; `let` takes the place of LG_RT_END.
static const char *const keywords[] = {"require", "choice", "when",     "workspace", "dispatch",
                                       "grid",    "buffer", "constant", "let"};
static const char *const fields[LG_RT_FIELD_COUNT] = {"ne0", "ne1", "ne2", "ne3",  "nb0",
                                                      "nb1", "nb2", "nb3", "type", "align"};
static const char *const variables[] = {"scale",    "max_bias",         "softcap",
                                        "epilogue", "constant_weights", "compute_units"};

typedef struct {
  lg_rt_words words;
  lg_rt_plan *plan;
  uint32_t statement_count;
  uint32_t let_names[LG_RT_MAX_LETS]; // the N of each tN in view
  uint32_t let_count, shared_let_count;
  lg_rt_statement *choice; // those that are open
  lg_kernel *kernel;
  uint32_t dispatch_count;
  bool has_grid;
} parser;

static void parse_format(lg_rt_words *words, const char *keyword, lg_format_facts *format) {
  lg_rt_expect_line(words, keyword);
  snprintf(format->name, sizeof format->name, "%s", lg_rt_name(words, sizeof format->name));
  format->type = (int32_t)lg_rt_number(words, 0, INT32_MAX);
  format->block_weights = (uint32_t)lg_rt_number(words, 1, INT32_MAX);
  format->block_bytes = (uint32_t)lg_rt_number(words, 1, INT32_MAX);
  format->header_bytes = (uint32_t)lg_rt_number(words, 0, INT32_MAX);
}

static void parse_head(lg_rt_words *words, lg_plan_info *info) {
  static const char *const vendors[] = {[LG_ISA_AMDGPU] = "amdgpu", [LG_ISA_NVPTX] = "nvptx"};
  lg_rt_expect_version(words, "lanegen-plan", PLAN_VERSION);
  lg_rt_expect_line(words, "op");
  info->op = (lg_op_kind)lg_rt_one_of(words, "op", lg_rt_op_names, LG_OP_COUNT);
  lg_rt_expect_line(words, "target");
  snprintf(info->target, sizeof info->target, "%s", lg_rt_name(words, sizeof info->target));
  info->isa = (lg_isa)lg_rt_one_of(words, "vendor", vendors, LG_RT_COUNT(vendors));
  info->wave_size = (uint32_t)lg_rt_number(words, 1, MAX_WORKGROUP_SIZE);
  parse_format(words, "format", &info->format);
  info->second.type = -1;
  if (lg_op_has_second(info->op))
    parse_format(words, "second", &info->second);
}

static bool let_name(const char *word, uint32_t *name) {
  int64_t number;
  if (word[0] != 't' || !lg_rt_to_number(word + 1, &number) || number < 0 || number > UINT32_MAX)
    return false;
  *name = (uint32_t)number;
  return true;
}

static uint32_t let_slot(const parser *p, uint32_t name) {
  for (uint32_t i = p->let_count; i-- > 0;)
    if (p->let_names[i] == name)
      return LG_RT_SLOT_LETS + i;
  return LG_RT_SLOT_ZERO;
}

static uint32_t variable_slot(const char *word) {
  int variable = lg_rt_find_word(word, variables, LG_RT_COUNT(variables));
  if (variable >= 0)
    return LG_RT_SLOT_SCALE + (uint32_t)variable;
  for (uint32_t operand = 0; operand < LG_RT_OPERAND_COUNT; operand++) {
    size_t length = strlen(lg_rt_operand_names[operand]);
    if (strncmp(word, lg_rt_operand_names[operand], length) != 0 || word[length] != '.')
      continue;
    int field = lg_rt_find_word(word + length + 1, fields, LG_RT_FIELD_COUNT);
    if (field >= 0)
      return LG_RT_SLOT_OPERANDS + operand * LG_RT_FIELD_COUNT + (uint32_t)field;
  }
  return LG_RT_SLOT_ZERO;
}

static void parse_terms(parser *p, lg_rt_statement *statement, int count) {
  for (lg_rt_term *term = statement->terms; term < statement->terms + count; term++) {
    const char *word = lg_rt_word(&p->words);
    uint32_t name;
    if (lg_rt_to_number(word, &term->literal))
      continue;
    term->slot = let_name(word, &name) ? let_slot(p, name) : variable_slot(word);
    if (term->slot == LG_RT_SLOT_ZERO)
      lg_rt_words_fail(&p->words, "'%.40s' is not a number, a variable or an earlier let", word);
  }
}

static void expect(parser *p, bool holds, const char *otherwise) {
  if (!holds)
    lg_rt_words_fail(&p->words, "%s", otherwise);
}

static void parse_let(parser *p, lg_rt_statement *statement) {
  uint32_t name = 0;
  expect(p, let_name(lg_rt_word(&p->words), &name), "a let's name is t and a number");
  expect(p, let_slot(p, name) == LG_RT_SLOT_ZERO, "this name is taken");
  expect(p, p->let_count < LG_RT_MAX_LETS, "too many lets");
  statement->opcode = (lg_rt_opcode)lg_rt_one_of(&p->words, "operator", operators, LG_RT_COUNT(operators));
  parse_terms(p, statement, statement->opcode == LG_RT_SELECT ? 3 : 2);
  if (p->words.failed)
    return;
  statement->index = LG_RT_SLOT_LETS + p->let_count;
  p->let_names[p->let_count++] = name;
}

static void close_dispatch(parser *p) {
  expect(p, !p->kernel || p->has_grid, "the dispatch before this has no grid");
  p->kernel = NULL;
  p->has_grid = false;
}

static void close_choice(parser *p) {
  close_dispatch(p);
  if (p->choice) {
    expect(p, p->dispatch_count > 0, "the choice before this has no dispatch");
    p->choice->index = p->statement_count;
    p->let_count = p->shared_let_count;
  }
  p->shared_let_count = p->let_count;
  p->dispatch_count = 0;
}

static void parse_dispatch(parser *p, lg_rt_statement *statement) {
  static const char *const orders[] = {"ordered", "overlap"};
  close_dispatch(p);
  expect(p, ++p->dispatch_count <= LG_MAX_DISPATCHES / 2, "too many dispatches in one choice");
  statement->index = (uint32_t)p->plan->kernel_count++;
  lg_kernel *kernel = p->kernel = &p->plan->kernels[statement->index].kernel;
  kernel->object = lg_rt_name(&p->words, NAME_MAX);
  kernel->name = lg_rt_name(&p->words, MAX_KERNEL_NAME);
  kernel->workgroup_size = (uint32_t)lg_rt_number(&p->words, 1, MAX_WORKGROUP_SIZE);
  kernel->wave_size = p->plan->info.wave_size;
  kernel->shared_bytes = (uint32_t)lg_rt_number(&p->words, 0, INT32_MAX);
  expect(p, !kernel->shared_bytes || p->plan->info.isa == LG_ISA_NVPTX, "AMD code has no dynamic shared memory");
  kernel->overlap = lg_rt_one_of(&p->words, "order", orders, LG_RT_COUNT(orders));
}

static void parse_argument(parser *p, lg_rt_statement *statement) {
  expect(p, p->has_grid, "an argument comes after a dispatch and its grid");
  if (!p->has_grid)
    return;
  if (statement->opcode == LG_RT_BUFFER) {
    expect(p, p->kernel->constant_count == 0, "buffers come before constants");
    expect(p, ++p->kernel->binding_count <= LG_MAX_BINDINGS, "too many buffers");
    statement->index = (uint32_t)lg_rt_one_of(&p->words, "operand", lg_rt_operand_names, LG_WORKSPACE + 1);
    if (!p->words.failed)
      p->kernel->operands[p->kernel->binding_count - 1] = (lg_operand)statement->index;
  } else {
    expect(p, ++p->kernel->constant_count <= LG_MAX_CONSTANTS, "too many constants");
  }
  parse_terms(p, statement, 1);
}

static void parse_statement(parser *p, lg_rt_statement *statement) {
  lg_rt_opcode opcode = LG_RT_REQUIRE + lg_rt_one_of(&p->words, "statement", keywords, LG_RT_COUNT(keywords));
  statement->opcode = opcode;
  expect(p, p->choice || opcode <= LG_RT_CHOICE || opcode == LG_RT_END, "this belongs inside a choice");
  switch (opcode) {
  case LG_RT_REQUIRE:
  case LG_RT_WHEN:
    parse_terms(p, statement, 1);
    statement->text = lg_rt_rest(&p->words);
    break;
  case LG_RT_CHOICE:
    close_choice(p);
    p->choice = statement;
    statement->text = lg_rt_name(&p->words, LG_NAME_SIZE);
    break;
  case LG_RT_WORKSPACE:
    parse_terms(p, statement, 1);
    break;
  case LG_RT_DISPATCH:
    parse_dispatch(p, statement);
    break;
  case LG_RT_GRID:
    expect(p, p->kernel && !p->has_grid, "a grid comes once after each dispatch");
    p->has_grid = !p->words.failed;
    parse_terms(p, statement, 3);
    break;
  case LG_RT_BUFFER:
  case LG_RT_CONSTANT:
    parse_argument(p, statement);
    break;
  default:
    parse_let(p, statement);
  }
}

static lg_status parse(lg_rt_plan *plan, const char *source, size_t size) {
  size_t lines = lg_rt_count_lines(plan->text, size);
  if (lines > MAX_LINES)
    return lg_rt_fail(LG_BAD_LIBRARY, "%s: more than %d lines", source, MAX_LINES);
  // Each dispatch has a second line, for its grid.
  plan->statements = calloc(lines + 1, sizeof *plan->statements);
  plan->kernels = calloc(lines / 2 + 1, sizeof *plan->kernels);
  if (!plan->statements || !plan->kernels)
    return lg_rt_out_of_memory();
  parser p = {.words = lg_rt_words_open(source, plan->text, size), .plan = plan};
  parse_head(&p.words, &plan->info);
  for (; lg_rt_next_line(&p.words); p.statement_count++)
    parse_statement(&p, &plan->statements[p.statement_count]);
  expect(&p, p.choice, "the plan has no choice");
  close_choice(&p);
  plan->statements[p.statement_count].opcode = LG_RT_END;
  return p.words.failed ? LG_BAD_LIBRARY : LG_OK;
}

static bool agrees(const lg_plan_info *info, const lg_file *file) {
  return strcmp(info->target, file->target) == 0 &&
         (file->op < 0 ||
          ((int32_t)info->op == file->op && info->format.type == file->type && info->second.type == file->second_type));
}

lg_status lg_rt_plan_load(const lg_library *library, const lg_file *file, lg_rt_plan **loaded) {
  lg_rt_plan *plan = calloc(1, sizeof *plan);
  if (!plan)
    return lg_rt_out_of_memory();
  char source[LG_NAME_SIZE + NAME_MAX + 2];
  snprintf(source, sizeof source, "%s/%s", file->target, file->name);
  lg_status status = lg_rt_library_read(library, file, &plan->text);
  if (status == LG_OK)
    status = parse(plan, source, file->size);
  if (status == LG_OK && !agrees(&plan->info, file))
    status = lg_rt_fail(LG_BAD_LIBRARY, "%s: it is listed under another target, op or format", source);
  if (status == LG_OK)
    *loaded = plan;
  else
    lg_rt_plan_free(plan);
  return status;
}

void lg_rt_plan_free(lg_rt_plan *plan) {
  if (!plan)
    return;
  free(plan->text);
  free(plan->statements);
  free(plan->kernels);
  free(plan);
}

lg_status lg_plan_describe(const lg_library *library, const lg_file *file, lg_plan_info *info) {
  lg_rt_plan *plan = NULL;
  LG_RT_TRY(lg_rt_plan_load(library, file, &plan));
  *info = plan->info;
  lg_rt_plan_free(plan);
  return LG_OK;
}
