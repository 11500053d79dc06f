#include "statement.h"

#include <string.h>

static const char *const operators[LG_RT_REQUIRE] = {"add", "sub", "mul", "div", "mod",   "ceildiv",
                                                     "min", "max", "and", "or",  "shl",   "shr",
                                                     "eq",  "ne",  "lt",  "le",  "select"};
static const char *const fields[LG_RT_FIELD_COUNT] = {"ne0", "ne1", "ne2", "ne3",  "nb0",
                                                      "nb1", "nb2", "nb3", "type", "align"};
static const char *const variables[] = {"scale",         "max_bias", "softcap", "epilogue", "constant_weights",
                                        "compute_units", "counters"};

static bool let_name(const char *word, uint32_t *name) {
  int64_t number;
  if (word[0] != 't' || !lg_rt_to_number(word + 1, &number) || number < 0 || number > UINT32_MAX)
    return false;
  *name = (uint32_t)number;
  return true;
}

static uint32_t let_slot(const lg_rt_reader *reader, uint32_t name) {
  for (uint32_t i = reader->let_count; i-- > 0;)
    if (reader->let_names[i] == name)
      return LG_RT_SLOT_LETS + i;
  return LG_RT_SLOT_ZERO;
}

static uint32_t variable_slot(const char *word) {
  int variable = lg_rt_find_word(word, variables, LG_RT_COUNT(variables));
  if (variable >= 0)
    return LG_RT_SLOT_SCALE + (uint32_t)variable;
  int64_t param;
  if (strncmp(word, "param", strlen("param")) == 0 && lg_rt_to_number(word + strlen("param"), &param))
    return param >= 0 && param < LG_MAX_PARAMS ? LG_RT_SLOT_PARAMS + (uint32_t)param : LG_RT_SLOT_ZERO;
  for (uint32_t operand = 0; operand < LG_RT_OPERAND_COUNT; operand++) {
    size_t length = strlen(lg_rt_operand_names[operand]);
    if (strncmp(word, lg_rt_operand_names[operand], length) != 0 || word[length] != '.')
      continue;
    int field = lg_rt_find_word(word + length + 1, fields, LG_RT_FIELD_COUNT);
    if (field >= 0)
      return LG_RT_SLOT_OPERANDS + operand * LG_RT_FIELD_COUNT + (uint32_t)field;
  }
  return LG_RT_SLOT_ZERO;
}

void lg_rt_read_terms(lg_rt_reader *reader, lg_rt_statement *statement, int count) {
  for (lg_rt_term *term = statement->terms; term < statement->terms + count; term++) {
    const char *word = lg_rt_word(&reader->words);
    uint32_t name;
    if (lg_rt_to_number(word, &term->literal))
      continue;
    term->slot = let_name(word, &name) ? let_slot(reader, name) : variable_slot(word);
    if (term->slot == LG_RT_SLOT_ZERO)
      lg_rt_words_fail(&reader->words, "'%.40s' is not a number, a variable or an earlier let", word);
  }
}

void lg_rt_reader_expect(lg_rt_reader *reader, bool holds, const char *otherwise) {
  if (!holds)
    lg_rt_words_fail(&reader->words, "%s", otherwise);
}

void lg_rt_read_let(lg_rt_reader *reader, lg_rt_statement *statement) {
  uint32_t name = 0;
  lg_rt_reader_expect(reader, let_name(lg_rt_word(&reader->words), &name), "a let's name is t and a number");
  lg_rt_reader_expect(reader, let_slot(reader, name) == LG_RT_SLOT_ZERO, "this name is taken");
  lg_rt_reader_expect(reader, reader->let_count < LG_RT_MAX_LETS, "too many lets");
  statement->opcode = (lg_rt_opcode)lg_rt_one_of(&reader->words, "operator", operators, LG_RT_COUNT(operators));
  lg_rt_read_terms(reader, statement, statement->opcode == LG_RT_SELECT ? 3 : 2);
  if (reader->words.failed)
    return;
  statement->index = LG_RT_SLOT_LETS + reader->let_count;
  reader->let_names[reader->let_count++] = name;
}

static int64_t float_bits(float value) {
  uint32_t bits = 0;
  if (value != 0) // -0 reads as 0
    memcpy(&bits, &value, sizeof bits);
  return bits;
}

void lg_rt_fill_variables(const lg_rt_call *call, int64_t *slots) {
  memset(slots, 0, LG_RT_SLOT_SCALE * sizeof *slots);
  for (int i = 0; i < LG_RT_OPERAND_COUNT; i++) {
    const lg_tensor *tensor = call->operands[i].tensor;
    int64_t *fields = slots + LG_RT_SLOT_OPERANDS + i * LG_RT_FIELD_COUNT;
    fields[LG_RT_TYPE] = tensor ? tensor->type : -1;
    if (!tensor)
      continue;
    memcpy(fields + LG_RT_NE, tensor->ne, sizeof tensor->ne);
    memcpy(fields + LG_RT_NB, tensor->nb, sizeof tensor->nb);
    uint64_t start = call->operands[i].span.start | LG_ALIGNMENT;
    fields[LG_RT_ALIGN] = (int64_t)(start & -start);
  }
  slots[LG_RT_SLOT_SCALE] = float_bits(call->op->scale);
  slots[LG_RT_SLOT_MAX_BIAS] = float_bits(call->op->max_bias);
  slots[LG_RT_SLOT_SOFTCAP] = float_bits(call->op->softcap);
  slots[LG_RT_SLOT_EPILOGUE] = call->epilogue;
  slots[LG_RT_SLOT_CONSTANT_WEIGHTS] = (call->op->flags & LG_CONSTANT_WEIGHTS) != 0;
  slots[LG_RT_SLOT_COMPUTE_UNITS] = call->machine->compute_units;
  slots[LG_RT_SLOT_COUNTERS] = call->machine->counters;
  for (int i = 0; i < LG_MAX_PARAMS; i++)
    slots[LG_RT_SLOT_PARAMS + i] = call->op->params[i].i;
}
