#include "words.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

lg_rt_words lg_rt_words_open(const char *source, char *text, size_t size) {
  return (lg_rt_words){.source = source, .next_line = text, .end = text + size};
}

void lg_rt_words_fail(lg_rt_words *words, const char *format, ...) {
  if (words->failed)
    return;
  char cause[LG_RT_MESSAGE_SIZE / 2];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(cause, sizeof cause, format, arguments);
  va_end(arguments);
  lg_rt_fail(LG_BAD_LIBRARY, "%s:%zu: %s", words->source, words->line, cause);
  words->failed = true;
  words->word = NULL;
}

size_t lg_rt_count_lines(const char *text, size_t size) {
  size_t count = 0;
  for (size_t i = 0; i < size; i++)
    count += text[i] == '\n';
  return count;
}

bool lg_rt_next_line(lg_rt_words *words) {
  if (words->word)
    lg_rt_words_fail(words, "unexpected '%.40s'", words->word);
  if (words->failed || words->next_line == words->end)
    return false;
  words->line++;
  char *start = words->next_line;
  char *stop = memchr(start, '\n', (size_t)(words->end - start));
  if (!stop || memchr(start, 0, (size_t)(stop - start))) {
    lg_rt_words_fail(words, stop ? "this is not text" : "the file is cut short");
    return false;
  }
  if (stop > start && stop[-1] == '\r') {
    lg_rt_words_fail(words, "the line ends in CR LF: the file must be copied as binary data, not as text");
    return false;
  }
  *stop = 0;
  words->word = start;
  words->next_line = stop + 1;
  return true;
}

void lg_rt_expect_line(lg_rt_words *words, const char *keyword) {
  if (!lg_rt_next_line(words) || strcmp(lg_rt_word(words), keyword) != 0)
    lg_rt_words_fail(words, "expected '%s'", keyword);
}

bool lg_rt_take_line(lg_rt_words *words, const char *keyword) {
  size_t length = strlen(keyword);
  if ((size_t)(words->end - words->next_line) <= length || memcmp(words->next_line, keyword, length) != 0 ||
      words->next_line[length] != ' ')
    return false;
  lg_rt_expect_line(words, keyword);
  return !words->failed;
}

int lg_rt_expect_version(lg_rt_words *words, const char *form, int latest) {
  lg_rt_expect_line(words, form);
  int64_t found = lg_rt_number(words, 0, INT32_MAX);
  if (found < 1 || found > latest)
    lg_rt_words_fail(words, "this is version %" PRId64 ", and this runtime reads up to version %d", found, latest);
  return (int)found;
}

const char *lg_rt_rest(lg_rt_words *words) {
  const char *rest = words->word;
  words->word = NULL;
  if (rest && *rest)
    return rest;
  lg_rt_words_fail(words, "a word is missing");
  return "";
}

const char *lg_rt_word(lg_rt_words *words) {
  char *space = words->word ? strchr(words->word, ' ') : NULL;
  if (space)
    *space = 0;
  const char *word = lg_rt_rest(words);
  if (space && !words->failed)
    words->word = space + 1;
  return word;
}

bool lg_rt_is_name(const char *word) {
  static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.+-";
  return *word && *word != '.' && !word[strspn(word, allowed)];
}

const char *lg_rt_name(lg_rt_words *words, size_t size) {
  const char *word = lg_rt_word(words);
  if (lg_rt_is_name(word) && strlen(word) < size)
    return word;
  lg_rt_words_fail(words, "'%.40s' is not a name of at most %zu letters, digits and _.+-", word, size - 1);
  return "";
}

bool lg_rt_to_number(const char *word, int64_t *value) {
  const char *digits = word + (*word == '-');
  if (*digits < '0' || *digits > '9')
    return false;
  char *end;
  errno = 0;
  *value = strtoll(word, &end, 10);
  return !*end && !errno;
}

int64_t lg_rt_number(lg_rt_words *words, int64_t least, int64_t most) {
  const char *word = lg_rt_word(words);
  int64_t value;
  if (lg_rt_to_number(word, &value) && value >= least && value <= most)
    return value;
  lg_rt_words_fail(words, "'%.40s' is not a number from %" PRId64 " to %" PRId64, word, least, most);
  return least;
}

int lg_rt_find_word(const char *word, const char *const *names, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (strcmp(word, names[i]) == 0)
      return (int)i;
  return -1;
}

int lg_rt_one_of(lg_rt_words *words, const char *what, const char *const *names, size_t count) {
  const char *word = lg_rt_word(words);
  int found = lg_rt_find_word(word, names, count);
  if (found >= 0)
    return found;
  lg_rt_words_fail(words, "unknown %s '%.40s'", what, word);
  return 0;
}
