#include "answers.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

// A layer has fewer kinds of product than this, fused or not, and few ops have more dispatches.
enum { MOST_ANSWERS = 32, MOST_DISPATCHES = 6 };

typedef struct {
  int64_t variables[LG_RT_SLOT_LETS];
  lg_rt_answer answer;
  lg_dispatch dispatches[MOST_DISPATCHES];
} entry;

struct lg_rt_answers {
  pthread_mutex_t lock;
  size_t kept; // so far; each takes the place of the oldest
  entry entries[MOST_ANSWERS];
};

lg_rt_answers *lg_rt_answers_create(void) {
  lg_rt_answers *answers = malloc(sizeof *answers);
  if (answers) {
    answers->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    answers->kept = 0;
  }
  return answers;
}

void lg_rt_answers_free(lg_rt_answers *answers) {
  free(answers);
}

bool lg_rt_answers_recall(lg_rt_answers *answers, const int64_t *variables, lg_rt_answer *answer,
                          lg_dispatch *dispatches) {
  pthread_mutex_lock(&answers->lock);
  const entry *found = NULL;
  for (size_t age = 1; !found && age <= answers->kept && age <= MOST_ANSWERS; age++) {
    const entry *old = &answers->entries[(answers->kept - age) % MOST_ANSWERS];
    if (memcmp(old->variables, variables, sizeof old->variables) == 0)
      found = old;
  }
  if (found) {
    *answer = found->answer;
    memcpy(dispatches, found->dispatches, answer->dispatch_count * sizeof *dispatches);
  }
  pthread_mutex_unlock(&answers->lock);
  return found;
}

void lg_rt_answers_keep(lg_rt_answers *answers, const int64_t *variables, lg_rt_answer answer,
                        const lg_dispatch *dispatches) {
  if (answer.dispatch_count > MOST_DISPATCHES)
    return;
  pthread_mutex_lock(&answers->lock);
  entry *fresh = &answers->entries[answers->kept++ % MOST_ANSWERS];
  memcpy(fresh->variables, variables, sizeof fresh->variables);
  fresh->answer = answer;
  memcpy(fresh->dispatches, dispatches, answer.dispatch_count * sizeof *dispatches);
  pthread_mutex_unlock(&answers->lock);
}
