// Memory instructions take effect at once. What is tracked is whether the kernel has waited for them as it must.
#ifndef LG_SIM_WAITS_H
#define LG_SIM_WAITS_H

#include "machine/wave.h"

static inline bool lg_sets_meet(const lg_register_set *a, const lg_register_set *b) {
  uint64_t common = 0;
  for (int i = 0; i < LG_REGISTER_WORDS; i++)
    common |= a->words[i] & b->words[i];
  return common != 0;
}

// Puts a memory instruction in flight, and returns its place in its queue.
unsigned lg_issue(lg_wave *wave, const lg_instruction *instruction);

// Finishes all but the newest `allowed` instructions of a queue.
void lg_wait(lg_wave *wave, lg_queue_id id, unsigned allowed);

// Faults if the instruction uses a register that a load in flight will write.
void lg_check_waited(const lg_wave *wave, const lg_instruction *instruction);

// Faults if the wave has a store to workgroup memory in flight.
void lg_check_lds_stores_waited(const lg_wave *wave);

#endif
