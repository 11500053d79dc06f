// Takes a model through what a conversation does to it, on llama.cpp's CPU backend and on lanegen, and compares the
// logits of each step. It prints the errors, the graph's splits, and whatever lanegen warns of.
#include <llama.h>

#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: compare_model MODEL.gguf... [--bound NMSE] [--no-flash] [--cache-k FORMAT] [--cache-v FORMAT] [--unified]\n"
    "                     [--layers N] [--on-host REGEX] [--lora FILE] [--callback] [--prompt TOKENS] [--no-shift]\n";

enum { PREFILL, DECODE, DRAFT, RESTORE, SHIFT, SEQUENCES, STEP_COUNT };
static const char *const step_names[] = {"prefill", "decode", "draft", "restore", "shift", "sequences"};
enum { MAX_BATCH = 256, MAX_DEVICES = 8, SEEDS_TRIED = 60 };

static struct {
  const char *lora, *on_host;
  double bound;
  int layers, prompt;
  bool flash, shift, unified, callback;
  enum ggml_type cache_k, cache_v;
} options = {.bound = 1e-4,
             .layers = 999,
             .prompt = 37,
             .flash = true,
             .shift = true,
             .cache_k = GGML_TYPE_F16,
             .cache_v = GGML_TYPE_F16};

typedef struct {
  float *values;
  size_t count;
} logits;

typedef struct {
  struct llama_model *model;
  struct llama_context *context;
  logits steps[STEP_COUNT];
  double narrowest_choice; // of experts; see watch_experts
} conversation;

static void require(bool condition, const char *what) {
  if (!condition) {
    printf("cannot %s\n", what);
    exit(1);
  }
}

// Gives each of `sequences` sequences `count` more random tokens, in one batch.
static void say(conversation *talk, int step, int count, int sequences) {
  int vocabulary = llama_vocab_n_tokens(llama_model_get_vocab(talk->model));
  llama_batch batch = llama_batch_init(count * sequences, 0, 1);
  for (int sequence = 0; sequence < sequences; sequence++) {
    llama_pos first = llama_memory_seq_pos_max(llama_get_memory(talk->context), sequence) + 1;
    for (int i = 0; i < count; i++) {
      int at = batch.n_tokens++;
      batch.token[at] = (llama_token)(lrand48() % vocabulary);
      batch.pos[at] = first + i;
      batch.n_seq_id[at] = 1;
      batch.seq_id[at][0] = sequence;
      batch.logits[at] = true;
    }
  }
  require(llama_decode(talk->context, batch) == 0, step_names[step]);
  logits *kept = &talk->steps[step];
  float *grown = realloc(kept->values, (kept->count + (size_t)batch.n_tokens * vocabulary) * sizeof(float));
  require(grown, "allocate");
  kept->values = grown;
  for (int i = 0; i < batch.n_tokens; i++, kept->count += vocabulary)
    memcpy(kept->values + kept->count, llama_get_logits_ith(talk->context, i), vocabulary * sizeof(float));
  llama_batch_free(batch);
}

static void save_and_restore(struct llama_context *context) {
  size_t size = llama_state_seq_get_size(context, 0);
  uint8_t *state = malloc(size);
  require(llama_state_seq_get_data(context, state, size, 0) == size, "save the state");
  llama_memory_clear(llama_get_memory(context), true);
  require(llama_state_seq_set_data(context, state, size, 0) == size, "restore the state");
  free(state);
}

static void converse(conversation *talk, long seed) {
  llama_memory_t memory = llama_get_memory(talk->context);
  llama_memory_clear(memory, true);
  for (int step = 0; step < STEP_COUNT; step++)
    talk->steps[step].count = 0;
  talk->narrowest_choice = INFINITY;
  srand48(seed);

  say(talk, PREFILL, options.prompt, 1);
  if (!memory)
    return;
  for (int i = 0; i < 4; i++)
    say(talk, DECODE, 1, 1);

  // Recurrent state cannot be taken back, nor its past cut out.
  bool can_forget = !llama_model_is_recurrent(talk->model) && !llama_model_is_hybrid(talk->model);
  say(talk, DRAFT, 5, 1);
  if (can_forget)
    require(llama_memory_seq_rm(memory, 0, llama_memory_seq_pos_max(memory, 0) - 1, -1), "reject a draft");
  say(talk, DRAFT, 1, 1);

  save_and_restore(talk->context);
  say(talk, RESTORE, 1, 1);

  if (options.shift && can_forget && llama_memory_can_shift(memory)) {
    require(llama_memory_seq_rm(memory, 0, 4, 12), "cut the context");
    llama_memory_seq_add(memory, 0, 12, -1, -8);
    say(talk, SHIFT, 1, 1);
    say(talk, SHIFT, 1, 1);
  }

  llama_memory_seq_cp(memory, 0, 1, -1, -1);
  say(talk, SEQUENCES, 1, 2);
  say(talk, SEQUENCES, 3, 2);
}

