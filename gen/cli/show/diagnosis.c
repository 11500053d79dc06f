#include "cli/show/diagnosis.h"
#include "cli/advice.h"
#include "cli/show/loop.h"
#include "driver/compile.h"
#include "driver/probe.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { SHOWN_MNEMONICS = 10 };

// The token counts at which the plan is asked which kernels it takes, on a middling layer and a large one.
static const int probed_tokens[] = {1, 2, 3, 4, 5, 8, 9, 16, 17, 32, 33, 64, 65, 128, 129, 256, 512, 2048};
static const int probed_rows[] = {4096, 32768};
enum { PROBED_K = 4096, PROBED_HEAD = 128 };

typedef struct subject {
  const lg_job *job;
  const lg_probe *probe;
  const lg_kernel *launch; // NULL if the plan never launches it
  const json_t *usage;
  int fewest_tokens, most_tokens; // 0 if no probed shape takes it
  bool is_main;                   // it is the one that reads the weights
} subject;

static double limit(const subject *s, const char *key) {
  return json_number_value(json_object_get(s->job->target->limits, key));
}

static bool reads_weights(const lg_dispatch *dispatch, const lg_job *job) {
  for (uint32_t i = 0; i < dispatch->kernel->binding_count; i++)
    if (dispatch->bindings[i].operand == (lg_operand)lg_signature_format_operand(job->op->signature, LG_FIRST_FORMAT))
      return true;
  return false;
}

static void find_token_range(subject *s, const char *name) {
  if (!s->job->format || s->job->op->signature->family == LG_FAMILY_NONE)
    return;
  for (size_t i = 0; i < LG_COUNT_OF(probed_tokens) * LG_COUNT_OF(probed_rows); i++) {
    int tokens = probed_tokens[i / LG_COUNT_OF(probed_rows)], rows = probed_rows[i % LG_COUNT_OF(probed_rows)];
    lg_shape shape = {rows, s->job->op->signature->family == LG_FAMILY_ATTENTION ? PROBED_HEAD : PROBED_K, tokens};
    lg_schedule schedule;
    if (!lg_probe_schedule(s->probe, shape, &schedule))
      continue;
    for (size_t j = 0; j < schedule.dispatch_count; j++)
      if (strcmp(schedule.dispatches[j].kernel->name, name) == 0) {
        s->fewest_tokens = s->fewest_tokens ? s->fewest_tokens : tokens;
        s->most_tokens = tokens;
        s->is_main = reads_weights(&schedule.dispatches[j], s->job);
      }
  }
}

static void print_launch(const subject *s) {
  if (s->launch)
    printf("  launch            workgroups of %u lanes", s->launch->workgroup_size);
  if (s->launch && s->most_tokens > s->fewest_tokens)
    printf("; taken from %d to %d tokens", s->fewest_tokens, s->most_tokens);
  else if (s->launch && s->most_tokens)
    printf("; taken at %d token%s", s->most_tokens, s->most_tokens == 1 ? "" : "s");
  if (s->launch)
    putchar('\n');
}

// LLVM states it for AMD. For NVIDIA, whole workgroups must fit the registers and the shared memory.
static double waves_per_simd(const subject *s, double registers, double shared_bytes) {
  double stated = (double)lg_json_integer(s->usage, "waves_per_simd"), simds = limit(s, "simds");
  if (stated > 0 || registers == 0 || simds == 0 || !s->launch)
    return stated;
  double waves = ceil((double)s->launch->workgroup_size / s->job->target->wave);
  double granule = fmax(1, limit(s, "register_granule"));
  double most = fmin(limit(s, "max_waves"), floor(limit(s, "registers") / (granule * ceil(registers / granule))));
  double workgroups = floor(simds * most / waves);
  if (shared_bytes > 0)
    workgroups = fmin(workgroups, floor(limit(s, "shared_bytes") / shared_bytes));
  return workgroups * waves / simds;
}

