// ggml's results for one op's trials, kept in a file so that checks need no ggml.
#ifndef LG_RECORDS_H
#define LG_RECORDS_H

#include "base/text.h"
#include "trial/declared.h"

typedef struct {
  const char *name; // the trial's seed, the place of a further result, and any format
  lg_text bytes;    // as lg_result_record gives them
} lg_record;

typedef struct {
  const lg_signature *op;
  lg_record *items;
  size_t count;
} lg_records;

const char *lg_records_usual_folder(void);

// Reads FOLDER/OP.gguf, which may be absent. The records must be freed whatever the result.
bool lg_records_read(lg_records *records, const char *folder, const lg_signature *op, lg_problem *problem);
void lg_records_free(lg_records *records);

lg_text *lg_records_find(const lg_records *records, const lg_declared *declared,
                         lg_operand result); // NULL if there is none
lg_text *lg_records_start(lg_records *records, const lg_declared *declared,
                          lg_operand result); // empty, in place of any other

// Leaves out those of trials that the op no longer has.
bool lg_records_write(lg_records *records, const char *folder, lg_problem *problem);

#endif
