// Kernels for interface.c.
#include <stdint.h>

#define GLOBAL __attribute__((address_space(1)))
#define KERNEL __attribute__((amdgpu_kernel, visibility("protected"))) void

// Constants and bindings interleaved, with padding before `offset` that the constants block does not have.
KERNEL fetch(uint32_t addend, const GLOBAL uint32_t *in, GLOBAL uint32_t *out, uint16_t shift, uint64_t offset) {
  out[0] = (in[offset] + addend) << shift;
}

// Appends each work-item's place, a decimal digit an axis, after the count in out[0].
KERNEL visit(GLOBAL uint32_t *out) {
  uint32_t group = __builtin_amdgcn_workgroup_id_x() + 10 * __builtin_amdgcn_workgroup_id_y() +
                   100 * __builtin_amdgcn_workgroup_id_z();
  uint32_t item =
      __builtin_amdgcn_workitem_id_x() + 10 * __builtin_amdgcn_workitem_id_y() + 100 * __builtin_amdgcn_workitem_id_z();
  out[1 + __atomic_fetch_add(out, 1, __ATOMIC_RELAXED)] = 1000 * group + item;
}
