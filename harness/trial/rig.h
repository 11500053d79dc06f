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
  lg_names formats, ops;              // each may be a list
  const char *device, *target, *ggml; // as their options, or NULL
  bool *misused;                      // set if a failure lies in the command line; may be NULL
} lg_rig_request;

typedef struct {
  lg_rig_request request;
  lg_format_list known, chosen;
  lg_format_facts *from_plans;
  const lg_signatures *ops;
  lg_signatures *from_kits;
  lg_names named_ops; // those of --op
  lg_kit *kits;
  size_t kit_count;
  lg_context *context; // the first kit's, until the caller picks another

  lg_device *device;
  const char *device_name; // as --device has it
  char target[LG_NAME_SIZE];
  lg_sim_take_counts_fn take_counts; // NULL on hardware
  void (*recover)(void);             // likewise

  void *ggml;                       // the library whose dequantizers are the reference, or NULL
  void *named_dequantizer;          // the function that --ggml LIB:NAME gives the one chosen format
  const struct lg_ggml *ggml_build; // once it is open
  struct lg_palette *palettes;
} lg_rig;

// Learns the formats and ops. The rig must be closed whatever the result.
bool lg_rig_open(lg_rig *rig, lg_rig_request request, lg_problem *problem);

// Opens the device, says on stderr which it is, and gets the kernels. Only a provider looks at the needs.
bool lg_rig_start(lg_rig *rig, lg_need_list needs, lg_problem *problem);
void lg_rig_close(lg_rig *rig);

// The first kit that has this plan, or NULL. Each format may be NULL. Before the rig starts, any target will do.
const lg_kit *lg_rig_kit_with(const lg_rig *rig, lg_op_kind op, const lg_format_facts *format,
                              const lg_format_facts *second);

bool lg_rig_has_op(const lg_rig *rig, const lg_signature *op); // any plan of it

bool lg_rig_names_op(const lg_rig *rig, const lg_signature *op);
bool lg_rig_wants_op(const lg_rig *rig, const lg_signature *op); // it is named, or none is

// Whether the op exists for the format when neither is asked for by name.
bool lg_rig_suits(const lg_rig *rig, const lg_signature *op, const lg_format_facts *format);

// Gives the whole ggml build that --ggml names or lies in, or NULL if there is none.
bool lg_rig_open_ggml(lg_rig *rig, const struct lg_ggml **ggml, lg_problem *problem);

// Finds a known format, or gives the nearest name.
const lg_format_facts *lg_rig_format(const lg_rig *rig, const char *name, lg_problem *problem);

// Sets `device`, `device_name`, `take_counts` and, where a provider needs one, `target`.
bool lg_rig_open_device(lg_rig *rig, lg_problem *problem);

// Turns a status of the runtime into the harness's way of failing.
bool lg_succeeded(lg_status status, lg_problem *problem);

#endif
