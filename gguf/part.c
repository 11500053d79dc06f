#include "gguf/part.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
  MAX_TENSORS = 1 << 20,
  MAX_KEYS = 1 << 16,
  MAX_NAME_BYTES = 1024,
  MAX_KEPT_TEXT_BYTES = 1024, // longer values, such as chat templates, are of no use here
  MAX_ARRAY_DEPTH = 8,
  MAX_ARRAY_ITEMS = 1 << 26, // of strings and arrays in the whole header: each must be walked
};

typedef enum { U8, I8, U16, I16, U32, I32, F32, BOOL, STRING, ARRAY, U64, I64, F64, VALUE_TYPE_COUNT } value_type;
static const uint8_t value_bytes[VALUE_TYPE_COUNT] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};

// Every byte of the header passes through `take` or `skip`, which never pass the end.
typedef struct {
  FILE *file;
  uint64_t at, size;
  uint64_t items_walked;
  char place[MAX_NAME_BYTES + 64];
  lg_problem *problem;
} cursor;

static bool refuse(const cursor *in, const char *cause) {
  return lg_problem_set(in->problem, "byte %" PRIu64 ", in %s: %s", in->at, in->place, cause);
}

static bool has(const cursor *in, uint64_t bytes) {
  if (bytes <= in->size - in->at)
    return true;
  return lg_problem_set(in->problem,
                        "the file is incomplete: it ends at byte %" PRIu64 ", inside %s, which needs %" PRIu64
                        " more bytes at byte %" PRIu64,
                        in->size, in->place, bytes, in->at);
}

static bool take(cursor *in, void *into, uint64_t bytes) {
  if (!has(in, bytes))
    return false;
  if (fread(into, 1, bytes, in->file) != bytes)
    return refuse(in, ferror(in->file) ? strerror(errno) : "the file shrank while it was read");
  in->at += bytes;
  return true;
}

static bool skip(cursor *in, uint64_t bytes) {
  char unused[256]; // a seek for each word of a vocabulary would be a system call for each
  if (bytes <= sizeof unused)
    return take(in, unused, bytes);
  if (!has(in, bytes))
    return false;
  in->at += bytes;
  return fseeko(in->file, (off_t)in->at, SEEK_SET) == 0 || refuse(in, strerror(errno));
}

// Control characters become '?', as names are printed.
static bool take_text(cursor *in, uint64_t length, char **text) {
  *text = lg_must_allocate(length + 1, 1);
  if (!take(in, *text, length))
    return false;
  for (uint64_t i = 0; i < length; i++)
    if ((unsigned char)(*text)[i] < ' ')
      (*text)[i] = '?';
  return true;
}

static bool take_name(cursor *in, char **name) {
  uint64_t length;
  if (!take(in, &length, sizeof length))
    return false;
  if (length > MAX_NAME_BYTES)
    return refuse(in, "the name is longer than the limit of 1024 bytes");
  return take_text(in, length, name);
}

static bool take_type(cursor *in, uint32_t *type) {
  return take(in, type, sizeof *type) && (*type < VALUE_TYPE_COUNT || refuse(in, "the value's type is unknown"));
}

static bool skip_array(cursor *in, int depth) { // NOLINT(misc-no-recursion): MAX_ARRAY_DEPTH bounds it
  uint32_t type;
  uint64_t count;
  if (depth > MAX_ARRAY_DEPTH)
    return refuse(in, "arrays nest deeper than the limit of 8");
  if (!take_type(in, &type) || !take(in, &count, sizeof count))
    return false;
  uint64_t least_bytes;
  if (__builtin_mul_overflow(count, value_bytes[type] ? value_bytes[type] : sizeof count, &least_bytes))
    return refuse(in, "the array's length is impossibly large");
  if (value_bytes[type])
    return skip(in, least_bytes);
  if (!has(in, least_bytes))
    return false;
  in->items_walked += count;
  if (in->items_walked > MAX_ARRAY_ITEMS)
    return refuse(in, "the header's arrays hold more than the limit of 67108864 strings");
  for (uint64_t i = 0; i < count; i++) {
    uint64_t length;
    if (!(type == ARRAY ? skip_array(in, depth + 1) : take(in, &length, sizeof length) && skip(in, length)))
      return false;
  }
  return true;
}

static bool take_number(cursor *in, value_type type, double *number) {
  union {
    uint64_t u64;
    int8_t i8;
    int16_t i16;
    int32_t i32;
    int64_t i64;
    float f32;
    double f64;
  } value = {0};
  if (!take(in, &value, value_bytes[type]))
    return false;
  *number = type == I8    ? value.i8
            : type == I16 ? value.i16
            : type == I32 ? value.i32
            : type == I64 ? (double)value.i64
            : type == F32 ? value.f32
            : type == F64 ? value.f64
                          : (double)value.u64;
  return true;
}

