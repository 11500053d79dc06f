#include "mock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

mock_state mock;
_Thread_local void *mock_current_context;
_Thread_local int mock_pushed;

void mock_reset(void) {
  memset(&mock, 0, offsetof(mock_state, launches));
  mock.architecture = "gfx1151";
  mock.device_count = 1;
  mock.capability = 90;
  mock.cuda_version = 13000;
  mock.shared_limit = 227 * 1024;
  mock_current_context = NULL;
  mock_pushed = 0;
}

bool mock_fails(const char *call) {
  if (!mock.fail_in)
    return false;
  if (--mock.fail_in)
    return false;
  mock.failed = call;
  return true;
}

void *mock_hold(size_t size) {
  mock.held++;
  size = (size + 255) & ~(size_t)255;
  return memset(aligned_alloc(256, size), 0, size);
}

void mock_release(void *held) {
  mock.held--;
  free(held);
}

mock_module *mock_load(const char *code, size_t size) {
  if (*code == '!')
    return NULL;
  mock.loads++;
  snprintf(mock.last_loaded, sizeof mock.last_loaded, "%.*s", (int)size, code);
  mock_module *module = mock_hold(sizeof *module);
  for (char *text = mock.last_loaded; *text; text += strspn(text, "; ")) {
    mock_kernel *kernel = &module->kernels[module->count++];
    size_t length = strcspn(text, " ");
    memcpy(kernel->name, text, length);
    kernel->buffer_count = (unsigned)strtoul(text + length, &text, 10);
    kernel->constant_count = (unsigned)strtoul(text, &text, 10);
    kernel->shared_limit = 48 * 1024;
  }
  return module;
}

int mock_find(const mock_module *module, const char *name) {
  for (int i = 0; i < module->count; i++)
    if (strcmp(module->kernels[i].name, name) == 0)
      return i;
  return -1;
}

mock_launch *mock_record(const mock_kernel *kernel, const uint32_t grid[3], uint32_t workgroup_size, void *stream) {
  mock_launch *launch = &mock.launches[mock.launch_count++ % MOCK_LOG_SIZE];
  *launch = (mock_launch){.grid = {grid[0], grid[1], grid[2]},
                          .workgroup_size = workgroup_size,
                          .stream = stream,
                          .buffer_count = kernel->buffer_count,
                          .constant_count = kernel->constant_count};
  memcpy(launch->kernel, kernel->name, sizeof launch->kernel);
  mock.queued = true;
  return launch;
}
