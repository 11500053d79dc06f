// The programs that finish LLVM's work. They read and write files in memory, so their output holds no path of ours.
#include "compiler/llvm/backend.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

// Both programs put the section headers, or the program headers, last.
static bool is_whole_elf(const lg_text *file) {
  Elf64_Ehdr header;
  if (file->size < sizeof header || memcmp(file->data, ELFMAG, SELFMAG) != 0)
    return false;
  memcpy(&header, file->data, sizeof header);
  return header.e_shoff + (size_t)header.e_shnum * header.e_shentsize <= file->size &&
         header.e_phoff + (size_t)header.e_phnum * header.e_phentsize <= file->size;
}

static bool make_elf(const char *const *arguments, const lg_text *input, lg_text *output, lg_text *log) {
  if (!lg_process_filter(arguments, input, output, log))
    return false;
  return is_whole_elf(output) || lg_failure("%s reported success, but wrote %s", arguments[0],
                                            output->size ? "something other than a whole ELF file" : "nothing");
}

bool lg_link_code_object(lg_inputs *inputs, const lg_text *object, lg_text *linked) {
  const char *arguments[] = {
      lg_inputs_tool(inputs, "ld.lld"), "-shared", "--no-undefined", "--threads=1", "/proc/self/fd/0", "-o", "-", NULL};
  lg_text log = {0};
  bool ok = make_elf(arguments, object, linked, &log);
  lg_text_free(&log);
  return ok;
}

// The number in front of the first `label`, as in "8 bytes spill stores"; 0 if there is none.
static json_t *number_before(const char *report, const char *label) {
  const char *at = strstr(report, label);
  while (at && at > report && at[-1] >= '0' && at[-1] <= '9')
    at--;
  return json_integer(at ? strtoll(at, NULL, 10) : 0);
}

static void record_usage(json_t *kernels, const char *log) {
  static const char heading[] = "Compiling entry function";
  static const char *const keys[][2] = {{" registers", "registers"},
                                        {" bytes smem", "shared_bytes"},
                                        {" bytes stack frame", "scratch_bytes"},
                                        {" bytes spill stores", "spills"}};
  const char *name = NULL;
  json_t *kernel = NULL;
  json_object_foreach(kernels, name, kernel) {
    const char *start = strstr(log, lg_string("%s '%s'", heading, name));
    if (!start)
      continue;
    const char *end = strstr(start + 1, heading);
    const char *report = end ? lg_string("%.*s", (int)(end - start), start) : start;
    for (size_t i = 0; i < LG_COUNT_OF(keys); i++)
      json_object_set_new(kernel, keys[i][1], number_before(report, keys[i][0]));
  }
}

// Such as the loss of overlap between wgmma instructions, which ptxas gives as mere information.
static void relay_warnings(const char *log) {
  for (const char *line = log; *line; line += *line == '\n') {
    const char *text = lg_string("%.*s", (int)strcspn(line, "\n"), line);
    if (strstr(text, "warning") || strstr(text, "Performance Loss"))
      lg_notice("%s", text);
    line += strlen(text);
  }
}

bool lg_assemble_ptx(lg_inputs *inputs, lg_backend *backend, const lg_text *ptx, lg_text *cubin) {
  const char *arguments[] = {lg_inputs_tool(inputs, "ptxas"),
                             "-v",
                             lg_string("-arch=%s", backend->target->cpu),
                             "/proc/self/fd/0",
                             "-o",
                             "/proc/self/fd/1",
                             NULL};
  lg_text log = {0};
  bool ok = make_elf(arguments, ptx, cubin, &log);
  if (ok) {
    record_usage(backend->kernels, log.data);
    relay_warnings(log.data);
  }
  lg_text_free(&log);
  return ok;
}
