// Plan text to statements.
#include "plan.h"

#include "first_release.h"
#include "library.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { PLAN_VERSION = 2, MAX_LINES = 1 << 16, MAX_WORKGROUP_SIZE = 1024, MAX_KERNEL_NAME = 256 };

// In the order of their opcodes, from LG_RT_REQUIRE on, and then `let`.
static const char *const keywords[] = {"require", "choice", "when",     "workspace", "dispatch",
                                       "grid",    "buffer", "constant", "let"};

typedef struct {
  lg_rt_reader reader;
  lg_rt_plan *plan;
  uint32_t statement_count;
  uint32_t shared_let_count;
  lg_rt_statement *choice; // those that are open
  lg_kernel *kernel;
  uint32_t dispatch_count;
  bool has_grid;
} parser;

static void parse_format(lg_rt_words *words, const char *keyword, lg_format_facts *format) {
  enum { MOST_INTERLEAVED_ROWS = 16 };
  format->type = -1;
  if (!lg_rt_take_line(words, keyword))
    return;
  snprintf(format->name, sizeof format->name, "%s", lg_rt_name(words, sizeof format->name));
  format->type = (int32_t)lg_rt_number(words, 0, INT32_MAX);
  format->block_weights = (uint32_t)lg_rt_number(words, 1, INT32_MAX);
  format->block_bytes = (uint32_t)lg_rt_number(words, 1, INT32_MAX);
  format->header_bytes = (uint32_t)lg_rt_number(words, 0, INT32_MAX);
  if (lg_rt_take_line(words, "interleaves"))
    format->interleaved_rows = (uint32_t)lg_rt_number(words, 2, MOST_INTERLEAVED_ROWS);
}

static void parse_head(lg_rt_words *words, lg_plan_info *info) {
  static const char *const vendors[] = {[LG_ISA_AMDGPU] = "amdgpu", [LG_ISA_NVPTX] = "nvptx"};
  int version = lg_rt_expect_version(words, "lanegen-plan", PLAN_VERSION);
  lg_rt_expect_line(words, "op");
  info->op = (lg_op_kind)(version == 1 ? lg_rt_first_release_kind(words) : lg_rt_number(words, 0, INT32_MAX));
  lg_rt_expect_line(words, "target");
  snprintf(info->target, sizeof info->target, "%s", lg_rt_name(words, sizeof info->target));
  info->isa = (lg_isa)lg_rt_one_of(words, "vendor", vendors, LG_RT_COUNT(vendors));
  info->wave_size = (uint32_t)lg_rt_number(words, 1, MAX_WORKGROUP_SIZE);
  parse_format(words, "format", &info->format);
  parse_format(words, "second", &info->second);
}

static void expect(parser *p, bool holds, const char *otherwise) {
  lg_rt_reader_expect(&p->reader, holds, otherwise);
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
    p->reader.let_count = p->shared_let_count;
  }
  p->shared_let_count = p->reader.let_count;
  p->dispatch_count = 0;
}

static void parse_dispatch(parser *p, lg_rt_statement *statement) {
  static const char *const orders[] = {"ordered", "overlap"};
  close_dispatch(p);
  expect(p, ++p->dispatch_count <= LG_MAX_DISPATCHES / 2, "too many dispatches in one choice");
  statement->index = (uint32_t)p->plan->kernel_count++;
  lg_kernel *kernel = p->kernel = &p->plan->kernels[statement->index].kernel;
  kernel->object = lg_rt_name(&p->reader.words, NAME_MAX);
  kernel->name = lg_rt_name(&p->reader.words, MAX_KERNEL_NAME);
  kernel->workgroup_size = (uint32_t)lg_rt_number(&p->reader.words, 1, MAX_WORKGROUP_SIZE);
  kernel->wave_size = p->plan->info.wave_size;
  kernel->shared_bytes = (uint32_t)lg_rt_number(&p->reader.words, 0, INT32_MAX);
  expect(p, !kernel->shared_bytes || p->plan->info.isa == LG_ISA_NVPTX, "AMD code has no dynamic shared memory");
  kernel->overlap = lg_rt_one_of(&p->reader.words, "order", orders, LG_RT_COUNT(orders));
}

static void parse_argument(parser *p, lg_rt_statement *statement) {
  expect(p, p->has_grid, "an argument comes after a dispatch and its grid");
  if (!p->has_grid)
    return;
  if (statement->opcode == LG_RT_BUFFER) {
    expect(p, p->kernel->constant_count == 0, "buffers come before constants");
    expect(p, ++p->kernel->binding_count <= LG_MAX_BINDINGS, "too many buffers");
    statement->index = (uint32_t)lg_rt_one_of(&p->reader.words, "operand", lg_rt_operand_names, LG_COUNTERS + 1);
    if (!p->reader.words.failed)
      p->kernel->operands[p->kernel->binding_count - 1] = (lg_operand)statement->index;
  } else {
    expect(p, ++p->kernel->constant_count <= LG_MAX_CONSTANTS, "too many constants");
  }
  lg_rt_read_terms(&p->reader, statement, 1);
}

static void parse_statement(parser *p, lg_rt_statement *statement) {
  lg_rt_opcode opcode = LG_RT_REQUIRE + lg_rt_one_of(&p->reader.words, "statement", keywords, LG_RT_COUNT(keywords));
  statement->opcode = opcode;
  expect(p, p->choice || opcode <= LG_RT_CHOICE || opcode > LG_RT_CONSTANT, "this belongs inside a choice");
  switch (opcode) {
  case LG_RT_REQUIRE:
  case LG_RT_WHEN:
    lg_rt_read_terms(&p->reader, statement, 1);
    statement->text = lg_rt_rest(&p->reader.words);
    break;
  case LG_RT_CHOICE:
    close_choice(p);
    p->choice = statement;
    statement->text = lg_rt_name(&p->reader.words, LG_NAME_SIZE);
    break;
  case LG_RT_WORKSPACE:
    lg_rt_read_terms(&p->reader, statement, 1);
    break;
  case LG_RT_DISPATCH:
    parse_dispatch(p, statement);
    break;
  case LG_RT_GRID:
    expect(p, p->kernel && !p->has_grid, "a grid comes once after each dispatch");
    p->has_grid = !p->reader.words.failed;
    lg_rt_read_terms(&p->reader, statement, 3);
    break;
  case LG_RT_BUFFER:
  case LG_RT_CONSTANT:
    parse_argument(p, statement);
    break;
  default:
    lg_rt_read_let(&p->reader, statement);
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
  parser p = {.reader.words = lg_rt_words_open(source, plan->text, size), .plan = plan};
  parse_head(&p.reader.words, &plan->info);
  for (; lg_rt_next_line(&p.reader.words); p.statement_count++)
    parse_statement(&p, &plan->statements[p.statement_count]);
  expect(&p, p.choice, "the plan has no choice");
  close_choice(&p);
  plan->statements[p.statement_count].opcode = LG_RT_END;
  return p.reader.words.failed ? LG_BAD_LIBRARY : LG_OK;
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
  plan->answers = lg_rt_answers_create();
  lg_status status = plan->answers ? lg_rt_library_read(library, file, &plan->text) : lg_rt_out_of_memory();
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
  lg_rt_answers_free(plan->answers);
  free(plan);
}

lg_status lg_plan_describe(const lg_library *library, const lg_file *file, lg_plan_info *info) {
  lg_rt_plan *plan = NULL;
  LG_RT_TRY(lg_rt_plan_load(library, file, &plan));
  *info = plan->info;
  lg_rt_plan_free(plan);
  return LG_OK;
}
