// Starts a format's template from its block in a header.
#include "header/model.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const char *upper_case(const char *text) {
  char *copy = lg_string("%s", text);
  for (char *letter = copy; *letter; letter++)
    *letter = (char)toupper((unsigned char)*letter);
  return copy;
}

// What a table's name and its format's have in common: iq2xxs_grid, kvalues_iq2xxs and iq2_XXS give iq2xxs.
static const char *stem_of(const char *name) {
  static const char *const fillers[] = {"_", "grid", "kvalues", "values"};
  char *stem = lg_string("%s", lg_lower_case(name));
  for (size_t i = 0; i < LG_COUNT_OF(fillers); i++)
    for (char *at = NULL; (at = strstr(stem, fillers[i]));)
      memmove(at, at + strlen(fillers[i]), strlen(at) - strlen(fillers[i]) + 1);
  return stem;
}

// The table with the longest stem that is part of the format's name, as iq4k_values is for iq4_ks.
static const lg_header_array *likely_table(const lg_header *header, const char *format) {
  const char *wanted = stem_of(format);
  const lg_header_array *best = NULL;
  size_t longest = 2;
  for (const lg_header_array *table = header->tables; table; table = table->next) {
    const char *stem = stem_of(table->name);
    if (strlen(stem) > longest && strstr(wanted, stem)) {
      best = table;
      longest = strlen(stem);
    }
  }
  return best;
}

// -1 unless the header gives the name a plain number.
static long constant(const lg_header *header, const char *name) {
  const char *text = header && name ? lg_header_expand(header, name) : "";
  return isdigit((unsigned char)text[0]) ? strtol(text, NULL, 0) : -1;
}

// Type ids are in ggml.h, which ggml keeps in ../include from ggml-common.h.
static long ggml_type(const lg_header *header, const char *format) {
  static const char *const places[] = {"ggml.h", "../include/ggml.h"};
  const char *enumerator = lg_string("GGML_TYPE_%s", upper_case(format));
  long type = constant(header, enumerator);
  for (size_t i = 0; type < 0 && i < LG_COUNT_OF(places); i++)
    type = constant(lg_header_parse(lg_string("%s/%s", lg_path_folder(header->path), places[i])), enumerator);
  return type;
}

static void write_number(lg_text *text, const char *key, long value, const char *meaning) {
  if (value < 0)
    lg_text_printf(text, "  %s = nil, -- TODO: %s\n", key, meaning);
  else
    lg_text_printf(text, "  %s = %ld,\n", key, value);
}

static void write_field(lg_text *text, const char *name, const char *type, long long count, const char *comment) {
  lg_text_printf(text, "    { \"%s\", %s%s },%s\n", name, type, count == 1 ? "" : lg_string(", %lld", count),
                 comment ? lg_string(" -- %s", comment) : "");
}

static void write_gap(lg_text *text, long long from, long long to) {
  if (from < to)
    write_field(text, lg_string("bytes_%lld", from), "u8", to - from, "padding or bit-fields");
}

static void write_layout(lg_text *text, const lg_header_block *block) {
  long long end = 0;
  lg_text_printf(text, "  layout = {\n");
  for (const lg_header_field *field = block->fields; field; field = field->next) {
    if (field->alternative)
      continue;
    write_gap(text, end, field->offset);
    write_field(text, field->name, field->type ? field->type : "u8", field->count,
                field->type ? NULL : "the bytes of a type that templates lack");
    end = field->offset + field->size;
  }
  write_gap(text, end, block->size);
  lg_text_printf(text, "  },\n");
}

static const lg_header_block *block_of(const lg_header *header, const char *format) {
  const lg_header_block *block = lg_header_find_block(header, lg_string(LG_BLOCK_PREFIX "%s", format));
  if (block || (block = lg_header_find_block(header, format)))
    return block;
  lg_names names = {0};
  for (block = header->blocks; block; block = block->next)
    lg_names_add(&names, block->name + strlen(LG_BLOCK_PREFIX));
  lg_failure("%s has no " LG_BLOCK_PREFIX "%s; %s", header->path, format,
             names.count ? lg_names_hint(&names, format) : "it has no blocks");
  return NULL;
}

// The number that ends a name, if `mark` comes before it; else 1.
static long count_after(const char *format, const char *mark) {
  size_t end = strlen(format);
  while (end > 0 && isdigit((unsigned char)format[end - 1]))
    end--;
  long count = lg_ends_with(lg_string("%.*s", (int)end, format), mark) ? strtol(format + end, NULL, 10) : 1;
  return count > 1 ? count : 1;
}

// Blocks that interleave N rows are NAME_rN in ik_llama.cpp, and NAMExN in ggml. NAME_xN joins N blocks of one row.
static long interleaved_rows(const char *format) {
  return count_after(format, "_x") > 1 ? 1 : count_after(format, "_r") * count_after(format, "x");
}

bool lg_header_scaffold(const lg_header *header, const char *format, const char *table_name, lg_text *text) {
  const lg_header_block *block = block_of(header, format);
  if (!block)
    return false;
  format = lg_lower_case(block->name + strlen(LG_BLOCK_PREFIX));
  const lg_header_array *table = table_name ? lg_header_find_table(header, table_name) : likely_table(header, format);
  if (table_name && !table)
    return false;
  long weights = constant(header, block->weights_macro), rows = interleaved_rows(format);
  weights *= count_after(format, "_x");

  lg_text_printf(text, "-- %s, from %s", upper_case(format), block->name);
  if (weights > 0)
    lg_text_printf(text, ": %.5g bits a weight", 8.0 * (double)block->size / (double)(rows * weights));
  lg_text_printf(text, ".\n");
  if (table) {
    bool is_packed = json_is_integer(json_array_get(table->values, 0));
    lg_text_printf(text, "local codebook = lg.codebook { header = \"%s\", width = %d }%s\n", table->name,
                   is_packed ? table->element_bytes : 1, table_name ? "" : " -- chosen by its name");
  }
  lg_text_printf(text, "\nreturn lg.format {\n  name = \"%s\",\n", format);
  write_number(text, "ggml_type", ggml_type(header, format), "its number in ggml.h's enum ggml_type");
  write_number(text, "weights", weights, "the weights in a block");
  if (rows > 1)
    lg_text_printf(text, "  rows = %ld, -- by its name: a block holds `weights` of each, and `r` says which\n", rows);
  lg_text_printf(text, "  bytes = %lld,\n", block->size);
  lg_text_printf(text, "  header = {}, -- any fields that come before a row's blocks, which no C type shows\n");
  write_layout(text, block);
  write_number(text, "lanes", weights < 0 ? -1 : weights % 32 ? 1 : weights / 32, "the lanes that share a block");
  lg_text_printf(text,
                 "  lane = function(block, i, row%s)\n"
                 "    -- TODO: decode lane i's share of the block%s. Weight `at + j` is\n"
                 "    -- scale * codes[j + 1] + bias, and the bias may be left out:\n"
                 "    --   return lg.group { at = 32 * i, codes = ..., scale = ... }\n"
                 "    error(\"the lane function of %s is not written yet\")\n"
                 "  end,\n"
                 "}\n",
                 rows > 1 ? ", r" : "", table ? ", with `codebook`" : "", format);
  return true;
}
