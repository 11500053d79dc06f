#include "commands/winners.h"

#include "base/files.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>

enum { KEYS = 3 };

static int shared_keys(const lg_winner *a, const lg_winner *b) {
  int count = 0;
  while (count < KEYS && strcmp(a->keys[count], b->keys[count]) == 0)
    count++;
  return count;
}

static int by_keys(const void *left, const void *right) {
  const lg_winner *a = left, *b = right;
  int shared = shared_keys(a, b);
  return shared < KEYS ? strcmp(a->keys[shared], b->keys[shared]) : strcmp(a->setting, b->setting);
}

static bool matches(const char *text, const char *pattern) {
  regex_t compiled;
  if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) != 0)
    return false;
  bool found = regexec(&compiled, text, 0, NULL, 0) == 0;
  regfree(&compiled);
  return found;
}

// Only the first knob of a name says which choice they are of.
static void add_knobs(lg_text *text, const char *setting) {
  lg_names knobs = {0};
  lg_names_split(&knobs, setting);
  const char *choice = knobs.items[0], *dot = strrchr(choice, '.');
  knobs.items[0] = dot + 1;
  for (size_t i = 0; i < knobs.count; i++) {
    const char *knob = knobs.items[i], *equals = strchr(knob, '=');
    lg_text_printf(text, "        [\"%.*s.%.*s\"] = %s,\n", (int)(dot - choice), choice, (int)(equals - knob), knob,
                   equals + 1);
  }
}

static void add_winner(lg_text *text, const lg_winner *winner, const lg_winner *before, const lg_winner *after) {
  for (int level = before ? shared_keys(before, winner) : 0; level < KEYS; level++)
    lg_text_printf(text, "%*s[\"%s\"] = {\n", 2 + 2 * level, "", winner->keys[level]);
  add_knobs(text, winner->setting);
  for (int level = KEYS - 1; level >= (after ? shared_keys(winner, after) : 0); level--)
    lg_text_printf(text, "%*s},\n", 2 + 2 * level, "");
}

bool lg_winners_write(lg_winners winners, const char *path, lg_problem *problem) {
  lg_winner *first = winners.items, *end = first + winners.count;
  for (const lg_winner *winner = first; winner != end; winner++)
    if (!matches(winner->setting, "^[[:alnum:]_.]+\\.[[:alnum:]_]+=-?[0-9]+(,[[:alnum:]_]+=-?[0-9]+)*$"))
      return lg_problem_set(problem, "the candidate '%s' is not named after its knobs, as `lanegen tune` names them",
                            winner->setting);
  if (winners.count)
    qsort(first, winners.count, sizeof *first, by_keys);
  lg_text text = {0};
  lg_text_printf(&text, "-- Knobs that won on: %.*s\n-- Give this file to `lanegen build --tuning`.\nreturn {\n",
                 (int)strcspn(winners.judge, "\r\n"), winners.judge);
  lg_text_printf(&text, "  version = 1,\n");
  for (const lg_winner *winner = first; winner != end; winner++)
    add_winner(&text, winner, winner == first ? NULL : winner - 1, winner + 1 == end ? NULL : winner + 1);
  lg_text_printf(&text, "}\n");
  bool ok = lg_file_replace(path, text.data, text.size) || lg_problem_set(problem, "%s", lg_failure_text());
  lg_text_free(&text);
  return ok;
}
