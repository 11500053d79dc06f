#include "isa/syntax.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool lg_skip_prefix(const char **text, const char *prefix) {
  size_t length = strlen(prefix);
  if (strncmp(*text, prefix, length) != 0)
    return false;
  *text += length;
  return true;
}

bool lg_cut(char *text, const char *part) {
  char *found = strstr(text, part);
  if (found)
    memmove(found, found + strlen(part), strlen(found + strlen(part)) + 1);
  return found != NULL;
}

static bool parse_named_register(const char *word, lg_token *token) {
  static const struct {
    const char *name;
    unsigned index, count;
  } names[] = {{"vcc", LG_VCC, 2},   {"vcc_lo", LG_VCC, 1},   {"vcc_hi", LG_VCC + 1, 1},
               {"exec", LG_EXEC, 2}, {"exec_lo", LG_EXEC, 1}, {"exec_hi", LG_EXEC + 1, 1},
               {"m0", LG_M0, 1},     {"src_scc", LG_SCC, 1},  {"null", LG_DISCARD, 1}};
  size_t length = strcspn(word, "|)");
  for (size_t i = 0; i < LG_COUNT(names); i++)
    if (word[0] == names[i].name[0] && length == strlen(names[i].name) && strncmp(word, names[i].name, length) == 0) {
      token->kind = LG_TOKEN_SGPR;
      token->index = names[i].index;
      token->count = names[i].count;
      return true;
    }
  return false;
}

// Such as v7, v7.h, s[4:7], a3 and ttmp9.
static bool parse_numbered_register(const char *word, lg_token *token) {
  unsigned base = lg_skip_prefix(&word, "ttmp") ? LG_TTMP : 0;
  if (base || lg_skip_prefix(&word, "s"))
    token->kind = LG_TOKEN_SGPR;
  else if (lg_skip_prefix(&word, "v"))
    token->kind = LG_TOKEN_VGPR;
  else if (lg_skip_prefix(&word, "a"))
    token->kind = LG_TOKEN_AGPR;
  else
    return false;
  bool is_range = lg_skip_prefix(&word, "[");
  if (!isdigit((unsigned char)*word))
    return false;
  char *end = NULL;
  unsigned first = (unsigned)strtoul(word, &end, 10);
  token->index = base + first;
  token->count = is_range ? (unsigned)strtoul(end + 1, &end, 10) - first + 1 : 1;
  if (*end == '.')
    token->placement = end[1] == 'h' ? LG_HIGH_HALF : LG_LOW_HALF;
  return true;
}

// strtod would follow the host's locale.
static double parse_inline_real(const char *word) {
  if (lg_skip_prefix(&word, "0.159"))
    return 0.15915494309189532; // 1 / (2 pi)
  return word[0] - '0' + (word[2] - '0') / 10.0;
}

static void parse_number(const char *word, lg_token *token) {
  bool negative = lg_skip_prefix(&word, "-");
  if (word[1] == '.') {
    token->kind = LG_TOKEN_REAL;
    token->real = negative ? -parse_inline_real(word) : parse_inline_real(word);
    return;
  }
  uint64_t magnitude = strtoull(word, NULL, 0);
  token->kind = LG_TOKEN_INTEGER;
  token->is_literal = word[1] == 'x';
  token->integer = (int64_t)(negative ? 0 - magnitude : magnitude);
}

static bool parse_token(const char *word, lg_token *token) {
  *token = (lg_token){.kind = LG_TOKEN_OFF};
  if (strcmp(word, "off") == 0)
    return true;
  token->sign_extended = lg_skip_prefix(&word, "sext(");
  token->negated = lg_skip_prefix(&word, "neg(") ||
                   (word[0] == '-' && !isdigit((unsigned char)word[1]) && lg_skip_prefix(&word, "-"));
  token->absolute = lg_skip_prefix(&word, "|");
  lg_skip_prefix(&word, "lit(");
  if (isdigit((unsigned char)word[word[0] == '-'])) {
    parse_number(word, token);
    return true;
  }
  return parse_numbered_register(word, token) || parse_named_register(word, token);
}

bool lg_parse_syntax(char *text, lg_syntax *syntax) {
  static const char *const encodings[] = {"_dpp", "_sdwa", "_e32", "_e64", "dual_"};
  char *rest = NULL;
  const char *name = strtok_r(text, " ", &rest);
  syntax->token_count = syntax->modifier_count = 0;
  (void)snprintf(syntax->name, sizeof syntax->name, "%s", name ? name : "");
  for (size_t i = 0; i < LG_COUNT(encodings); i++)
    lg_cut(syntax->name, encodings[i]);
  for (char *word; (word = strtok_r(NULL, " ", &rest));) {
    if (syntax->token_count == LG_MAX_TOKENS || syntax->modifier_count == LG_MAX_MODIFIERS)
      return false;
    char *last = word + strlen(word) - 1;
    if (*last == ',')
      *last = 0;
    if (parse_token(word, &syntax->tokens[syntax->token_count]))
      syntax->token_count++;
    else
      syntax->modifiers[syntax->modifier_count++] = word;
  }
  return true;
}

const char *lg_take_modifier(lg_syntax *syntax, const char *name) {
  for (unsigned i = 0; i < syntax->modifier_count; i++) {
    const char *word = syntax->modifiers[i];
    if (word && lg_skip_prefix(&word, name) && (*word == 0 || *word == ':' || *word == '(')) {
      syntax->modifiers[i] = NULL;
      return word + (*word != 0);
    }
  }
  return NULL;
}

int64_t lg_take_number(lg_syntax *syntax, const char *name, int64_t absent) {
  const char *value = lg_take_modifier(syntax, name);
  return value ? strtoll(value, NULL, 0) : absent;
}

unsigned lg_take_bits(lg_syntax *syntax, const char *name, unsigned absent) {
  const char *list = lg_take_modifier(syntax, name);
  if (!list)
    return absent;
  unsigned bits = 0;
  for (size_t i = 0; 2 * i + 1 < strlen(list); i++)
    bits |= (unsigned)(list[2 * i + 1] == '1') << i;
  return bits;
}
