// Prints a record of named values, as one line of JSON or as text.
#ifndef LG_REPORT_H
#define LG_REPORT_H

#include <stdbool.h>

typedef struct {
  bool json;
  int fields;
} lg_report;

void lg_report_text(lg_report *report, const char *key, const char *value);
void lg_report_number(lg_report *report, const char *key, double value);
void lg_report_end(lg_report *report); // flushes, so that a sweep that is cut short keeps its records

#endif
