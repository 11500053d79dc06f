#include "machine/waits.h"

#include "machine/instruction.h"

static const lg_instruction *entry(const lg_queue *queue, uint32_t number) {
  return queue->entries[number % LG_QUEUE_SIZE];
}

static void mark_loading(lg_wave *wave, const lg_instruction *load) {
  if (load->loaded.count == 0)
    return;
  uint64_t *words = &wave->loading_registers.words[load->loaded_word];
  words[0] |= load->loaded_bits[0];
  if (load->loaded_bits[1])
    words[1] |= load->loaded_bits[1];
  wave->loading = true;
}

// `loading_registers` may hold more than is in flight, which only costs a closer look.
static void find_loading_registers(lg_wave *wave) {
  wave->loading = false;
  wave->loading_registers = (lg_register_set){0};
  for (const lg_queue *queue = wave->queues; queue != wave->queues + LG_QUEUES; queue++)
    for (uint32_t i = queue->finished; i != queue->issued; i++)
      mark_loading(wave, entry(queue, i));
}

unsigned lg_issue(lg_wave *wave, const lg_instruction *instruction) {
  lg_queue *queue = &wave->queues[instruction->queue];
  // The hardware stalls when a counter is full.
  if (queue->issued - queue->finished == LG_QUEUE_SIZE)
    queue->finished++;
  unsigned place = queue->issued++ % LG_QUEUE_SIZE;
  queue->entries[place] = instruction;
  mark_loading(wave, instruction);
  return place;
}

void lg_wait(lg_wave *wave, lg_queue_id id, unsigned allowed) {
  lg_queue *queue = &wave->queues[id];
  if (queue->issued - queue->finished <= allowed || (id == LG_SCALAR_QUEUE && allowed != 0))
    return;
  queue->finished = queue->issued - allowed;
  find_loading_registers(wave);
}

// On gfx12, global loads are counted off in order, but may write their registers in any.
static bool lands_in_order(lg_family family, const lg_instruction *instruction, const lg_instruction *load) {
  return instruction->queue == load->queue && load->queue != LG_SCALAR_QUEUE &&
         !(family == LG_GFX12 && load->queue == LG_LOAD_QUEUE);
}

static bool depends(lg_family family, const lg_instruction *instruction, const lg_instruction *load) {
  // A load of half a register writes the whole.
  lg_span written = load->loaded;
  if (written.count == 1)
    written = (lg_span){.first = written.first & ~1U, .count = 2};
  for (const lg_span *use = instruction->uses; use != instruction->uses + instruction->use_count; use++)
    if (lg_spans_overlap(*use, written) && !(use->role == LG_LOADED && lands_in_order(family, instruction, load)))
      return true;
  return false;
}

void lg_check_waited(const lg_wave *wave, const lg_instruction *instruction) {
  for (const lg_queue *queue = wave->queues; queue != wave->queues + LG_QUEUES; queue++)
    for (uint32_t i = queue->finished; i != queue->issued; i++)
      if (depends(wave->machine->program->processor->family, instruction, entry(queue, i))) {
        char text[LG_TEXT_SIZE];
        lg_disassemble(wave->machine, entry(queue, i)->pc, text);
        lg_fault(wave, LG_WHOLE_WAVE, "a register is used before its load was waited for: `%s` at 0x%x", text,
                 entry(queue, i)->pc);
      }
}

void lg_check_lds_stores_waited(const lg_wave *wave) {
  const lg_queue *queue = &wave->queues[LG_LDS_QUEUE];
  for (uint32_t i = queue->finished; i != queue->issued; i++)
    if (entry(queue, i)->stores)
      lg_fault(wave, LG_WHOLE_WAVE, "the store to workgroup memory at 0x%x was not waited for before the barrier",
               entry(queue, i)->pc);
}
