#include "base/options.h"

#include "base/hint.h"

#include <errno.h>
#include <getopt.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_LONG_CODE = 256 };

typedef struct {
  lg_option *items;
  size_t count;
} option_list;

static bool is_end(const lg_option *option) {
  return !option || (!option->name && !option->more);
}

static void flatten(option_list *all, const lg_option *option) {
  for (; !is_end(option); option++) {
    flatten(all, option->more);
    if (option->name) {
      all->items = lg_keep_room(all->items, all->count, sizeof *option);
      all->items[all->count++] = *option;
    }
  }
}

const lg_option *lg_options_keep(const lg_option *options) {
  option_list all = {0};
  flatten(&all, options);
  return lg_keep_room(all.items, all.count, sizeof *options); // the room is zeroed, and so ends the table
}

static void print_help(const lg_usage *usage, option_list all) {
  printf("usage: %s %s\n\n%s\n\n", program_invocation_short_name, usage->synopsis, usage->purpose);
  for (const lg_option *option = all.items; option < all.items + all.count; option++) {
    const char *letter = option->letter ? lg_string("-%c, ", option->letter) : "";
    printf("  %-26s %s\n", lg_string("%s--%s %s", letter, option->name, option->flag ? "" : option->value_name),
           option->help);
  }
}

long long lg_count_in(const char *text) {
  char *end = NULL;
  long long count = strtoll(text, &end, 10);
  return *end || count < 1 || count > INT32_MAX ? 0 : count;
}

static bool store_numbers(const lg_option *option, const char *value, lg_problem *problem) {
  lg_numbers *numbers = option->numbers;
  lg_names items = {0};
  lg_names_split(&items, value);
  for (size_t i = 0; i < items.count; i++) {
    numbers->items = lg_keep_room(numbers->items, numbers->count, sizeof *numbers->items);
    if (!(numbers->items[numbers->count++] = lg_count_in(items.items[i])))
      return lg_problem_set(problem, "--%s takes whole numbers from 1 to 2^31 - 1, not '%s'", option->name, value);
  }
  return true;
}

static bool is_allowed(const lg_option *option, const char *value, lg_problem *problem) {
  char *listed = lg_string("%s", option->value_name);
  lg_names choices = {0};
  while (listed)
    lg_names_add(&choices, strsep(&listed, "|"));
  return choices.count == 1 || lg_names_find(&choices, value) >= 0 ||
         lg_problem_set(problem, "unknown %s '%s'; %s", option->name, value, lg_names_hint(&choices, value));
}

static bool store(const lg_option *option, const char *value, lg_problem *problem) {
  if (option->flag)
    *option->flag = true;
  else if (!value[0])
    return lg_problem_set(problem, "--%s needs a value", option->name);
  else if (!is_allowed(option, value, problem))
    return false;
  else if (option->text)
    *option->text = value;
  else if (option->list)
    lg_names_split(option->list, value);
  else if (option->each)
    lg_names_add(option->each, value);
  else if (option->numbers)
    return store_numbers(option, value, problem);
  else if (!(*option->number = lg_count_in(value)))
    return lg_problem_set(problem, "--%s takes a whole number from 1 to 2^31 - 1, not '%s'", option->name, value);
  return true;
}

static int code_of(option_list all, size_t i) {
  return all.items[i].letter ? all.items[i].letter : FIRST_LONG_CODE + (int)i;
}

static const lg_option *option_with_code(option_list all, int code) {
  for (size_t i = 0; i < all.count; i++)
    if (code_of(all, i) == code)
      return &all.items[i];
  return NULL;
}

static bool refuse(option_list all, const char *argument, lg_problem *problem) {
  const lg_option *known = option_with_code(all, optopt);
  if (known)
    return lg_problem_set(problem, known->flag ? "--%s takes no value" : "--%s needs a value", known->name);
  lg_names spellings = {0};
  for (size_t i = 0; i < all.count; i++)
    lg_names_add(&spellings, lg_string("--%s", all.items[i].name));
  const char *spelling = optopt ? lg_string("-%c", optopt) : lg_string("%.*s", (int)strcspn(argument, "="), argument);
  return lg_problem_set(problem, "unknown option '%s'; %s", spelling, lg_names_hint(&spellings, spelling));
}

static bool read_options(option_list all, int argc, char **argv, lg_problem *problem) {
  struct option *long_options = lg_keep(all.count + 1, sizeof *long_options);
  const char *letters = ":";
  for (size_t i = 0; i < all.count; i++) {
    const lg_option *option = &all.items[i];
    long_options[i] =
        (struct option){option->name, option->flag ? no_argument : required_argument, NULL, code_of(all, i)};
    if (option->letter)
      letters = lg_string("%s%c%s", letters, option->letter, option->flag ? "" : ":");
  }
  optind = 0;
  for (int code; (code = getopt_long(argc, argv, letters, long_options, NULL)) != -1;) {
    const lg_option *option = option_with_code(all, code);
    if (!(option ? store(option, optarg, problem) : refuse(all, argv[optind - 1], problem)))
      return false;
  }
  return true;
}

static bool read_operands(const lg_usage *usage, char **given, size_t count, lg_names *operands, lg_problem *problem) {
  if (count > usage->most_operands)
    return lg_problem_set(problem, "unexpected argument '%s'", given[usage->most_operands]);
  for (size_t i = 0; i < count; i++)
    lg_names_add(operands, given[i]);
  return count >= usage->least_operands || lg_problem_set(problem, "an argument is missing");
}

bool lg_options_parse(const lg_usage *usage, int argc, char **argv, lg_names *operands, int *status) {
  bool help = false;
  option_list all = {0};
  flatten(&all, usage->options);
  flatten(&all, (const lg_option[]){{"help", NULL, "show this text", 'h', .flag = &help}, {0}});

  lg_problem problem;
  bool ok = read_options(all, argc, argv, &problem) &&
            read_operands(usage, argv + optind, (size_t)(argc - optind), operands, &problem);
  if (help)
    print_help(usage, all);
  else if (!ok)
    fprintf(stderr, "%s: %s\nusage: %s %s\n", program_invocation_short_name, problem.text,
            program_invocation_short_name, usage->synopsis);
  *status = ok || help ? LG_EXIT_OK : LG_EXIT_USAGE;
  return ok && !help;
}
