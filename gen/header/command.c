// `lanegen import` and `lanegen new`
#include "build/session.h"
#include "cli/commands.h"
#include "header/header.h"
#include "header/model.h"

#include <stdio.h>
#include <unistd.h>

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

static bool check(const lg_header *header, const lg_names *names) {
  static lg_session session; // what it gathers lasts until the program ends
  session.settings.header = header->path;
  const lg_format_info **formats = NULL;
  size_t count = 0;
  if (!lg_session_formats(&session, names, &formats, &count))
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
  bool checks = false;
  lg_names formats = {0}, operands = {0};
  const lg_usage usage = {
      "import HEADER [--check [--format F,..]]",
      "Lists the block_* layouts and the tables of a ggml-common.h, as the C compiler sees them.",
      (const lg_option[]){
          {"check", NULL, "compare them with the templates instead, and fail where they differ", .flag = &checks},
          {"format", "F,..", "the templates to compare: names or .lua files (default: all)", .list = &formats},
          {0}},
      .least_operands = 1, .most_operands = 1};
  int status = LG_EXIT_OK;
  if (!lg_options_parse(&usage, argc, argv, &operands, &status))
    return status;
  if (formats.count && !checks)
    return LG_MISUSED("--format goes with --check");
  const lg_header *header = lg_header_read(operands.items[0]);
  return header && (checks ? check(header, &formats) : list(header)) ? LG_EXIT_OK : LG_EXIT_FAILURE;
}

static bool start_template(const char *format, const char *header_path, const char *table, const char *path) {
  if (access(path, F_OK) == 0)
    return lg_failure("%s exists already; it was left as it is", path);
  const lg_header *header = lg_header_read(header_path);
  lg_text text = {0};
  bool ok = header && lg_header_assertions_hold(header) && lg_header_scaffold(header, format, table, &text) &&
            lg_folder_make(lg_path_folder(path)) && lg_file_replace(path, text.data, text.size);
  lg_text_free(&text);
  if (ok)
    printf("Wrote %s. Fill in each TODO, then try it with `lanegen check --format`, `--header` and `--ggml`.\n", path);
  return ok;
}

int lg_cli_new(int argc, char **argv) {
  const char *header = NULL, *table = NULL, *path = NULL;
  const lg_usage usage = {
      "new NAME --header HEADER [--table TABLE] -o FILE",
      "Starts a template for block_NAME, with its layout and codebook filled in and a place for the lane function.",
      (const lg_option[]){{"header", "HEADER", "the ggml-common.h that declares the block", .text = &header},
                          {"table", "TABLE", "its codebook (default: the table that is named like it)", .text = &table},
                          {"output", "FILE", "the template to write, which must not exist", 'o', .text = &path},
                          {0}},
      .least_operands = 1, .most_operands = 1};
  lg_names operands = {0};
  int status = LG_EXIT_OK;
  if (!lg_options_parse(&usage, argc, argv, &operands, &status))
    return status;
  if (!header || !path)
    return LG_MISUSED("%s is missing\nusage: lanegen %s", header ? "-o" : "--header", usage.synopsis);
  return start_template(operands.items[0], header, table, path) ? LG_EXIT_OK : LG_EXIT_FAILURE;
}
