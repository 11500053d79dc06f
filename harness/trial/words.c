#include "trial/words.h"

#include "base/hint.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  lg_shape sizes;
  lg_problem *problem;
} parser;

static bool skip(const char **at, const char *word) {
  bool found = strncmp(*at, word, strlen(word)) == 0;
  *at += found ? strlen(word) : 0;
  return found;
}

static bool read_factor(const parser *p, const char **at, int64_t *value) {
  const struct {
    const char *name;
    int64_t value;
  } variables[] = {{"k", p->sizes.k}, {"rows", p->sizes.rows}, {"tokens", p->sizes.tokens}};
  for (size_t i = 0; i < LG_COUNT_OF(variables); i++)
    if (variables[i].value && skip(at, variables[i].name)) {
      *value = variables[i].value;
      return true;
    }
  char *end;
  errno = 0;
  *value = strtoll(*at, &end, 10);
  bool found = end > *at && !errno;
  *at = end;
  return found;
}

static bool read_product(const parser *p, const char **at, int64_t *value) {
  if (!read_factor(p, at, value))
    return false;
  for (int64_t factor; **at == '*' || **at == '/';) {
    bool divides = *(*at)++ == '/';
    if (!read_factor(p, at, &factor) || (divides ? factor <= 0 : __builtin_mul_overflow(*value, factor, value)))
      return false;
    *value /= divides ? factor : 1;
  }
  return true;
}

static bool read_integer(const parser *p, const char *text, int64_t *value) {
  const char *at = text;
  bool ok = read_product(p, &at, value);
  for (int64_t term; ok && (*at == '+' || *at == '-');) {
    bool subtracts = *at++ == '-';
    ok = read_product(p, &at, &term) &&
         !(subtracts ? __builtin_sub_overflow(*value, term, value) : __builtin_add_overflow(*value, term, value));
  }
  return (ok && !*at) || lg_problem_set(p->problem, "'%s' is not a whole number", text);
}

static bool read_number(const parser *p, const char *text, double *value) {
  char *end;
  int64_t whole = 0;
  *value = strtod(text, &end);
  if (end > text && !*end)
    return true;
  if (!read_integer(p, text, &whole))
    return lg_problem_set(p->problem, "'%s' is not a number", text);
  *value = (double)whole;
  return true;
}

static bool read_sizes(const parser *p, char *text, lg_operand_words *operand) {
  operand->has_sizes = true;
  for (int d = 0; d < 4; d++) {
    operand->ne[d] = 1;
    if (text && !read_integer(p, strsep(&text, "x"), &operand->ne[d]))
      return false;
    if (operand->ne[d] < 0)
      return lg_problem_set(p->problem, "a size is negative");
  }
  return !text || lg_problem_set(p->problem, "a tensor has at most four sizes");
}

static bool read_given(const parser *p, char *list, lg_operand_words *operand) {
  size_t length = strlen(list);
  if (length < 2 || list[length - 1] != ']')
    return lg_problem_set(p->problem, "a list of values is written as [1,2,3], with no spaces");
  list[length - 1] = '\0';
  while (list) {
    char *item = strsep(&list, ","), *count = strchr(item, '*') ? strsep(&item, "*") : NULL;
    lg_given_run run = {.count = 1, .any = strcmp(item, "_") == 0};
    if ((count && !read_integer(p, count, &run.count)) || (!run.any && !read_number(p, item, &run.value)))
      return false;
    if (run.count < 1)
      return lg_problem_set(p->problem, "a value cannot stand %s times", count);
    operand->given = lg_keep_room(operand->given, operand->given_count, sizeof run);
    operand->given[operand->given_count++] = run;
  }
  return true;
}

