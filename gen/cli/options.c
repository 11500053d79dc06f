#include "cli/options.h"
#include "cli/commands.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_OPTIONS = 48, FIRST_LONG_CODE = 256 };

typedef struct option_table {
  const lg_option *options[MOST_OPTIONS];
  struct option long_options[MOST_OPTIONS + 1];
  const char *letters;
  lg_names spellings;
  int count;
} option_table;

static void add_options(option_table *table, const lg_option *option) {
  for (; option && option->name; option++, table->count++) {
    table->options[table->count] = option;
    table->long_options[table->count] =
        (struct option){.name = option->name,
                        .has_arg = option->flag ? no_argument : required_argument,
                        .val = option->letter ? option->letter : FIRST_LONG_CODE + table->count};
    lg_names_add(&table->spellings, lg_string("--%s", option->name));
    if (option->letter)
      table->letters = lg_string("%s%c%s", table->letters, option->letter, option->flag ? "" : ":");
  }
}

static void print_help(const lg_usage *usage, const option_table *table) {
  printf("usage: lanegen %s\n\n%s\n\n", usage->synopsis, usage->purpose);
  for (int i = 0; i < table->count; i++) {
    const lg_option *option = table->options[i];
    const char *letter = option->letter ? lg_string("-%c, ", option->letter) : "";
    printf("  %-26s %s\n", lg_string("%s--%s %s", letter, option->name, option->flag ? "" : option->value_name),
           option->help);
  }
}

bool lg_option_store(const lg_option *option, const char *value) {
  if (option->flag) {
    *option->flag = true;
  } else if (!value[0]) {
    return lg_failure("--%s needs a value", option->name);
  } else if (option->text) {
    *option->text = value;
  } else if (option->list) {
    lg_names_split(option->list, value);
  } else if (option->each) {
    lg_names_add(option->each, value);
  } else {
    char *end = NULL;
    *option->number = strtoll(value, &end, 10);
    if (*end || *option->number < 1 || *option->number > 1LL << 40)
      return lg_failure("--%s takes a whole number from 1 to 2^40, not '%s'", option->name, value);
  }
  return true;
}

static const lg_option *option_with_code(const option_table *table, int code) {
  for (int i = 0; i < table->count; i++)
    if (table->long_options[i].val == code)
      return table->options[i];
  return NULL;
}

static bool refuse(const option_table *table, const char *argument) {
  const lg_option *known = option_with_code(table, optopt);
  if (known)
    return lg_failure(known->flag ? "--%s takes no value" : "--%s needs a value", known->name);
  const char *spelling = optopt ? lg_string("-%c", optopt) : lg_string("%.*s", (int)strcspn(argument, "="), argument);
  return lg_failure("unknown option '%s'; %s", spelling, lg_names_hint(&table->spellings, spelling));
}

bool lg_options_parse(const lg_usage *usage, int argc, char **argv, lg_names *operands, int *status) {
  bool help = false;
  const lg_option help_option[] = {{"help", NULL, "show this text", 'h', .flag = &help}, {0}};
  option_table table = {.letters = ":"};
  add_options(&table, usage->options);
  add_options(&table, usage->shared);
  add_options(&table, help_option);

  *status = LG_COMMAND_MISUSED;
  optind = 0;
  for (int code = 0; !help && (code = getopt_long(argc, argv, table.letters, table.long_options, NULL)) != -1;) {
    const lg_option *option = option_with_code(&table, code);
    if (!(option ? lg_option_store(option, optarg) : refuse(&table, argv[optind - 1])))
      return false;
  }
  if (help) {
    print_help(usage, &table);
    *status = LG_COMMAND_DONE;
    return false;
  }
  size_t count = (size_t)(argc - optind);
  if (count > usage->most_operands)
    return lg_failure("unexpected argument '%s'\nusage: lanegen %s", argv[optind + (int)usage->most_operands],
                      usage->synopsis);
  if (count < usage->least_operands)
    return lg_failure("an argument is missing\nusage: lanegen %s", usage->synopsis);
  while (optind < argc)
    lg_names_add(operands, argv[optind++]);
  return true;
}
