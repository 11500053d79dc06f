// What each operation is called, what it takes and what it gives, and the calls that make nodes by those rules.
#include "compiler/graph/graph.h"

#include <string.h>

const char *const lg_type_names[] = {"void", "bool", "int", "long", "float", "global", "shared", NULL};

enum {
  BOOL = 1 << LG_BOOL,
  INT = 1 << LG_INT,
  FLOAT = 1 << LG_FLOAT,
  WHOLE = INT | 1 << LG_LONG,
  NUMBER = WHOLE | FLOAT,
  POINTER = 1 << LG_GLOBAL | 1 << LG_SHARED,
};

// Without a result type, the result has the operands' type. Without an arity, lg_apply does not make the operation.
static const struct {
  const char *name;
  int arity, accepts;
  lg_type result;
} ops[LG_OPCODE_COUNT] = {
    [LG_CONSTANT] = {.name = "constant"},
    [LG_ADD] = {"+", 2, NUMBER, LG_VOID},
    [LG_SUB] = {"-", 2, NUMBER, LG_VOID},
    [LG_MUL] = {"*", 2, NUMBER, LG_VOID},
    [LG_DIV] = {"/", 2, NUMBER, LG_VOID},
    [LG_MOD] = {"%", 2, WHOLE, LG_VOID},
    [LG_AND] = {"&", 2, WHOLE | BOOL, LG_VOID},
    [LG_OR] = {"|", 2, WHOLE | BOOL, LG_VOID},
    [LG_XOR] = {"~", 2, WHOLE | BOOL, LG_VOID},
    [LG_SHL] = {"<<", 2, WHOLE, LG_VOID},
    [LG_SHR] = {">>", 2, WHOLE, LG_VOID},
    [LG_MIN] = {"min", 2, NUMBER, LG_VOID},
    [LG_MAX] = {"max", 2, NUMBER, LG_VOID},
    [LG_EQ] = {"eq", 2, NUMBER, LG_BOOL},
    [LG_NE] = {"ne", 2, NUMBER, LG_BOOL},
    [LG_LT] = {"lt", 2, NUMBER, LG_BOOL},
    [LG_LE] = {"le", 2, NUMBER, LG_BOOL},
    [LG_BELOW] = {"below", 2, WHOLE, LG_BOOL},
    [LG_SELECT] = {"select", 3, NUMBER | BOOL | POINTER, LG_VOID},
    [LG_FMA] = {"fma", 3, FLOAT, LG_VOID},
    [LG_NEG] = {"negation", 1, NUMBER, LG_VOID},
    [LG_ABS] = {"abs", 1, INT | FLOAT, LG_VOID},
    [LG_FUNNEL] = {"funnel", 3, INT, LG_VOID},
    [LG_NEGATE_IF] = {"negate_if", 2, INT, LG_VOID},
    [LG_POPCOUNT] = {"popcount", 1, INT, LG_VOID},
    [LG_LEADING_ZEROS] = {"leading_zeros", 1, INT, LG_VOID},
    [LG_FIELD] = {.name = "field"},
    [LG_EXTEND] = {.name = "extend"},
    [LG_TO_INT] = {"int", 1, NUMBER | BOOL | POINTER, LG_INT},
    [LG_TO_LONG] = {"long", 1, WHOLE | POINTER, LG_LONG},
    [LG_TO_FLOAT] = {"float", 1, INT | FLOAT, LG_FLOAT},
    [LG_AS_INT] = {"as_int", 1, INT | FLOAT, LG_INT},
    [LG_AS_FLOAT] = {"as_f32", 1, INT | FLOAT, LG_FLOAT},
    [LG_FROM_F16] = {"as_f16", 1, INT, LG_FLOAT},
    [LG_FROM_BF16] = {"as_bf16", 1, INT, LG_FLOAT},
    [LG_TO_F16] = {"to_f16", 1, FLOAT, LG_INT},
    [LG_OFFSET] = {.name = "offset"},
    [LG_VECTOR] = {.name = "vector"},
    [LG_ELEMENT] = {.name = "element"},
    [LG_READ] = {.name = "read"},
    [LG_LOOKUP] = {.name = "lookup"},
    [LG_DATA] = {.name = "data"},
    [LG_TABLE_LOAD] = {.name = "table_load"},
    [LG_CALL] = {.name = "call"},
    [LG_INPUT] = {.name = "input"},
    [LG_PARAMETER] = {.name = "parameter"},
    [LG_SHARED_MEMORY] = {.name = "shared_memory"},
    [LG_VARIABLE] = {.name = "variable"},
    [LG_GET] = {.name = "get"},
    [LG_SET] = {.name = "set"},
    [LG_LOAD] = {.name = "load"},
    [LG_STORE] = {.name = "store"},
    [LG_ATOMIC_ADD] = {.name = "atomic_add"},
    [LG_EFFECT] = {.name = "effect"},
    [LG_FENCE] = {.name = "fence"},
    [LG_IF] = {.name = "if"},
    [LG_ELSE] = {.name = "else"},
    [LG_LOOP] = {.name = "loop"},
    [LG_WHILE] = {.name = "while"},
    [LG_END] = {.name = "end"},
};