static bool read_modifier(const parser *p, char *word, lg_operand_words *operand) {
  const struct {
    const char *name;
    bool *flag;
  } flags[] = {{"view", &operand->view},
               {"transposed", &operand->transposed},
               {"permuted", &operand->permuted},
               {"distinct", &operand->distinct},
               {"mask", &operand->mask}};
  for (size_t i = 0; i < LG_COUNT_OF(flags); i++)
    if (strcmp(word, flags[i].name) == 0) {
      *flags[i].flag = true;
      return true;
    }
  if (word[0] == '[')
    return read_given(p, word + 1, operand);
  char *dots = strstr(word, "..");
  if (dots) {
    *dots = '\0';
    operand->has_range = true;
    return read_number(p, word, &operand->least) && read_number(p, dots + 2, &operand->most) &&
           ((operand->least <= operand->most && operand->most - operand->least < 0x1p129) ||
            lg_problem_set(p->problem, "a range runs from the lesser finite number to the greater"));
  }
  if (operand->type)
    return lg_problem_set(p->problem, "'%s' and '%s' cannot both be its type", operand->type, word);
  operand->type = word;
  return true;
}

static bool read_operand(const parser *p, char *text, bool needs_sizes, lg_operand_words *operand) {
  if (operand->present)
    return lg_problem_set(p->problem, "it is given twice");
  operand->present = true;
  char *sizes = strsep(&text, ":");
  if ((sizes[0] || needs_sizes) && !read_sizes(p, sizes, operand))
    return false;
  while (text)
    if (!read_modifier(p, strsep(&text, ":"), operand))
      return false;
  return true;
}

static bool read_param(const parser *p, const lg_param_rule *rule, const char *text, lg_param *param) {
  double real = 0;
  int64_t whole = 0;
  if (rule->is_float ? !read_number(p, text, &real) : !read_integer(p, text, &whole))
    return false;
  if (!rule->is_float && whole != (int32_t)whole)
    return lg_problem_set(p->problem, "%s does not fit in 32 bits", text);
  *param = rule->is_float ? (lg_param){.f = (float)real} : (lg_param){.i = (int32_t)whole};
  return true;
}

static bool refuse_name(const lg_signature *op, const char *name, lg_problem *problem) {
  lg_names names = {0};
  for (int i = 0; i <= LG_DST; i++)
    if (op->operands[i].name)
      lg_names_add(&names, op->operands[i].name);
  for (size_t i = 0; i < op->param_count; i++)
    lg_names_add(&names, op->params[i].name);
  return lg_problem_set(problem, "%s has no such operand or parameter; %s", op->name, lg_names_hint(&names, name));
}

static bool read_word(const parser *p, const lg_signature *op, char *value, lg_trial_words *words) {
  const char *name = strsep(&value, "=");
  if (!value) {
    words->in_place = strcmp(name, "in_place") == 0;
    return words->in_place || lg_problem_set(p->problem, "expected NAME=... or in_place");
  }
  int operand = lg_op_operand_named(op, name);
  if (operand >= 0)
    return read_operand(p, value, operand != LG_DST, &words->operands[operand]);
  for (const lg_param_rule *rule = op->params; rule < op->params + op->param_count; rule++)
    if (strcmp(rule->name, name) == 0)
      return read_param(p, rule, value, &words->params[rule->word]);
  return refuse_name(op, name, p->problem);
}

bool lg_trial_words_parse(const lg_signature *op, const char *text, lg_shape sizes, lg_trial_words *words,
                          lg_problem *problem) {
  *words = (lg_trial_words){0};
  for (char *rest = lg_string("%s", text); rest;) {
    char *word = strsep(&rest, " \t");
    int name_length = (int)strcspn(word, "=");
    if (word[0] && !read_word(&(parser){sizes, problem}, op, word, words))
      return lg_problem_set(problem, "%.*s: %s", name_length, word, problem->text);
  }
  for (int i = 0; i < LG_DST; i++)
    if (op->operands[i].name && !(op->operands[i].traits & LG_OPTIONAL) && !words->operands[i].present)
      return lg_problem_set(problem, "the operand '%s' is missing", op->operands[i].name);
  return true;
}

bool lg_trial_words_take_format(const lg_trial_words *words) {
  for (int i = 0; i <= LG_DST; i++)
    if (words->operands[i].type && strcmp(words->operands[i].type, "format") == 0)
      return true;
  return false;
}
