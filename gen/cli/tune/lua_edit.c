#include "cli/tune/lua_edit.h"
#include "script/script.h"

#include <string.h>
#include <strings.h>

typedef struct token {
  const char *start, *end;
  int depth; // of the brackets and blocks around it
} token;

// The tokens from `first` up to, but not with, `stop`.
typedef struct phrase {
  const token *first, *stop;
} phrase;

static bool is(const token *t, const char *text) {
  return (size_t)(t->end - t->start) == strlen(text) && memcmp(t->start, text, strlen(text)) == 0;
}

static bool is_one_of(const token *t, const char *const *texts) {
  while (*texts && !is(t, *texts))
    texts++;
  return *texts != NULL;
}

static phrase read_tokens(const char *source) {
  static const char *const opening[] = {"{", "(", "[", "function", "do", "if", "repeat", NULL};
  static const char *const closing[] = {"}", ")", "]", "end", "until", NULL};
  const char *end = source + strlen(source), *at = source + lg_byte_order_mark(source, strlen(source));
  token *tokens = NULL;
  size_t count = 0;
  for (int depth = 0; (at = lg_script_skip_comments(at, end)) < end; at = tokens[count++].end) {
    tokens = lg_keep_room(tokens, count, sizeof *tokens);
    token *t = &tokens[count];
    *t = (token){at, lg_script_skip_token(at, end), 0};
    depth -= is_one_of(t, closing);
    t->depth = depth;
    depth += is_one_of(t, opening);
  }
  return (phrase){tokens, tokens ? tokens + count : NULL};
}

// Empty unless the source ends in a `return`.
static phrase last_returned_value(const char *source) {
  phrase all = read_tokens(source), value = {0};
  for (const token *t = all.first; t != all.stop; t++)
    if (t->depth == 0 && (is(t, "return") || (value.first && is(t, ","))))
      value = (phrase){t + 1, all.stop - is(all.stop - 1, ";")};
  return value;
}

static bool is_constructor(phrase value) {
  if (value.stop - value.first < 2 || !is(value.first, "{"))
    return false;
  const token *t = value.first + 1;
  while (t->depth > value.first->depth)
    t++;
  return t == value.stop - 1;
}

static bool is_number(phrase value) {
  const token *t = value.first + is(value.first, "-");
  return t + 1 == value.stop && *t->start >= '0' && *t->start <= '9';
}

static bool is_separator(const token *t) {
  return is(t, ",") || is(t, ";");
}

static bool spells(const char *start, const char *end, const char *key) {
  return (size_t)(end - start) == strlen(key) && strncasecmp(start, key, strlen(key)) == 0;
}

// The value of a field `key = value` or `["key"] = value`; else empty.
static phrase value_if_named(phrase field, const char *key) {
  const token *t = field.first;
  if (field.stop - t > 2 && is(t + 1, "=") && spells(t->start, t->end, key))
    return (phrase){t + 2, field.stop};
  bool is_quoted = field.stop - t > 4 && is(t, "[") && strchr("\"'", *t[1].start) && is(t + 2, "]");
  return is_quoted && spells(t[1].start + 1, t[1].end - 1, key) ? (phrase){t + 4, field.stop} : (phrase){0};
}

// The last field of that name, which is the one that Lua keeps.
static phrase find_field(phrase table, const char *key) {
  phrase found = {0};
  for (const token *first = table.first + 1, *t = first; t < table.stop; t++)
    if (t == table.stop - 1 || (t->depth == table.first->depth + 1 && is_separator(t))) {
      phrase value = value_if_named((phrase){first, t}, key);
      found = value.first ? value : found;
      first = t + 1;
    }
  return found;
}

static const char *splice(const char *source, const char *start, const char *end, const char *text) {
  return lg_string("%.*s%s%s", (int)(start - source), source, text, end);
}

static const char *line_ending(const char *source) {
  return strstr(source, "\r\n") ? "\r\n" : "\n";
}

static lg_names but_first(lg_names keys) {
  return (lg_names){keys.items + 1, keys.count - 1};
}

// `gap` goes before each field and each closing brace, and grows by `step` a level.
static const char *new_field(lg_names keys, long long value, const char *gap, const char *step) {
  if (keys.count == 1)
    return lg_string("[\"%s\"] = %lld,", keys.items[0], value);
  const char *inner_gap = lg_string("%s%s", gap, step);
  return lg_string("[\"%s\"] = {%s%s%s},", keys.items[0], inner_gap, new_field(but_first(keys), value, inner_gap, step),
                   gap);
}

// On lines of its own if the table's closing brace has one.
static const char *add_field(const char *source, phrase table, lg_names keys, long long value) {
  const token *brace = table.stop - 1, *last = brace - 1;
  const char *margin = brace->start;
  while (margin[-1] == ' ' || margin[-1] == '\t')
    margin--;
  const char *indent = lg_string("%.*s", (int)(brace->start - margin), margin), *newline = line_ending(source);
  const char *text =
      margin[-1] == '\n'
          ? lg_string("%s  %s%s", indent, new_field(keys, value, lg_string("%s%s  ", newline, indent), "  "), newline)
          : lg_string(" %s", new_field(keys, value, " ", ""));
  const char *edited = splice(source, margin, margin, text), *after_last = edited + (last->end - source);
  return last == table.first || is_separator(last) ? edited : splice(edited, after_last, after_last, ",");
}

const char *lg_lua_set_number(const char *source, lg_names keys, long long value) {
  phrase place = last_returned_value(source);
  for (; keys.count; keys = but_first(keys)) {
    if (!place.first || !is_constructor(place))
      return NULL;
    phrase inner = find_field(place, keys.items[0]);
    if (!inner.first)
      return add_field(source, place, keys, value);
    place = inner;
  }
  return is_number(place) ? splice(source, place.first->start, place.stop[-1].end, lg_string("%lld", value)) : NULL;
}

const char *lg_lua_return_another_table(const char *source, const char *comment) {
  phrase value = last_returned_value(source);
  if (!value.first)
    return NULL;
  const char *end = value.stop[-1].end, *newline = line_ending(source);
  return splice(source, end, end, lg_string(", {%s  -- %s%s}", newline, comment, newline));
}
