// Which targets' code a GPU can run. That follows from its architecture, whatever the driver.
#include "device.h"

#include "library.h"
#include "words.h"

#include <string.h>

// PTX runs on every later GPU, but our code for this one uses features that no other has (sm_90a).
enum { EXCLUSIVE_SM = 90 };

static bool capability(const char *name, int64_t *number) {
  return strncmp(name, "sm_", 3) == 0 && lg_rt_to_number(name + 3, number) && *number > 0 && *number < 10000;
}

// Our code objects leave xnack and sramecc open, so the features after a colon never matter.
static int amd_fit(const char *processor, const char *target) {
  // The members of LLVM's generic processors, without their last digit.
  static const char *const generic[][2] = {
      {"gfx11-generic", "gfx110"}, {"gfx11-generic", "gfx115"}, {"gfx12-generic", "gfx120"}};
  size_t length = strcspn(processor, ":");
  if (strlen(target) == length && strncmp(target, processor, length) == 0)
    return 2;
  for (size_t i = 0; i < LG_RT_COUNT(generic); i++)
    if (strcmp(target, generic[i][0]) == 0 && length == strlen(generic[i][1]) + 1 &&
        strncmp(processor, generic[i][1], length - 1) == 0)
      return 1;
  return 0;
}

int lg_target_fit(const char *architecture, const char *target) {
  int64_t has, built_for;
  if (!capability(architecture, &has))
    return amd_fit(architecture, target);
  if (!capability(target, &built_for))
    return 0;
  return built_for == has || (built_for < has && built_for != EXCLUSIVE_SM) ? (int)built_for : 0;
}

static lg_status wrong_target(const lg_device_info *device, const char *built_for) {
  return lg_rt_fail(LG_WRONG_TARGET,
                    "the kernels were built for %s, and the device (%s) is %s: build them with --target native",
                    built_for, device->name, device->architecture);
}

lg_status lg_rt_check_target(const lg_device_info *device, const char *target) {
  return lg_target_fit(device->architecture, target) ? LG_OK : wrong_target(device, target);
}

lg_status lg_library_target(const lg_library *library, const lg_device_info *device, const char **target) {
  LG_RT_NEED(library);
  LG_RT_NEED(device);
  LG_RT_NEED(target);
  LG_RT_TRY(lg_rt_library_check(library));
  char built_for[LG_RT_MESSAGE_SIZE / 2] = "no GPU";
  size_t length = 0;
  const char *previous = "";
  int best = 0;
  for (size_t i = 0; i < library->file_count; i++) {
    const char *name = library->files[i].target;
    if (strcmp(name, previous) == 0)
      continue;
    previous = name;
    int fit = lg_target_fit(device->architecture, name);
    if (fit > best) {
      best = fit;
      *target = name;
    }
    if (length < sizeof built_for)
      length += (size_t)snprintf(built_for + length, sizeof built_for - length, "%s%s", length ? ", " : "", name);
  }
  return best ? LG_OK : wrong_target(device, built_for);
}
