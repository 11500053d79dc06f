#include "cli/commands.h"
#include "cli/settings.h"
#include "header/model.h"

#include <stdio.h>

static bool list(const lg_header *header) {
  for (const lg_header_block *block = header->blocks; block; block = block->next) {
    printf("%s: %lld bytes\n", block->name, block->size);
    for (const lg_header_field *field = block->fields; field; field = field->next)
      printf("  %4lld  %-10s %s%s\n", field->offset, field->name,
             field->type ? lg_header_shape(field->type, field->count) : field->c_type,
             field->alternative ? ", in a union with the above" : "");
  }
  for (const lg_header_array *table = header->tables; table; table = table->next)
    printf("table %s: %s[%lld]%s\n", table->name, table->c_type, table->count,
           table->values ? "" : lg_string(", unreadable: %s", table->reason));
  return lg_header_assertions_hold(header);
}

static void print_names(const char *label, const lg_names *names) {
  if (names->count)
    printf("%s (%zu): %s\n", label, names->count, lg_names_join(names, ", "));
}

static bool check(lg_session *session, const lg_header *header, const lg_names *names) {
  session->settings.header = header->path;
  const lg_format_info **formats = NULL;
  size_t count = 0;
  if (!lg_session_formats(session, names, &formats, &count))
    return false;
  lg_header_report report = {0};
  lg_header_compare(header, formats, count, &report);
  print_names("agree with the header", &report.agreeing);
  print_names("only in the templates", &report.template_only);
  print_names("only in the header", &report.header_only);
  for (size_t i = 0; i < report.remarks.count; i++)
    puts(report.remarks.items[i]);
  fflush(stdout);
  return lg_header_verdict(header, &report);
}

int lg_cli_import(int argc, char **argv) {
  static lg_session session;
  bool checks = false;
  lg_names formats = {0}, operands = {0};
  const lg_usage usage = {
      "import HEADER [--check [--format F,..]]",
      "Lists the block_* layouts and the tables of a ggml-common.h, as the C compiler sees them.",
      (const lg_option[]){
          {"check", NULL, "compare them with the templates instead, and fail where they differ", .flag = &checks},
          {"format", "F,..", "the templates to compare: names or .lua files (default: all)", .each = &formats},
          {0}},
      .least_operands = 1, .most_operands = 1};
  int status = LG_EXIT_OK;
  if (!lg_options_parse(&usage, argc, argv, &operands, &status))
    return status;
  if (formats.count && !checks)
    return LG_MISUSED("--format goes with --check");
  const lg_header *header = lg_header_read(operands.items[0]);
  return header && (checks ? check(&session, header, &formats) : list(header)) ? LG_EXIT_OK
                                                                               : lg_failure_status(&session);
}
