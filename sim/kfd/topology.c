// The files under /sys/devices/virtual/kfd/kfd/topology. Node 0 is the host, and node 1 the GPU. Its size comes from
// the table of processors; the rest is plausible, and from no real machine.
#include "kfd/driver.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { AMD_VENDOR = 0x1002, SYSTEM_HEAP = 0, PUBLIC_VRAM_HEAP = 1, PCIE_LINK = 2, GPU_DATA_CACHE = 9 };
enum { WIDE_DOORBELLS = 2 << 12, SHARES_RANGES = 1 << 27 };
static const uint64_t first_simd = 0x80001000;

static void put(FILE *file, const char *key, uint64_t value) {
  (void)fprintf(file, "%s %llu\n", key, (unsigned long long)value);
}

// gfx1151 is version 11.5.1, which is written 110501.
static uint64_t target_version(const char *name) {
  uint64_t digits = strtoull(name + strlen("gfx"), NULL, 10);
  return digits / 100 * 10000 + digits / 10 % 10 * 100 + digits % 10;
}

static void describe_host(FILE *file) {
  put(file, "cpu_cores_count", (uint64_t)sysconf(_SC_NPROCESSORS_ONLN));
  put(file, "simd_count", 0);
  put(file, "mem_banks_count", 1);
  put(file, "caches_count", 0);
  put(file, "io_links_count", 1);
  put(file, "p2p_links_count", 0);
  put(file, "max_engine_clk_ccompute", 3000);
}

static void describe_gpu(FILE *file) {
  const lg_processor *gpu = lg_kfd_processor();
  const struct {
    const char *key;
    uint64_t value;
  } properties[] = {
      {"cpu_cores_count", 0},
      {"simd_count", (uint64_t)gpu->compute_units * gpu->unit->simds},
      {"mem_banks_count", 1},
      {"caches_count", 2},
      {"io_links_count", 1},
      {"p2p_links_count", 0},
      {"simd_id_base", first_simd},
      {"max_waves_per_simd", gpu->unit->simd_waves},
      {"lds_size_in_kb", gpu->lds_bytes / 1024},
      {"wave_front_size", gpu->family == LG_CDNA ? 64 : 32},
      {"array_count", 1},
      {"simd_arrays_per_engine", 1},
      {"cu_per_simd_array", gpu->compute_units},
      {"simd_per_cu", gpu->unit->simds},
      {"max_slots_scratch_cu", 32},
      {"gfx_target_version", target_version(gpu->name)},
      {"vendor_id", AMD_VENDOR},
      {"device_id", 0xffff},
      {"location_id", 0x100},
      {"drm_render_minor", LG_RENDER_MINOR},
      {"num_sdma_engines", 1},
      {"num_sdma_queues_per_engine", 6},
      {"num_cp_queues", 8},
      {"max_engine_clk_fcompute", gpu->clock_mhz},
      {"fw_version", 200},
      {"sdma_fw_version", 14},
      {"capability", WIDE_DOORBELLS | SHARES_RANGES},
      {"num_xcc", 1},
  };
  for (size_t i = 0; i < sizeof properties / sizeof *properties; i++)
    put(file, properties[i].key, properties[i].value);
}

static void describe_heap(FILE *file, unsigned type) {
  put(file, "heap_type", type);
  put(file, "size_in_bytes", LG_VRAM_BYTES);
  put(file, "width", 256);
  put(file, "mem_clk_max", 1000);
}

static void describe_link(FILE *file, unsigned from) {
  put(file, "type", PCIE_LINK);
  put(file, "node_from", from);
  put(file, "node_to", 1 - from);
  put(file, "weight", 20);
  put(file, "max_bandwidth", 32000);
  put(file, "flags", 1);
}

static void describe_cache(FILE *file, unsigned level, unsigned kilobytes) {
  put(file, "processor_id_low", first_simd);
  put(file, "level", level);
  put(file, "size", kilobytes);
  put(file, "cache_line_size", 128);
  put(file, "type", GPU_DATA_CACHE);
}

bool lg_kfd_describe(const char *name, FILE *file) {
  if (strcmp(name, "generation_id") == 0)
    (void)fputs("1\n", file);
  else if (strcmp(name, "system_properties") == 0)
    put(file, "platform_id", 0);
  else if (strcmp(name, "nodes/0/gpu_id") == 0)
    (void)fputs("0\n", file);
  else if (strcmp(name, "nodes/0/properties") == 0)
    describe_host(file);
  else if (strcmp(name, "nodes/0/mem_banks/0/properties") == 0)
    describe_heap(file, SYSTEM_HEAP);
  else if (strcmp(name, "nodes/0/io_links/0/properties") == 0)
    describe_link(file, 0);
  else if (strcmp(name, "nodes/1/gpu_id") == 0)
    (void)fprintf(file, "%d\n", LG_GPU_ID);
  else if (strcmp(name, "nodes/1/properties") == 0)
    describe_gpu(file);
  else if (strcmp(name, "nodes/1/mem_banks/0/properties") == 0)
    describe_heap(file, PUBLIC_VRAM_HEAP);
  else if (strcmp(name, "nodes/1/io_links/0/properties") == 0)
    describe_link(file, 1);
  else if (strcmp(name, "nodes/1/caches/0/properties") == 0)
    describe_cache(file, 1, 32);
  else if (strcmp(name, "nodes/1/caches/1/properties") == 0)
    describe_cache(file, 2, 2048);
  else
    return false;
  return true;
}
