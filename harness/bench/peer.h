// The peer is a ggml build that the user has. It runs the same op on the same data, and is timed in the same way.
#ifndef LG_PEER_H
#define LG_PEER_H

#include "bench/bench.h"
#include "trial/ggml.h"

typedef struct lg_peer lg_peer;

// Loads DIR/libggml.so and the backends beside it, and takes the best of them.
lg_peer *lg_peer_open(const char *folder, lg_problem *problem);
void lg_peer_close(lg_peer *peer);

const char *lg_peer_backend(const lg_peer *peer); // such as "CUDA0" or "CPU"
const lg_ggml *lg_peer_ggml(const lg_peer *peer);

// Sets `us` even if it then fails for an inaccurate result.
bool lg_peer_time(lg_peer *peer, const lg_signatures *ops, lg_trial *trial, lg_cycle cycle, double sustain_ms,
                  double *us, lg_problem *problem);

#endif
