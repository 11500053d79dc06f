// The migration of libraries of lanegen 0.1, which had five fixed ops. Their index and plans (both version 1) name an
// op by a word, and they come with no signatures.
#ifndef LG_RT_FIRST_RELEASE_H
#define LG_RT_FIRST_RELEASE_H

#include "words.h"

int32_t lg_rt_first_release_kind(lg_rt_words *words);

// What those ops' kernels were built to take. It never changes.
extern const char lg_rt_first_release_signatures[];

#endif
