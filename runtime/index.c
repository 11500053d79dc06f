// Opens a kernel folder by its index: a line for each file, and a checksum of those lines.
#include "library.h"

#include "plan/first_release.h"
#include "words.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { INDEX_VERSION = 2, MAX_INDEX_BYTES = 16 << 20, CHECKSUM_DIGITS = 16 };

typedef struct {
  lg_library library;
  char *folder, *index; // the files' names point into the index
  lg_file files[];
} folder_library;

static void write_summed(FILE *stream, const char *text, uint64_t *sum) {
  fputs(text, stream);
  *sum = lg_rt_checksum(*sum, text, strlen(text));
}

void lg_index_write(FILE *stream, const lg_file *files, size_t count) {
  char text[LG_NAME_SIZE + NAME_MAX + 64];
  uint64_t sum = LG_RT_CHECKSUM_START;
  snprintf(text, sizeof text, "lanegen-index %d\n", INDEX_VERSION);
  write_summed(stream, text, &sum);
  for (const lg_file *file = files; file < files + count; file++) {
    snprintf(text, sizeof text, "%s %s %" PRIu64 " %016" PRIx64, file->target, file->name, file->size, file->checksum);
    write_summed(stream, text, &sum);
    if (file->op >= 0) {
      snprintf(text, sizeof text, " %d %d %d", file->op, file->type, file->second_type);
      write_summed(stream, text, &sum);
    }
    write_summed(stream, "\n", &sum);
  }
  fprintf(stream, "end %zu %016" PRIx64 "\n", count, sum);
}

static uint64_t parse_checksum(lg_rt_words *words) {
  const char *word = lg_rt_word(words);
  if (strspn(word, "0123456789abcdef") != CHECKSUM_DIGITS || word[CHECKSUM_DIGITS])
    lg_rt_words_fail(words, "'%.40s' is not a checksum", word);
  return strtoull(word, NULL, 16);
}

static lg_file parse_file(lg_rt_words *words, int version) {
  lg_file file = {.op = -1, .type = -1, .second_type = -1};
  file.target = lg_rt_name(words, LG_NAME_SIZE);
  file.name = lg_rt_name(words, NAME_MAX + 1);
  file.size = (uint64_t)lg_rt_number(words, 0, LG_RT_MAX_FILE_BYTES);
  file.checksum = parse_checksum(words);
  if (words->word) {
    file.op = version == 1 ? lg_rt_first_release_kind(words) : (int32_t)lg_rt_number(words, 0, INT32_MAX);
    file.type = (int32_t)lg_rt_number(words, -1, INT32_MAX);
    file.second_type = (int32_t)lg_rt_number(words, -1, INT32_MAX);
  }
  return file;
}

lg_status lg_rt_index_parse(char *folder, char *text, size_t size, const lg_library **library) {
  size_t lines = lg_rt_count_lines(text, size);
  size_t count = lines > 2 ? lines - 2 : 0;
  size_t capacity = size / CHECKSUM_DIGITS + 1; // a file of blank lines costs no more than a true index
  folder_library *opened = malloc(sizeof *opened + capacity * sizeof(lg_file));
  if (!opened) {
    free(folder);
    free(text);
    return lg_rt_out_of_memory();
  }
  *opened = (folder_library){{LG_LIBRARY_VERSION, count, opened->files, folder}, folder, text};

  size_t last_line = size ? size - 1 : 0;
  while (last_line && text[last_line - 1] != '\n')
    last_line--;
  uint64_t sum = lg_rt_checksum(LG_RT_CHECKSUM_START, text, last_line);

  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/" LG_INDEX_NAME, folder);
  lg_rt_words words = lg_rt_words_open(path, text, size);
  int version = lg_rt_expect_version(&words, "lanegen-index", INDEX_VERSION);
  for (size_t i = 0; i < count && lg_rt_next_line(&words); i++)
    opened->files[i] = parse_file(&words, version);
  if (!lg_rt_next_line(&words) || strcmp(lg_rt_word(&words), "end") != 0)
    lg_rt_words_fail(&words, "the file is cut short");
  if ((size_t)lg_rt_number(&words, 0, INT32_MAX) != count || parse_checksum(&words) != sum)
    lg_rt_words_fail(&words, "damaged: this checksum is not that of the lines above");
  lg_rt_next_line(&words);
  if (words.failed) {
    lg_library_close(&opened->library);
    return LG_BAD_LIBRARY;
  }
  *library = &opened->library;
  return LG_OK;
}

lg_status lg_library_open(const char *folder, const lg_library **library) {
  LG_RT_NEED(library);
  *library = NULL;
  LG_RT_NEED(folder);
  // Files are read later, perhaps from another working directory.
  char absolute[PATH_MAX], path[PATH_MAX + sizeof LG_INDEX_NAME];
  if (!realpath(folder, absolute))
    return lg_rt_fail(LG_BAD_LIBRARY, "%s: %s", folder, strerror(errno));
  snprintf(path, sizeof path, "%s/" LG_INDEX_NAME, absolute);
  char *text = NULL;
  size_t size = 0;
  lg_status status = lg_rt_read_file(path, MAX_INDEX_BYTES, &text, &size);
  if (status == LG_BAD_LIBRARY)
    return lg_rt_fail(status, "%s is not a finished kernel folder: %s", folder, lg_status_message());
  LG_RT_TRY(status);
  char *kept = strdup(absolute);
  if (!kept) {
    free(text);
    return lg_rt_out_of_memory();
  }
  return lg_rt_index_parse(kept, text, size, library);
}

void lg_library_close(const lg_library *library) {
  if (!library || !library->folder)
    return;
  folder_library *opened = (folder_library *)library;
  free(opened->folder);
  free(opened->index);
  free(opened);
}
