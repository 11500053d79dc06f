#include "cli/tune/tune.h"
#include "output/output.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

typedef struct settings {
  json_t **items;
  size_t count;
} settings;

static bool add_new(settings *list, json_t *setting) {
  for (size_t i = 0; i < list->count; i++)
    if (json_equal(list->items[i], setting))
      return false;
  list->items = lg_keep_room(list->items, list->count, sizeof(json_t *));
  list->items[list->count++] = setting;
  return true;
}

// The values that the search may give a knob: none if it belongs to another choice, or --knob has fixed it.
static const json_t *free_values(const lg_search *search, size_t index, const char **name) {
  const json_t *knob = json_array_get(search->knobs, index);
  *name = lg_json_text(knob, "name");
  bool is_free = lg_knob_is_of(*name, search->job.choice) && !json_object_get(search->session->knobs, *name);
  return is_free ? json_object_get(knob, "choices") : NULL;
}

static void add_neighbours(const lg_search *search, const json_t *centre, size_t knob, settings *list) {
  const char *name = NULL;
  const json_t *values = free_values(search, knob, &name);
  for (size_t i = 0; i < json_array_size(values) && list->count < search->budget; i++)
    add_new(list, lg_setting_with(centre, name, json_array_get(values, i)));
}

static void print_rejection(const json_t *setting, const char *reason) {
  printf("  %14s  %s: %.*s\n", "rejected", lg_setting_name(setting), (int)strcspn(reason, "\n"), reason);
}

typedef struct descent {
  const lg_search *search;
  settings tried;
  json_t *best;
  double best_cost, first_cost;
  const char *unit;
} descent;

static bool rank(descent *d, lg_candidate *candidates, size_t count) {
  const lg_job *job = &d->search->job;
  lg_ranking ranking = {.device = d->search->device,
                        .target = job->target->name,
                        .format = job->format->facts.name,
                        .op = job->op->name,
                        .shapes = d->search->shapes,
                        .shape_count = d->search->shape_count,
                        .compute_units = job->target->compute_units};
  lg_problem problem;
  if (!lg_rank(&ranking, candidates, count, &problem)) {
    for (size_t i = 0; i < count; i++)
      if (!candidates[i].problem.text[0])
        candidates[i].problem = problem;
    return lg_failure("%s", problem.text);
  }
  d->unit = ranking.unit;
  return true;
}

// Measures the settings that were added from `first` on.
static bool measure(descent *d, size_t first) {
  size_t count = d->tried.count - first, built = 0;
  json_t **fresh = d->tried.items + first;
  const char **folders = lg_keep(count, sizeof *folders), **reasons = lg_keep(count, sizeof *reasons);
  const char *parent = lg_scratch_folder();
  if (!parent || !lg_candidates_build(d->search, fresh, count, parent, folders, reasons))
    return false;
  lg_candidate *candidates = lg_keep(count, sizeof *candidates);
  for (size_t i = 0; i < count; i++)
    if (folders[i])
      candidates[built++] = (lg_candidate){.folder = folders[i], .cost = INFINITY};
  // Once something has been measured, a batch in which nothing works is only a dead end.
  if (built && !rank(d, candidates, built) && !isfinite(d->best_cost))
    return false;

  for (size_t i = 0; i < count; i++) {
    const lg_candidate *candidate = folders[i] ? candidates++ : NULL;
    if (!candidate || !isfinite(candidate->cost)) {
      print_rejection(fresh[i], candidate ? candidate->problem.text : reasons[i]);
      continue;
    }
    printf("  %14.2f  %s\n", candidate->cost, lg_setting_name(fresh[i]));
    if (first + i == 0)
      d->first_cost = candidate->cost;
    if (candidate->cost < d->best_cost * (1 - LG_LEAST_GAIN)) {
      d->best_cost = candidate->cost;
      d->best = fresh[i];
    }
  }
  fflush(stdout);
  return lg_tree_remove(parent);
}

json_t *lg_search_run(const lg_search *search) {
  descent d = {.search = search, .best = lg_setting_at_start(search), .best_cost = INFINITY, .first_cost = NAN};
  add_new(&d.tried, d.best);
  size_t knob_count = json_array_size(search->knobs), measured = 0;
  for (size_t knob = 0, idle = 0; idle < knob_count; knob = (knob + 1) % knob_count) {
    const json_t *before = d.best;
    add_neighbours(search, d.best, knob, &d.tried);
    if (d.tried.count > measured && !measure(&d, measured))
      return NULL;
    measured = d.tried.count;
    idle = d.best == before ? idle + 1 : 1;
  }
  if (!isfinite(d.best_cost)) {
    lg_failure("no candidate for %s of %s works", search->job.choice, lg_job_stem(&search->job));
    return NULL;
  }
  printf("  best of %zu: %s, at %.2f %s", measured, lg_setting_name(d.best), d.best_cost, d.unit);
  if (d.best_cost < d.first_cost)
    printf(", from %.2f", d.first_cost);
  putchar('\n');
  return d.best;
}

static void add_once(lg_names *list, int64_t number) {
  const char *text = lg_string("%lld", (long long)number);
  if (lg_names_find(list, text) < 0)
    lg_names_add(list, text);
}

// The shapes are each pair of rows and k, at each count of tokens.
static bool describe_search(const lg_search *search, const char *parent) {
  lg_names rows = {0}, k = {0}, tokens = {0};
  for (const lg_shape *shape = search->shapes; shape != search->shapes + search->shape_count; shape++) {
    add_once(&tokens, shape->tokens);
    if (shape->tokens == search->shapes->tokens) {
      lg_names_add(&rows, lg_string("%lld", (long long)shape->rows));
      lg_names_add(&k, lg_string("%lld", (long long)shape->k));
    }
  }
  const char *text =
      lg_string("%s\n--format\n%s\n--op\n%s\n--rows\n%s\n--k\n%s\n--tokens\n%s\n",
                lg_setting_name(lg_setting_at_start(search)), search->job.format->facts.name, search->job.op->name,
                lg_names_join(&rows, ","), lg_names_join(&k, ","), lg_names_join(&tokens, ","));
  return lg_file_install(lg_string("%s/" LG_SEARCH_FILE, parent), text, strlen(text));
}

// With no measurement to steer by: the start, each single change, then each further change, nearest first.
bool lg_search_export(const lg_search *search, const char *parent) {
  settings list = {0};
  add_new(&list, lg_setting_at_start(search));
  for (size_t centre = 0; centre < list.count && list.count < search->budget; centre++)
    for (size_t knob = 0; knob < json_array_size(search->knobs); knob++)
      add_neighbours(search, list.items[centre], knob, &list);

  const char **folders = lg_keep(list.count, sizeof *folders), **reasons = lg_keep(list.count, sizeof *reasons);
  if (!lg_candidates_build(search, list.items, list.count, parent, folders, reasons))
    return false;
  size_t written = 0;
  for (size_t i = 0; i < list.count; i++) {
    written += folders[i] != NULL;
    if (!folders[i])
      print_rejection(list.items[i], reasons[i]);
  }
  printf("  %zu candidates are in %s\n", written, parent);
  return written ? describe_search(search, parent)
                 : lg_failure("no candidate for %s of %s can be built", search->job.choice, lg_job_stem(&search->job));
}
