// How a workgroup hands its results to a later one, as when the last to arrive adds up the parts.
//
// One lane's atomic on a counter releases the bytes that its workgroup has written, if those stores are complete. A
// wave that then drops its caches, once the atomic's result is back, acquires all that was released through that
// counter: the check on races takes those bytes for the wave's own.
#ifndef LG_SIM_HANDOVER_H
#define LG_SIM_HANDOVER_H

#include "machine/wave.h"

// The workgroup's first write to a line.
void lg_note_written_line(lg_machine *machine, lg_line *line);
// An atomic of one lane, on these bytes of a line, that is about to be issued.
void lg_release(lg_wave *wave, lg_line *line, uint64_t bytes, bool returns);
void lg_acquire(lg_wave *wave);

void lg_start_handover(lg_machine *machine); // for each workgroup
void lg_free_handover(lg_machine *machine);

#endif
