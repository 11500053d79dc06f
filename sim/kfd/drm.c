// The calls of libdrm by which ROCr opens the render node and asks what GPU it is.
#include "kfd/driver.h"

#include <errno.h>
#include <unistd.h>

// The start of libdrm's amdgpu_gpu_info.
typedef struct {
  uint32_t asic, revision, external_revision, family;
  uint64_t flags;
} gpu_info;

int open_render_node(int minor) LG_REPLACES(drmOpenRender);
int close_render_node(int descriptor) LG_REPLACES(drmClose);
int run_command(void) LG_REPLACES(drmCommandWriteRead);
int open_gpu(int descriptor, uint32_t *major, uint32_t *minor, void **gpu) LG_REPLACES(amdgpu_device_initialize);
int close_gpu(void *gpu) LG_REPLACES(amdgpu_device_deinitialize);
int descriptor_of(void *gpu) LG_REPLACES(amdgpu_device_get_fd);
const char *name_of(void *gpu) LG_REPLACES(amdgpu_get_marketing_name);
int describe_gpu(void *gpu, gpu_info *info) LG_REPLACES(amdgpu_query_gpu_info);

static int render_node; // libdrm keeps a descriptor of its own

int open_render_node(int minor) {
  return minor == LG_RENDER_MINOR ? lg_kfd_open() : -ENOENT;
}

int close_render_node(int descriptor) {
  return close(descriptor);
}

int run_command(void) {
  return -EINVAL;
}

int open_gpu(int descriptor, uint32_t *major, uint32_t *minor, void **gpu) {
  enum { DRM_MAJOR = 3, DRM_MINOR = 61 };
  *major = DRM_MAJOR;
  *minor = DRM_MINOR;
  *gpu = &render_node;
  if (!render_node)
    render_node = dup(descriptor);
  return 0;
}

int close_gpu(void *gpu) {
  (void)gpu;
  return 0;
}

int descriptor_of(void *gpu) {
  (void)gpu;
  return render_node;
}

const char *name_of(void *gpu) {
  (void)gpu;
  return "lanegen simulator";
}

int describe_gpu(void *gpu, gpu_info *info) {
  enum { VEGA = 141, GC_11_0_0 = 145, GC_11_5_0 = 150, GC_12_0_0 = 152, SHARES_HOST_MEMORY = 1 };
  (void)gpu;
  lg_generation generation = lg_kfd_processor()->generation;
  *info = (gpu_info){.family = VEGA};
  if (generation == LG_RDNA3_5)
    *info = (gpu_info){.family = GC_11_5_0, .flags = SHARES_HOST_MEMORY};
  else if (generation == LG_RDNA3 || generation == LG_RDNA4)
    info->family = generation == LG_RDNA3 ? GC_11_0_0 : GC_12_0_0;
  return 0;
}
