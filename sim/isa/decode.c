// From LLVM's text to an lg_instruction.
#include "isa/decode.h"

#include "isa/numbers.h"

#include <stdlib.h>

// Instructions are stored in the order in which they first ran, which is about the order in which they run again.
enum { BLOCK_INSTRUCTIONS = 128 };
struct lg_instruction_block {
  struct lg_instruction_block *next;
  unsigned used;
  lg_instruction instructions[BLOCK_INSTRUCTIONS];
};

void lg_free_instructions(lg_program *program) {
  for (struct lg_instruction_block *block = program->blocks, *next; block; block = next) {
    next = block->next;
    free(block);
  }
}

const void *lg_find_row(const void *rows, size_t count, size_t row_size, const char *name) {
  for (const char *row = rows; count; count--, row += row_size)
    if (strcmp(*(const char *const *)row, name) == 0)
      return row;
  return NULL;
}

const lg_alu_op *lg_find_alu_op(const lg_alu_op *ops, size_t count, const char *name) {
  const lg_alu_op *op = lg_find_row(ops, count, sizeof *ops, name);
  return op && op->stands_for ? lg_find_alu_op(ops, count, op->stands_for) : op;
}

void lg_require_form(const lg_decoder *decoder, bool known) {
  if (!known)
    lg_fault(decoder->wave, LG_WHOLE_WAVE, "unknown instruction: the simulator does not know this form of it");
}

const lg_token *lg_token_at(const lg_decoder *decoder, unsigned place) {
  lg_require_form(decoder, place < decoder->syntax.token_count);
  return &decoder->syntax.tokens[place];
}

static unsigned register_index(const lg_decoder *decoder, const lg_token *token) {
  if (token->kind == LG_TOKEN_SGPR)
    return token->index;
  const lg_machine *machine = decoder->wave->machine;
  // On CDNA the accumulation registers follow the others in one file.
  unsigned first_agpr = ((machine->program->kernel->descriptor.rsrc3 & 63) + 1) * 4;
  unsigned index = token->index + (token->kind == LG_TOKEN_AGPR ? first_agpr : 0);
  bool runs_into_agprs =
      decoder->family == LG_CDNA && token->kind == LG_TOKEN_VGPR && index + token->count > first_agpr;
  if (index + token->count > machine->vgpr_count || runs_into_agprs)
    lg_fault(decoder->wave, LG_WHOLE_WAVE, "a register is outside those that the kernel's descriptor allocates");
  return index;
}

static lg_span note_registers(lg_decoder *decoder, const lg_token *token, unsigned index, lg_placement placement,
                              lg_role role) {
  unsigned first = index + (token->kind == LG_TOKEN_SGPR ? 0 : LG_FIRST_VGPR_BIT);
  if (token->kind == LG_TOKEN_SGPR && index >= LG_FIRST_VGPR_BIT)
    return (lg_span){0};
  for (unsigned bit = first; bit < first + token->count; bit++)
    decoder->instruction->registers.words[bit / 64] |= UINT64_C(1) << (bit % 64);
  return (lg_span){(uint16_t)(2 * first + (placement == LG_HIGH_HALF)),
                   (uint16_t)(placement == LG_WHOLE_REGISTER ? 2 * token->count : 1), (uint16_t)role};
}

static uint16_t use_registers(lg_decoder *decoder, const lg_token *token, lg_placement placement, lg_role role) {
  lg_instruction *instruction = decoder->instruction;
  unsigned index = register_index(decoder, token);
  lg_require_form(decoder, instruction->use_count < LG_MAX_USES);
  instruction->uses[instruction->use_count++] = note_registers(decoder, token, index, placement, role);
  return (uint16_t)index;
}

static bool is_vector(const lg_token *token) {
  return token->kind == LG_TOKEN_VGPR || token->kind == LG_TOKEN_AGPR;
}

uint16_t lg_decode_vgprs(lg_decoder *decoder, const lg_token *token, unsigned count, lg_placement placement,
                         lg_role role) {
  lg_require_form(decoder, is_vector(token) && token->count == count);
  return use_registers(decoder, token, placement, role);
}

uint16_t lg_decode_loaded(lg_decoder *decoder, const lg_token *token, unsigned count, lg_placement placement) {
  lg_instruction *instruction = decoder->instruction;
  bool is_scalar = instruction->queue == LG_SCALAR_QUEUE;
  lg_require_form(decoder, (is_scalar ? token->kind == LG_TOKEN_SGPR : is_vector(token)) && token->count == count);
  uint16_t index = use_registers(decoder, token, placement, LG_LOADED);
  instruction->loaded = instruction->uses[instruction->use_count - 1];
  unsigned first = instruction->loaded.first / 2;
  instruction->loaded_word = (uint8_t)(first / 64);
  for (unsigned bit = first % 64; bit < first % 64 + count; bit++)
    instruction->loaded_bits[bit / 64] |= UINT64_C(1) << (bit % 64);
  return index;
}

