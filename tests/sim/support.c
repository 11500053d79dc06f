#include "support.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

const test_target targets[4] = {
    {"gfx1151", GFX11, 32}, {"gfx1201", GFX12, 32}, {"gfx942", GFX942, 64}, {"gfx950", GFX950, 64}};

const char *message_of(hrx_status_t status) {
  static _Thread_local char copy[1024];
  if (!status)
    return NULL;
  char *message = NULL;
  assert_null(hrx_status_to_string(status, &message, NULL));
  (void)snprintf(copy, sizeof copy, "%s", message);
  hrx_status_free_message(message);
  hrx_status_ignore(status);
  return copy;
}

void expect_ok(hrx_status_t status) {
  const char *message = message_of(status);
  if (message)
    fail_msg("%s", message);
}

void expect_message(const char *message, const char *part) {
  if (!message || !strstr(message, part))
    fail_msg("expected \"%s\" in: %s", part, message ? message : "(success)");
}

static test_module build(const test_target *target, const char *language, const char *source) {
  char object[64];
  char processor[64];
  (void)snprintf(object, sizeof object, "kernels-%d.hsaco", (int)getpid());
  (void)snprintf(processor, sizeof processor, "-mcpu=%s", target->name);
  const char *command[] = {LG_CLANG,
                           "--target=amdgcn-amd-amdhsa",
                           processor,
                           "-nogpulib",
                           "-O3",
                           "-ffp-contract=off",
                           "-Qunused-arguments",
                           "-ffreestanding",
                           "-x",
                           language,
                           source,
                           "-o",
                           object,
                           NULL};
  pid_t child = 0;
  int status = -1;
  assert_int_equal(posix_spawn(&child, LG_CLANG, NULL, NULL, (char *const *)command, environ), 0);
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_int_equal(status, 0);

  enum { CAPACITY = 1 << 22 };
  test_module module = {.target = target, .file = malloc(CAPACITY)};
  FILE *file = fopen(object, "rb");
  assert_non_null(file);
  module.file_size = fread(module.file, 1, CAPACITY, file);
  assert_int_equal(fclose(file) | remove(object), 0);

  setenv("LANEGEN_SIM_TARGET", target->name, 1);
  hrx_status_ignore(hrx_gpu_initialize(0));
  expect_ok(hrx_gpu_device_get(0, &module.device));
  expect_ok(hrx_stream_create(module.device, 0, &module.stream));
  expect_ok(hrx_executable_load_data(module.device, module.file, module.file_size, "amdgpu", target->name,
                                     &module.executable));
  return module;
}

test_module compile_c(const test_target *target, const char *path) {
  return build(target, "c", path);
}

static void write_macros(FILE *source, unsigned family) {
  static const struct {
    const char *head, *gfx11, *gfx12, *cdna;
  } macros[] = {
      {"wait_loads n", "s_waitcnt vmcnt(\\n)", "s_wait_loadcnt \\n", "s_waitcnt vmcnt(\\n)"},
      {"wait_stores", "s_waitcnt_vscnt null, 0", "s_wait_storecnt 0", "s_waitcnt vmcnt(0)"},
      {"wait_lds n", "s_waitcnt lgkmcnt(\\n)", "s_wait_dscnt \\n", "s_waitcnt lgkmcnt(\\n)"},
      {"wait_scalar", "s_waitcnt lgkmcnt(0)", "s_wait_kmcnt 0", "s_waitcnt lgkmcnt(0)"},
      {"barrier", "s_barrier", "s_barrier_signal -1\ns_barrier_wait -1", "s_barrier"},
      {"settle", "s_waitcnt_depctr 0\nv_nop", "s_wait_alu 0\nv_nop", "s_nop 15\ns_nop 3"},
      {"find_workgroup", "s_nop 0", "s_mov_b32 s2, ttmp9", "s_nop 0"},
  };
  for (size_t i = 0; i < COUNT(macros); i++) {
    const char *rdna = family == GFX11 ? macros[i].gfx11 : macros[i].gfx12;
    (void)fprintf(source, ".macro %s\n%s\n.endm\n", macros[i].head, family & RDNA ? rdna : macros[i].cdna);
  }
}

