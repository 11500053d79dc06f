// A small header in the manner of ggml-common.h: it declares nothing unless it is asked to.
#ifdef GGML_COMMON_DECL_C
#include <stdint.h>

typedef uint16_t ggml_half;
typedef uint32_t ggml_half2;

#define QK_SMALL 32
#define NIBBLES(weights) ((weights) / 2)

typedef struct {
  union {
    struct {
      ggml_half d;
      ggml_half m;
    };
    ggml_half2 dm;
  };
  uint8_t qs[NIBBLES(QK_SMALL)];
} block_q4_1;
_Static_assert(sizeof(block_q4_1) == 20, "the size of q4_1");

typedef struct {
  ggml_half d;
  uint8_t qs[NIBBLES(QK_SMALL)];
} block_iq4_nl;

// Padding, a bit-field, a type that templates lack, and two dimensions.
struct block_Odd {
  int8_t tag;
  float scale;
  unsigned mode : 3;
  uint64_t wide;
  int16_t rows[2][QK_SMALL / 8];
};

#if 0
typedef struct { int unused; } block_disabled;
#endif
// typedef struct { int unused; } block_commented;
#endif

#ifdef GGML_COMMON_IMPL_C
#include "tables.h"
#endif
