#include "cli/commands.h"
#include "cli/settings.h"

#include <stdio.h>

typedef struct listing {
  const lg_format_info **formats;
  const lg_target_info **targets;
  size_t format_count, target_count;
  lg_names ops;
} listing;

static void print_json(const listing *all) {
  json_t *formats = json_array(), *ops = json_array(), *targets = json_array();
  for (size_t i = 0; i < all->format_count; i++)
    json_array_append_new(formats, lg_format_facts_json(all->formats[i]));
  for (size_t i = 0; i < all->ops.count; i++)
    json_array_append_new(ops, json_string(all->ops.items[i]));
  for (size_t i = 0; i < all->target_count; i++)
    json_array_append_new(targets, json_string(all->targets[i]->name));
  json_t *document = json_pack("{sososo}", "formats", formats, "ops", ops, "targets", targets);
  json_dumpf(document, stdout, JSON_INDENT(2));
  putchar('\n');
  json_decref(document);
}

static void print_tables(const listing *all) {
  printf("%-16s %9s %13s %11s %13s\n", "format", "ggml type", "block weights", "block bytes", "bits a weight");
  for (size_t i = 0; i < all->format_count; i++) {
    const lg_format_info *format = all->formats[i];
    printf("%-16s %9d %13d %11d %13.5g%s\n", format->facts.name, format->facts.type, format->facts.block_weights,
           format->facts.block_bytes, 8.0 * format->facts.block_bytes / format->facts.block_weights,
           format->facts.header_bytes ? lg_string(" and %d bytes a row", format->facts.header_bytes) : "");
  }
  printf("\n%-16s %9s %13s\n", "target", "wave size", "compute units");
  for (size_t i = 0; i < all->target_count; i++)
    printf("%-16s %9d %13d\n", all->targets[i]->name, all->targets[i]->wave, all->targets[i]->compute_units);
  printf("\nops: %s\n", lg_names_join(&all->ops, ", "));
}

int lg_cli_list(int argc, char **argv) {
  static lg_session session;
  bool json = false;
  lg_names formats = {0}, everything = {(const char *[]){"all"}, 1};
  const lg_option options[] = {
      {"json", NULL, "print JSON", .flag = &json},
      {"format", "F,..", "only these formats: names, `all` or paths of templates", .each = &formats},
      {"header", "FILE", "the ggml-common.h that such a template takes a table from", .text = &session.settings.header},
      {"no-cache", NULL, "neither read nor write the cache", .flag = &session.no_cache},
      {0}};
  const lg_usage usage = {"list [--json]", "Lists the formats, targets and ops.", .options = options};
  int status = 0;
  if (!lg_options_parse(&usage, argc, argv, NULL, &status))
    return status;

  listing all = {0};
  lg_op_list ops;
  if (!lg_session_formats(&session, &formats, &all.formats, &all.format_count) ||
      !lg_session_targets(&session, &everything, &all.targets, &all.target_count) ||
      !lg_session_ops(&session, NULL, &ops))
    return lg_failure_status(&session);
  all.ops = lg_op_list_names(ops);
  (json ? print_json : print_tables)(&all);
  return LG_EXIT_OK;
}
