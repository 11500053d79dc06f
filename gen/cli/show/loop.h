// A kernel's main loop, read from LLVM's annotated assembly or PTX.
#ifndef LG_LOOP_H
#define LG_LOOP_H

#include "job/common.h"

typedef enum {
  LG_UNIT_VECTOR,
  LG_UNIT_MATRIX,
  LG_UNIT_SHARED,
  LG_UNIT_GLOBAL,
  LG_UNIT_SCALAR,
  LG_UNIT_CONTROL,
  LG_UNIT_COUNT
} lg_unit;

typedef struct lg_mnemonic_count {
  const char *mnemonic;
  int count;
} lg_mnemonic_count;

// One pass, by one lane. Both arms of a branch count; loops inside it do not.
typedef struct lg_loop {
  int header, depth; // depth 0: the code outside all loops
  int inner_loops;
  int instructions[LG_UNIT_COUNT];
  double dot_products, float_products;   // multiply-adds in vector instructions
  double matrix_products, int8_products; // those on the matrix unit, and the part of them with 8-bit operands
  int global_bytes;
  lg_mnemonic_count *mnemonics; // the most frequent first
  size_t mnemonic_count;
} lg_loop;

// The loop with the most arithmetic, or the kernel's body if no loop comes near that. False if there is no such kernel.
bool lg_main_loop(const char *assembly, const char *kernel, int wave_size, lg_loop *loop);

#endif
