#include "job/common.h"

#include <llvm-c/blake3.h>
#include <stdio.h>

lg_digest lg_digest_of(const void *bytes, size_t size) {
  llvm_blake3_hasher hasher;
  uint8_t hash[LLVM_BLAKE3_OUT_LEN];
  llvm_blake3_hasher_init(&hasher);
  llvm_blake3_hasher_update(&hasher, bytes, size);
  llvm_blake3_hasher_finalize(&hasher, hash, sizeof hash);
  lg_digest digest;
  for (size_t i = 0; i < sizeof hash; i++)
    snprintf(digest.hex + 2 * i, 3, "%02x", hash[i]);
  return digest;
}
