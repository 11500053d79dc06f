// Reads the runtime's text forms, which are plans, signatures and the index: lines of words, split in place.
#ifndef LG_RT_WORDS_H
#define LG_RT_WORDS_H

#include "status.h"

// The first mistake sets `failed` and the status message. After it there are no more lines, words are empty and
// numbers are in range, so that a parser checks only once.
typedef struct {
  const char *source; // for messages
  char *word;         // what is left of this line
  char *next_line, *end;
  size_t line;
  bool failed;
} lg_rt_words;

lg_rt_words lg_rt_words_open(const char *source, char *text, size_t size);
void lg_rt_words_fail(lg_rt_words *words, const char *format, ...) __attribute__((format(printf, 2, 3)));
size_t lg_rt_count_lines(const char *text, size_t size);

// Words left on the line before are a mistake.
bool lg_rt_next_line(lg_rt_words *words);
// Moves to the next line, which must start with this word.
void lg_rt_expect_line(lg_rt_words *words, const char *keyword);
// The same, if it does start so.
bool lg_rt_take_line(lg_rt_words *words, const char *keyword);
// The first line: "<form> <version>".
int lg_rt_expect_version(lg_rt_words *words, const char *form, int latest);

const char *lg_rt_word(lg_rt_words *words);
const char *lg_rt_rest(lg_rt_words *words);
const char *lg_rt_name(lg_rt_words *words, size_t size); // shorter than `size`, and safe as a part of a path
int64_t lg_rt_number(lg_rt_words *words, int64_t least, int64_t most);
int lg_rt_one_of(lg_rt_words *words, const char *what, const char *const *names, size_t count);

bool lg_rt_is_name(const char *word);
bool lg_rt_to_number(const char *word, int64_t *value);
int lg_rt_find_word(const char *word, const char *const *names, size_t count); // -1 if absent

#endif
