#include <stdio.h>
#define LG_INDEX_NAME "lanegen.index"
#define lg_file_describe(t, n, d, s, f) ((*(f) = (lg_file){t, n, d, s, 0, -1, -1, -1}), 0)
#define lg_index_write(stream, files, count) fputs("", stream)
#define lg_status_message() ""
