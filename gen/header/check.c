// Compares templates' layouts and codebooks with a header's.
#include "header/header.h"
#include "header/model.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// A type's name ends in its bits.
static lg_header_field template_field(const json_t *layout, size_t index) {
  const json_t *entry = json_array_get(layout, index);
  lg_header_field field = {.name = lg_json_text(entry, "name"),
                           .type = lg_json_text(entry, "type"),
                           .offset = lg_json_integer(entry, "offset"),
                           .count = lg_json_integer(entry, "count")};
  field.size = field.count * strtol(strpbrk(field.type, "0123456789"), NULL, 10) / 8;
  return field;
}

static const char *described(const lg_header_field *field) {
  return lg_string("%s at byte %lld", field->type ? lg_header_shape(field->type, field->count) : field->c_type,
                   field->offset);
}

static bool overlap(const lg_header_field *a, const lg_header_field *b) {
  return a->offset < b->offset + b->size && b->offset < a->offset + a->size;
}

// C has no 16-bit float, so a header may hold one in a plain uint16_t.
static bool same_field(const lg_header_field *ours, const lg_header_field *theirs) {
  return ours->offset == theirs->offset && ours->size == theirs->size &&
         (!theirs->type || strcmp(ours->type, theirs->type) == 0 ||
          (strcmp(theirs->type, "u16") == 0 && lg_ends_with(ours->type, "f16")));
}

// Returns NULL if the field is right. One that the header does not name may stand for padding or bit-fields.
static const char *field_difference(const lg_header_field *ours, const lg_header_block *block) {
  const lg_header_field *in_its_place = NULL;
  for (const lg_header_field *theirs = block->fields; theirs; theirs = theirs->next) {
    if (strcmp(ours->name, theirs->name) == 0)
      return same_field(ours, theirs) ? NULL
                                      : lg_string("field '%s' is %s in the template, but %s in %s", ours->name,
                                                  described(ours), described(theirs), block->name);
    if (!in_its_place && overlap(ours, theirs))
      in_its_place = theirs;
  }
  if (!in_its_place && ours->offset + ours->size <= block->size)
    return NULL;
  return lg_string("field '%s' (%s) is not in %s", ours->name, described(ours), block->name);
}

// A field that the template does not name is covered if it names another member of the same union.
static bool is_covered(const lg_header_field *theirs, const lg_header_block *block, const json_t *layout) {
  for (const lg_header_field *member = block->fields; member; member = member->next)
    for (size_t i = 0; overlap(member, theirs) && i < json_array_size(layout); i++)
      if (strcmp(template_field(layout, i).name, member->name) == 0)
        return true;
  return false;
}

static void compare_layout(const lg_format_info *format, const lg_header_block *block, lg_names *differences) {
  const json_t *layout = json_object_get(format->description, "layout");
  for (size_t i = 0; i < json_array_size(layout); i++) {
    lg_header_field ours = template_field(layout, i);
    const char *difference = field_difference(&ours, block);
    if (difference)
      lg_names_add(differences, lg_string("%s: %s", format->facts.name, difference));
  }
  for (const lg_header_field *theirs = block->fields; theirs; theirs = theirs->next)
    if (!theirs->alternative && !is_covered(theirs, block, layout))
      lg_names_add(differences, lg_string("%s: field '%s' of %s (%s) is not in the template", format->facts.name,
                                          theirs->name, block->name, described(theirs)));
  uint32_t bytes = format->facts.block_bytes * lg_format_rows(&format->facts);
  if (bytes != block->size)
    lg_names_add(differences, lg_string("%s: a block has %d bytes in the template, but %s has %lld", format->facts.name,
                                        bytes, block->name, block->size));
}

