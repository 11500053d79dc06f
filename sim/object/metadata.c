// The kernels' entries in a code object's metadata note.
#include "object/code_object.h"
#include "object/msgpack.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_KERNELS = 4096, MAX_KERNARG_BYTES = 65535, MAX_KERNARG_ALIGNMENT = 64, MAX_WORKGROUP_SIZE = 1024 };

static bool starts_with(lg_msgpack_text text, const char *prefix) {
  return text.length >= strlen(prefix) && memcmp(text.text, prefix, strlen(prefix)) == 0;
}

static bool equals(lg_msgpack_text text, const char *wanted) {
  return text.length == strlen(wanted) && starts_with(text, wanted);
}

// Reads a key, and gives its index in `keys`, or `count` for another. `seen` gathers a bit for each.
static int read_key(lg_msgpack *in, const char *const *keys, int count, uint32_t *seen) {
  lg_msgpack_text key = lg_msgpack_string(in);
  for (int i = 0; i < count; i++)
    if (equals(key, keys[i])) {
      in->broken |= (*seen >> i) & 1;
      *seen |= 1U << i;
      return i;
    }
  return count;
}

static bool read_argument(lg_code_object *object, lg_msgpack *in, lg_kernel *kernel, uint64_t *end) {
  enum { OFFSET, SIZE, KIND, KEYS };
  static const char *const keys[] = {".offset", ".size", ".value_kind"};
  lg_argument argument = {0};
  lg_msgpack_text kind = {"", 0};
  uint32_t seen = 0;
  for (uint32_t pairs = lg_msgpack_map(in); pairs && !in->broken; pairs--) {
    int key = read_key(in, keys, KEYS, &seen);
    if (key == OFFSET)
      argument.offset = lg_msgpack_number(in);
    else if (key == SIZE)
      argument.size = lg_msgpack_number(in);
    else if (key == KIND)
      kind = lg_msgpack_string(in);
    else
      lg_msgpack_skip(in);
  }
  if (seen != (1U << KEYS) - 1 || argument.size == 0 || argument.offset < *end)
    return lg_refuse_object(object, "an argument is incomplete, empty or out of order");
  *end = (uint64_t)argument.offset + argument.size;
  bool after_hidden = kernel->hidden_offset != UINT32_MAX;
  if (starts_with(kind, "hidden_")) {
    kernel->hidden_offset = after_hidden ? kernel->hidden_offset : argument.offset;
    return true;
  }
  argument.is_binding = equals(kind, "global_buffer");
  if (!argument.is_binding && !equals(kind, "by_value") && !object->takes_any_argument)
    return lg_refuse_object(object, "an argument is of the kind %.*s", (int)(kind.length % 64), kind.text);
  if (after_hidden || (argument.is_binding && (argument.size != 8 || argument.offset % 8 != 0)))
    return lg_refuse_object(object, "an argument is misaligned, or follows a hidden one");
  kernel->binding_count += argument.is_binding;
  kernel->constant_bytes += argument.is_binding ? 0 : argument.size;
  kernel->arguments[kernel->argument_count++] = argument;
  return true;
}

static bool read_arguments(lg_code_object *object, lg_msgpack *in, lg_kernel *kernel, uint64_t *end) {
  uint32_t count = lg_msgpack_array(in);
  if (count > LG_MAX_ARGUMENTS)
    return lg_refuse_object(object, "a kernel has over %d arguments", LG_MAX_ARGUMENTS);
  kernel->arguments = calloc(count + 1, sizeof *kernel->arguments);
  if (!kernel->arguments)
    return lg_refuse_object(object, "out of memory");
  for (uint32_t i = 0; i < count; i++)
    if (!read_argument(object, in, kernel, end))
      return false;
  return true;
}

static bool check_kernel(lg_code_object *object, const lg_kernel *kernel, uint32_t alignment, uint64_t arguments_end) {
  const char *name = kernel->name;
  if (kernel->kernarg_bytes > MAX_KERNARG_BYTES || arguments_end > kernel->kernarg_bytes)
    return lg_refuse_object(object, "the arguments of %s pass their segment, or 65535 bytes", name);
  if (alignment == 0 || alignment > MAX_KERNARG_ALIGNMENT || (alignment & (alignment - 1)))
    return lg_refuse_object(object, "the arguments of %s have the alignment %u", name, alignment);
  if (kernel->binding_count > LG_MAX_KERNEL_BINDINGS)
    return lg_refuse_object(object, "%s has over %d bindings", name, LG_MAX_KERNEL_BINDINGS);
  const uint32_t *size = kernel->workgroup_size;
  if (kernel->max_workgroup_size > MAX_WORKGROUP_SIZE ||
      (double)size[0] * size[1] * size[2] > kernel->max_workgroup_size)
    return lg_refuse_object(object, "the workgroup size of %s is over its limit", name);
  return true;
}