static void print_resources(const subject *s) {
  long long vgprs = lg_json_integer(s->usage, "vgprs") + lg_json_integer(s->usage, "agprs");
  long long registers = lg_json_integer(s->usage, "registers"), spills = lg_json_integer(s->usage, "spills");
  long long dynamic_bytes = s->launch ? s->launch->shared_bytes : 0;
  long long shared_bytes = lg_json_integer(s->usage, "shared_bytes") + dynamic_bytes;
  if (json_object_get(s->usage, "vgprs"))
    printf("  registers         %lld VGPRs, %lld SGPRs, %lld spills", vgprs, lg_json_integer(s->usage, "sgprs"),
           spills);
  else if (registers)
    printf("  registers         %lld, %lld bytes of spills", registers, spills);
  else
    printf("  registers         PTX does not fix them, and no ptxas ran");
  printf("; %lld bytes of scratch\n", lg_json_integer(s->usage, "scratch_bytes"));
  printf("  workgroup memory  %lld bytes%s\n", shared_bytes, vgprs || registers ? "" : ", not counting static arrays");
  double waves = waves_per_simd(s, (double)registers, (double)shared_bytes);
  if (waves > 0)
    printf("  occupancy         %g waves a SIMD%s\n", waves,
           limit(s, "max_waves") > 0 ? lg_string(", of %g", limit(s, "max_waves")) : "");
}

static void print_loop(const subject *s, const lg_loop *loop) {
  static const char *const unit_names[LG_UNIT_COUNT] = {"vector", "matrix", "workgroup memory",
                                                        "global", "scalar", "waits and branches"};
  lg_names mix = {0}, frequent = {0};
  for (int unit = 0; unit < LG_UNIT_COUNT; unit++)
    if (loop->instructions[unit])
      lg_names_add(&mix, lg_string("%d %s", loop->instructions[unit], unit_names[unit]));
  for (size_t i = 0; i < loop->mnemonic_count && i < SHOWN_MNEMONICS; i++)
    lg_names_add(&frequent, lg_string("%d %s", loop->mnemonics[i].count, loop->mnemonics[i].mnemonic));
  printf("  %-17s %s%s\n", loop->depth ? "main loop" : "body", lg_names_join(&mix, ", "),
         lg_target_is_nvidia(s->job->target) ? " (in PTX, before ptxas merges some)" : "");
  printf("  most frequent     %s\n", lg_names_join(&frequent, ", "));
  if (loop->inner_loops)
    printf("  not counted       %d loop%s inside it\n", loop->inner_loops, loop->inner_loops == 1 ? "" : "s");
}

// The clocks for which one pass of one wave holds its SIMD.
static double pass_clocks(const subject *s, const lg_loop *loop) {
  double wave = s->job->target->wave, rate = limit(s, "matrix_rate"),
         int8_rate = fmax(rate, limit(s, "matrix_int8_rate"));
  double vector = loop->instructions[LG_UNIT_VECTOR] * wave / limit(s, "lanes_per_clock"), matrix = 0;
  if (rate > 0)
    matrix = wave * ((loop->matrix_products - loop->int8_products) / rate + loop->int8_products / int8_rate);
  bool overlap = json_is_true(json_object_get(s->job->target->limits, "matrix_overlaps"));
  return overlap ? fmax(vector, matrix) : vector + matrix;
}

static void print_verdict(const char *where, double arithmetic_over_memory) {
  if (arithmetic_over_memory <= 1)
    printf("  bound             memory%s: arithmetic needs %.0f%% of its time\n", where, 100 * arithmetic_over_memory);
  else
    printf("  bound             arithmetic%s: it needs %.1f times memory's time\n", where, arithmetic_over_memory);
}

static double bytes_a_weight(const lg_format_info *format) {
  return (double)format->facts.block_bytes / format->facts.block_weights;
}

// A product whose third source is no format's has ids there.
static bool is_routed(const lg_signature *product) {
  return product->operands[LG_SRC2].plain_types != 0;
}