// Notes how near a token came to choosing another expert, as a part of the size of its scores.
static bool watch_experts(struct ggml_tensor *node, bool asking, void *data) {
  const struct ggml_tensor *order = node->view_src;
  if (asking)
    return order && order->op == GGML_OP_ARGSORT && node->src[0] == order && node->ne[0] < order->ne[0] &&
           strstr(node->name, "topk");
  conversation *talk = data;
  for (int64_t row = 0, size = order->ne[0]; row < ggml_nrows(order); row++) {
    const int32_t *ranked = (const int32_t *)order->data + row * size;
    const float *scores = (const float *)order->src[0]->data + row * size;
    int64_t worst = size - 1;
    while (worst && isinf(scores[ranked[worst]]))
      worst--;
    double gap = scores[ranked[node->ne[0] - 1]] - scores[ranked[node->ne[0]]];
    double size_of_scores = fmax(fabs((double)scores[ranked[0]]), fabs((double)scores[ranked[worst]]));
    talk->narrowest_choice = fmin(talk->narrowest_choice, gap / size_of_scores);
  }
  return true;
}

// Stops at each product and reads its activations, as llama-imatrix does.
static bool read_activations(struct ggml_tensor *node, bool asking, void *data) {
  (void)data;
  if (asking)
    return node->op == GGML_OP_MUL_MAT || node->op == GGML_OP_MUL_MAT_ID;
  float first;
  if (!ggml_is_empty(node->src[1]))
    ggml_backend_tensor_get(node->src[1], &first, 0, sizeof first);
  return true;
}

static void start(conversation *talk, const char *path, ggml_backend_dev_t *devices,
                  ggml_backend_sched_eval_callback callback) {
  struct llama_model_tensor_buft_override overrides[] = {{options.on_host, ggml_backend_cpu_buffer_type()}, {0}};
  struct llama_model_params model = llama_model_default_params();
  model.devices = devices;
  model.n_gpu_layers = options.layers;
  model.use_extra_bufts = false;
  model.tensor_buft_overrides = options.on_host ? overrides : NULL;
  talk->model = llama_model_load_from_file(path, model);
  require(talk->model, "load the model");

  struct llama_context_params context = llama_context_default_params();
  context.n_ctx = 2 * MAX_BATCH;
  context.n_batch = context.n_ubatch = MAX_BATCH;
  context.n_seq_max = 2;
  context.n_threads = context.n_threads_batch = 1;
  context.kv_unified = options.unified;
  context.flash_attn_type = options.flash ? LLAMA_FLASH_ATTN_TYPE_AUTO : LLAMA_FLASH_ATTN_TYPE_DISABLED;
  context.type_k = options.cache_k;
  context.type_v = options.cache_v;
  context.cb_eval = callback;
  context.cb_eval_user_data = talk;
  talk->context = llama_init_from_model(talk->model, context);
  require(talk->context, "make a context");
  if (options.lora) {
    struct llama_adapter_lora *adapter = llama_adapter_lora_init(talk->model, options.lora);
    require(adapter && llama_set_adapters_lora(talk->context, &adapter, 1, (float[]){1}) == 0, "apply the adapter");
  }
}

// Where two experts nearly tie, either is right, and the logits then differ by far more than rounding. So the tokens
// are those, of many tried, on which the CPU's choices are the clearest.
static long choose_seed(conversation *reference) {
  long best = 0;
  double widest = 0;
  for (long seed = 0; seed < SEEDS_TRIED && widest < 0.004; seed++) {
    converse(reference, seed);
    if (reference->narrowest_choice > widest) {
      widest = reference->narrowest_choice;
      best = seed;
    }
  }
  return best;
}

static double nmse(logits expected, logits found) {
  double error = 0, energy = 0;
  for (size_t i = 0; i < expected.count; i++) {
    if (isinf(expected.values[i]) && found.values[i] == expected.values[i])
      continue;
    error += pow(found.values[i] - expected.values[i], 2);
    energy += pow(expected.values[i], 2);
  }
  return error / energy;
}

