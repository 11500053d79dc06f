#include "hrx/handles.h"

#include <stdlib.h>
#include <string.h>

static hrx_status_t load(hrx_executable_t executable, const void *data, size_t size) {
  const lg_processor *processor = executable->processor;
  lg_code_object *object = &executable->object;
  if (!lg_read_code_object(object, data, size))
    return lg_hrx_error(HRX_STATUS_INVALID_ARGUMENT, "cannot load the code object: %s", object->error);
  if (object->elf_machine != processor->elf_machine && object->elf_machine != processor->generic_elf_machine) {
    const char *target = lg_elf_machine_name(object->elf_machine);
    return lg_hrx_error(HRX_STATUS_INVALID_ARGUMENT, "the code object is for %s, and the device is a %s",
                        target ? target : "an unknown processor", processor->name);
  }
  executable->programs = calloc(object->kernel_count + 1, sizeof(lg_program));
  if (!executable->programs)
    return lg_hrx_out_of_memory();
  for (uint32_t i = 0; i < object->kernel_count; i++) {
    const lg_kernel *kernel = &object->kernels[i];
    if (kernel->lds_bytes > processor->lds_bytes)
      return lg_hrx_error(HRX_STATUS_OUT_OF_RANGE, "%s needs %u bytes of workgroup memory, and a %s has %u",
                          kernel->name, kernel->lds_bytes, processor->name, processor->lds_bytes);
    executable->programs[i] = (lg_program){.processor = processor, .object = object, .kernel = kernel};
  }
  return NULL;
}

static bool offers(hrx_device_t device, const char *key) {
  const lg_processor *processor = device->processor;
  return strcmp(key, processor->generic) == 0 || (lg_find_processor(key) == processor && !strstr(key, "-generic"));
}

hrx_status_t hrx_executable_load_data(hrx_device_t device, const void *data, size_t size, const char *family,
                                      const char *key, hrx_executable_t *executable) {
  LG_REQUIRE(executable);
  *executable = NULL;
  LG_REQUIRE(device && data && family && *family && key);
  if (strcmp(family, "amdgpu") != 0 || !offers(device, key))
    return lg_hrx_error(HRX_STATUS_INVALID_ARGUMENT, "a %s does not offer the target %s:%s", device->architecture,
                        family, key);
  hrx_executable_t loaded = calloc(1, sizeof *loaded);
  if (!loaded)
    return lg_hrx_out_of_memory();
  loaded->references = 1;
  loaded->processor = device->processor;
  hrx_status_t status = load(loaded, data, size);
  if (status)
    hrx_executable_release(loaded);
  else
    *executable = loaded;
  return status;
}

hrx_status_t hrx_executable_export_count(hrx_executable_t executable, size_t *count) {
  LG_REQUIRE(executable && count);
  *count = executable->object.kernel_count;
  return NULL;
}

hrx_status_t hrx_executable_lookup_export_by_name(hrx_executable_t executable, const char *name, uint32_t *ordinal) {
  LG_REQUIRE(executable && name && ordinal);
  for (uint32_t i = 0; i < executable->object.kernel_count; i++)
    if (strcmp(executable->object.kernels[i].name, name) == 0) {
      *ordinal = i;
      return NULL;
    }
  return lg_hrx_error(HRX_STATUS_NOT_FOUND, "the code object exports no %s", name);
}

hrx_status_t hrx_executable_export_info(hrx_executable_t executable, uint32_t ordinal,
                                        hrx_executable_export_info_t *info) {
  enum { NO_FIXED_WORKGROUP_SIZE = 2 };
  LG_REQUIRE(executable && info && ordinal < executable->object.kernel_count);
  const lg_kernel *kernel = &executable->object.kernels[ordinal];
  *info = (hrx_executable_export_info_t){kernel->name,          NO_FIXED_WORKGROUP_SIZE, kernel->constant_bytes,
                                         kernel->binding_count, kernel->argument_count,  {1, 1, 1}};
  if (kernel->workgroup_size[0]) {
    info->flags = 0;
    memcpy(info->workgroup_size, kernel->workgroup_size, sizeof info->workgroup_size);
  }
  return NULL;
}

void hrx_executable_retain(hrx_executable_t executable) {
  if (executable)
    executable->references++;
}

void hrx_executable_release(hrx_executable_t executable) {
  if (!executable || --executable->references != 0)
    return;
  for (uint32_t i = 0; executable->programs && i < executable->object.kernel_count; i++)
    lg_free_program(&executable->programs[i]);
  free(executable->programs);
  lg_free_code_object(&executable->object);
  free(executable);
}
