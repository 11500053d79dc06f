// Picks the device: the one asked for, else the library in LANEGEN_HRX_LIBRARY, else a fitting GPU, else the simulator.
#include "trial/rig.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static const char default_target[] = "gfx1151";
static const char *const kind_names[] = {[LG_DEVICE_HRX] = "hrx", [LG_DEVICE_CUDA] = "cuda", [LG_DEVICE_HIP] = "hip"};

// The target asked for; else the default, unless the kernel folder lacks it.
static const char *simulated_target(const lg_rig *rig) {
  if (rig->target[0])
    return rig->target;
  const lg_library *library = rig->kit_count ? rig->kits->library : NULL;
  for (size_t i = 0; library && i < library->file_count; i++)
    if (strcmp(library->files[i].target, default_target) == 0)
      return default_target;
  return library && library->file_count ? library->files[0].target : default_target;
}

static bool open_driver(lg_rig *rig, lg_device_kind kind, const char *driver, lg_problem *problem) {
  if (!lg_succeeded(lg_device_open_driver(kind, 0, driver, &rig->device), problem))
    return false;
  rig->take_counts = (lg_sim_take_counts_fn)dlsym(lg_device_handles(rig->device)->driver, LG_SIM_TAKE_COUNTS);
  rig->recover = (void (*)(void))dlsym(lg_device_handles(rig->device)->driver, "lg_sim_recover");
  rig->device_name = rig->take_counts ? "sim" : kind_names[kind];
  return true;
}

static bool open_simulator(lg_rig *rig, lg_problem *problem) {
  char program[PATH_MAX] = "", path[PATH_MAX + 32];
  const char *slash = readlink("/proc/self/exe", program, sizeof program - 1) > 0 ? strrchr(program, '/') : program;
  snprintf(path, sizeof path, "%.*s/../lib/liblanegen-sim.so", (int)(slash - program), program);
  return open_driver(rig, LG_DEVICE_HRX, path, problem) || lg_problem_set(problem, "the simulator: %s", problem->text);
}

static bool open_fitting_gpu(lg_rig *rig, lg_device_kind kind, lg_problem *problem) {
  const lg_file plan = {.target = simulated_target(rig)};
  const lg_library of_one_target = {.version = LG_LIBRARY_VERSION, .file_count = 1, .files = &plan};
  const lg_library *library = rig->kit_count && !rig->target[0] ? rig->kits->library : &of_one_target;
  const char *picked;
  if (open_driver(rig, kind, NULL, problem) &&
      lg_succeeded(lg_library_target(library, lg_device_describe(rig->device), &picked), problem)) {
    if (picked != rig->target)
      snprintf(rig->target, sizeof rig->target, "%s", picked);
    return true;
  }
  lg_device_close(rig->device);
  rig->device = NULL;
  return false;
}

static bool open_any(lg_rig *rig, lg_problem *problem) {
  lg_problem hrx, cuda, hip;
  return open_fitting_gpu(rig, LG_DEVICE_HRX, &hrx) || open_fitting_gpu(rig, LG_DEVICE_CUDA, &cuda) ||
         open_fitting_gpu(rig, LG_DEVICE_HIP, &hip) || open_simulator(rig, problem) ||
         lg_problem_set(problem, "no device can run the target %s\n  HRX: %s\n  CUDA: %s\n  HIP: %s\n  %s",
                        simulated_target(rig), hrx.text, cuda.text, hip.text, problem->text);
}

static bool open_named(lg_rig *rig, const char *name, lg_problem *problem) {
  for (size_t kind = 0; kind < sizeof kind_names / sizeof *kind_names; kind++)
    if (strcasecmp(name, kind_names[kind]) == 0)
      return open_driver(rig, (lg_device_kind)kind, NULL, problem);
  return open_simulator(rig, problem);
}

bool lg_rig_open_device(lg_rig *rig, lg_problem *problem) {
  const char *name = rig->request.device, *library = getenv("LANEGEN_HRX_LIBRARY");
  if (!name && library && library[0])
    name = "hrx";
  // With no target, a simulator keeps the architecture that the user may have set.
  setenv("LANEGEN_SIM_TARGET", simulated_target(rig), rig->target[0] != '\0');
  bool ok = name ? open_named(rig, name, problem) : open_any(rig, problem);
  if (ok && rig->request.provider && !rig->target[0]) {
    const char *architecture = lg_device_describe(rig->device)->architecture;
    snprintf(rig->target, sizeof rig->target, "%.*s", (int)strcspn(architecture, ":"), architecture);
  }
  return ok;
}