static void print_bound(const subject *s, const lg_loop *loop) {
  const lg_job *job = s->job;
  double simd_clocks_a_byte =
      job->target->compute_units * limit(s, "simds") * limit(s, "clock_mhz") / (1e3 * limit(s, "memory_gbps"));
  if (!isnormal(simd_clocks_a_byte) || limit(s, "lanes_per_clock") == 0 ||
      (loop->matrix_products > 0 && limit(s, "matrix_rate") == 0))
    return;
  double products = loop->matrix_products + loop->dot_products;
  products = products > 0 ? products : loop->float_products;
  double clocks_a_lane = pass_clocks(s, loop) / job->target->wave;
  bool is_product = s->is_main && job->op->signature->family == LG_FAMILY_PRODUCT && products > 0;
  if (!is_product) {
    if (loop->global_bytes && s->most_tokens) // of a kernel that no probed shape takes, the part is unknown
      print_verdict(", if no load hits a cache", clocks_a_lane / (loop->global_bytes * simd_clocks_a_byte));
    return;
  }
  double bytes = (bytes_a_weight(job->format) + bytes_a_weight(job->second ? job->second : job->format)) / 2;
  double spent = clocks_a_lane / products, budget = bytes * simd_clocks_a_byte, lanes = limit(s, "lanes_per_clock");
  printf("  cost              %.3g issue slots a multiply-add; memory delivers a weight in %.3g\n", spent * lanes,
         budget * lanes);
  // A compute unit's SIMDs share one workgroup memory, which serves 32 lanes a clock at best.
  double shared = loop->instructions[LG_UNIT_SHARED] * limit(s, "simds") / 32 / products * s->most_tokens;
  bool waits_for_shared =
      !is_routed(job->op->signature) && !loop->matrix_products && shared > fmax(budget, spent * s->most_tokens);
  if (lg_advice_has_lookups(job->format) || (job->second && lg_advice_has_lookups(job->second)))
    printf("  bound             loads, not memory's rate: the loop has %d, since each weight is looked up on its own\n",
           loop->instructions[LG_UNIT_GLOBAL]);
  else if (waits_for_shared)
    printf("  bound             workgroup memory: its accesses need %.1f times memory's time\n", shared / budget);
  else if (is_routed(job->op->signature)) // how many tokens share a weight depends on the routing
    printf("  bound             memory up to %.3g tokens an expert, then arithmetic\n", budget / spent);
  else
    print_verdict(lg_string(" at %d token%s", s->most_tokens, s->most_tokens == 1 ? "" : "s"),
                  spent * s->most_tokens / budget);
}

static void print_object(const lg_probe *probe, const lg_job_output *output, const lg_job_file *assembly) {
  const lg_job *job = probe->job;
  const char *object = lg_job_file_stem(assembly);
  json_t *kernels = json_object_get(json_object_get(output->summary, "objects"), object);
  const char *name = NULL;
  json_t *usage = NULL;
  json_object_foreach(kernels, name, usage) {
    subject s = {.job = job, .probe = probe, .launch = lg_probe_kernel(probe, name), .usage = usage};
    find_token_range(&s, name);
    printf("%s/%s: %s\n", job->target->name, object, name);
    print_launch(&s);
    print_resources(&s);
    lg_loop loop;
    if (lg_main_loop(assembly->contents.data, name, job->target->wave, &loop)) {
      print_loop(&s, &loop);
      print_bound(&s, &loop);
    }
    putchar('\n');
  }
}

static void print_knobs(const lg_job *job, const json_t *knobs) {
  for (size_t i = 0; i < json_array_size(knobs); i++) {
    const json_t *knob = json_array_get(knobs, i), *choices = json_object_get(knob, "choices");
    const char *name = lg_json_text(knob, "name");
    if (job->variant && !lg_knob_is_of(name, lg_object_variant(job, job->variant)))
      continue;
    printf("knob %-32s of", lg_string("%s=%lld", name, lg_json_integer(knob, "value")));
    for (size_t j = 0; j < json_array_size(choices); j++)
      printf(" %lld", (long long)json_integer_value(json_array_get(choices, j)));
    putchar('\n');
  }
}

bool lg_diagnosis_print(const lg_job *job, const lg_job_output *output) {
  lg_probe probe;
  if (!lg_probe_open(&probe, job, output))
    return false;
  for (size_t i = 0; i < output->file_count; i++)
    if (lg_ends_with(output->files[i].name, ".s") || lg_ends_with(output->files[i].name, ".ptx"))
      print_object(&probe, output, &output->files[i]);
  lg_probe_close(&probe);
  print_knobs(job, json_object_get(output->summary, "knobs"));
  puts("Bounds are estimates from the code and the GPU's peak rates, not times. `lanegen bench` measures.");
  return true;
}
