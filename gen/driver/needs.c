#include "driver/needs.h"

lg_format_list lg_facts_of(const lg_format_info *const *formats, size_t count) {
  lg_format_facts *facts = lg_keep(count, sizeof *facts);
  for (size_t i = 0; i < count; i++)
    facts[i] = formats[i]->facts;
  return (lg_format_list){facts, count};
}

bool lg_jobs_add_needs(lg_session *session, const lg_target_info *target, lg_need_list needs, lg_job_list *jobs) {
  for (size_t i = 0; i < needs.count; i++) {
    const lg_need *need = &needs.items[i];
    lg_job job = {.target = target, .op = lg_session_op(session, need->op)};
    if (!job.op || (need->format && !(job.format = lg_session_format(session, need->format->name))) ||
        (need->second && !(job.second = lg_session_format(session, need->second->name))))
      return false;
    lg_job_list_add(jobs, job);
  }
  return true;
}

bool lg_op_suits(const lg_op_info *op, const lg_format_info *format, bool by_name) {
  const lg_signature *signature = op->signature;
  int operand = lg_signature_format_operand(signature, LG_FIRST_FORMAT);
  if (operand < 0 || lg_operand_plain_type(op->catalog->signatures, &signature->operands[operand], format->facts.type))
    return false;
  if (format->facts.interleaved_rows && !by_name)
    return signature->family == LG_FAMILY_PRODUCT || signature->family == LG_FAMILY_ROWS;
  return by_name || !signature->format_trait ||
         json_is_true(json_object_get(format->description, signature->format_trait));
}
