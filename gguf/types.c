#include "gguf/gguf.h"

#include "lanegen.h"

enum { I16 = 25, I64 = 27, F64 = 28 };

const lg_format_facts *lg_gguf_plain_type(int32_t type) {
  static const lg_format_facts types[] = {
      {"f32", LG_TYPE_F32, 1, 4, 0, 0, false},   {"f16", LG_TYPE_F16, 1, 2, 0, 0, false},
      {"bf16", LG_TYPE_BF16, 1, 2, 0, 0, false}, {"q8_1", LG_TYPE_Q8_1, 32, 36, 0, 0, false},
      {"i8", LG_GGUF_I8, 1, 1, 0, 0, false},     {"i16", I16, 1, 2, 0, 0, false},
      {"i32", LG_TYPE_I32, 1, 4, 0, 0, false},   {"i64", I64, 1, 8, 0, 0, false},
      {"f64", F64, 1, 8, 0, 0, false},
  };
  return lg_format_by_type((lg_format_list){types, sizeof types / sizeof *types}, type);
}

bool lg_gguf_is_integer_type(int32_t type) {
  return type >= LG_GGUF_I8 && type <= I64;
}