static void log_line(enum ggml_log_level level, const char *text, void *on_lanegen) {
  const char *splits = strstr(text, "graph splits");
  if (on_lanegen && splits)
    fputs(splits, stdout);
  else if (level == GGML_LOG_LEVEL_ERROR || (level == GGML_LOG_LEVEL_WARN && strncasecmp(text, "lanegen", 7) == 0))
    fputs(text, stdout);
  else if (on_lanegen && getenv("GGML_SCHED_DEBUG"))
    fputs(text, stderr);
}

static void end(conversation *talk) {
  llama_free(talk->context);
  llama_model_free(talk->model);
  for (int step = 0; step < STEP_COUNT; step++)
    free(talk->steps[step].values);
}

static bool compare(const char *path, ggml_backend_dev_t *devices) {
  conversation expected = {0}, found = {0};
  llama_log_set(log_line, NULL);
  start(&expected, path, (ggml_backend_dev_t[]){NULL}, watch_experts);
  long seed = choose_seed(&expected);
  converse(&expected, seed);
  llama_log_set(log_line, &found);
  start(&found, path, devices, options.callback ? read_activations : NULL);
  converse(&found, seed);

  bool right = true;
  printf("%s:", path);
  for (int step = 0; step < STEP_COUNT; step++) {
    if (!expected.steps[step].count)
      continue;
    double error = nmse(expected.steps[step], found.steps[step]);
    printf("  %s %.1e%s", step_names[step], error, error <= options.bound ? "" : " WRONG");
    right &= error <= options.bound;
  }
  if (!right && isfinite(expected.narrowest_choice))
    printf("  (two experts came within %.1e)", expected.narrowest_choice);
  puts("");
  end(&expected);
  end(&found);
  return right;
}

static enum ggml_type type_named(const char *name) {
  int type = 0;
  while (type < GGML_TYPE_COUNT && !(ggml_type_name(type) && strcasecmp(ggml_type_name(type), name) == 0))
    type++;
  require(type < GGML_TYPE_COUNT, "find that format");
  return type;
}

static bool read_options(int count, char **arguments) {
  static const struct option known[] = {{"bound", 1, 0, 'b'},   {"no-flash", 0, 0, 'f'}, {"cache-k", 1, 0, 'k'},
                                        {"cache-v", 1, 0, 'v'}, {"unified", 0, 0, 'u'},  {"layers", 1, 0, 'n'},
                                        {"on-host", 1, 0, 'h'}, {"lora", 1, 0, 'l'},     {"callback", 0, 0, 'c'},
                                        {"prompt", 1, 0, 'p'},  {"no-shift", 0, 0, 's'}, {0}};
  for (int option; (option = getopt_long(count, arguments, "", known, NULL)) != -1;) {
    switch (option) {
    case 'b':
      options.bound = strtod(optarg, NULL);
      break;
    case 'f':
      options.flash = false;
      break;
    case 's':
      options.shift = false;
      break;
    case 'k':
      options.cache_k = type_named(optarg);
      break;
    case 'v':
      options.cache_v = type_named(optarg);
      break;
    case 'u':
      options.unified = true;
      break;
    case 'n':
      options.layers = (int)strtol(optarg, NULL, 10);
      break;
    case 'h':
      options.on_host = optarg;
      break;
    case 'l':
      options.lora = optarg;
      break;
    case 'c':
      options.callback = true;
      break;
    case 'p':
      options.prompt = (int)strtol(optarg, NULL, 10);
      break;
    default:
      return false;
    }
  }
  return optind < count;
}

int main(int count, char **arguments) {
  if (!read_options(count, arguments))
    return fputs(usage, stderr), 2;
  setvbuf(stdout, NULL, _IOLBF, 0);
  llama_log_set(log_line, NULL);
  ggml_backend_load_all();
  ggml_backend_reg_t lanegen = ggml_backend_reg_by_name("LANEGEN");
  require(lanegen && ggml_backend_reg_dev_count(lanegen), "find a device of lanegen's");
  ggml_backend_dev_t devices[MAX_DEVICES + 1] = {NULL};
  for (size_t i = 0; i < ggml_backend_reg_dev_count(lanegen) && i < MAX_DEVICES; i++)
    devices[i] = ggml_backend_reg_dev_get(lanegen, i);

  bool right = true;
  for (int i = optind; i < count; i++)
    right &= compare(arguments[i], devices);
  return !right;
}
