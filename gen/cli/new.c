#include "cli/commands.h"
#include "header/model.h"

#include <stdio.h>
#include <unistd.h>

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
