// Measures candidates against each other on one device, for lg_rank and for `lanegen-run tune`.
#ifndef LG_CONTEST_H
#define LG_CONTEST_H

#include "commands/sweep.h"
#include "harness/rank.h"

enum { LG_CONTEST_SUSTAIN_MS = 20 };

typedef struct {
  lg_candidate *candidates; // the caller's
  size_t count;
  lg_rig rig;
  size_t *candidate_of_kit;
} lg_contest;

// It must be closed whatever the result.
bool lg_contest_open(lg_contest *c, lg_rig_request request, lg_problem *problem);
void lg_contest_close(lg_contest *c);

// Sets each candidate's cost, or its problem.
bool lg_contest_measure(lg_contest *c, lg_cells cells, int sustain_ms, int compute_units, lg_problem *problem);
const char *lg_contest_unit(const lg_contest *c);

#endif
