// Fuzzes the words of a trial: those that are accepted are shaped, drawn and spread over a buffer of just their size.
#include "trial/declared.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_BYTES = 1 << 16 };

static const char declaration[] = "lanegen-signatures 1\ntype f32 0 1 4 4\ntype f16 1 1 2 2\ntype i64 27 1 8 8\n"
                                  "op any 0 none 0\noperand src0 x f32 f16 format may_be_dst\n"
                                  "operand src1 ids i64 optional\noperand dst dst f32 f16 format\n"
                                  "param eps f32 0\nparam n i32 1\nend\n";

static void spread_and_take(const lg_input *input) {
  uint8_t *image = lg_must_allocate(lg_input_span(input), 1);
  lg_input_spread(input, input->bytes, input->period, image);
  uint8_t *packed = lg_input_take(input, image);
  if (memcmp(packed, input->bytes, (size_t)input->period * lg_input_row_bytes(input)) != 0)
    abort();
  free(packed);
  free(image);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const lg_format_facts formats[] = {{"blocks", 2, 32, 18, 0, 0, false}, {"headed", 16, 8, 6, 4, 0, false}};
  static lg_signatures *ops;
  if (!ops && lg_signatures_parse("fuzz", declaration, strlen(declaration), &ops) != LG_OK)
    abort();
  char *text = strndup((const char *)data, size);
  lg_declared declared;
  lg_trial trial = {0};
  lg_problem problem;
  bool ok = lg_declared_parse(&declared, ops->items, text, (lg_shape){3, 32, 2}, &problem);
  declared.format = formats;
  ok = ok && lg_declared_shape(&declared, ops, (lg_format_list){formats, 2}, &trial, &problem);
  for (lg_operand i = LG_SRC0; ok && i <= LG_SRC1; i++)
    ok = !trial.src[i].layout ||
         (lg_input_span(&trial.src[i]) < MOST_BYTES && lg_input_rows(&trial.src[i]) < MOST_BYTES);
  ok = ok && lg_declared_fill(NULL, &declared, &trial, &problem);
  for (lg_operand i = LG_SRC0; ok && i <= LG_SRC1; i++)
    if (trial.src[i].layout)
      spread_and_take(&trial.src[i]);
  lg_trial_free(NULL, &trial);
  free(text);
  return 0;
}
