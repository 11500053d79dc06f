// What libclang found in a header. All of it lasts until the program ends.
#ifndef LG_HEADER_MODEL_H
#define LG_HEADER_MODEL_H

#include "job/job.h"

#define LG_BLOCK_PREFIX "block_"

typedef struct lg_header_field {
  const char *name;
  const char *type; // as templates spell it; NULL if they have no such type, and `count` is then in bytes
  const char *c_type;
  long long offset, count, size;
  bool alternative; // a union's member other than its first
  struct lg_header_field *next;
} lg_header_field;

typedef struct lg_header_block {
  const char *name;
  const char *weights_macro; // the QK macro that sizes its arrays, or NULL
  long long size;
  lg_header_field *fields; // those of anonymous structs and unions too; no bit-fields
  struct lg_header_block *next;
} lg_header_block;

typedef struct lg_header_array {
  const char *name, *c_type;
  long long count;
  int element_bytes;
  json_t *values;     // NULL if they cannot be read,
  const char *reason; // for this reason
  struct lg_header_array *next;
} lg_header_array;

typedef struct lg_header {
  const char *path;
  lg_header_block *blocks;
  lg_header_array *tables;
  json_t *definitions; // enumerators, and macros of one token: name -> text
  lg_names files;
  lg_names failed_assertions; // the only errors that still leave every layout known
  struct lg_header *next;
} lg_header;

// Any C header. NULL if it does not compile.
const lg_header *lg_header_parse(const char *path);
// The same, but one with neither blocks nor tables is refused.
const lg_header *lg_header_read(const char *path);
bool lg_header_assertions_hold(const lg_header *header);

const char *lg_header_expand(const lg_header *header, const char *name);                // follows `definitions`
const lg_header_block *lg_header_find_block(const lg_header *header, const char *name); // ignores case
const lg_header_array *lg_header_find_table(const lg_header *header, const char *name); // fails with a hint

// Each line of a comparison with templates.
typedef struct lg_header_report {
  lg_names agreeing, template_only, header_only;
  lg_names remarks, differences;
} lg_header_report;

void lg_header_compare(const lg_header *header, const lg_format_info *const *formats, size_t count,
                       lg_header_report *report);
// Prints the differences, and fails if there are any.
bool lg_header_verdict(const lg_header *header, const lg_header_report *report);

// The text of a new template. `table` names its codebook; NULL picks one by the block's name.
bool lg_header_scaffold(const lg_header *header, const char *format, const char *table, lg_text *text);

// "u8[32]", or "f16" for a single one.
const char *lg_header_shape(const char *type, long long count);

#endif