test_module assemble(const test_target *target, const char *const *bodies, size_t count) {
  char path[64];
  (void)snprintf(path, sizeof path, "kernels-%d.s", (int)getpid());
  FILE *source = fopen(path, "w");
  assert_non_null(source);
  write_macros(source, target->bit);
  for (size_t i = 0; i < count; i++)
    (void)fprintf(source,
                  ".text\n.globl k%1$zu\n.protected k%1$zu\n.p2align 8\nk%1$zu:\n"
                  "s_load_dwordx4 s[4:7], s[0:1], 0\nfind_workgroup\nv_lshlrev_b32 v10, 2, v0\nwait_scalar\n"
                  "%2$s\ns_endpgm\n"
                  ".rodata\n.p2align 6\n.amdhsa_kernel k%1$zu\n.amdhsa_user_sgpr_kernarg_segment_ptr 1\n"
                  ".amdhsa_group_segment_fixed_size 1024\n.amdhsa_private_segment_fixed_size 16\n"
                  ".amdhsa_float_denorm_mode_32 3\n.amdhsa_next_free_sgpr 32\n%3$s\n.end_amdhsa_kernel\n",
                  i, bodies[i] ? bodies[i] : "",
                  target->bit & RDNA ? ".amdhsa_next_free_vgpr 64\n.amdhsa_wavefront_size32 1"
                                     : ".amdhsa_next_free_vgpr 96\n.amdhsa_accum_offset 64");
  (void)fputs(".amdgpu_metadata\n---\namdhsa.version: [1, 2]\namdhsa.kernels:\n", source);
  for (size_t i = 0; i < count; i++)
    (void)fprintf(source,
                  "  - {.name: k%1$zu, .symbol: k%1$zu.kd, .kernarg_segment_size: 16, .kernarg_segment_align: 8,"
                  " .group_segment_fixed_size: 1024, .private_segment_fixed_size: 16, .wavefront_size: %2$u,"
                  " .max_flat_workgroup_size: 256, .sgpr_count: 32, .vgpr_count: 64, .vgpr_spill_count: 3, .args: ["
                  "{.offset: 0, .size: 8, .value_kind: global_buffer},"
                  " {.offset: 8, .size: 8, .value_kind: global_buffer}]}\n",
                  i, target->lanes);
  (void)fputs("...\n.end_amdgpu_metadata\n", source);
  assert_int_equal(fclose(source), 0);
  test_module module = build(target, "assembler", path);
  assert_int_equal(remove(path), 0);
  return module;
}

void close_module(test_module *module) {
  hrx_executable_release(module->executable);
  hrx_stream_release(module->stream);
  free(module->file);
}

const char *run_kernel(const test_module *module, test_run *run) {
  char numbered[32];
  (void)snprintf(numbered, sizeof numbered, "k%zu", run->index);
  uint32_t ordinal = 0;
  expect_ok(hrx_executable_lookup_export_by_name(module->executable, run->name ? run->name : numbered, &ordinal));
  hrx_buffer_ref_t bindings[2] = {{.length = run->input_size}, {.length = run->output_size}};
  // The buffers are longer than their bindings, so that it is the binding that a stray access leaves.
  for (int i = 0; i < 2; i++)
    expect_ok(hrx_buffer_allocate(module->stream, bindings[i].length + 4096, HRX_MEMORY_TYPE_DEVICE_LOCAL,
                                  HRX_BUFFER_USAGE_DEFAULT, &bindings[i].buffer));
  if (run->input)
    expect_ok(hrx_synchronous_h2d(module->device, run->input, bindings[0].buffer, 0, run->input_size));
  hrx_dispatch_config_t config = {{run->workgroups ? run->workgroups : 1, 1, 1},
                                  {run->workgroup_size ? run->workgroup_size : module->target->lanes, 1, 1},
                                  module->target->lanes};
  expect_ok(hrx_stream_dispatch(module->stream, module->executable, ordinal, &config, NULL, 0, bindings, 2, 0));
  hrx_status_t status = hrx_stream_synchronize(module->stream);
  lg_sim_recover();
  lg_sim_take_counts(&run->counts, 1, sizeof run->counts);
  if (run->output)
    expect_ok(hrx_synchronous_d2h(module->device, bindings[1].buffer, 0, run->output, run->output_size));
  hrx_buffer_release(bindings[0].buffer);
  hrx_buffer_release(bindings[1].buffer);
  return message_of(status);
}

uint32_t next_random(uint64_t *state) {
  *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
  return (uint32_t)(*state >> 32);
}