static uint64_t constant_bits(const lg_token *token, char type) {
  if (token->kind == LG_TOKEN_REAL) {
    if (strchr("dlL", type))
      return lg_double_bits(token->real);
    if (strchr("hH", type))
      return lg_to_half((float)token->real);
    return lg_float_bits((float)token->real) >> (strchr("bB", type) ? 16 : 0);
  }
  uint64_t bits = (uint64_t)token->integer;
  if (type == 'k')
    return (uint32_t)(int16_t)bits;
  // A literal has 32 bits: the top ones of a double, and the bottom ones of an integer.
  if (token->is_literal && type == 'd' && bits <= UINT32_MAX)
    return bits << 32;
  if (token->is_literal && type == 'L')
    return (uint64_t)(int32_t)bits;
  return strchr("dlLm", type) ? bits : (uint32_t)bits;
}

static uint8_t words_of(const lg_decoder *decoder, char type) {
  if (type == 'm')
    return (uint8_t)decoder->wave->halves;
  return strchr("dlL", type) ? 2 : 1;
}

static lg_operand decode_register(lg_decoder *decoder, const lg_token *token, char type, lg_role role) {
  lg_operand operand = {.kind = is_vector(token) ? LG_VECTOR : LG_SCALAR, .words = words_of(decoder, type)};
  bool discards = token->kind == LG_TOKEN_SGPR && token->index == LG_DISCARD;
  lg_require_form(decoder, discards || token->count == operand.words);
  operand.index = use_registers(decoder, token, token->placement, role);
  return operand;
}

lg_operand lg_decode_target(lg_decoder *decoder, const lg_token *token, char type) {
  lg_role scalar_role = token->index / 2 == LG_VCC / 2 ? LG_VCC_RESULT : LG_SGPR_RESULT;
  return decode_register(decoder, token, type, is_vector(token) ? LG_VGPR_RESULT : scalar_role);
}

lg_operand lg_decode_input(lg_decoder *decoder, const lg_token *token, char type, lg_role role) {
  lg_operand operand = {.kind = LG_CONSTANT, .words = words_of(decoder, type)};
  if (token->kind == LG_TOKEN_INTEGER || token->kind == LG_TOKEN_REAL)
    operand.constant = constant_bits(token, type);
  else if (token->kind == LG_TOKEN_OFF)
    operand.kind = LG_ABSENT;
  else if (is_vector(token) || token->index != LG_DISCARD)
    operand = decode_register(decoder, token, type, role);
  if (type == 'm') {
    lg_require_form(decoder, operand.kind != LG_VECTOR);
    operand.kind = operand.kind == LG_SCALAR ? LG_SCALAR_MASK : LG_CONSTANT_MASK;
  }
  return operand;
}

static void decode_text(lg_decoder *decoder, char *text) {
  lg_syntax *syntax = &decoder->syntax;
  lg_require_form(decoder, lg_parse_syntax(text, syntax));
  bool known = false;
  if (syntax->name[0] == 'v')
    known = lg_decode_vector(decoder) || lg_decode_cross_lane(decoder) || lg_decode_matrix(decoder) ||
            lg_decode_scalar(decoder) || lg_decode_control(decoder);
  else
    known = lg_decode_control(decoder) || lg_decode_global(decoder) || lg_decode_lds(decoder) ||
            lg_decode_scalar(decoder) || lg_decode_cross_lane(decoder);
  if (!known)
    lg_fault(decoder->wave, LG_WHOLE_WAVE, "unknown instruction");
  for (unsigned i = 0; i < syntax->modifier_count; i++)
    if (syntax->modifiers[i])
      lg_fault(decoder->wave, LG_WHOLE_WAVE, "unknown instruction: the simulator does not know `%s` here",
               syntax->modifiers[i]);
  lg_decode_traits(decoder);
}

static lg_instruction *keep_instruction(const lg_wave *wave, const lg_instruction *instruction) {
  lg_program *program = wave->machine->program;
  if (!program->blocks || program->blocks->used == BLOCK_INSTRUCTIONS) {
    struct lg_instruction_block *block = calloc(1, sizeof *block);
    if (!block)
      lg_fault(wave, LG_WHOLE_WAVE, "out of memory");
    block->next = program->blocks;
    program->blocks = block;
  }
  lg_instruction *kept = &program->blocks->instructions[program->blocks->used++];
  *kept = *instruction;
  *(program->newest ? &program->newest->newer : &program->oldest) = kept;
  return program->newest = kept;
}

lg_instruction *lg_decode(const lg_wave *wave) {
  const lg_program *program = wave->machine->program;
  char text[LG_TEXT_SIZE];
  unsigned size = lg_disassemble(wave->machine, wave->pc, text);
  if (size == 0)
    lg_fault(wave, LG_WHOLE_WAVE, "unknown instruction");
  lg_instruction instruction = {.pc = wave->pc, .next_pc = wave->pc + size, .queue = LG_QUEUES};
  instruction.traits.successors[0] = instruction.next_pc;
  lg_decoder decoder = {.wave = wave, .family = program->processor->family, .instruction = &instruction};
  memcpy(&decoder.first_word, program->object->image + wave->pc, sizeof decoder.first_word);
  char *second = strstr(text, " :: ");
  if (second)
    *second = 0;
  decode_text(&decoder, text);
  if (second) {
    decode_text(&decoder, second + strlen(" :: "));
    lg_check_dual_issue(&decoder);
  }
  return keep_instruction(wave, &instruction);
}
