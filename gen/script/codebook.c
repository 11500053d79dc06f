#include "script/codebook.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MOST_LEVELS = 16, MOST_ENTRIES = 65536, MOST_WIDTH = 32, LONGEST_WORD = 64 };

typedef struct parser {
  const char *at, *line_end;
  char word[LONGEST_WORD + 1];
  bool word_is_cut;
  json_t *book, *levels, *values;
  long long entries, width;
} parser;

// Bytes that cannot be shown in a message become '?'.
static bool next_word(parser *p) {
  while (p->at < p->line_end && isspace((unsigned char)*p->at))
    p->at++;
  size_t size = 0;
  p->word_is_cut = false;
  for (; p->at < p->line_end && !isspace((unsigned char)*p->at); p->at++) {
    p->word_is_cut = size == LONGEST_WORD;
    if (!p->word_is_cut)
      p->word[size++] = isgraph((unsigned char)*p->at) ? *p->at : '?';
  }
  p->word[size] = 0;
  return size > 0;
}

static bool parse_count(parser *p, const char *what, long long most, long long *count) {
  if (*count)
    return lg_failure("'%s' is given twice", what);
  char *end = NULL;
  next_word(p);
  *count = strtoll(p->word, &end, 10);
  if (*end || *count < 1 || *count > most || p->word_is_cut || next_word(p))
    return lg_failure("'%s' must be one whole number from 1 to %lld", what, most);
  return true;
}

static bool parse_levels(parser *p) {
  if (json_array_size(p->levels))
    return lg_failure("'levels' is given twice");
  while (next_word(p)) {
    char *end = NULL;
    double level = strtod(p->word, &end);
    if (*end || p->word_is_cut || !isfinite(level))
      return lg_failure("the level '%s' is not a finite number", p->word);
    if (json_array_size(p->levels) == MOST_LEVELS)
      return lg_failure("there are more than %d levels, which one hexadecimal digit cannot tell apart", MOST_LEVELS);
    bool whole = level == floor(level) && fabs(level) < 0x1p53;
    json_array_append_new(p->levels, whole ? json_integer((json_int_t)level) : json_real(level));
  }
  return true;
}

static bool parse_comment(parser *p) {
  next_word(p);
  if (strcasecmp(p->word, "levels:") == 0)
    return parse_levels(p);
  if (strcasecmp(p->word, "entries:") == 0)
    return parse_count(p, "entries", MOST_ENTRIES, &p->entries);
  if (strcasecmp(p->word, "width:") == 0)
    return parse_count(p, "width", MOST_WIDTH, &p->width);
  if (strcasecmp(p->word, "codebook:") == 0 && next_word(p))
    json_object_set_new(p->book, "name", json_string(p->word));
  return true;
}

static bool check_heading(const parser *p) {
  if (!json_array_size(p->levels))
    return lg_failure("a '# levels:' line must come before the entries");
  if (!p->entries || !p->width)
    return lg_failure("a '# %s:' line must come before the entries", p->entries ? "width" : "entries");
  return true;
}

static bool parse_entry(parser *p) {
  if (!check_heading(p))
    return false;
  if ((long long)json_array_size(p->values) == p->entries * p->width)
    return lg_failure("there are more than the %lld entries stated", p->entries);
  if ((long long)strlen(p->word) != p->width)
    return lg_failure("the entry '%s' does not have the %lld digits of the width", p->word, p->width);
  for (const char *digit = p->word; *digit; digit++) {
    if (!isxdigit((unsigned char)*digit))
      return lg_failure("'%c' in the entry '%s' is not a hexadecimal digit", *digit, p->word);
    json_t *level = json_array_get(p->levels, strtoul((char[]){*digit, 0}, NULL, 16));
    if (!level)
      return lg_failure("the entry '%s' asks for level %c, but there are %zu levels, counted from 0", p->word, *digit,
                        json_array_size(p->levels));
    json_array_append(p->values, level);
  }
  return true;
}

static bool parse_line(parser *p) {
  const char *comment = memchr(p->at, '#', (size_t)(p->line_end - p->at)), *end = p->line_end;
  p->line_end = comment ? comment : end;
  while (next_word(p))
    if (!parse_entry(p))
      return false;
  p->line_end = end;
  if (!comment)
    return true;
  p->at = comment + 1;
  return parse_comment(p);
}

json_t *lg_codebook_parse(const char *path, const char *text, size_t size) {
  const char *end = text + size;
  parser p = {.at = text + lg_byte_order_mark(text, size), .levels = json_array(), .values = json_array()};
  p.book = json_pack("{so}", "values", p.values);
  bool ok = true;
  int line = 0;
  while (ok && p.at < end) {
    line++;
    p.line_end = lg_next_line(p.at, end);
    ok = memchr(p.at, 0, (size_t)(p.line_end - p.at)) ? lg_failure("this is not text in UTF-8") : parse_line(&p);
    p.at = p.line_end;
  }
  ok = ok && check_heading(&p);
  if (ok && (long long)json_array_size(p.values) != p.entries * p.width)
    ok = lg_failure("the file ends after %lld of its %lld entries", (long long)json_array_size(p.values) / p.width,
                    p.entries);
  json_decref(p.levels);
  if (!ok) {
    lg_failure_context("%s:%d", path, line ? line : 1);
    json_decref(p.book);
    return NULL;
  }
  json_object_set_new(p.book, "width", json_integer(p.width));
  json_object_set_new(p.book, "entries", json_integer(p.entries));
  return p.book;
}