// Value `index` of a table whose every element packs `packed` bytes. A byte has no sign, so it takes that of `ours`.
static double table_value(const lg_header_array *table, size_t packed, size_t index, double ours) {
  const json_t *element = json_array_get(table->values, index / packed);
  if (packed == 1)
    return json_number_value(element);
  uint8_t byte = (uint8_t)((uint64_t)json_integer_value(element) >> (8 * (index % packed)));
  return ours < 0 ? (int8_t)byte : byte;
}

static const char *codebook_difference(const json_t *codebook, const lg_header_array *table) {
  const json_t *values = json_object_get(codebook, "values");
  size_t count = json_array_size(values), width = (size_t)lg_json_integer(codebook, "width");
  if (!table->values)
    return lg_string("cannot read the table %s: %s", table->name, table->reason);
  bool is_packed = (size_t)table->element_bytes == width && (size_t)table->count != count &&
                   json_is_integer(json_array_get(table->values, 0));
  size_t packed = is_packed ? width : 1;
  if ((size_t)table->count * packed != count)
    return lg_string("its codebook has %zu entries in the template, but %s has %zu", count / width, table->name,
                     (size_t)table->count * packed / width);
  const char *first = NULL;
  size_t wrong = 0;
  for (size_t i = 0; i < count; i++) {
    double ours = json_number_value(json_array_get(values, i)), theirs = table_value(table, packed, i, ours);
    if ((float)ours != (float)theirs && wrong++ == 0)
      first = lg_string("codebook entry %zu%s is %.9g in the template, but %.9g in %s", i / width,
                        width > 1 ? lg_string(", element %zu,", i % width) : "", ours, theirs, table->name);
  }
  return wrong > 1 ? lg_string("%s (%zu values differ)", first, wrong) : first;
}

static void compare_codebooks(const lg_format_info *format, const lg_header *header, bool has_block,
                              lg_header_report *report) {
  const json_t *codebooks = json_object_get(format->description, "codebooks");
  for (size_t i = 0; i < json_array_size(codebooks); i++) {
    const json_t *codebook = json_array_get(codebooks, i);
    const char *name = lg_json_text(codebook, "table");
    const lg_header_array *table = name[0] ? lg_header_find_table(header, name) : NULL;
    const char *difference = table ? codebook_difference(codebook, table) : NULL;
    if (difference)
      lg_names_add(&report->differences, lg_string("%s: %s", format->facts.name, difference));
    else if (name[0] && !table && has_block)
      lg_names_add(&report->remarks, lg_string("%s: its codebook was not compared: the header has no table %s",
                                               format->facts.name, name));
  }
}

void lg_header_compare(const lg_header *header, const lg_format_info *const *formats, size_t count,
                       lg_header_report *report) {
  lg_names matched = {0};
  for (size_t i = 0; i < count; i++) {
    const lg_header_block *block = lg_header_find_block(header, lg_json_text(formats[i]->description, "block_type"));
    size_t before = report->differences.count;
    if (block) {
      lg_names_add(&matched, block->name);
      compare_layout(formats[i], block, &report->differences);
    }
    compare_codebooks(formats[i], header, block != NULL, report);
    if (report->differences.count == before)
      lg_names_add(block ? &report->agreeing : &report->template_only, formats[i]->facts.name);
  }
  for (const lg_header_block *block = header->blocks; block; block = block->next)
    if (lg_names_find(&matched, block->name) < 0)
      lg_names_add(&report->header_only, block->name);
}

bool lg_header_verdict(const lg_header *header, const lg_header_report *report) {
  if (report->differences.count == 0)
    return lg_header_assertions_hold(header);
  for (size_t i = 0; i < report->differences.count; i++)
    lg_notice("%s", report->differences.items[i]);
  return lg_failure("the templates differ from %s", header->path);
}

bool lg_header_check(const char *path, const lg_format_info *const *formats, size_t count) {
  const lg_header *header = lg_header_read(path);
  if (!header)
    return false;
  lg_header_report report = {0};
  lg_header_compare(header, formats, count, &report);
  return lg_header_verdict(header, &report);
}
