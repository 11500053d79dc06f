#include "devices.h"

#include <stdio.h>

enum { LINE_SIZE = 1024, DRIVER_COUNT = 2 };

static const struct {
  lg_device_kind kind;
  const char *name;
} drivers[DRIVER_COUNT] = {{LG_DEVICE_HRX, "HRX"}, {LG_DEVICE_CUDA, "CUDA"}};

size_t lg_gpus_open(const lg_library *library, lg_gpu *gpus, size_t capacity, void (*warn)(const char *line)) {
  size_t count = 0;
  char absent[DRIVER_COUNT][LINE_SIZE] = {""}, line[LINE_SIZE];
  for (size_t d = 0; d < DRIVER_COUNT; d++) {
    for (int index = 0; count < capacity; index++) {
      lg_gpu *gpu = &gpus[count];
      lg_status status = lg_device_open(drivers[d].kind, index, &gpu->device);
      if (status == LG_NO_DEVICE && index == 0)
        snprintf(absent[d], LINE_SIZE, "no %s device: %s", drivers[d].name, lg_status_message());
      if (status == LG_NO_DEVICE)
        break;
      if (status != LG_OK) {
        snprintf(line, sizeof line, "cannot open %s device %d: %s", drivers[d].name, index, lg_status_message());
        warn(line);
        break;
      }
      if (lg_context_create(gpu->device, library, &gpu->context) != LG_OK) {
        snprintf(line, sizeof line, "not using %s device %d: %s", drivers[d].name, index, lg_status_message());
        warn(line);
        lg_device_close(gpu->device);
        continue;
      }
      const lg_device_info *info = lg_device_describe(gpu->device);
      snprintf(gpu->name, sizeof gpu->name, "LANEGEN%zu", count++);
      snprintf(gpu->description, sizeof gpu->description, "%s (%s)", info->name, info->architecture);
    }
  }
  for (size_t d = 0; d < DRIVER_COUNT && count == 0; d++)
    if (absent[d][0])
      warn(absent[d]);
  return count;
}

void lg_gpus_close(lg_gpu *gpus, size_t count) {
  for (size_t i = 0; i < count; i++) {
    lg_context_destroy(gpus[i].context);
    lg_device_close(gpus[i].device);
  }
}
