// Decodes the vector ALU's encodings (true16, op_sel, packed, mixed, SDWA) into operations with operand modifiers.
#include "isa/decode.h"
#include "isa/vector.h"

#include <stdlib.h>
#include <string.h>

static bool is_16_bit(char type) {
  return strchr("shb", type) != NULL;
}

static uint32_t sign_bits(char type) {
  if (strchr("HB", type))
    return 0x80008000;
  return is_16_bit(type) ? 0x8000 : 0x80000000;
}

static lg_operand decode_source(lg_decoder *decoder, const lg_token *token, char type, lg_role role) {
  lg_operand operand = lg_decode_input(decoder, token, type, role);
  operand.shift = token->placement == LG_HIGH_HALF ? 16 : 0;
  operand.keep = token->absolute ? ~sign_bits(type) : UINT32_MAX;
  operand.flip = token->negated ? sign_bits(type) : 0;
  return operand;
}

static lg_operation *add_operation(lg_decoder *decoder, const lg_alu_op *op) {
  lg_vector_form *form = &decoder->instruction->vector;
  lg_require_form(decoder, form->operation_count < 2);
  lg_operation *operation = &form->operations[form->operation_count++];
  *operation = (lg_operation){.compute = op->compute_lanes, .scale = 1, .field = UINT32_MAX};
  for (int i = 0; i < 3; i++)
    operation->sources[i].keep = UINT32_MAX;
  return operation;
}

static void set_target(lg_decoder *decoder, lg_operation *operation, const lg_token *token, char type) {
  lg_operand target = lg_decode_target(decoder, token, type);
  lg_require_form(decoder, target.kind == LG_VECTOR);
  operation->target = target.index;
  operation->target_words = target.words;
}

static void place_result(lg_operation *operation, unsigned shift, unsigned width, bool keeps_rest) {
  operation->shift = (uint8_t)shift;
  operation->field = UINT32_MAX >> (32 - width) << shift;
  operation->kept = keeps_rest ? ~operation->field : 0;
}

static void decode_result_modifiers(lg_decoder *decoder, const lg_alu_op *op, lg_operation *first, unsigned count) {
  lg_syntax *syntax = &decoder->syntax;
  bool clamps = lg_take_modifier(syntax, "clamp") != NULL;
  float scale = (float)lg_take_number(syntax, "mul", 1) / (float)lg_take_number(syntax, "div", 1);
  bool is_float = strchr("fh", op->signature[0]) != NULL;
  lg_require_form(decoder, is_float || (scale == 1 && (!clamps || op->saturates)));
  uint32_t control = (clamps ? LG_SATURATE : 0) | (uint8_t)lg_take_number(syntax, "bitop3", 0);
  for (lg_operation *operation = first; operation != first + count; operation++) {
    operation->control |= control;
    operation->scale = scale;
    if (is_float && (clamps || scale != 1))
      operation->float_type = op->signature[0];
  }
}

// Returns the width of a selection such as BYTE_2, and sets its lowest bit.
static unsigned sdwa_field(const char *selection, uint8_t *shift) {
  unsigned width = 32;
  if (lg_skip_prefix(&selection, "BYTE_"))
    width = 8;
  else if (lg_skip_prefix(&selection, "WORD_"))
    width = 16;
  *shift = (uint8_t)(width == 32 ? 0 : width * (unsigned)(*selection - '0'));
  return width;
}

static void decode_sdwa(lg_decoder *decoder, lg_operation *operation, unsigned first_source) {
  lg_syntax *syntax = &decoder->syntax;
  for (unsigned i = 0; i < 2; i++) {
    const char *selection = lg_take_modifier(syntax, i ? "src1_sel" : "src0_sel");
    if (!selection)
      break;
    lg_operand *source = &operation->sources[i];
    unsigned width = sdwa_field(selection, &source->shift);
    if (lg_token_at(decoder, first_source + i)->sign_extended)
      source->extended_bits = (uint8_t)width;
    else
      source->keep &= UINT32_MAX >> (32 - width);
  }
  const char *selection = lg_take_modifier(syntax, "dst_sel");
  const char *unused = lg_take_modifier(syntax, "dst_unused");
  uint8_t shift = 0;
  unsigned width = selection && unused ? sdwa_field(selection, &shift) : 32;
  if (width == 32)
    return;
  place_result(operation, shift, width, strcmp(unused, "UNUSED_PRESERVE") == 0);
  if (strcmp(unused, "UNUSED_SEXT") == 0) {
    operation->extended_bits = (uint8_t)width;
    operation->field = UINT32_MAX;
  }
}

