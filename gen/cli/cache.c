#include "cache/archive.h"
#include "cache/settings.h"
#include "cache/store.h"
#include "cli/commands.h"

#include <stdio.h>

typedef struct request {
  const char *folder, *file;
  uint64_t cap;
} request;

static const char *shown_size(uint64_t bytes) {
  static const char *const units[] = {"KiB", "MiB", "GiB", "TiB"};
  double size = (double)bytes / 1024;
  size_t unit = 0;
  for (; size >= 1024 && unit + 1 < LG_COUNT_OF(units); unit++)
    size /= 1024;
  return lg_string("%.1f %s", size, units[unit]);
}

static bool stats(const request *asked) {
  lg_cache_listing listing;
  if (!lg_cache_list(&listing))
    return false;
  printf("folder   %s%s\n", asked->folder, lg_cache_is_read_only() ? " (read-only)" : "");
  printf("entries  %zu\nsize     %s\ncap      %s\n", listing.count, shown_size(listing.size), shown_size(asked->cap));
  return true;
}

// Names each damaged entry, and adds its path to `damaged`.
static void find_damage(const lg_cache_listing *listing, lg_names *damaged) {
  for (size_t i = 0; i < listing->count; i++) {
    lg_text contents = {0};
    lg_cache_entry entry;
    if (lg_cache_read(listing->files[i].path, &contents, &entry) == LG_CACHE_DAMAGED) {
      puts(lg_failure_text());
      lg_names_add(damaged, listing->files[i].path);
    }
    lg_text_free(&contents);
  }
}

static bool verify(const request *asked) {
  lg_cache_listing listing;
  lg_names damaged = {0};
  if (!lg_cache_list(&listing))
    return false;
  find_damage(&listing, &damaged);
  printf("%zu entries, %zu damaged\n", listing.count, damaged.count);
  return damaged.count == 0 ||
         lg_failure("%s has damaged entries; a build mends those that it needs, and `lanegen cache prune` removes them",
                    asked->folder);
}

static bool prune(const request *asked) {
  lg_cache_listing before, after;
  lg_names damaged = {0};
  if (!lg_cache_list(&before))
    return false;
  find_damage(&before, &damaged);
  for (size_t i = 0; i < damaged.count; i++)
    if (!lg_tree_remove(damaged.items[i]))
      return false;
  if (!lg_cache_shrink(asked->cap) || !lg_cache_list(&after))
    return false;
  printf("kept %zu of %zu entries, %s of %s\n", after.count, before.count, shown_size(after.size),
         shown_size(before.size));
  return true;
}

static bool export_archive(const request *asked) {
  size_t count = 0;
  if (!lg_cache_export(asked->file, &count))
    return false;
  printf("exported %zu entries to %s\n", count, asked->file);
  return true;
}

// Nothing is trimmed here: an offline machine could not make again what was dropped.
static bool import_archive(const request *asked) {
  size_t count = 0;
  lg_cache_listing listing;
  if (!lg_cache_import(asked->file, &count) || !lg_cache_list(&listing))
    return false;
  printf("imported %zu entries into %s\n", count, asked->folder);
  if (listing.size > asked->cap)
    lg_notice("the cache now holds %s, more than its cap of %s; raise LANEGEN_CACHE_MAX_SIZE to keep it all",
              shown_size(listing.size), shown_size(asked->cap));
  return true;
}

static const struct action {
  const char *name;
  bool (*run)(const request *);
  bool takes_file, writes;
} actions[] = {
    {"stats", stats, false, false},          {"verify", verify, false, false},       {"prune", prune, false, true},
    {"export", export_archive, true, false}, {"import", import_archive, true, true},
};

static const struct action *find_action(const char *name) {
  lg_names names = {0};
  for (size_t i = 0; i < LG_COUNT_OF(actions); i++)
    lg_names_add(&names, actions[i].name);
  int index = lg_names_find(&names, name);
  if (index < 0)
    lg_failure("unknown cache command '%s'; %s", name, lg_names_hint(&names, name));
  return index < 0 ? NULL : &actions[index];
}

int lg_cli_cache(int argc, char **argv) {
  const char *max_size = NULL;
  const lg_usage usage = {
      "cache stats | verify | prune [--max-size SIZE] | export FILE | import FILE",
      "Looks after the cache of compiled kernels.\n\n"
      "  stats    show its folder, entries and size\n"
      "  verify   check every entry's checksum, and fail if any is damaged\n"
      "  prune    remove damaged entries, then the least recently used ones down to the size cap\n"
      "  export   write it to one file, for a machine that builds with --offline\n"
      "  import   add the entries of such a file\n\n"
      "LANEGEN_CACHE_DIR is its folder (default: $XDG_CACHE_HOME/lanegen or ~/.cache/lanegen), LANEGEN_CACHE_MAX_SIZE\n"
      "its cap (default: 1G), and LANEGEN_CACHE_READONLY=1 stops every change to it.",
      (const lg_option[]){{"max-size", "SIZE", "prune to this size, such as 200M; 0 empties it", .text = &max_size},
                          {0}},
      .least_operands = 1, .most_operands = 2};
  lg_names operands = {0};
  int status = LG_EXIT_OK;
  if (!lg_options_parse(&usage, argc, argv, &operands, &status))
    return status;

  const struct action *action = find_action(operands.items[0]);
  if (!action)
    return LG_EXIT_USAGE;
  if (action->takes_file != (operands.count == 2))
    return LG_MISUSED(action->takes_file ? "cache %s needs a file" : "cache %s takes no file", action->name);
  if (max_size && action->run != prune)
    return LG_MISUSED("--max-size is an option of cache prune");
  request asked = {.file = action->takes_file ? operands.items[1] : NULL};
  if (max_size && !lg_cache_parse_size("--max-size", max_size, &asked.cap))
    return LG_EXIT_USAGE;

  asked.folder = lg_cache_folder();
  if (!asked.folder || (!max_size && !lg_cache_size_cap(&asked.cap)))
    return LG_EXIT_FAILURE;
  if (action->writes && lg_cache_is_read_only()) {
    lg_failure("cannot %s: LANEGEN_CACHE_READONLY is set", action->name);
    return LG_EXIT_FAILURE;
  }
  return action->run(&asked) ? LG_EXIT_OK : LG_EXIT_FAILURE;
}
