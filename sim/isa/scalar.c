// The scalar ALU. Its instructions are listed in scalar_ops.def.
#include "isa/decode.h"
#include "isa/transcendentals.h"

// `control` holds the field's width in bits 16 to 22.
static uint64_t unsigned_field(uint64_t shifted, uint32_t control) {
  unsigned width = (control >> 16) & 127;
  return width < 64 ? shifted & ((UINT64_C(1) << width) - 1) : shifted;
}

static int64_t signed_field(int64_t shifted, uint32_t control) {
  unsigned spare = 64 - LG_MIN((control >> 16) & 127, 64);
  return spare == 64 ? 0 : (int64_t)((uint64_t)shifted << spare) >> spare;
}

#define A ((uint32_t)a)
#define B ((uint32_t)b)
#define IA ((int32_t)a)
#define IB ((int32_t)b)
#define LA a
#define LB b
#define FA lg_as_float(A)
#define FB lg_as_float(B)
#define HA lg_from_half(A)
#define HB lg_from_half(B)
#define D old
#define R result
#define SCC (*scc)
#define TEST(name, signature, condition) OP(name, signature, 0, condition)

#define ALIAS(other, name)
#define OP(name, signature, value, condition)                                                                          \
  static uint64_t name(uint64_t a, uint64_t b, uint64_t old, uint32_t *scc) {                                          \
    (void)a, (void)b, (void)old;                                                                                       \
    uint64_t result = LG_BITS(value) & ((signature)[0] == 'l' ? UINT64_MAX : UINT32_MAX);                              \
    *scc = (condition) ? 1 : 0;                                                                                        \
    return result;                                                                                                     \
  }
#include "isa/scalar_ops.def"
#undef OP
#undef ALIAS

#define ALIAS(other, name) {#other, .stands_for = #name},
#define OP(name, signature, value, condition) {#name, signature, .compute_scalar = (name)},
static const lg_alu_op ops[] = {
#include "isa/scalar_ops.def"
};

static uint64_t compute(lg_wave *wave, const lg_simple_form *form) {
  return form->compute(lg_read_scalar(wave, &form->sources[0]), lg_read_scalar(wave, &form->sources[1]),
                       lg_read_scalar(wave, &form->sources[2]), &wave->sgprs[LG_SCC]);
}

static void run_scalar(lg_wave *wave, const lg_instruction *instruction) {
  const lg_simple_form *form = &instruction->simple;
  lg_write_scalar(wave, form->target.index, form->target.words, compute(wave, form));
}

// The saveexec forms give the old EXEC, and the wrexec forms the new one.
static void run_exec_update(lg_wave *wave, const lg_instruction *instruction) {
  const lg_simple_form *form = &instruction->simple;
  uint64_t old = lg_read_scalar(wave, &form->sources[1]);
  uint64_t result = compute(wave, form);
  lg_write_scalar(wave, LG_EXEC, form->target.words, result);
  lg_write_scalar(wave, form->target.index, form->target.words, form->immediate ? old : result);
}

// The v_s_ instructions take the vector unit's sign modifiers.
static void run_transcendental(lg_wave *wave, const lg_instruction *instruction) {
  const lg_simple_form *form = &instruction->simple;
  const lg_operand *source = &form->sources[0];
  uint64_t value = (lg_read_scalar(wave, source) & source->keep) ^ source->flip;
  wave->sgprs[form->target.index] = (uint32_t)form->compute(value, 0, 0, &wave->sgprs[LG_SCC]);
}

bool lg_decode_scalar(lg_decoder *decoder) {
  char name[LG_NAME_SIZE];
  memcpy(name, decoder->syntax.name, sizeof name);
  bool saves_exec = lg_cut(name, "_saveexec");
  bool writes_exec = saves_exec || lg_cut(name, "_wrexec");
  lg_cut(name, "_num");
  const lg_alu_op *op = lg_find_alu_op(ops, LG_COUNT(ops), name);
  if (!op)
    return false;

  lg_instruction *instruction = decoder->instruction;
  lg_simple_form *form = &instruction->simple;
  const char *type = op->signature;
  unsigned place = 0;
  form->target = (lg_operand){.index = LG_DISCARD};
  if (*type != '=')
    form->sources[2] = form->target = lg_decode_target(decoder, lg_token_at(decoder, place++), *type++);
  for (lg_operand *source = form->sources; *++type; source++) {
    if (writes_exec && source != form->sources)
      *source = (lg_operand){.kind = LG_SCALAR, .index = LG_EXEC, .words = form->target.words};
    else
      *source = lg_decode_source(decoder, lg_token_at(decoder, place++), *type);
    lg_require_form(decoder, source->kind != LG_VECTOR);
  }
  lg_require_form(decoder, place == decoder->syntax.token_count && form->target.kind != LG_VECTOR);
  form->compute = op->compute_scalar;
  form->immediate = saves_exec;
  instruction->unit = LG_SCALAR_UNIT;
  instruction->run = writes_exec ? run_exec_update : run_scalar;
  if (name[0] == 'v') {
    uint32_t sign = op->signature[0] == 'h' ? 0x8000 : 0x80000000;
    form->sources[0].keep = lg_token_at(decoder, 1)->absolute ? ~sign : UINT32_MAX;
    form->sources[0].flip = lg_token_at(decoder, 1)->negated ? sign : 0;
    instruction->unit = LG_TRANSCENDENTAL_UNIT;
    instruction->run = run_transcendental;
  }
  return true;
}