// Leaves the key NULL for a value that is not kept.
static bool take_entry(cursor *in, lg_gguf_entry *entry) {
  uint32_t type;
  uint64_t length = 0;
  if (!take_name(in, &entry->key))
    return false;
  snprintf(in->place, sizeof in->place, "the metadata key '%s'", entry->key);
  if (!take_type(in, &type))
    return false;
  if (type != U32 && strcmp(entry->key, "general.alignment") == 0)
    return refuse(in, "the value must be a uint32");
  if (value_bytes[type])
    return take_number(in, type, &entry->number);
  if (type == STRING && !take(in, &length, sizeof length))
    return false;
  if (type == STRING && length <= MAX_KEPT_TEXT_BYTES)
    return take_text(in, length, &entry->text);
  free(entry->key);
  entry->key = NULL;
  return type == STRING ? skip(in, length) : skip_array(in, 1);
}

// Forks of ggml give the same type ids to other formats, so a size that is wrong may be ours.
static bool blame_format(const lg_gguf_tensor *tensor, lg_problem *problem) {
  const lg_format_facts *format = tensor->format;
  if (!format || format->block_weights == 1)
    return false;
  return lg_problem_set(problem,
                        "%s\n  Its type, %" PRId32 ", was taken for %s, with %" PRIu32 " weights in %" PRIu32
                        " bytes. If a fork of ggml means another format by it, name that one's template with --format",
                        problem->text, tensor->type, format->name, format->block_weights, format->block_bytes);
}

static bool size_tensor(const cursor *in, lg_gguf_tensor *tensor, lg_format_list formats) {
  int64_t elements = 1;
  for (int d = 0; d < 4; d++)
    if (tensor->ne[d] < 0 || __builtin_mul_overflow(elements, tensor->ne[d] ? tensor->ne[d] : 1, &elements) ||
        elements > INT64_C(1) << 48)
      return refuse(in, "the shape has more than the limit of 2^48 elements");
  tensor->format = lg_format_by_type(formats, tensor->type);
  const lg_format_facts *layout = tensor->format ? tensor->format : lg_gguf_plain_type(tensor->type);
  if (!layout)
    return true;
  if (tensor->ne[0] % layout->block_weights != 0)
    return lg_problem_set(in->problem, "%s has rows of %" PRId64 " elements, but a %s block holds %" PRIu32, in->place,
                          tensor->ne[0], layout->name, layout->block_weights) ||
           blame_format(tensor, in->problem);
  uint64_t rows = (uint64_t)(tensor->ne[1] * tensor->ne[2] * tensor->ne[3]);
  tensor->sized = true;
  return !__builtin_mul_overflow(lg_format_row_bytes(layout, (uint64_t)tensor->ne[0]), rows, &tensor->bytes) ||
         refuse(in, "the size does not fit 64 bits");
}

static bool take_tensor(cursor *in, lg_gguf_tensor *tensor, lg_format_list formats) {
  uint32_t dimensions;
  if (!take_name(in, &tensor->name))
    return false;
  snprintf(in->place, sizeof in->place, "the tensor '%s'", tensor->name);
  if (!take(in, &dimensions, sizeof dimensions))
    return false;
  if (dimensions > 4)
    return refuse(in, "there are more than 4 dimensions");
  for (int d = 0; d < 4; d++)
    tensor->ne[d] = 1;
  return take(in, tensor->ne, dimensions * sizeof *tensor->ne) && take(in, &tensor->type, sizeof tensor->type) &&
         take(in, &tensor->offset, sizeof tensor->offset) && size_tensor(in, tensor, formats);
}

static bool take_magic(cursor *in) {
  char start[64] = {0};
  size_t length = fread(start, 1, sizeof start - 1, in->file);
  if (length == 0)
    return lg_problem_set(in->problem, "the file is incomplete: it is empty");
  if (fseeko(in->file, 0, SEEK_SET) != 0)
    return refuse(in, strerror(errno));
  if (memcmp(start, "GGUF", length < 4 ? length : 4) == 0)
    return skip(in, 4);
  const char *text = start + strspn(start, " \t\r\n\xef\xbb\xbf");
  const char *guess = "it does not start with the bytes 'GGUF'";
  if (strstr(text, "git-lfs"))
    guess = "it is a Git LFS pointer; fetch the file itself with 'git lfs pull'";
  else if (text[0] == '<')
    guess = "it looks like a web page (HTML); download the file itself";
  return lg_problem_set(in->problem, "byte 0: not a GGUF file: %s", guess);
}

static bool take_version(cursor *in) {
  uint32_t version;
  if (!take(in, &version, sizeof version))
    return false;
  if (version != 0 && (version & 0xffff) == 0)
    return lg_problem_set(in->problem, "byte 4: the byte order is big-endian; only little-endian files are supported");
  return version == 2 || version == 3 ||
         lg_problem_set(in->problem, "byte 4: GGUF version %" PRIu32 " is not supported; 2 and 3 are", version);
}

static int by_offset(const void *left, const void *right) {
  const lg_gguf_tensor *a = left, *b = right;
  if (a->offset != b->offset)
    return a->offset < b->offset ? -1 : 1;
  bool a_empty = a->sized && !a->bytes, b_empty = b->sized && !b->bytes;
  return b_empty - a_empty;
}

static uint64_t padded(uint64_t bytes, uint64_t alignment) {
  return (bytes + alignment - 1) / alignment * alignment;
}

