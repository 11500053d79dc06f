// Splits the disassembler's text for one instruction into a name, operands and modifiers.
#ifndef LG_SIM_SYNTAX_H
#define LG_SIM_SYNTAX_H

#include "machine/instruction.h"

enum { LG_NAME_SIZE = 64, LG_MAX_TOKENS = 8, LG_MAX_MODIFIERS = 12 };

typedef enum {
  LG_TOKEN_OFF,
  LG_TOKEN_SGPR,
  LG_TOKEN_VGPR,
  LG_TOKEN_AGPR,
  LG_TOKEN_INTEGER,
  LG_TOKEN_REAL
} lg_token_kind;

typedef struct {
  lg_token_kind kind;
  unsigned index, count;
  lg_placement placement;
  bool negated, absolute, sign_extended;
  bool is_literal; // as opposed to an inline constant
  int64_t integer;
  double real;
} lg_token;

typedef struct {
  char name[LG_NAME_SIZE]; // without the suffix of its encoding
  lg_token tokens[LG_MAX_TOKENS];
  const char *modifiers[LG_MAX_MODIFIERS]; // NULL once taken
  unsigned token_count, modifier_count;
} lg_syntax;

// Cuts `text` up in place. False if it has more parts than fit.
bool lg_parse_syntax(char *text, lg_syntax *syntax);

// Each of these takes a modifier, so that the decoder can tell when it has overlooked one.
// What follows "name:" or "name(", or "" for the bare name, or NULL.
const char *lg_take_modifier(lg_syntax *syntax, const char *name);
int64_t lg_take_number(lg_syntax *syntax, const char *name, int64_t absent);
// A list such as op_sel:[0,1,0], with the first item in bit 0.
unsigned lg_take_bits(lg_syntax *syntax, const char *name, unsigned absent);

// If the text starts with the prefix, steps over it.
bool lg_skip_prefix(const char **text, const char *prefix);
// Removes the first occurrence of `part`, and returns whether there was one.
bool lg_cut(char *text, const char *part);

#endif
