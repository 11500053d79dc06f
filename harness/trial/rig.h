// A rig is what a command works on: a device, kernel folders, and the formats that are known.
#ifndef LG_RIG_H
#define LG_RIG_H

#include "harness/commands.h"
#include "harness/ops.h"

#include "lanegen_sim.h"

typedef struct {
  const char *folder;
  const lg_library *library;
  lg_context *context;
} lg_kit;

typedef struct {
  const lg_provider *provider; // or else the folders
  lg_names folders;
  lg_kit *kits; // folders that are open already; the rig takes them, and this allocation, over
  size_t kit_count;
  lg_names formats;                   // each may be a list
  const char *device, *target, *ggml; // as their options, or NULL
} lg_rig_request;

typedef struct {
  lg_rig_request request;
  lg_format_list known, chosen;
  lg_format_facts *from_plans;
  lg_kit *kits;
  size_t kit_count;
  lg_context *context; // the first kit's, until the caller picks another

  lg_device *device;
  const char *device_name; // as --device has it
  char target[LG_NAME_SIZE];
  lg_sim_take_counts_fn take_counts; // NULL on hardware

  void *ggml; // the library whose dequantizers are the reference, or NULL
  struct lg_palette *palettes;
} lg_rig;

// Learns the formats. The rig must be closed whatever the result.
bool lg_rig_open(lg_rig *rig, lg_rig_request request, lg_problem *problem);

// Opens the device, says on stderr which it is, and gets the kernels. Only a provider looks at the needs.
bool lg_rig_start(lg_rig *rig, lg_need_list needs, lg_problem *problem);
void lg_rig_close(lg_rig *rig);

// The first kit that has this plan, or NULL. `second` may be NULL.
const lg_kit *lg_rig_kit_with(const lg_rig *rig, lg_op_kind op, const lg_format_facts *format,
                              const lg_format_facts *second);

// Finds a known format, or gives the nearest name.
const lg_format_facts *lg_rig_format(const lg_rig *rig, const char *name, lg_problem *problem);

// Sets `device`, `device_name`, `take_counts` and, where a provider needs one, `target`.
bool lg_rig_open_device(lg_rig *rig, lg_problem *problem);

// Turns a status of the runtime into the harness's way of failing.
bool lg_succeeded(lg_status status, lg_problem *problem);

#endif
