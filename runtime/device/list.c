// The machine's GPUs, over all drivers, each listed once.
#include "device.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_LISTED = 64 };

typedef struct {
  lg_device_info infos[MAX_LISTED]; // first, since the caller holds the listing by them
  lg_rt_device_texts texts[MAX_LISTED];
  bool has_twin[MAX_LISTED]; // a later driver has shown the same card
  size_t count;
} listing;

// Where a driver gives no PCI address, a card of the same architecture is taken for the same card.
static bool same_card(const lg_device_info *a, const lg_device_info *b) {
  size_t length = strcspn(a->architecture, ":");
  return length == strcspn(b->architecture, ":") && strncmp(a->architecture, b->architecture, length) == 0 &&
         (!*a->pci_id || strcmp(a->pci_id, b->pci_id) == 0);
}

static void add(listing *list, const lg_device *device) {
  for (size_t i = 0; i < list->count; i++) {
    if (list->infos[i].kind != device->info.kind && !list->has_twin[i] && same_card(&list->infos[i], &device->info)) {
      list->has_twin[i] = true;
      memcpy(list->texts[i].pci_id, device->texts.pci_id, sizeof device->texts.pci_id); // libhrx gives none
      return;
    }
  }
  lg_rt_device_texts *texts = &list->texts[list->count];
  lg_device_info *info = &list->infos[list->count++];
  *texts = device->texts;
  *info = device->info;
  info->name = texts->name;
  info->architecture = texts->architecture;
  info->pci_id = texts->pci_id;
}

lg_status lg_device_list(const lg_device_info **devices, size_t *count) {
  LG_RT_NEED(devices);
  LG_RT_NEED(count);
  *devices = NULL;
  *count = 0;
  listing *list = calloc(1, sizeof *list);
  if (!list)
    return lg_rt_out_of_memory();
  char reasons[LG_RT_MESSAGE_SIZE] = "";
  for (lg_device_kind kind = 0; lg_device_kind_name(kind); kind++) {
    for (int index = 0, found = 1; index < found && list->count < MAX_LISTED; index++) {
      lg_device *device = NULL;
      size_t used = strlen(reasons);
      if (lg_rt_device_probe(kind, index, NULL, &found, &device) == LG_OK)
        add(list, device);
      else
        snprintf(reasons + used, sizeof reasons - used, "\n  %s: %s", lg_device_kind_name(kind), lg_status_message());
      lg_device_close(device);
    }
  }
  if (!list->count) {
    free(list);
    return lg_rt_fail(LG_NO_DEVICE, "no driver finds a GPU%s", reasons);
  }
  *devices = list->infos;
  *count = list->count;
  return LG_OK;
}

void lg_device_list_free(const lg_device_info *devices) {
  free((void *)devices);
}
