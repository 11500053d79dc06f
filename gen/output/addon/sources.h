// The text files that every add-on holds.
#ifndef LG_ADDON_SOURCES_H
#define LG_ADDON_SOURCES_H

typedef struct lg_addon_source {
  const char *path; // within the add-on
  const char *text;
} lg_addon_source;

extern const lg_addon_source lg_addon_sources[]; // ends with a NULL path

#endif
