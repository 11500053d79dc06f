// The operators of `let`. They are inline because every launch runs some hundreds of them.
#ifndef LG_RT_ARITHMETIC_H
#define LG_RT_ARITHMETIC_H

#include "statement.h"

static inline int64_t lg_rt_term_value(const int64_t *slots, lg_rt_term term) {
  return slots[term.slot] + term.literal;
}

// Division rounds down, and a remainder has the divisor's sign, as in the Lua that wrote the plan.
static inline bool lg_rt_divide(lg_rt_opcode opcode, int64_t a, int64_t b, int64_t *result) {
  if (b == 0 || (b == -1 && a == INT64_MIN)) {
    *result = 0;
    return b == 0 || opcode == LG_RT_MOD;
  }
  int64_t quotient = a / b, remainder = a % b;
  if (remainder && (remainder ^ b) < 0) {
    quotient--;
    remainder += b;
  }
  *result = opcode == LG_RT_MOD ? remainder : quotient + (opcode == LG_RT_CEILDIV && remainder);
  return true;
}

// False on overflow.
static inline bool lg_rt_compute(lg_rt_opcode opcode, int64_t a, int64_t b, int64_t c, int64_t *result) {
  switch (opcode) {
  case LG_RT_ADD:
    return !__builtin_add_overflow(a, b, result);
  case LG_RT_SUB:
    return !__builtin_sub_overflow(a, b, result);
  case LG_RT_MUL:
    return !__builtin_mul_overflow(a, b, result);
  case LG_RT_SHL:
    return b >= 0 && b < 63 && !__builtin_mul_overflow(a, INT64_C(1) << b, result);
  case LG_RT_SHR:
    *result = a >> (b >= 0 && b < 63 ? b : 63);
    return b >= 0;
  case LG_RT_MIN:
    *result = a < b ? a : b;
    return true;
  case LG_RT_MAX:
    *result = a > b ? a : b;
    return true;
  case LG_RT_AND:
    *result = a & b;
    return true;
  case LG_RT_OR:
    *result = a | b;
    return true;
  case LG_RT_EQ:
    *result = a == b;
    return true;
  case LG_RT_UNEQUAL:
    *result = a != b;
    return true;
  case LG_RT_LT:
    *result = a < b;
    return true;
  case LG_RT_LE:
    *result = a <= b;
    return true;
  case LG_RT_SELECT:
    *result = a ? b : c;
    return true;
  default:
    return lg_rt_divide(opcode, a, b, result);
  }
}

#endif
