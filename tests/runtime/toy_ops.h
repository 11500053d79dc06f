// Made-up ops on short vectors of integers, for tests of graphs. They run on the host, from the mock's log of launches.
// Every result is a hash of all that it depends on, so a stale or misplaced value always shows.
#ifndef TOY_OPS_H
#define TOY_OPS_H

#include "fixture.h"

enum {
  STIR = 100, // of src0's element, its mirror image and params[0]; not in place
  SUM,        // of two, in either order; may be in place
  BUMP,       // of one; may be in place
  STORE,      // writes only dst's even elements
  STIR_SUM,   // sum(stir(src0), src1)
  TWINS,      // two stirs, of src0 or of its bump
  SUM_STIR,   // stir(sum(src0, src1)), and the sum too if src2 is there
  HALVES,     // the sum of the halves of stir(src0)
  BUMP_STORE, // bump(src0), and beside it a store of stir(src1) in src2. It has a workspace
  TOY_END,
};

void add_toy_ops(const char *target);

lg_tensor toy_vector(lg_buffer buffer, uint64_t first, int64_t count);

// Carries out the launches that the mock has logged, and empties the log.
void run_logged_launches(void);

#endif
