// Fusing changes when values are written and read, so an allocator's reuse of memory may no longer be right. A value
// stays where the caller put it unless that memory is taken while it lives.
#include "flow.h"

#include <stdlib.h>

// Memory is in use from one moment to another, both included. The step at position p reads at 2p, and writes at 2p + 1.
typedef struct {
  lg_rt_span span;
  int32_t from, to;
  int32_t value; // none if it is pinned
} tenancy;

enum { BEFORE_THE_GRAPH = -1, AFTER_THE_GRAPH = INT32_MAX };

// The first `value_count` are the values' own. A dropped value's has no bytes.
static size_t list_tenancies(const lg_rt_flow *flow, tenancy *all) {
  size_t count = (size_t)flow->value_count;
  for (int32_t position = 0; position < flow->count; position++) {
    const lg_rt_step *step = &flow->steps[flow->order[position]];
    for (const lg_rt_access *access = step->accesses; access < step->accesses + step->access_count; access++) {
      const lg_rt_value *value = access->value == LG_RT_NONE ? NULL : &flow->values[access->value];
      if (!value) {
        all[count++] = (tenancy){access->span, BEFORE_THE_GRAPH, 2 * position, LG_RT_NONE};
      } else if (access->writes) {
        // A node may write over what it reads, as its caller had it. A fused step is not known to bear that.
        int32_t now = 2 * position + !step->pattern;
        all[access->value] = (tenancy){value->span, now, value->lasting ? AFTER_THE_GRAPH : now,
                                       value->movable ? access->value : LG_RT_NONE};
      } else if (!value->lasting) {
        all[access->value].to = 2 * position;
      }
    }
  }
  return count;
}

static bool at_once(const tenancy *a, const tenancy *b) {
  return a->from <= b->to && b->from <= a->to;
}

// The lowest place that is clear of the others. The value keeps its alignment, by which its kernels were chosen.
static uint64_t fit_in_arena(const lg_rt_flow *flow, const tenancy *new, const tenancy *moved, size_t count) {
  uint64_t offset = new->span.start % LG_ALIGNMENT;
  for (bool clear = false; !clear;) {
    clear = true;
    for (const tenancy *other = moved; other < moved + count; other++) {
      uint64_t start = flow->values[other->value].offset, end = start + other->span.size;
      if (other->from / 2 <= new->to / 2 && new->from / 2 <= other->to / 2 && start < offset + new->span.size &&
          offset < end) {
        offset = (end + LG_ALIGNMENT - 1) / LG_ALIGNMENT * LG_ALIGNMENT + new->span.start % LG_ALIGNMENT;
        clear = false;
      }
    }
  }
  return offset;
}

static bool comes_before(const void *base, uint64_t address, const void *other_base, uint64_t other_address) {
  return base == other_base ? address < other_address : (uintptr_t)base < (uintptr_t)other_base;
}

// Most pinned memory is weights, which lie far from any movable value.
static size_t keep_pinned_nearby(const tenancy *all, size_t count, tenancy *kept) {
  const lg_rt_span *lowest = NULL, *highest = NULL;
  for (const tenancy *t = all; t < all + count; t++) {
    if (t->value == LG_RT_NONE || !t->span.size)
      continue;
    if (!lowest || comes_before(t->span.base, t->span.start, lowest->base, lowest->start))
      lowest = &t->span;
    if (!highest ||
        comes_before(highest->base, highest->start + highest->size, t->span.base, t->span.start + t->span.size))
      highest = &t->span;
  }
  size_t kept_count = 0;
  for (const tenancy *t = all; lowest && t < all + count; t++)
    if (t->value == LG_RT_NONE &&
        comes_before(lowest->base, lowest->start, t->span.base, t->span.start + t->span.size) &&
        comes_before(t->span.base, t->span.start, highest->base, highest->start + highest->size))
      kept[kept_count++] = *t;
  return kept_count;
}

lg_status lg_rt_flow_place(lg_rt_flow *flow, uint64_t *arena_bytes) {
  size_t room = (size_t)flow->value_count + flow->access_count + 1;
  tenancy *all = calloc(3 * room, sizeof *all);
  if (!all)
    return lg_rt_out_of_memory();
  tenancy *staying = all + room, *moved = staying + room;
  size_t staying_count = keep_pinned_nearby(all, list_tenancies(flow, all), staying), moved_count = 0;
  *arena_bytes = 0;
  for (const tenancy *new = all; new < all + flow->value_count; new++) {
    if (new->value == LG_RT_NONE || !new->span.size)
      continue;
    const tenancy *other = staying;
    while (other < staying + staying_count && !(at_once(new, other) && lg_rt_spans_overlap(new->span, other->span)))
      other++;
    if (other == staying + staying_count) {
      staying[staying_count++] = *new;
      continue;
    }
    lg_rt_value *value = &flow->values[new->value];
    value->moved = true;
    value->offset = fit_in_arena(flow, new, moved, moved_count);
    moved[moved_count++] = *new;
    if (value->offset + new->span.size > *arena_bytes)
      *arena_bytes = value->offset + new->span.size;
  }
  free(all);
  return LG_OK;
}
