#include "cli/show/loop.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

typedef struct rule {
  const char *pattern;
  int value;
} rule;

static int first_match(const rule *rules, const char *mnemonic) {
  while (rules->pattern && fnmatch(rules->pattern, mnemonic, FNM_EXTMATCH) != 0)
    rules++;
  return rules->value;
}

static const rule units[] = {
    {"@(v_wmma|v_mfma|v_swmmac|mma.|wgmma.mma_async)*", LG_UNIT_MATRIX},
    {"@(s_wait|s_delay|s_nop|s_clause|s_barrier|s_cbranch|s_branch|s_endpgm|s_sendmsg|s_set_inst|s_setprio)*",
     LG_UNIT_CONTROL},
    {"@(buffer_gl|global_inv|global_wb|bra|bar.|barrier|ret|mbarrier|fence|wgmma.|griddepcontrol)*", LG_UNIT_CONTROL},
    {"cp.async*@(commit|wait)*", LG_UNIT_CONTROL},
    {"@(s_|ld.param)*", LG_UNIT_SCALAR},
    {"@(ds_|ldmatrix|stmatrix|shfl|@(ld|st|atom)*.shared)*", LG_UNIT_SHARED},
    {"@(global_|buffer_|flat_|scratch_|ld.|st.|atom.|cp.async|prefetch)*", LG_UNIT_GLOBAL},
    {NULL, LG_UNIT_VECTOR}};

// Activations are signed, so a dot product of two unsigned words only picks and scales bytes.
static const rule dot_widths[] = {{"@(v_dot?_u32|dp?a*.u32.u32)*", 0},
                                  {"v_dot8*", 8},
                                  {"@(v_dot4|dp4a)*", 4},
                                  {"@(v_dot2|v_dual_dot2|dp2a)*", 2},
                                  {0}};
static const rule fma_widths[] = {{"@(v_pk_fma*|fma.*x2)", 2}, {"@(v_fma|v_dual_fma|fma.)*", 1}, {0}};
static const rule access_bytes[] = {{"*@(b128|dwordx4|v4.?32|v2.?64)", 16},
                                    {"*@(b96|dwordx3)", 12},
                                    {"*@(64|dwordx2|v2.?32|v4.?16)", 8},
                                    {"*@(32|dword|v2.?16|v4.?8)", 4},
                                    {"*@(16|short*|v2.?8)", 2},
                                    {"cp.async.c[ag]*", 16},
                                    {"@(cp.async|prefetch)*", 0},
                                    {NULL, 1}};

// From the tile in a name such as v_wmma_f32_16x16x16_bf16 or mma.sync.aligned.m16n8k32.
static double matrix_products(const char *mnemonic, int wave_size) {
  int lanes = strncmp(mnemonic, "wgmma", 5) == 0 ? 4 * wave_size : wave_size;
  for (const char *at = mnemonic; *at;) {
    double product = 1;
    int factors = 0;
    for (char *end = NULL; isdigit((unsigned char)*at); factors++) {
      product *= (double)strtol(at, &end, 10);
      at = end + (*end == 'x' || *end == 'n' || *end == 'k');
    }
    if (factors == 3)
      return product / lanes;
    at += factors == 0;
  }
  return 0;
}

static void tally(lg_loop *loop, const char *mnemonic) {
  size_t i = 0;
  while (i < loop->mnemonic_count && strcmp(loop->mnemonics[i].mnemonic, mnemonic) != 0)
    i++;
  if (i == loop->mnemonic_count) {
    loop->mnemonics = lg_keep_room(loop->mnemonics, loop->mnemonic_count++, sizeof *loop->mnemonics);
    loop->mnemonics[i].mnemonic = mnemonic;
  }
  loop->mnemonics[i].count++;
}

static const char *mnemonic_at(const char *text) {
  char *mnemonic = lg_string("%.*s", (int)strcspn(text, " \t;"), text);
  if (fnmatch("*_e@(32|64)", mnemonic, FNM_EXTMATCH) == 0)
    *strrchr(mnemonic, '_') = 0;
  return mnemonic;
}

static void count_products(lg_loop *loop, const char *mnemonic) {
  loop->dot_products += first_match(dot_widths, mnemonic);
  loop->float_products += first_match(fma_widths, mnemonic);
}