// clang-format off
enum { SYMBOL, KERNARG_SIZE, KERNARG_ALIGN, LDS, SCRATCH, MAX_SIZE, VGPRS, ARGUMENTS,
       NAME, FIXED_SIZE, VGPR_SPILLS, SGPR_SPILLS, KERNEL_KEYS, FIRST_OPTIONAL_KEY = NAME };
static const char *const kernel_keys[] = {
    ".symbol", ".kernarg_segment_size", ".kernarg_segment_align", ".group_segment_fixed_size",
    ".private_segment_fixed_size", ".max_flat_workgroup_size", ".vgpr_count", ".args",
    ".name", ".reqd_workgroup_size", ".vgpr_spill_count", ".sgpr_spill_count"};
// clang-format on

static bool read_kernel(lg_code_object *object, lg_msgpack *in, lg_kernel *kernel) {
  uint32_t numbers[KERNEL_KEYS] = {0};
  lg_msgpack_text symbol = {"", 0};
  lg_msgpack_text name = {"", 0};
  uint32_t seen = 0;
  uint64_t arguments_end = 0;
  *kernel = (lg_kernel){.hidden_offset = UINT32_MAX};
  for (uint32_t pairs = lg_msgpack_map(in); pairs && !in->broken; pairs--) {
    int key = read_key(in, kernel_keys, KERNEL_KEYS, &seen);
    if (key == KERNEL_KEYS || in->broken) {
      lg_msgpack_skip(in);
    } else if (key == SYMBOL || key == NAME) {
      *(key == NAME ? &name : &symbol) = lg_msgpack_string(in);
    } else if (key == ARGUMENTS) {
      if (!read_arguments(object, in, kernel, &arguments_end))
        return false;
    } else if (key == FIXED_SIZE) {
      uint32_t axes = lg_msgpack_array(in);
      in->broken |= axes != 3;
      for (int axis = 0; axis < 3; axis++)
        kernel->workgroup_size[axis] = lg_msgpack_number(in);
    } else {
      numbers[key] = lg_msgpack_number(in);
    }
  }
  if (in->broken)
    return lg_refuse_object(object, "its metadata is damaged");
  for (int key = 0; key < FIRST_OPTIONAL_KEY; key++)
    if (!((seen >> key) & 1))
      return lg_refuse_object(object, "a kernel's metadata lacks %s", kernel_keys[key]);
  kernel->symbol = strndup(symbol.text, symbol.length);
  kernel->name = name.length ? strndup(name.text, name.length) : strndup(symbol.text, symbol.length);
  if (!kernel->symbol || !kernel->name)
    return lg_refuse_object(object, "out of memory");
  kernel->kernarg_bytes = numbers[KERNARG_SIZE];
  kernel->hidden_offset = kernel->hidden_offset == UINT32_MAX ? kernel->kernarg_bytes : kernel->hidden_offset;
  kernel->lds_bytes = numbers[LDS];
  kernel->scratch_bytes = numbers[SCRATCH];
  kernel->max_workgroup_size = numbers[MAX_SIZE];
  kernel->vgprs = numbers[VGPRS];
  kernel->spills = numbers[VGPR_SPILLS] + numbers[SGPR_SPILLS];
  return check_kernel(object, kernel, numbers[KERNARG_ALIGN], arguments_end);
}

static bool read_kernels(lg_code_object *object, lg_msgpack *in) {
  uint32_t count = lg_msgpack_array(in);
  if (count > MAX_KERNELS - object->kernel_count)
    return lg_refuse_object(object, "it has over %d kernels", MAX_KERNELS);
  lg_kernel *kernels = realloc(object->kernels, (object->kernel_count + count + 1) * sizeof *kernels);
  if (!kernels)
    return lg_refuse_object(object, "out of memory");
  object->kernels = kernels;
  for (uint32_t i = 0; i < count; i++)
    if (!read_kernel(object, in, &kernels[object->kernel_count++]))
      return false;
  return true;
}

bool lg_read_metadata(lg_code_object *object, const uint8_t *note, size_t size) {
  static const char *const keys[] = {"amdhsa.kernels"};
  lg_msgpack in = {.at = note, .left = size};
  uint32_t seen = 0;
  for (uint32_t pairs = lg_msgpack_map(&in); pairs && !in.broken; pairs--) {
    if (read_key(&in, keys, 1, &seen) != 0)
      lg_msgpack_skip(&in);
    else if (!read_kernels(object, &in))
      return false;
  }
  return (seen && !in.broken && in.left == 0) || lg_refuse_object(object, "its metadata is damaged");
}
