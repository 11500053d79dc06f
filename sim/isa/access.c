#include "isa/access.h"

#include "isa/numbers.h"

#include <stdio.h>

bool lg_decode_access_size(lg_decoder *decoder, const char *suffix) {
  static const struct {
    const char *name, *cdna_name;
    uint8_t size;
    bool is_signed;
  } sizes[] = {{"_b8", "_byte", 1, false},       {"_u8", "_ubyte", 1, false},      {"_i8", "_sbyte", 1, true},
               {"_b16", "_short", 2, false},     {"_u16", "_ushort", 2, false},    {"_i16", "_sshort", 2, true},
               {"_b32", "_dword", 4, false},     {"_b64", "_dwordx2", 8, false},   {"_b96", "_dwordx3", 12, false},
               {"_b128", "_dwordx4", 16, false}, {"_b256", "_dwordx8", 32, false}, {"_b512", "_dwordx16", 64, false}};
  char name[LG_NAME_SIZE];
  (void)snprintf(name, sizeof name, "_%s", suffix);
  lg_placement placement = lg_cut(name, "_d16_hi") ? LG_HIGH_HALF : LG_WHOLE_REGISTER;
  if (lg_cut(name, "_d16"))
    placement = LG_LOW_HALF;
  for (size_t i = 0; i < LG_COUNT(sizes); i++)
    if (strcmp(name, sizes[i].name) == 0 || strcmp(name, sizes[i].cdna_name) == 0) {
      lg_memory_form *form = &decoder->instruction->memory;
      form->size = sizes[i].size;
      form->is_signed = sizes[i].is_signed;
      form->placement = placement;
      // With ECC on its registers, CDNA writes them whole.
      form->keeps_other_half = placement != LG_WHOLE_REGISTER && decoder->family != LG_CDNA;
      return true;
    }
  return false;
}

// Function, name, result. Signed values arrive sign-extended.
#define ATOMICS(X)                                                                                                     \
  X(add, "add", old + data)                                                                                            \
  X(subtract, "sub", old - data)                                                                                       \
  X(bit_and, "and", old &data)                                                                                         \
  X(bit_or, "or", old | data)                                                                                          \
  X(bit_xor, "xor", old ^ data)                                                                                        \
  X(swap, "swap", data)                                                                                                \
  X(compare_swap, "cmpswap", old == comparand ? data : old)                                                            \
  X(increment, "inc", old >= data ? 0 : old + 1)                                                                       \
  X(decrement, "dec", old == 0 || old > data ? data : old - 1)                                                         \
  X(unsigned_min, "umin", LG_MIN(old, data))                                                                           \
  X(unsigned_max, "umax", LG_MAX(old, data))                                                                           \
  X(signed_min, "smin", LG_MIN((int64_t)old, (int64_t)data))                                                           \
  X(signed_max, "smax", LG_MAX((int64_t)old, (int64_t)data))                                                           \
  X(float_add, "fadd", lg_as_float((uint32_t)old) + lg_as_float((uint32_t)data))                                       \
  X(float_min, "fmin", lg_min(lg_as_float((uint32_t)old), lg_as_float((uint32_t)data)))                                \
  X(float_max, "fmax", lg_max(lg_as_float((uint32_t)old), lg_as_float((uint32_t)data)))

#define DEFINE(function, name, result)                                                                                 \
  static uint64_t function(uint64_t old, uint64_t data, uint64_t comparand) {                                          \
    (void)old, (void)comparand;                                                                                        \
    return LG_BITS(result);                                                                                            \
  }
ATOMICS(DEFINE)

bool lg_decode_atomic(lg_decoder *decoder, const char *suffix) {
#define ROW(function, name, result) {name, function},
  static const struct {
    const char *name;
    lg_atomic_function *function;
  } atomics[] = {
      ATOMICS(ROW){"storexchg", swap}, {"wrxchg", swap}, {"cmpstore", compare_swap}, {"cmpst", compare_swap}};
  // CDNA's names for global memory carry their type in front, as in smin. Put the others in that form.
  char stem[LG_NAME_SIZE];
  (void)snprintf(stem, sizeof stem, "%s", suffix);
  lg_cut(stem, "_num");
  char *type = stem + strcspn(stem, "_");
  bool is_wide = strcmp(type, "_x2") == 0 || strstr(type, "64");
  const char *prefix = "";
  if (type[0] && type[1] == 'f')
    prefix = "f";
  else if (type[0] && stem[0] == 'm')
    prefix = type[1] == 'i' ? "s" : "u";
  if (strlen(type) > strlen("_u32") || (is_wide && prefix[0] == 'f'))
    return false;
  *type = 0;
  for (size_t i = 0; i < LG_COUNT(atomics); i++) {
    const char *name = atomics[i].name;
    if (lg_skip_prefix(&name, prefix) && strcmp(name, stem) == 0) {
      lg_memory_form *form = &decoder->instruction->memory;
      form->atomic = atomics[i].function;
      form->kind = LG_ATOMIC;
      form->size = is_wide ? 8 : 4;
      form->is_signed = form->atomic == signed_min || form->atomic == signed_max;
      return true;
    }
  }
  return false;
}

