#include "compiler/llvm/backend.h"
#include "job/workers.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/ErrorHandling.h>
#include <llvm-c/Support.h>
#include <llvm-c/Target.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <stdlib.h>
#include <string.h>

static void on_fatal_error(const char *reason) {
  lg_worker_fail_doing(lg_string("LLVM gave up: %s", reason));
}

static void start_llvm(const lg_target_info *target) {
  lg_names options = {0};
  lg_names_add(&options, "lanegen");
  if (lg_target_is_nvidia(target)) {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    lg_names_add(&options, "-nvptx-short-ptr");
  } else {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTarget();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUAsmPrinter();
    LLVMInitializeAMDGPUAsmParser();
    lg_names_add(&options, "-pass-remarks-analysis=kernel-resource-usage");
  }
  LLVMInstallFatalErrorHandler(on_fatal_error);
  LLVMParseCommandLineOptions((int)options.count, options.items, NULL);
}

bool lg_backend_open(lg_backend *backend, const lg_target_info *target) {
  start_llvm(target);
  LLVMTargetRef llvm_target = NULL;
  char *error = NULL;
  if (LLVMGetTargetFromTriple(target->triple, &llvm_target, &error))
    return lg_failure("%s: %s", lg_path_shown(target->path), error);
  *backend =
      (lg_backend){.target = target,
                   .machine = LLVMCreateTargetMachine(llvm_target, target->triple, target->cpu, target->features,
                                                      LLVMCodeGenLevelAggressive, LLVMRelocPIC, LLVMCodeModelDefault)};
  return true;
}

// A remark reads "<place>: <label>: <value>", and follows one that names its kernel.
static void record_remark(lg_backend *backend, const char *remark) {
  static const char *const keys[][2] = {{"SGPRs: ", "sgprs"},
                                        {" VGPRs: ", "vgprs"},
                                        {"AGPRs: ", "agprs"},
                                        {"ScratchSize [bytes/lane]: ", "scratch_bytes"},
                                        {"Occupancy [waves/SIMD]: ", "waves_per_simd"},
                                        {"SGPRs Spill: ", "sgpr_spills"},
                                        {"VGPRs Spill: ", "spills"},
                                        {"LDS Size [bytes/block]: ", "shared_bytes"}};
  static const char name_label[] = "Function Name: ";
  static json_t *kernel;
  const char *found = strstr(remark, name_label);
  if (found)
    kernel = json_object_get(backend->kernels, found + strlen(name_label));
  for (size_t i = 0; i < LG_COUNT_OF(keys); i++) {
    found = strstr(remark, keys[i][0]);
    if (found)
      json_object_set_new(kernel, keys[i][1], json_integer(strtoll(found + strlen(keys[i][0]), NULL, 10)));
  }
}

// With a handler installed, LLVM reports success after an error, so errors are kept here.
static void on_diagnostic(LLVMDiagnosticInfoRef diagnostic, void *context) {
  lg_backend *backend = context;
  char *text = LLVMGetDiagInfoDescription(diagnostic);
  LLVMDiagnosticSeverity severity = LLVMGetDiagInfoSeverity(diagnostic);
  if (severity == LLVMDSError)
    lg_text_printf(&backend->errors, "%s%s", backend->errors.size ? "\n" : "", text);
  else if (severity == LLVMDSWarning)
    lg_notice("warning: %s", text);
  else if (severity == LLVMDSRemark)
    record_remark(backend, text);
  LLVMDisposeMessage(text);
}

void lg_backend_begin(lg_backend *backend, const char *name) {
  LLVMContextRef context = LLVMContextCreate();
  LLVMContextSetDiagnosticHandler(context, on_diagnostic, backend);
  backend->module = LLVMModuleCreateWithNameInContext(name, context);
  backend->builder = LLVMCreateBuilderInContext(context);
  backend->kernels = json_object();
  LLVMSetTarget(backend->module, backend->target->triple);
  LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(backend->machine);
  LLVMSetModuleDataLayout(backend->module, layout);
  LLVMDisposeTargetData(layout);
}

static void list_kernels(lg_backend *backend) {
  for (LLVMValueRef f = LLVMGetFirstFunction(backend->module); f; f = LLVMGetNextFunction(f)) {
    unsigned convention = LLVMGetFunctionCallConv(f);
    size_t size = 0;
    if (convention == LLVMAMDGPUKERNELCallConv || convention == LLVMPTXKernelCallConv)
      json_object_set_new(backend->kernels, LLVMGetValueName2(f, &size), json_object());
  }
}

bool lg_backend_optimize(lg_backend *backend) {
  char *complaint = NULL;
  bool broken = LLVMVerifyModule(backend->module, LLVMReturnStatusAction, &complaint);
  if (broken)
    lg_failure("LLVM's verifier refuses the kernel (`lanegen show --traced` prints it):\n%s", complaint);
  LLVMDisposeMessage(complaint);
  if (broken)
    return false;
  list_kernels(backend);

  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  LLVMErrorRef error = LLVMRunPasses(backend->module, backend->target->passes, backend->machine, options);
  LLVMDisposePassBuilderOptions(options);
  if (error)
    return lg_failure("%s: passes: %s", lg_path_shown(backend->target->path), LLVMGetErrorMessage(error));
  return !backend->errors.size || lg_failure("%s", backend->errors.data);
}

// PTX has no registers to spill, but an array that was left in local memory shows.
static void record_local_memory(lg_backend *backend, const char *ptx) {
  const char *name = NULL;
  json_t *kernel = NULL;
  json_object_foreach(backend->kernels, name, kernel) {
    const char *entry = strstr(ptx, lg_string(".entry %s(", name));
    const char *depot = entry ? strstr(entry, "__local_depot") : NULL, *end = entry ? strstr(entry, "\n}") : NULL;
    const char *size = depot && depot < end ? strchr(depot, '[') : NULL;
    json_object_set_new(kernel, "scratch_bytes", json_integer(size ? strtoll(size + 1, NULL, 10) : 0));
  }
}

bool lg_backend_emit(lg_backend *backend, LLVMCodeGenFileType type, lg_text *code) {
  char *error = NULL;
  LLVMMemoryBufferRef buffer = NULL;
  if (LLVMTargetMachineEmitToMemoryBuffer(backend->machine, backend->module, type, &error, &buffer))
    return lg_failure("%s", error);
  lg_text_append(code, LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer));
  LLVMDisposeMemoryBuffer(buffer);
  if (lg_target_is_nvidia(backend->target))
    record_local_memory(backend, code->data);
  return !backend->errors.size || lg_failure("%s", backend->errors.data);
}

void lg_backend_print(const lg_backend *backend, lg_text *ir) {
  char *text = LLVMPrintModuleToString(backend->module);
  lg_text_append(ir, text, strlen(text));
  LLVMDisposeMessage(text);
}

void lg_backend_end(lg_backend *backend) {
  LLVMDisposeBuilder(backend->builder);
  LLVMContextDispose(LLVMGetModuleContext(backend->module));
  json_decref(backend->kernels);
}
