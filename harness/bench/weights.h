// The weights of a measured trial: how much of them it uses, and the copies that keep them out of the caches.
#ifndef LG_BENCH_WEIGHTS_H
#define LG_BENCH_WEIGHTS_H

#include "trial/trial.h"

#define LG_COLD_BYTES 420e6 // several times the largest cache

typedef struct {
  double weights; // for each token; of a declared trial, the elements that it writes
  uint64_t bytes; // by all tokens together; of a declared trial, all that it reads and writes
} lg_usage_of_weights;

lg_usage_of_weights lg_trial_usage(lg_trial *trial);

// How a timing keeps the weights cold: `ops` launches cycle through `copies` of them.
typedef struct {
  int64_t copies, ops;
} lg_cycle;

lg_cycle lg_weights_cycle(const lg_device *device, lg_trial *trial, double cold_bytes);

// Tells one set of drawn weights from another, so that its copies on a device can serve several trials.
typedef struct {
  lg_tensor weights[LG_MAX_SOURCES];
  int64_t copies;
  uint64_t digest;
} lg_weights_key;

// Makes the key that of this trial, and says whether it was so already.
bool lg_weights_key_update(lg_weights_key *key, lg_trial *trial, lg_cycle cycle);

#endif