static void load_narrow(lg_wave *wave, const lg_memory_form *form, unsigned vgpr, uint8_t *const at[LG_MAX_LANES]) {
  unsigned shift = form->placement == LG_HIGH_HALF ? 16 : 0;
  uint32_t field = form->placement == LG_WHOLE_REGISTER ? UINT32_MAX : 0xffffU << shift;
  uint32_t kept = form->keeps_other_half ? ~field : 0;
  unsigned width = form->is_signed ? 8U * form->size : 32;
  bool is_byte = form->size == 1;
  LG_EACH_LANE(lane, lg_exec(wave)) {
    uint32_t value = is_byte ? at[lane][0] : at[lane][0] | (uint32_t)at[lane][1] << 8;
    uint32_t *target = lg_lane(wave, vgpr, lane);
    *target = ((uint32_t)lg_sign_extend(value, width) << shift & field) | (*target & kept);
  }
}

// One copy a lane and then a transposition, which the compiler vectorises.
LG_INLINE void load_all_lanes(lg_row *restrict rows, size_t words, uint8_t *const *at) {
  uint32_t loaded[4 * LG_ROW_LANES];
  for (size_t lane = 0; lane < LG_ROW_LANES; lane++)
    memcpy(&loaded[lane * words], at[lane], 4 * words);
  for (size_t lane = 0; lane < LG_ROW_LANES; lane++)
    for (size_t word = 0; word < words; word++)
      rows[word][lane] = loaded[lane * words + word];
}

LG_INLINE void move_words(lg_wave *wave, unsigned vgpr, unsigned words, bool loads, uint8_t *const at[LG_MAX_LANES]) {
  for (unsigned half = 0; half < wave->halves; half++, at += LG_ROW_LANES) {
    lg_row *rows = wave->vgprs[half] + vgpr;
    uint32_t exec = wave->sgprs[LG_EXEC + half];
    if (loads && exec == UINT32_MAX && words > 1) {
      load_all_lanes(rows, words, at);
      continue;
    }
    LG_EACH_LANE(lane, exec) {
      uint8_t *bytes = at[lane];
      for (size_t word = 0; word < words; word++)
        if (loads)
          memcpy(&rows[word][lane], bytes + 4 * word, 4);
        else
          memcpy(bytes + 4 * word, &rows[word][lane], 4);
    }
  }
}

// A case for each width, so that the inner loop unrolls.
LG_INLINE void move_whole(lg_wave *wave, unsigned vgpr, unsigned size, bool loads, uint8_t *const at[LG_MAX_LANES]) {
  if (size == 4)
    move_words(wave, vgpr, 1, loads, at);
  else if (size == 8)
    move_words(wave, vgpr, 2, loads, at);
  else if (size == 12)
    move_words(wave, vgpr, 3, loads, at);
  else
    move_words(wave, vgpr, 4, loads, at);
}

// The bytes that a lane stores.
static void gather_data(const lg_wave *wave, const lg_memory_form *form, unsigned vgpr, unsigned lane,
                        uint32_t *words) {
  for (unsigned word = 0; word < lg_access_registers(form); word++)
    words[word] = *lg_lane(wave, vgpr + word, lane) >> (form->placement == LG_HIGH_HALF ? 16 : 0);
}

static uint64_t atomic_value(const lg_memory_form *form, const void *bytes) {
  uint64_t value = 0;
  memcpy(&value, bytes, form->size);
  return form->is_signed && form->size == 4 ? (uint64_t)(int32_t)value : value;
}

static void update(lg_wave *wave, const lg_memory_form *form, unsigned lane, uint8_t *at) {
  uint32_t data[2][4];
  for (int i = 0; i < 2; i++)
    gather_data(wave, form, form->data[i], lane, data[i]);
  uint64_t old = atomic_value(form, at);
  uint64_t result = form->atomic(old, atomic_value(form, data[0]), atomic_value(form, data[1]));
  memcpy(at, &result, form->size);
  for (unsigned word = 0; form->returns && word < lg_access_registers(form); word++)
    *lg_lane(wave, form->targets[0] + word, lane) = (uint32_t)(old >> 32 * word);
}

void lg_transfer(lg_wave *wave, const lg_memory_form *form, unsigned access, uint8_t *const at[LG_MAX_LANES]) {
  if (form->kind == LG_ATOMIC) {
    LG_EACH_LANE(lane, lg_exec(wave)) {
      update(wave, form, lane, at[lane]);
    }
  } else if (form->kind == LG_READ) {
    if (form->size < 4)
      load_narrow(wave, form, form->targets[access], at);
    else
      move_whole(wave, form->targets[access], form->size, true, at);
  } else if (form->size < 4) {
    LG_EACH_LANE(lane, lg_exec(wave)) {
      uint32_t data[4];
      gather_data(wave, form, form->data[access], lane, data);
      memcpy(at[lane], data, form->size);
    }
  } else {
    move_whole(wave, form->data[access], form->size, false, at);
  }
}

bool lg_race_is_harmless(const lg_wave *wave, const lg_memory_form *form, unsigned access, unsigned lane,
                         const uint8_t *at, bool changed) {
  if (form->kind != LG_WRITE || !changed)
    return false;
  uint32_t data[4];
  gather_data(wave, form, form->data[access], lane, data);
  return memcmp(at, data, form->size) == 0;
}
