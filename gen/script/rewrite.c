// Rewrites Lua source, token by token and line for line, so that mistakes are seen and can be placed.
#include "script/host.h"

#include <ctype.h>
#include <string.h>

// The end of the long bracket that opens at `at`, or NULL if none opens there.
static const char *skip_long_bracket(const char *at, const char *end) {
  if (at[0] != '[')
    return NULL;
  size_t level = strspn(at + 1, "=");
  if (at[1 + level] != '[')
    return NULL;
  for (at += level + 2; at < end; at++)
    if (at[0] == ']' && strspn(at + 1, "=") == level && at[1 + level] == ']')
      return at + level + 2;
  return end;
}

static bool is_word_letter(char letter) {
  return isalnum((unsigned char)letter) || letter == '_';
}

const char *lg_script_skip_token(const char *at, const char *end) {
  bool comment = at[0] == '-' && at[1] == '-';
  const char *after = skip_long_bracket(comment ? at + 2 : at, end);
  if (after)
    return after;
  if (comment)
    return at + strcspn(at, "\r\n");
  if (*at == '"' || *at == '\'') {
    char quote = *at++;
    while (at < end && *at != quote)
      at += *at == '\\' ? 2 : 1;
    return at < end ? at + 1 : end;
  }
  after = at + (strchr("=~", at[0]) && at[1] == '=' ? 2 : 1);
  while (is_word_letter(*at) && is_word_letter(*after))
    after++;
  return after;
}

const char *lg_script_skip_comments(const char *text, const char *end) {
  while (text < end && (isspace((unsigned char)*text) || strncmp(text, "--", 2) == 0))
    text = lg_script_skip_token(text, end);
  return text;
}

static const struct {
  const char *token, *becomes;
  lg_guarding from;
} rewrites[] = {
    // A tail call, as in `return lg.group {...}`, would drop the very frame that an error must name.
    // Lua makes none in the scope of a to-be-closed variable, so each `return` gets one.
    {"return", "local no_tail_call <close> return", LG_UNGUARDED},
    // What Lua is about to test passes a guard of lua/lanegen/format/guards.lua. No operator but a comparison, `and` or
    // `or` binds more loosely than `|`, and only `^` binds more tightly than `not`.
    {"==", "|_ENV['=='] == _ENV['==']|", LG_ALL_GUARDED},
    {"~=", "|_ENV['=='] ~= _ENV['==']|", LG_ALL_GUARDED},
    {"then", "|_ENV['if'] then", LG_TESTS_GUARDED},
    {"and", "|_ENV['if'] and", LG_TESTS_GUARDED},
    {"or", "|_ENV['or'] or", LG_TESTS_GUARDED},
    {"not", "not _ENV['if']^", LG_TESTS_GUARDED},
    // So does each key.
    {"[", "[_ENV['[]'](", LG_ALL_GUARDED},
    {"]", ")]", LG_ALL_GUARDED},
};

static bool is_token(const char *at, const char *end, const char *token) {
  return at < end && (size_t)(lg_script_skip_token(at, end) - at) == strlen(token) &&
         memcmp(at, token, strlen(token)) == 0;
}

void lg_source_rewrite(lg_text *code, const char *at, const char *end, lg_guarding guarding) {
  while (at < end) {
    const char *after = lg_script_skip_token(at, end), *becomes = NULL;
    size_t size = (size_t)(after - at);
    for (size_t i = 0; i < LG_COUNT_OF(rewrites); i++)
      if (strlen(rewrites[i].token) == size && memcmp(at, rewrites[i].token, size) == 0 && guarding >= rewrites[i].from)
        becomes = rewrites[i].becomes;
    if (becomes && at[1] == '=' && is_token(after + strspn(after, " \t\r\n"), end, "nil"))
      becomes = NULL; // whether there is a value at all is known
    lg_text_append(code, becomes ? becomes : at, becomes ? strlen(becomes) : size);
    at = after;
  }
}
