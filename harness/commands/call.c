#include "commands/call.h"

#include "base/files.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

bool lg_call_parse(lg_call *call, lg_usage usage, int argc, char **argv, int *status) {
  lg_rig_request *request = &call->request;
  request->misused = &call->misused;
  bool needs_folder = !request->provider && !call->finds_kernels;
  const lg_option folder_options[] = {{"kernels", "DIR",
                                       "a kernel folder that `lanegen build` wrote; default: the installed one",
                                       .each = &request->folders},
                                      {0}};
  usage.options = (const lg_option[]){
      {.more = usage.options},
      {"device", "sim|hrx|cuda|hip", "default: LANEGEN_HRX_LIBRARY if set, else a fitting GPU, else the simulator",
       .text = &request->device},
      {"target", "T", "the GPU architecture; default: the device's, else gfx1151", .text = &request->target},
      {.more = request->provider ? request->provider->options
               : needs_folder    ? folder_options
                                 : NULL},
      {0}};
  if (needs_folder)
    usage.synopsis = lg_string("%s --kernels DIR", usage.synopsis);
  if (!lg_options_parse(&usage, argc, argv, &call->operands, status))
    return false;
  const char *installed = lg_string("%s/kernels", lg_data_folder());
  if (needs_folder && !request->folders.count && access(installed, F_OK) == 0)
    lg_names_add(&request->folders, installed);
  bool ok = (!needs_folder || request->folders.count || LG_CALL_MISUSED(call, "--kernels DIR is missing")) &&
            (!request->target || !strchr(request->target, ',') || strchr(request->target, '/') ||
             LG_CALL_MISUSED(call, "--target takes one name here, not '%s'", request->target));
  *status = lg_call_end(call, ok);
  return ok;
}

int lg_call_end(const lg_call *call, bool ok) {
  if (!ok && call->problem.text[0])
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, call->problem.text);
  return ok ? LG_EXIT_OK : call->misused ? LG_EXIT_USAGE : LG_EXIT_FAILURE;
}