// On CDNA, the 16-bit instructions that predate op_sel clear the other half of their destination.
static bool keeps_other_half(const lg_decoder *decoder, const char *signature) {
  const char *name = decoder->syntax.name;
  bool has_three_sources = strlen(signature) == strlen("s=sss");
  return decoder->family != LG_CDNA || (has_three_sources && !strstr(name, "_legacy")) ||
         strcmp(name, "v_add_i16") == 0 || strcmp(name, "v_sub_i16") == 0;
}

// neg_lo and neg_hi negate the halves of float dot products, and mark the signed operands of integer ones.
static void decode_dot_signs(lg_decoder *decoder, lg_operation *operation, const char *types) {
  unsigned low = lg_take_bits(&decoder->syntax, "neg_lo", 0);
  unsigned high = lg_take_bits(&decoder->syntax, "neg_hi", 0);
  if (strstr(decoder->syntax.name, "_iu")) {
    operation->control |= (low & 3) * LG_SIGNED_A;
    return;
  }
  lg_require_form(decoder, (low | high) == 0 || (strchr("HB", types[0]) && high < 4));
  for (unsigned i = 0; i < 2; i++)
    operation->sources[i].flip ^= ((low >> i) & 1) << 15 | ((high >> i) & 1) << 31;
  operation->sources[2].flip ^= (low >> 2) << 31;
}

// Returns the number of tokens that the results take.
static unsigned decode_results(lg_decoder *decoder, lg_operation *operation, const char *signature) {
  lg_vector_form *form = &decoder->instruction->vector;
  unsigned place = 0;
  if (signature[0] != 'm')
    set_target(decoder, operation, lg_token_at(decoder, place++), signature[0]);
  // On RDNA, v_cmpx writes EXEC alone.
  if (signature[place] == 'm' && (!form->writes_exec || decoder->family == LG_CDNA)) {
    form->writes_mask = true;
    form->mask_target = lg_decode_target(decoder, lg_token_at(decoder, place++), 'm').index;
  }
  if (form->writes_exec)
    lg_decode_target(decoder, &(lg_token){.kind = LG_TOKEN_SGPR, .index = LG_EXEC, .count = decoder->wave->halves},
                     'm');
  return place;
}

static lg_role source_role(const char *signature, char type, unsigned place) {
  if (type == 'm')
    return signature[1] == 'm' ? LG_CARRY_IN : LG_SOURCE;
  return place == 2 ? LG_ADDEND : LG_SOURCE;
}

static void decode_single(lg_decoder *decoder, const lg_alu_op *op) {
  lg_syntax *syntax = &decoder->syntax;
  lg_operation *operation = add_operation(decoder, op);
  const char *types = strchr(op->signature, '=') + 1;
  unsigned first_source = decode_results(decoder, operation, op->signature);
  unsigned place = first_source;
  unsigned halves = lg_take_bits(syntax, "op_sel", 0);
  unsigned widened = types[0] == 'x' ? lg_take_bits(syntax, "op_sel_hi", 0) : 0;
  const lg_token vcc = {.kind = LG_TOKEN_SGPR, .index = LG_VCC, .count = decoder->wave->halves};
  for (unsigned i = 0; i < 3 && types[i]; i++) {
    lg_operand *source = &operation->sources[i];
    lg_role role = source_role(op->signature, types[i], i);
    if (types[i] == '+') {
      *source = decode_source(decoder, lg_token_at(decoder, 0), op->signature[0], role);
    } else if (types[i] == 'm' && place == syntax->token_count) {
      *source = decode_source(decoder, &vcc, 'm', role);
    } else if ((widened >> i) & 1) {
      const lg_token *token = lg_token_at(decoder, place++);
      *source = decode_source(decoder, token, 'x', role);
      source->constant = lg_decode_source(decoder, token, 'h').constant;
      source->widens_half = true;
    } else {
      *source = decode_source(decoder, lg_token_at(decoder, place++), types[i], role);
    }
    if (((halves >> i) & 1) && i < place - first_source && (types[i] != 'x' || source->widens_half))
      source->shift = 16;
  }
  lg_require_form(decoder, place == syntax->token_count);
  if (strlen(types) > 3) {
    decoder->instruction->vector.reads_vcc = true;
    lg_decode_input(decoder, &vcc, 'm', LG_CARRY_IN);
  }

  if (is_16_bit(op->signature[0])) {
    bool high = lg_token_at(decoder, 0)->placement == LG_HIGH_HALF || halves >> (place - first_source) != 0 ||
                strstr(syntax->name, "mixhi");
    place_result(operation, high ? 16 : 0, 16, high || keeps_other_half(decoder, op->signature));
  }
  decode_dot_signs(decoder, operation, types);
  decode_sdwa(decoder, operation, first_source);
  decode_result_modifiers(decoder, op, operation, 1);
  if (operation->shift && !strstr(syntax->name, "mixhi"))
    decoder->instruction->traits.kinds |= LG_SHIFTS_RESULT;
}

