// Runs the trials that ops' files state, against ggml's results: those that it gives now, or those that were recorded.
#include "commands/check.h"
#include "trial/ggml.h"
#include "trial/records.h"
#include "trial/result.h"

#include <math.h>
#include <stdlib.h>

// A trial of the list, which may have failed to parse.
typedef struct lg_listed_trial {
  lg_declared declared;
  const char *mistake;
} listed;

static void add(lg_check *check, listed item) {
  check->trials = lg_keep_room(check->trials, check->trial_count, sizeof item);
  check->trials[check->trial_count++] = item;
}

// A folder need not have every plan, unless its op was asked for and has no other.
static void list_shaped(lg_check *check, const lg_declared *declared) {
  const lg_rig *rig = &check->rig;
  lg_trial trial;
  lg_problem problem;
  if (!lg_declared_shape(declared, rig->ops, rig->known, &trial, &problem)) {
    // An op's own tests suit blocks of 32 weights, and their rows may be too short for larger ones.
    bool is_too_short = declared->format && declared->format->block_weights > 32 && !check->own_trials.count;
    if (!is_too_short && (rig->request.provider || !lg_declared_lacks_format(declared, rig->ops, rig->known)))
      add(check, (listed){*declared, lg_string("%s", problem.text)});
    return;
  }
  lg_need need = lg_trial_need(rig->ops, &trial);
  bool is_named = lg_rig_names_op(rig, declared->op);
  if (need.format ? !lg_check_wants(check, declared->op, need.format->type) : check->only_chosen && !is_named)
    return;
  if (rig->request.provider || lg_rig_kit_with(rig, declared->op->kind, need.format, need.second) ||
      (is_named && !lg_rig_has_op(rig, declared->op))) {
    lg_declared_add_needs(rig->ops, &trial, &check->needs);
    add(check, (listed){.declared = *declared});
  }
}

static void list_trial(lg_check *check, const lg_signature *op, const char *text) {
  const lg_rig *rig = &check->rig;
  lg_declared declared;
  lg_problem problem;
  if (!lg_declared_parse(&declared, op, text, (lg_shape){0}, &problem))
    add(check, (listed){declared, lg_string("%s", problem.text)});
  else if (!lg_trial_words_take_format(&declared.words))
    list_shaped(check, &declared);
  else
    for (declared.format = rig->chosen.items; declared.format < rig->chosen.items + rig->chosen.count;
         declared.format++)
      if (lg_rig_suits(rig, op, declared.format))
        list_shaped(check, &declared);
}

void lg_check_declared_needs(lg_check *check) {
  const lg_signatures *ops = check->rig.ops;
  for (const lg_signature *op = ops->items; op < ops->items + ops->count; op++) {
    lg_names texts =
        check->own_trials.count ? check->own_trials : (lg_names){(const char **)op->trials, op->trial_count};
    for (size_t i = 0; lg_rig_wants_op(&check->rig, op) && i < texts.count; i++)
      list_trial(check, op, texts.items[i]);
  }
}

typedef struct {
  lg_check *check;
  const lg_ggml *ggml; // or NULL
  lg_records records;
  bool has_new_records;
} judge;

static bool ask_ggml(judge *j, const lg_declared *declared, lg_trial *trial, lg_problem *problem) {
  const lg_signatures *ops = j->check->rig.ops;
  bool all_are_given = true;
  for (lg_operand i = 0; i <= LG_DST; i++)
    all_are_given &= !lg_trial_writes(trial, i) || declared->words.operands[i].given;
  if (!j->ggml || all_are_given || !lg_ggml_spells(ops, trial))
    return true;
  if (!lg_ggml_expect(j->ggml, ops, trial, problem))
    return false;
  for (lg_operand i = 0; j->check->record_folder && i <= LG_DST; i++)
    if (lg_trial_writes(trial, i)) {
      lg_result_rules rules = lg_result_rules_of(trial, i);
      lg_result_record(&rules, lg_trial_operand(trial, i)->expected, lg_records_start(&j->records, declared, i));
      j->has_new_records = true;
    }
  return true;
}

