// The candidates that won on this machine, as a tuning file for `lanegen build --tuning`.
#ifndef LG_WINNERS_H
#define LG_WINNERS_H

#include "base/error.h"

typedef struct {
  const char *keys[3]; // target, format and op
  const char *setting; // the candidate's name, such as "decode1.rows=2,threads=128"
} lg_winner;

typedef struct {
  lg_winner *items;
  size_t count;
  const char *judge; // what ranked them
} lg_winners;

bool lg_winners_write(lg_winners winners, const char *path, lg_problem *problem);

#endif
