#include "commands/flags.h"

#include "harness/hint.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { FIRST_LONG_CODE = 256 };

static const lg_option_spec shared_flags[] = {
    {"device", "sim|hrx|cuda", "default: LANEGEN_HRX_LIBRARY if set, else a fitting GPU, else the simulator", 0},
    {"target", "T", "the GPU architecture; default: the device's, else gfx1151", 0},
    {"help", NULL, "show this text", 'h'},
    {0}};
static const lg_option_spec folder_flags[] = {{"kernels", "DIR", "a kernel folder that 'lanegen build' wrote", 0}, {0}};

static int index_of(const lg_flags *flags, const char *name) {
  for (size_t i = 0; i < flags->count; i++)
    if (strcmp(flags->specs[i].name, name) == 0)
      return (int)i;
  return -1;
}

static void add_specs(lg_flags *flags, const lg_option_spec *spec) {
  for (; spec && spec->name && flags->count < LG_MAX_FLAGS; spec++)
    if (index_of(flags, spec->name) < 0)
      flags->specs[flags->count++] = *spec;
}

static void print_help(const lg_flags *flags, const lg_harness_command *command) {
  printf("usage: %s %s %s%s\n\n%s\n\n", flags->program, flags->command,
         index_of(flags, "kernels") < 0 ? "" : "--kernels DIR ", command->synopsis, command->purpose);
  for (const lg_option_spec *spec = flags->specs; spec < flags->specs + flags->count; spec++) {
    int width = spec->letter ? printf("  -%c, ", spec->letter) : printf("  ");
    width += printf("--%s %s", spec->name, spec->value ? spec->value : "");
    printf("%*s %s\n", width < 28 ? 28 - width : 0, "", spec->help);
  }
}

static int code_of(const lg_flags *flags, size_t i) {
  return flags->specs[i].letter ? flags->specs[i].letter : FIRST_LONG_CODE + (int)i;
}

static bool refuse(lg_flags *flags, const char *argument, lg_problem *problem) {
  const char *names[LG_MAX_FLAGS];
  for (size_t i = 0; i < flags->count; i++) {
    names[i] = flags->specs[i].name;
    if (code_of(flags, i) == optopt)
      return LG_FLAGS_MISUSED(flags, problem, "--%s %s", names[i],
                              flags->specs[i].value ? "needs a value" : "takes no value");
  }
  if (optopt)
    return LG_FLAGS_MISUSED(flags, problem, "unknown option '-%c'", optopt);
  LG_FLAGS_MISUSED(flags, problem, "unknown option '%s'", argument);
  return lg_problem_hint(problem, argument + strspn(argument, "-"), names, flags->count);
}

static bool parse(lg_flags *flags, int argc, char **argv, lg_problem *problem) {
  struct option options[LG_MAX_FLAGS + 1] = {{0}};
  char letters[2 * LG_MAX_FLAGS + 2] = ":", *end = letters + 1;
  for (size_t i = 0; i < flags->count; i++) {
    const lg_option_spec *spec = &flags->specs[i];
    options[i] = (struct option){spec->name, spec->value ? required_argument : no_argument, NULL, code_of(flags, i)};
    if (spec->letter)
      end += sprintf(end, "%c%s", spec->letter, spec->value ? ":" : "");
  }
  optind = 0;
  for (int code; (code = getopt_long(argc, argv, letters, options, NULL)) != -1;) {
    size_t i = 0;
    while (i < flags->count && code_of(flags, i) != code)
      i++;
    if (i == flags->count)
      return refuse(flags, argv[optind - 1], problem);
    if (flags->specs[i].value && !optarg[0])
      return LG_FLAGS_MISUSED(flags, problem, "--%s needs a value", flags->specs[i].name);
    lg_flag_values *given = &flags->given[i];
    given->values = (const char **)lg_must_grow((void *)given->values, given->count + 1, sizeof *given->values);
    given->values[given->count++] = flags->specs[i].value ? optarg : "";
  }
  return true;
}

static bool check_usage(lg_flags *flags, const lg_harness_command *command, char **operands, lg_problem *problem) {
  static const char *const devices[] = {"sim", "hrx", "cuda"};
  if (command->operand && !(flags->operand = *operands++))
    return LG_FLAGS_MISUSED(flags, problem, "%s is missing", command->operand);
  if (*operands)
    return LG_FLAGS_MISUSED(flags, problem, "unexpected argument '%s'", *operands);
  if (index_of(flags, "kernels") >= 0 && !lg_flag_text(flags, "kernels"))
    return LG_FLAGS_MISUSED(flags, problem, "--kernels DIR is missing");
  const char *target = lg_flag_text(flags, "target"), *device = lg_flag_text(flags, "device");
  if (target && strchr(target, ','))
    return LG_FLAGS_MISUSED(flags, problem, "--target takes one name here, not '%s'", target);
  for (size_t i = 0; i < 3; i++)
    if (!device || strcasecmp(device, devices[i]) == 0)
      return true;
  LG_FLAGS_MISUSED(flags, problem, "unknown device '%s'", device);
  return lg_problem_hint(problem, device, devices, 3);
}

