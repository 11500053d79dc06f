// A failure as a value: a function returns false or NULL, and leaves a message for the user.
#ifndef LG_BASE_ERROR_H
#define LG_BASE_ERROR_H

#include <stdbool.h>
#include <stddef.h>

#define LG_PRINTF_LIKE(n) __attribute__((format(printf, n, (n) + 1)))
#define LG_COUNT_OF(array) (sizeof(array) / sizeof *(array))

enum { LG_EXIT_OK = 0, LG_EXIT_FAILURE = 1, LG_EXIT_USAGE = 2 };

typedef struct {
  char text[2048];
} lg_problem;

// Sets the message and returns false. The arguments may include the old text.
bool lg_problem_set(lg_problem *problem, const char *format, ...) LG_PRINTF_LIKE(2);

// calloc, realloc and strdup for the command-line programs: they end the process, with a message, when memory runs out.
void *lg_must_allocate(size_t count, size_t size) __attribute__((returns_nonnull));
void *lg_must_grow(void *items, size_t count, size_t size) __attribute__((returns_nonnull));
char *lg_must_copy(const char *text) __attribute__((returns_nonnull));

#endif
