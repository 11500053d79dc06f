// The calls of libc by which ROCr reaches the driver. Any other file passes through.
#include "kfd/driver.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>

int open_file(const char *path, int flags, ...) LG_REPLACES(open);
int control_file(int descriptor, unsigned long request, ...) LG_REPLACES(ioctl);
FILE *open_stream(const char *path, const char *mode) LG_REPLACES(fopen);
DIR *open_folder(const char *path) LG_REPLACES(opendir);
struct dirent *read_folder(DIR *folder) LG_REPLACES(readdir);
int close_folder(DIR *folder) LG_REPLACES(closedir);

// Other libraries' constructors may call before ours could run, so each is looked up on first use.
static void *find_once(void *_Atomic *known, const char *name) {
  return *known ? *known : (*known = dlsym(RTLD_NEXT, name));
}
#define IN_LIBC(name)                                                                                                  \
  ({                                                                                                                   \
    static void *_Atomic known;                                                                                        \
    (__typeof__(&(name)))find_once(&known, #name);                                                                     \
  })

static bool is_device(const char *path) {
  return path && (strcmp(path, "/dev/kfd") == 0 || strcmp(path, "/dev/dri/renderD128") == 0);
}

// The rest of a path within the topology, or NULL.
static const char *within_topology(const char *path) {
  static const char folder[] = "/kfd/kfd/topology/";
  const char *found = path && strncmp(path, "/sys/", strlen("/sys/")) == 0 ? strstr(path, folder) : NULL;
  return found ? found + strlen(folder) : NULL;
}

int open_file(const char *path, int flags, ...) {
  va_list arguments;
  va_start(arguments, flags);
  mode_t mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, mode_t) : 0;
  va_end(arguments);
  return is_device(path) ? lg_kfd_open() : IN_LIBC(open)(path, flags, mode);
}

int control_file(int descriptor, unsigned long request, ...) {
  va_list arguments;
  va_start(arguments, request);
  void *data = va_arg(arguments, void *);
  va_end(arguments);
  if (_IOC_TYPE(request) != KFD_IOCTL_TYPE || !lg_kfd_owns(descriptor))
    return IN_LIBC(ioctl)(descriptor, request, data);
  int error = lg_kfd_call(_IOC_NR(request), data);
  if (error)
    errno = error;
  return error ? -1 : 0;
}

FILE *open_stream(const char *path, const char *mode) {
  const char *name = within_topology(path);
  if (!name)
    return IN_LIBC(fopen)(path, mode);
  FILE *file = fmemopen(NULL, LG_PAGE_BYTES, "w+");
  if (!file || (lg_kfd_describe(name, file) && fseek(file, 0, SEEK_SET) == 0))
    return file;
  (void)fclose(file);
  errno = ENOENT;
  return NULL;
}

// ROCr lists one folder, to count the nodes. This counter's address stands for it.
static _Thread_local int nodes_listed;
#define NODES ((DIR *)&nodes_listed)

DIR *open_folder(const char *path) {
  if (!within_topology(path))
    return IN_LIBC(opendir)(path);
  nodes_listed = 0;
  return NODES;
}

struct dirent *read_folder(DIR *folder) {
  static struct dirent nodes[LG_NODES] = {{.d_type = DT_DIR, .d_name = "0"}, {.d_type = DT_DIR, .d_name = "1"}};
  if (folder != NODES)
    return IN_LIBC(readdir)(folder);
  return nodes_listed < LG_NODES ? &nodes[nodes_listed++] : NULL;
}

int close_folder(DIR *folder) {
  return folder == NODES ? 0 : IN_LIBC(closedir)(folder);
}