// One of the two 32-bit words of a packed f32 operand.
static lg_token word_of(const lg_token *token, unsigned word) {
  lg_token part = *token;
  part.index += word;
  part.count = 1;
  if (word && (token->kind == LG_TOKEN_INTEGER || token->kind == LG_TOKEN_REAL))
    return (lg_token){.kind = LG_TOKEN_INTEGER, .integer = token->integer < 0 ? -1 : 0};
  return part;
}

static void decode_packed(lg_decoder *decoder, const lg_alu_op *op) {
  lg_syntax *syntax = &decoder->syntax;
  const char *types = op->signature + strlen("h=");
  bool is_wide = !is_16_bit(op->signature[0]);
  unsigned picks[2] = {lg_take_bits(syntax, "op_sel", 0), lg_take_bits(syntax, "op_sel_hi", 7)};
  unsigned negations[2] = {lg_take_bits(syntax, "neg_lo", 0), lg_take_bits(syntax, "neg_hi", 0)};
  for (unsigned half = 0; half < 2; half++) {
    lg_operation *operation = add_operation(decoder, op);
    lg_token target = word_of(lg_token_at(decoder, 0), is_wide ? half : 0);
    set_target(decoder, operation, &target, op->signature[0]);
    if (!is_wide)
      place_result(operation, 16 * half, 16, true);
    for (unsigned i = 0; types[i]; i++) {
      // v_pk_mov_b32 takes one word from each source, both chosen by op_sel.
      bool is_move = types[1] == 0;
      unsigned pick = (is_move ? picks[0] >> half : picks[half] >> i) & 1;
      unsigned place = types[i] == '+' ? 0 : 1 + (is_move ? half : i);
      lg_token token = word_of(lg_token_at(decoder, place), is_wide ? pick : 0);
      token.negated = (negations[half] >> i) & 1;
      operation->sources[i] = decode_source(decoder, &token, op->signature[0], LG_SOURCE);
      operation->sources[i].shift = !is_wide && pick ? 16 : 0;
    }
  }
  decode_result_modifiers(decoder, op, decoder->instruction->vector.operations, 2);
}

static void decode_swap(lg_decoder *decoder, const lg_alu_op *move) {
  for (unsigned i = 0; i < 2; i++) {
    lg_operation *operation = add_operation(decoder, move);
    const lg_token *target = lg_token_at(decoder, i);
    set_target(decoder, operation, target, 'i');
    operation->sources[0] = decode_source(decoder, lg_token_at(decoder, 1 - i), 'i', LG_SOURCE);
    if (target->placement != LG_WHOLE_REGISTER)
      place_result(operation, target->placement == LG_HIGH_HALF ? 16 : 0, 16, true);
  }
}

