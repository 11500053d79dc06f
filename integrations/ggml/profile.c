#include "profile.h"

#include "ggml/host.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LABEL_SIZE = 256 };

// A launch, and later all the launches that have its label: the same kernel on the same shapes, in each layer.
typedef struct {
  char label[LABEL_SIZE];
  size_t launches;
  double microseconds; // the least of any run, since the first also loads the kernels
} line;

struct lg_profile {
  lg_graph *graph;
  size_t node_count, runs, line_count;
  line lines[];
};

static void append_shape(char label[LABEL_SIZE], const char *before, const gg_tensor *tensor) {
  size_t length = strlen(label);
  snprintf(label + length, LABEL_SIZE - length, "%s%s ", before, ggml.type_name(tensor->type));
  int rank = GG_MAX_DIMS;
  while (rank > 1 && tensor->ne[rank - 1] == 1)
    rank--;
  for (int i = 0; i < rank; i++) {
    length = strlen(label);
    snprintf(label + length, LABEL_SIZE - length, "%s%lld", i ? "x" : "", (long long)tensor->ne[i]);
  }
}

lg_profile *lg_profile_create(lg_graph *graph, const gg_cgraph *original, const int *indices, size_t count) {
  const char *wanted = getenv("LANEGEN_PROFILE");
  if (!wanted || !*wanted || strcmp(wanted, "0") == 0)
    return NULL;
  size_t launch_count = 0;
  const lg_graph_launch *launches = lg_graph_launches(graph, &launch_count);
  lg_profile *profile = malloc(sizeof *profile + launch_count * sizeof(line));
  if (!profile)
    return NULL;
  *profile = (lg_profile){.graph = graph, .node_count = count, .line_count = launch_count};
  for (size_t i = 0; i < launch_count; i++) {
    const lg_graph_launch *launch = &launches[i];
    const gg_tensor *node = original->nodes[indices[launch->first_node]];
    line *own = &profile->lines[i];
    *own = (line){.launches = 1, .microseconds = INFINITY};
    snprintf(own->label, LABEL_SIZE, "%s: %s", launch->kernel, ggml.op_desc(node));
    for (int source = 0; source < 2 && node->src[source]; source++)
      append_shape(own->label, source ? ", " : " of ", node->src[source]);
    size_t length = strlen(own->label);
    if (launch->node_count > 1)
      snprintf(own->label + length, LABEL_SIZE - length, "; %zu nodes by %s", launch->node_count, launch->fusions);
  }
  return profile;
}

lg_status lg_profile_run(lg_profile *profile) {
  lg_status status = lg_graph_profile(profile->graph);
  if (status != LG_OK)
    return status;
  size_t count = 0;
  const lg_graph_launch *launches = lg_graph_launches(profile->graph, &count);
  for (size_t i = 0; i < count; i++)
    profile->lines[i].microseconds = fmin(profile->lines[i].microseconds, launches[i].microseconds);
  profile->runs++;
  return LG_OK;
}

// Returns how many lines are left, in the order in which they first ran.
static size_t merge_lines(line *lines, size_t count) {
  size_t merged = 0;
  for (size_t i = 0; i < count; i++) {
    line *same = lines;
    while (same < lines + merged && strcmp(same->label, lines[i].label) != 0)
      same++;
    if (same == lines + merged) {
      lines[merged++] = lines[i];
    } else {
      same->launches++;
      same->microseconds += lines[i].microseconds;
    }
  }
  return merged;
}

// Not to ggml's log, which llama-bench silences.
static void print(lg_profile *profile, const char *device_name) {
  double total = 0;
  for (size_t i = 0; i < profile->line_count; i++)
    total += profile->lines[i].microseconds;
  fprintf(stderr, "%s: %zu nodes in %zu launches, %.1f us; the best of %zu runs\n", device_name, profile->node_count,
          profile->line_count, total, profile->runs);
  fprintf(stderr, "%9s %9s %9s %6s  %s\n", "launches", "us each", "us", "%", "kernel: its nodes");
  const line *end = profile->lines + merge_lines(profile->lines, profile->line_count);
  for (const line *next = profile->lines; next < end; next++)
    fprintf(stderr, "%9zu %9.1f %9.1f %6.1f  %s\n", next->launches, next->microseconds / (double)next->launches,
            next->microseconds, total > 0 ? 100 * next->microseconds / total : 0, next->label);
}

void lg_profile_finish(lg_profile *profile, const char *device_name) {
  if (profile && profile->runs)
    print(profile, device_name);
  free(profile);
}
