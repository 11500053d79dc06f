// Keeps a log from repeating itself: a scheduler asks about every node of every graph.
#ifndef LG_GGML_ONCE_H
#define LG_GGML_ONCE_H

#include <stdbool.h>

// True the first time that any thread gives this line. Lines are kept for the life of the process.
bool lg_line_is_new(const char *line);

#endif
