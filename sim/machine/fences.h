// A barrier does not publish a global store that nothing has waited for.
#ifndef LG_SIM_FENCES_H
#define LG_SIM_FENCES_H

#include "machine/wave.h"

// With all waves at a barrier, notes such stores in place of those of the barrier before.
void lg_note_unfenced_stores(lg_machine *machine);
void lg_forget_unfenced_stores(lg_machine *machine);
void lg_free_unfenced_stores(lg_machine *machine);

bool lg_others_have_unfenced_stores(const lg_wave *wave);

// Faults if another wave has such a store to these bytes.
void lg_check_fenced(const lg_wave *wave, unsigned lane, const uint8_t *at, unsigned size);

#endif