static bool tell_provider(lg_flags *flags, size_t first, lg_problem *problem) {
  for (size_t i = first; flags->provider && i < flags->count; i++)
    for (size_t j = 0; j < flags->given[i].count; j++) {
      const char *value = flags->specs[i].value ? flags->given[i].values[j] : NULL;
      if (!flags->provider->set_option(flags->provider->context, flags->specs[i].name, value, problem)) {
        flags->misused = true;
        return false;
      }
    }
  return true;
}

int lg_flags_main(const lg_harness_command *command, int argc, char **argv, const lg_provider *provider) {
  lg_flags flags = {.program = program_invocation_short_name, .command = argv[0], .provider = provider};
  lg_problem problem = {{0}};
  add_specs(&flags, provider || command->finds_kernels ? NULL : folder_flags);
  add_specs(&flags, command->own);
  add_specs(&flags, command->more);
  add_specs(&flags, shared_flags);
  size_t first_of_provider = flags.count;
  add_specs(&flags, provider ? provider->options : NULL);

  bool ok = parse(&flags, argc, argv, &problem);
  if (ok && lg_flag_text(&flags, "help"))
    print_help(&flags, command);
  else
    ok = ok && check_usage(&flags, command, argv + optind, &problem) &&
         tell_provider(&flags, first_of_provider, &problem) && command->work(&flags, &problem);
  if ((fflush(stdout) != 0 || ferror(stdout)) && ok)
    ok = lg_problem_set(&problem, "cannot write to standard output: %s", strerror(errno));
  if (!ok && problem.text[0])
    fprintf(stderr, "%s: %s\n", flags.program, problem.text);
  if (flags.misused)
    fprintf(stderr, "See '%s %s --help'.\n", flags.program, flags.command);
  for (size_t i = 0; i < flags.count; i++) {
    free((void *)flags.given[i].values);
    free(flags.joined[i]);
  }
  return ok ? LG_EXIT_OK : flags.misused ? LG_EXIT_USAGE : LG_EXIT_FAILURE;
}

const char *lg_flag_text(const lg_flags *flags, const char *name) {
  int i = index_of(flags, name);
  return i >= 0 && flags->given[i].count ? flags->given[i].values[flags->given[i].count - 1] : NULL;
}

const char *lg_flag_list(lg_flags *flags, const char *name) {
  int i = index_of(flags, name);
  if (i < 0 || flags->joined[i])
    return i < 0 ? NULL : flags->joined[i];
  size_t length = 0;
  for (size_t j = 0; j < flags->given[i].count; j++) {
    const char *value = flags->given[i].values[j];
    flags->joined[i] = lg_must_grow(flags->joined[i], length + strlen(value) + 2, 1);
    length += (size_t)sprintf(flags->joined[i] + length, "%s%s", j ? "," : "", value);
  }
  return flags->joined[i];
}

bool lg_flag_counts(lg_flags *flags, const char *name, int64_t otherwise, lg_counts *counts, lg_problem *problem) {
  const char *list = lg_flag_list(flags, name);
  counts->items[0] = otherwise;
  counts->count = !list;
  for (char *end = NULL; list && (!end || *end);) {
    long long count = strtoll(end ? end + 1 : list, &end, 10);
    if (count < 1 || count > INT32_MAX || (*end && *end != ','))
      return LG_FLAGS_MISUSED(flags, problem, "--%s takes whole numbers from 1 to 2^31 - 1, not '%s'", name, list);
    if (counts->count == LG_MAX_LIST)
      return LG_FLAGS_MISUSED(flags, problem, "--%s lists more numbers than the limit of %d", name, LG_MAX_LIST);
    counts->items[counts->count++] = count;
  }
  return true;
}

bool lg_flag_count(lg_flags *flags, const char *name, int64_t otherwise, int64_t *count, lg_problem *problem) {
  lg_counts counts;
  if (!lg_flag_counts(flags, name, otherwise, &counts, problem))
    return false;
  *count = counts.items[0];
  return counts.count == 1 || LG_FLAGS_MISUSED(flags, problem, "--%s takes one number", name);
}

bool lg_flag_ops(lg_flags *flags, unsigned *ops, lg_problem *problem) {
  const char *names[LG_OP_COUNT];
  for (int op = 0; op < LG_OP_COUNT; op++)
    names[op] = lg_op_name((lg_op_kind)op);
  *ops = 0;
  for (const char *at = lg_flag_list(flags, "op"); at; at = strchr(at, ',') ? strchr(at, ',') + 1 : NULL) {
    char name[LG_NAME_SIZE];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(at, ","), at);
    unsigned named = 0;
    for (int op = 0; op < LG_OP_COUNT; op++)
      named |= (unsigned)(strcasecmp(name, names[op]) == 0 || strcasecmp(name, "all") == 0) << op;
    if (!named) {
      LG_FLAGS_MISUSED(flags, problem, "unknown op '%s'", name);
      return lg_problem_hint(problem, name, names, LG_OP_COUNT);
    }
    *ops |= named;
  }
  return true;
}

lg_rig_request lg_flags_request(lg_flags *flags) {
  int kernels = index_of(flags, "kernels");
  return (lg_rig_request){.provider = flags->provider,
                          .folders = kernels < 0 ? NULL : flags->given[kernels].values,
                          .folder_count = kernels < 0 ? 0 : flags->given[kernels].count,
                          .device = lg_flag_text(flags, "device"),
                          .target = lg_flag_text(flags, "target"),
                          .formats = lg_flag_list(flags, "format"),
                          .ggml = lg_flag_text(flags, "ggml")};
}