static void choose_path(lg_decoder *decoder) {
  static const char *const transcendentals[] = {"v_rcp", "v_rsq", "v_sqrt", "v_exp", "v_log", "v_sin", "v_cos"};
  lg_instruction *instruction = decoder->instruction;
  lg_vector_form *form = &instruction->vector;
  bool plain = !form->moves_lanes && !form->reads_vcc && !form->writes_mask && !form->writes_exec;
  for (lg_operation *operation = form->operations; operation != form->operations + form->operation_count; operation++) {
    for (lg_operand *source = operation->sources; source != operation->sources + 3; source++)
      source->modified = source->shift || source->extended_bits || source->widens_half || ~source->keep || source->flip;
    operation->plain = !operation->float_type && !operation->extended_bits && operation->field == UINT32_MAX;
    plain &= operation->plain && operation->target_words == 1;
  }
  instruction->run = plain ? lg_run_plain_vector : lg_run_vector;
  instruction->unit = LG_VECTOR_UNIT;
  for (size_t i = 0; i < LG_COUNT(transcendentals); i++)
    if (lg_skip_prefix(&(const char *){decoder->syntax.name}, transcendentals[i]))
      instruction->unit = LG_TRANSCENDENTAL_UNIT;
}

// gfx11 can miss a dependency if two sources have one parity. Its guides allow such pairs, and all that LLVM 22 and
// earlier compiled has them, so they are a fault only on request.
static bool checks_parity(void) {
  const char *setting = getenv("LANEGEN_SIM_PARITY");
  return setting && strcmp(setting, "1") == 0;
}

// gfx12 lets both halves read one register, in two cycles, between which the first half's result may land. Its guide
// forbids that overwriting in any pair, but AMD's compilers rely on it in those of one cycle.
void lg_check_dual_issue(const lg_decoder *decoder) {
  const lg_wave *wave = decoder->wave;
  const lg_operation *x = decoder->instruction->vector.operations, *y = x + 1;
  bool is_gfx12 = decoder->family == LG_GFX12;
  unsigned bank_count = !is_gfx12 && checks_parity() ? 2 : 4;
  const unsigned banks[] = {bank_count, bank_count, 2}; // for each source
  lg_require_form(decoder, wave->lanes == LG_ROW_LANES);
  // The second of two moves has a port of its own.
  if (is_gfx12 && x->compute == y->compute && strcmp(decoder->syntax.name, "v_mov_b32") == 0)
    return;
  bool takes_two_cycles = false, overwrites = false;
  for (unsigned i = 0; i < 3; i++) {
    const lg_operand *a = &x->sources[i], *b = &y->sources[i];
    overwrites |= b->kind == LG_VECTOR && b->index == x->target;
    if (a->kind != LG_VECTOR || b->kind != LG_VECTOR || a->index % banks[i] != b->index % banks[i])
      continue;
    if (!is_gfx12 || a->index != b->index)
      lg_fault_in_code(wave->machine, wave->pc, "a hazard: both halves read one bank of registers");
    takes_two_cycles = true;
  }
  if (takes_two_cycles && overwrites)
    lg_fault_in_code(wave->machine, wave->pc, "a hazard: the first half overwrites a source of the second");
}

bool lg_decode_vector(lg_decoder *decoder) {
  lg_vector_form *form = &decoder->instruction->vector;
  char name[LG_NAME_SIZE];
  memcpy(name, decoder->syntax.name, sizeof name);
  bool is_packed = strncmp(name, "v_pk_", strlen("v_pk_")) == 0 && lg_cut(name, "pk_");
  bool is_swap = strcmp(name, "v_swap_b32") == 0 || strcmp(name, "v_swap_b16") == 0;
  bool writes_exec = strncmp(name, "v_cmpx", strlen("v_cmpx")) == 0 && lg_cut(name, "x");
  lg_cut(name, "_num");
  if (strstr(name, "16"))
    lg_cut(name, "_legacy");
  const lg_alu_op *op = lg_find_vector_op(is_swap ? "v_mov_b32" : name);
  if (!op)
    return false;
  form->writes_exec = writes_exec;
  if (is_swap) {
    decode_swap(decoder, op);
  } else if (is_packed) {
    decode_packed(decoder, op);
  } else {
    decode_single(decoder, op);
    form->moves_lanes = lg_decode_dpp(decoder, &form->move);
    decoder->instruction->traits.kinds |= form->moves_lanes ? LG_DPP : 0;
    const lg_operand *moved = &form->operations[0].sources[0];
    lg_require_form(decoder, !form->moves_lanes || (moved->kind == LG_VECTOR && moved->words == 1));
  }
  choose_path(decoder);
  return true;
}