static void count_instruction(lg_loop *loop, const char *line, int wave_size) {
  line += strspn(line, " \t{");
  if (*line == '@') { // a predicate
    line += strcspn(line, " \t");
    line += strspn(line, " \t");
  }
  const char *mnemonic = mnemonic_at(line), *second_half = strstr(line, " :: ");
  if (!islower((unsigned char)*line) || lg_ends_with(mnemonic, ":"))
    return;
  lg_unit unit = (lg_unit)first_match(units, mnemonic);
  loop->instructions[unit]++;
  if (unit != LG_UNIT_CONTROL)
    tally(loop, mnemonic);
  count_products(loop, mnemonic);
  if (second_half)
    count_products(loop, mnemonic_at(second_half + strlen(" :: ")));
  if (unit == LG_UNIT_GLOBAL)
    loop->global_bytes += first_match(access_bytes, mnemonic);
  if (unit == LG_UNIT_MATRIX) {
    double products = matrix_products(mnemonic, wave_size);
    loop->matrix_products += products;
    loop->int8_products += fnmatch("*[._]@(s8|u8|i8|iu8)*", mnemonic, FNM_EXTMATCH) == 0 ? products : 0;
  }
}

typedef struct reader {
  lg_loop *loops; // the first is the code outside all loops
  size_t count, current;
  int block;
} reader;

// The number that follows `label` and the next `separator`, as in "Header=BB0_3"; -1 if there is none.
static int number_after(const char *line, const char *label, char separator) {
  const char *at = strstr(line, label);
  at = at ? strchr(at, separator) : NULL;
  return at ? (int)strtol(at + 1, NULL, 10) : -1;
}

static void enter_loop(reader *r, int header, int depth) {
  for (r->current = 0; r->current < r->count && r->loops[r->current].header != header;)
    r->current++;
  if (r->current == r->count) {
    r->loops = lg_keep_room(r->loops, r->count++, sizeof *r->loops);
    r->loops[r->current] = (lg_loop){.header = header, .depth = depth};
  }
}

// LLVM starts each block with a label or a comment, and says beside it which loop the block lies in.
static void follow_blocks(reader *r, const char *line) {
  if (fnmatch("@(.LBB|$L__BB|; %bb.|// %bb.)*", line, FNM_EXTMATCH) == 0) {
    r->current = 0;
    r->block = number_after(line, "BB", '_');
  }
  if (strstr(line, "in Loop: Header="))
    enter_loop(r, number_after(line, "Header=", '_'), number_after(line, "Depth", '='));
  else if (strstr(line, "Loop Header:"))
    enter_loop(r, r->block, number_after(line, "Depth", '='));
  else if (strstr(line, "Child Loop"))
    r->loops[r->current].inner_loops++;
}

// Code in a loop runs more often. Dot and matrix products mark the main one better than FMAs, which also prepare for
// it.
static double weight(const lg_loop *loop) {
  double products = 4 * (loop->dot_products + loop->matrix_products) + loop->float_products;
  return (loop->instructions[LG_UNIT_VECTOR] + 4 * products) * (loop->depth ? 8 : 1);
}

static int by_frequency(const void *first, const void *second) {
  const lg_mnemonic_count *a = first, *b = second;
  return a->count != b->count ? b->count - a->count : strcmp(a->mnemonic, b->mnemonic);
}

bool lg_main_loop(const char *assembly, const char *kernel, int wave_size, lg_loop *loop) {
  const char *at = strstr(assembly, lg_string(".entry %s(", kernel));
  at = at ? at : strstr(assembly, lg_string("\n%s:", kernel));
  if (!at)
    return false;
  reader r = {0};
  enter_loop(&r, -1, 0);
  while ((at = strchr(at, '\n'))) {
    at++;
    const char *line = lg_string("%.*s", (int)strcspn(at, "\n"), at);
    if (strstr(line, "-- End function") || strncmp(line, ".Lfunc_end", strlen(".Lfunc_end")) == 0)
      break;
    follow_blocks(&r, line);
    count_instruction(&r.loops[r.current], line, wave_size);
  }
  *loop = r.loops[0];
  for (size_t i = 1; i < r.count; i++)
    if (weight(&r.loops[i]) > weight(loop))
      *loop = r.loops[i];
  if (loop->mnemonic_count)
    qsort(loop->mnemonics, loop->mnemonic_count, sizeof *loop->mnemonics, by_frequency);
  return true;
}