const char *lg_opcode_name(lg_opcode op) {
  return ops[op].name;
}

lg_expr *lg_constant(lg_trace *g, lg_type type, int64_t value) {
  value = type == LG_LONG ? value : type == LG_BOOL ? value & 1 : (int32_t)(uint32_t)value;
  return lg_intern(g, &(lg_expr){.op = LG_CONSTANT, .type = type, .width = 1, .a = value});
}

lg_expr *lg_int(lg_trace *g, int64_t value) {
  return lg_constant(g, LG_INT, value);
}

lg_expr *lg_float(lg_trace *g, float value) {
  int32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return lg_constant(g, LG_FLOAT, bits);
}

float lg_float_value(const lg_expr *constant) {
  int32_t bits = (int32_t)constant->a;
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

lg_expr *lg_input(lg_trace *g, lg_type type, int64_t low, int64_t high) {
  return lg_intern(g, &(lg_expr){.op = LG_INPUT, .type = type, .width = 1, .a = low, .b = high});
}

lg_expr *lg_field(lg_trace *g, lg_expr *value, int position, int bits) {
  return lg_make(
      g, &(lg_expr){.op = LG_FIELD, .type = LG_INT, .width = 1, .count = 1, .args = &value, .a = position, .b = bits});
}

lg_expr *lg_element(lg_trace *g, lg_expr *vector, int index) {
  return lg_make(
      g, &(lg_expr){.op = LG_ELEMENT, .type = vector->type, .width = 1, .count = 1, .args = &vector, .a = index});
}

static void check_defined(lg_trace *g, lg_opcode op, const lg_expr *left, const lg_expr *right) {
  if ((op == LG_SHL || op == LG_SHR) && (right->low < 0 || right->high > 31))
    lg_trace_fail(g, "a shift must be by 0 to 31 bits, and this one can be by %lld",
                  (long long)(right->low < 0 ? right->low : right->high));
  if ((op == LG_DIV || op == LG_MOD) && right->low <= 0)
    lg_trace_fail(g, "an integer's divisor must be positive, and this one can be %lld", (long long)right->low);
  // C rounds such a quotient up and Lua rounds it down. A whole word, of which nothing is known, counts as unsigned.
  bool is_mask = op == LG_MOD && right->op == LG_CONSTANT && __builtin_popcount(right->possible_bits) == 1;
  if ((op == LG_DIV || op == LG_MOD) && !is_mask && left->low < 0 && left->low > INT32_MIN)
    lg_trace_fail(g, "'//' and '%%' do not divide a negative int, and this one can be %lld", (long long)left->low);
}

lg_expr *lg_apply(lg_trace *g, lg_opcode op, int count, lg_expr **args) {
  if (count == 0 || count != ops[op].arity)
    lg_trace_fail(g, "'%s' takes %d values, not %d", ops[op].name, ops[op].arity, count);
  if (op == LG_ADD && (1 << args[0]->type & POINTER) && (1 << args[1]->type & WHOLE))
    return lg_make(g, &(lg_expr){.op = LG_OFFSET, .type = args[0]->type, .width = 1, .count = 2, .args = args});

  int first = op == LG_SELECT;
  if (first && args[0]->type != LG_BOOL)
    lg_trace_fail(g, "the condition of 'select' must be a bool, such as x:lt(y), not %s", lg_type_names[args[0]->type]);
  lg_type type = LG_VOID;
  for (int i = first; i < count; i++)
    type = args[i]->type > type ? args[i]->type : type;
  for (int i = first; i < count; i++) {
    if (args[i]->type == LG_INT && (type == LG_LONG || type == LG_FLOAT))
      args[i] = LG_APPLY(g, type == LG_LONG ? LG_TO_LONG : LG_TO_FLOAT, args[i]);
    if (!(1 << type & ops[op].accepts) || (args[i]->width != 1 && op != LG_SELECT))
      lg_trace_fail(g, "'%s' does not take a value of type %s%s", ops[op].name, lg_type_names[type],
                    args[i]->width != 1 ? " vector" : "");
    if (args[i]->type != type)
      lg_trace_fail(g, "'%s' cannot mix %s and %s", ops[op].name, lg_type_names[args[i]->type], lg_type_names[type]);
  }
  if (g->strict && type == LG_INT && count == 2)
    check_defined(g, op, args[0], args[1]);
  return lg_make(g, &(lg_expr){.op = op,
                               .type = ops[op].result ? ops[op].result : type,
                               .width = args[count - 1]->width,
                               .count = count,
                               .args = args});
}
