// What a plan has lately come to. A model's layers put the same few questions to it, hundreds of times a graph, and
// comparing a question's variables is far quicker than running the plan on them. Threads may share the answers.
#ifndef LG_RT_ANSWERS_H
#define LG_RT_ANSWERS_H

#include "statement.h"

typedef struct {
  const char *choice;
  uint64_t workspace_bytes;
  size_t dispatch_count;
} lg_rt_answer;

typedef struct lg_rt_answers lg_rt_answers;

// NULL if there is no memory.
lg_rt_answers *lg_rt_answers_create(void);
void lg_rt_answers_free(lg_rt_answers *answers);

// `variables` are the slots below LG_RT_SLOT_LETS. False if they have no answer here.
bool lg_rt_answers_recall(lg_rt_answers *answers, const int64_t *variables, lg_rt_answer *answer,
                          lg_dispatch *dispatches);
void lg_rt_answers_keep(lg_rt_answers *answers, const int64_t *variables, lg_rt_answer answer,
                        const lg_dispatch *dispatches);

#endif