// As in ggml, tensors must follow each other with only padding between: that exposes a wrong type or shape.
static bool check_offsets(const lg_gguf_part *part, uint64_t alignment, lg_problem *problem) {
  for (size_t i = 0; i < part->tensor_count; i++) {
    const lg_gguf_tensor *tensor = &part->tensors[i], *before = i ? tensor - 1 : NULL;
    if (tensor->offset % alignment != 0)
      return lg_problem_set(problem, "the tensor '%s' has offset %" PRIu64 ", which is not aligned to %" PRIu64,
                            tensor->name, tensor->offset, alignment);
    if (before && before->sized && tensor->offset - before->offset != padded(before->bytes, alignment))
      return lg_problem_set(problem,
                            "sizes disagree with offsets: the tensor '%s' takes %" PRIu64 " bytes from offset %" PRIu64
                            ", but the next, '%s', has offset %" PRIu64,
                            before->name, before->bytes, before->offset, tensor->name, tensor->offset) ||
             blame_format(before, problem);
  }
  return true;
}

static bool is_first_of_its_type(const lg_gguf_part *part, const lg_gguf_tensor *tensor) {
  const lg_gguf_tensor *first = part->tensors;
  while (first->type != tensor->type)
    first++;
  return first == tensor;
}

static bool place_tensors(cursor *in, lg_gguf_part *part) {
  const lg_gguf_entry *stated = lg_gguf_part_entry(part, "general.alignment");
  uint64_t alignment = stated ? (uint64_t)stated->number : LG_GGUF_DEFAULT_ALIGNMENT;
  if (alignment == 0 || (alignment & (alignment - 1)) != 0)
    return lg_problem_set(in->problem, "general.alignment is %" PRIu64 ", which is not a power of two", alignment);
  if (part->tensor_count == 0)
    return true;
  qsort(part->tensors, part->tensor_count, sizeof *part->tensors, by_offset);
  uint64_t data = padded(in->at, alignment);
  snprintf(in->place, sizeof in->place, "the padding after the header");
  if (!has(in, data - in->at) || !check_offsets(part, alignment, in->problem))
    return false;
  for (size_t i = 0; i < part->tensor_count; i++) {
    lg_gguf_tensor *tensor = &part->tensors[i];
    uint64_t room = in->size - data;
    if (tensor->offset > room || tensor->bytes > room - tensor->offset)
      return lg_problem_set(in->problem,
                            "the file is incomplete: the tensor '%s' takes %" PRIu64 " bytes from offset %" PRIu64
                            ", but the data ends at offset %" PRIu64 " (byte %" PRIu64 ")",
                            tensor->name, tensor->bytes, tensor->offset, room, in->size) ||
             (is_first_of_its_type(part, tensor) && i + 1 == part->tensor_count && blame_format(tensor, in->problem));
    tensor->offset += data;
  }
  return true;
}

bool lg_gguf_part_parse(lg_gguf_part *part, FILE *file, uint64_t size, lg_format_list formats, lg_problem *problem) {
  cursor in = {.file = file, .size = size, .place = "the header", .problem = problem};
  uint64_t tensors, keys;
  if (!take_magic(&in) || !take_version(&in) || !take(&in, &tensors, sizeof tensors) || !take(&in, &keys, sizeof keys))
    return false;
  if (tensors > MAX_TENSORS)
    return lg_problem_set(problem, "byte 8: %" PRIu64 " tensors are more than the limit of %d", tensors, MAX_TENSORS);
  if (keys > MAX_KEYS)
    return lg_problem_set(problem, "byte 16: %" PRIu64 " metadata keys are more than the limit of %d", keys, MAX_KEYS);
  if (!has(&in, keys + tensors))
    return false;
  part->entries = lg_must_allocate(keys, sizeof *part->entries);
  while (part->entry_count < keys) {
    snprintf(in.place, sizeof in.place, "metadata key number %zu", part->entry_count + 1);
    if (!take_entry(&in, &part->entries[part->entry_count++]))
      return false;
  }
  part->tensors = lg_must_allocate(tensors, sizeof *part->tensors);
  while (part->tensor_count < tensors) {
    snprintf(in.place, sizeof in.place, "the description of tensor number %zu", part->tensor_count + 1);
    if (!take_tensor(&in, &part->tensors[part->tensor_count++], formats))
      return false;
  }
  return place_tensors(&in, part);
}

void lg_gguf_part_free(lg_gguf_part *part) {
  for (size_t i = 0; i < part->entry_count; i++) {
    free(part->entries[i].key);
    free(part->entries[i].text);
  }
  for (size_t i = 0; i < part->tensor_count; i++)
    free(part->tensors[i].name);
  free(part->entries);
  free(part->tensors);
  free(part->path);
}

const lg_gguf_entry *lg_gguf_part_entry(const lg_gguf_part *part, const char *key) {
  for (size_t i = 0; i < part->entry_count; i++)
    if (part->entries[i].key && strcmp(part->entries[i].key, key) == 0)
      return &part->entries[i];
  return NULL;
}
