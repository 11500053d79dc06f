// What the memory spaces share: access sizes, atomics, and moving bytes between registers and checked addresses.
#ifndef LG_SIM_ACCESS_H
#define LG_SIM_ACCESS_H

#include "isa/decode.h"

// Sets the form's size, sign and placement from the end of a name, such as "b128", "dwordx2" or "u8_d16_hi".
bool lg_decode_access_size(lg_decoder *decoder, const char *suffix);
// The same for an atomic, such as "add_u32" or "umax_x2".
bool lg_decode_atomic(lg_decoder *decoder, const char *suffix);

static inline unsigned lg_access_registers(const lg_memory_form *form) {
  return (form->size + 3U) / 4;
}

// The part of its data register that a store reads.
static inline lg_placement lg_stored_part(const lg_memory_form *form) {
  return form->size < 4 && form->placement == LG_WHOLE_REGISTER ? LG_LOW_HALF : form->placement;
}

// Loads, stores or updates memory for the active lanes. `access` is 1 for the second of a pair.
void lg_transfer(lg_wave *wave, const lg_memory_form *form, unsigned access, uint8_t *const at[LG_MAX_LANES]);

// For an access that meets the marks of another wave or workgroup; `changed` tells whether all those bytes were
// written. A store of the very bytes that are already there is harmless, as no order could change the result.
bool lg_race_is_harmless(const lg_wave *wave, const lg_memory_form *form, unsigned access, unsigned lane,
                         const uint8_t *at, bool changed);

#endif