// The NMSE is NaN if there is nothing to compare the result with.
static bool judge_result(judge *j, const lg_declared *declared, lg_trial *trial, lg_operand result, double *nmse,
                         lg_problem *problem) {
  const lg_input *input = lg_trial_operand(trial, result);
  const lg_text *record = lg_records_find(&j->records, declared, result);
  lg_result_rules rules = lg_result_rules_of(trial, result);
  uint8_t *got = lg_input_read_back(&j->check->rig, input, problem);
  if (got && declared->words.operands[result].given)
    lg_declared_expect_given(declared, trial, result, got);
  *nmse = NAN;
  bool ok = got;
  if (ok && input->expected)
    ok = lg_result_compare(&rules, got, input->expected, nmse, problem);
  else if (ok && record)
    ok = lg_result_compare_with_record(&rules, got, (uint8_t *)record->data, record->size, nmse, problem);
  free(got);
  const char *choice = ok ? NULL : lg_trial_choice(&j->check->rig, trial);
  return ok || (choice && lg_problem_set(problem, "%s (choice %s)", problem->text, choice));
}

static void run_trial(judge *j, const lg_declared *declared, const char *what) {
  lg_rig *rig = &j->check->rig;
  lg_trial trial;
  lg_problem problem;
  bool ok = lg_declared_shape(declared, rig->ops, rig->known, &trial, &problem) &&
            lg_declared_fill(rig, declared, &trial, &problem) && ask_ggml(j, declared, &trial, &problem) &&
            lg_trial_run(rig, &trial, &problem);
  double worst = 0;
  for (lg_operand i = 0; ok && i <= LG_DST; i++) {
    double nmse = 0;
    ok = !lg_trial_writes(&trial, i) || judge_result(j, declared, &trial, i, &nmse, &problem);
    worst = isnan(worst) || nmse < worst ? worst : nmse;
  }
  if (ok && isnan(worst)) {
    printf("ran   %s: there is no reference to compare it with\n", what);
    j->check->unjudged++;
  } else {
    lg_check_record(j->check, what, ok, worst, &problem);
  }
  lg_trial_free(rig, &trial);
}

static bool check_op(judge *j, const listed *first, const listed *end, lg_problem *problem) {
  lg_check *check = j->check;
  const lg_signature *op = first->declared.op;
  const char *folder = check->record_folder ? check->record_folder : check->expected_folder;
  bool ok = lg_records_read(&j->records, folder ? folder : lg_records_usual_folder(), op, problem);
  for (const listed *item = first; ok && item < end; item++) {
    const lg_format_facts *format = item->declared.format;
    const char *what =
        lg_string("%s%s%s %s", format ? format->name : "", format ? " " : "", op->name, item->declared.text);
    lg_problem mistake;
    if (item->mistake)
      lg_check_record(check, what, lg_problem_set(&mistake, "%s", item->mistake), 0, &mistake);
    else
      run_trial(j, &item->declared, what);
  }
  ok = ok && (!j->has_new_records || lg_records_write(&j->records, check->record_folder, problem));
  lg_records_free(&j->records);
  return ok;
}

bool lg_check_declared(lg_check *check, lg_problem *problem) {
  const lg_ggml *ggml = NULL;
  if (check->trial_count && !lg_rig_open_ggml(&check->rig, &ggml, problem))
    return false;
  if (check->trial_count && check->record_folder && !ggml)
    return lg_problem_set(problem, "%s: there is no libggml.so there, whose results could be recorded",
                          check->rig.request.ggml);
  for (size_t first = 0, end = 0; first < check->trial_count; first = end) {
    while (end < check->trial_count && check->trials[end].declared.op == check->trials[first].declared.op)
      end++;
    if (!check_op(&(judge){.check = check, .ggml = ggml}, check->trials + first, check->trials + end, problem))
      return false;
  }
  if (check->unjudged)
    printf("%zu ran with no reference. --ggml DIR takes one from that build's CPU backend, if ggml has the op.\n",
           check->unjudged);
  return true;
}
