// Finds races exactly, to the byte, whatever the order of the waves.
//
// Workgroups run one after another. Within one, each wave takes a turn that lasts until the next barrier, and the turns
// between two barriers make a phase. So no access needs an owner: it is enough to know whether it fell in this turn, in
// an earlier turn of this phase (another wave: a race), in an earlier phase (ordered by a barrier), or in an earlier
// workgroup (a race). Each 64-byte line keeps byte masks for those four ages, and ages them when next touched.
#ifndef LG_SIM_RACES_H
#define LG_SIM_RACES_H

#include <stdbool.h>
#include <stdint.h>

enum { LG_LINE_BYTES = 64 };

// What a kind of access leaves in a line's masks. Two kinds race unless both read or both are atomic.
typedef enum { LG_READ = 1, LG_ATOMIC = 2, LG_WRITE = LG_READ | LG_ATOMIC } lg_access_kind;

typedef struct {
  uint64_t plain;   // bytes read or written
  uint64_t changed; // bytes written, or changed by an atomic
} lg_marks;

typedef struct {
  uint64_t turn;                      // of the last touch
  uint32_t request;                   // the last instruction that counted the line
  bool counted_read, counted_written; // by this workgroup
  lg_marks own, other_waves, other_groups, earlier_phases;
} lg_line;

// The present turn, and the first turn of the present phase, workgroup and dispatch.
typedef struct {
  uint64_t turn, phase, group, dispatch;
} lg_clock;

static inline void lg_move_marks(lg_marks *from, lg_marks *to) {
  to->plain |= from->plain;
  to->changed |= from->changed;
  *from = (lg_marks){0};
}

static inline void lg_age_line(lg_line *line, const lg_clock *clock) {
  lg_move_marks(&line->own, &line->other_waves);
  if (line->turn < clock->phase)
    lg_move_marks(&line->other_waves, &line->earlier_phases);
  if (line->turn < clock->group) {
    lg_move_marks(&line->earlier_phases, &line->other_groups);
    line->counted_read = line->counted_written = false;
  }
  if (line->turn < clock->dispatch)
    line->other_groups = (lg_marks){0};
  line->turn = clock->turn;
}

// The bytes on which an access of this kind would race with those in `marks`.
static inline uint64_t lg_racing_bytes(const lg_marks *marks, lg_access_kind kind) {
  return (kind & LG_READ ? marks->changed : 0) | (kind & LG_ATOMIC ? marks->plain : 0);
}

static inline void lg_mark(lg_line *line, uint64_t bytes, lg_access_kind kind) {
  line->own.plain |= kind & LG_READ ? bytes : 0;
  line->own.changed |= kind & LG_ATOMIC ? bytes : 0;
}

// For 1 to 64 bytes.
static inline uint64_t lg_byte_mask(unsigned size) {
  return UINT64_MAX >> (LG_LINE_BYTES - size);
}

// The bytes of an access with this mask that fall in the line after its first.
static inline uint64_t lg_spilled_bytes(uint64_t mask, uint64_t position) {
  return mask >> 1 >> (~position % LG_LINE_BYTES);
}

#endif
