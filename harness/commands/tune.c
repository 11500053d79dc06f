// `lanegen-run tune`
#include "base/files.h"
#include "commands/contest.h"
#include "commands/report.h"
#include "commands/winners.h"

#include <dirent.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SEARCH_FILE_LIMIT = 1 << 16 };

static bool find_candidates(lg_contest *c, const char *parent, lg_problem *problem) {
  struct dirent **entries;
  int count = scandir(parent, &entries, NULL, versionsort);
  if (count < 0)
    return lg_problem_set(problem, "%s: %s", parent, strerror(errno));
  c->candidates = lg_must_allocate((size_t)count, sizeof *c->candidates);
  for (int i = 0; i < count; i++) {
    const char *path = lg_string("%s/%s", parent, entries[i]->d_name);
    struct stat status;
    if (entries[i]->d_name[0] != '.' && stat(path, &status) == 0 && S_ISDIR(status.st_mode))
      c->candidates[c->count++].folder = path;
    free(entries[i]);
  }
  free((void *)entries);
  return c->count || lg_problem_set(problem, "%s: the folder holds no candidates", parent);
}

static int by_cost(const void *left, const void *right) {
  const lg_candidate *a = left, *b = right;
  return a->cost != b->cost ? (a->cost > b->cost) - (a->cost < b->cost) : strverscmp(a->folder, b->folder);
}

static void print_ranking(lg_contest *c, bool json) {
  qsort(c->candidates, c->count, sizeof *c->candidates, by_cost);
  lg_report report = {.json = json};
  for (const lg_candidate *candidate = c->candidates; candidate < c->candidates + c->count; candidate++) {
    lg_report_text(&report, "candidate", strrchr(candidate->folder, '/') + 1);
    if (isfinite(candidate->cost)) {
      lg_report_number(&report, "cost", candidate->cost);
      lg_report_text(&report, "unit", lg_contest_unit(c));
    } else {
      lg_report_text(&report, "error", candidate->problem.text);
    }
    lg_report_end(&report);
  }
}

// The lines of the folder's description. There are none if it has no such file.
static bool read_search(const char *folder, lg_names *lines, lg_problem *problem) {
  const char *path = lg_string("%s/" LG_SEARCH_FILE, folder);
  lg_text text = {0};
  if (access(path, F_OK) != 0)
    return true;
  if (!lg_file_read(path, SEARCH_FILE_LIMIT, &text))
    return lg_problem_set(problem, "%s", lg_failure_text());
  char *rest = lg_string("%s", text.data);
  for (const char *line; (line = strsep(&rest, "\r\n"));)
    if (*line)
      lg_names_add(lines, line);
  lg_text_free(&text);
  return true;
}

// What the command line leaves open is as the candidates were made.
static bool follow_search(lg_names lines, const char *folder, lg_sweep *asked, lg_call *call) {
  lg_sweep made = {0};
  lg_call its = {0};
  int status = 0;
  if (lines.count && !lg_options_parse(&(lg_usage){"tune", "", .options = lg_sweep_options(&made, &its)},
                                       (int)lines.count, (char **)lines.items, NULL, &status))
    return lg_problem_set(&call->problem, "%s/" LG_SEARCH_FILE " is damaged", folder);
  call->request.formats = call->request.formats.count ? call->request.formats : its.request.formats;
  call->request.ops = call->request.ops.count ? call->request.ops : its.request.ops;
  asked->tokens = asked->tokens.count ? asked->tokens : made.tokens;
  if (!asked->rows.count && !asked->k.count && !asked->keys.count && !asked->head_size.count) {
    asked->rows = made.rows;
    asked->k = made.k;
  }
  return true;
}

// The candidates are in order. The present setting stays unless another clearly beats it.
static bool note_winner(const lg_contest *c, lg_cells cells, const char *present, lg_winners *winners,
                        lg_problem *problem) {
  const lg_candidate *best = c->candidates;
  for (const lg_candidate *other = c->candidates; present && other != c->candidates + c->count; other++)
    if (strcmp(lg_path_name(other->folder), present) == 0 && c->candidates->cost >= other->cost * (1 - LG_LEAST_GAIN))
      best = other;
  const lg_format_facts *format = cells.items->recipe.format;
  for (const lg_cell *cell = cells.items; cell != cells.items + cells.count; cell++)
    if (!format || cell->recipe.format != format || cell->op != cells.items->op)
      return lg_problem_set(problem, "a tuning file needs the candidates' one format and op: give --format and --op");
  winners->judge =
      c->rig.take_counts ? "the simulator's cost model" : lg_string("%s", lg_device_describe(c->rig.device)->name);
  winners->items = lg_keep_room(winners->items, winners->count, sizeof(lg_winner));
  winners->items[winners->count++] = (lg_winner){
      {lg_string("%s", c->rig.target), lg_string("%s", format->name), lg_string("%s", cells.items->op->name)},
      lg_path_name(best->folder)};
  return true;
}

// `winners` is NULL if no file is asked for.
static bool rank_folder(lg_call *call, lg_sweep asked, const char *folder, lg_winners *winners) {
  lg_problem *problem = &call->problem;
  lg_rig_request given = call->request;
  lg_contest c = {0};
  lg_cells cells = {0};
  lg_names search = {0};
  bool ok = find_candidates(&c, folder, problem) && read_search(folder, &search, problem) &&
            follow_search(search, folder, &asked, call) && lg_contest_open(&c, call->request, problem) &&
            lg_sweep_cells(&asked, call, &c.rig, &cells) &&
            lg_contest_measure(&c, cells, (int)asked.sustain_ms, 0, problem);
  if (ok) {
    print_ranking(&c, asked.json);
    ok = isfinite(c.candidates->cost) || lg_problem_set(problem, "%s: no candidate gives a right result", folder);
  }
  ok = ok && (!winners || note_winner(&c, cells, search.count ? search.items[0] : NULL, winners, problem));
  free(cells.items);
  lg_contest_close(&c);
  free(c.candidates);
  call->request = given;
  return ok;
}

int lg_command_tune(int argc, char **argv) {
  lg_call call = {.finds_kernels = true};
  lg_sweep asked = {.sustain_ms = LG_CONTEST_SUSTAIN_MS};
  const char *file = NULL;
  const lg_option options[] = {{"output", "FILE", "write the winners as a new tuning file", 'o', .text = &file},
                               {.more = lg_sweep_options(&asked, &call)},
                               {0}};
  const lg_usage usage = {
      "tune DIR.. [-o FILE] [--format F] [--op O] [--rows M,..] [--k K,..] [--tokens N,..]",
      "Checks each kernel folder inside a DIR, and ranks them, best first, by the geometric mean over the\n"
      "shapes: of time on a GPU, of a cost model on the simulator. The format, op and shapes default to\n"
      "those that `lanegen tune --candidates` made them for.",
      options, .least_operands = 1, .most_operands = SIZE_MAX};
  int status;
  if (!lg_call_parse(&call, usage, argc, argv, &status))
    return status;
  lg_winners winners = {0};
  bool ok =
      !file || access(file, F_OK) != 0 ||
      lg_problem_set(&call.problem, "%s exists, and lanegen-run cannot add to a tuning file: name a new one", file);
  for (size_t i = 0; ok && i < call.operands.count; i++)
    ok = rank_folder(&call, asked, call.operands.items[i], file ? &winners : NULL);
  return lg_call_end(&call, ok && (!file || lg_winners_write(winners, file, &call.problem)));
}
