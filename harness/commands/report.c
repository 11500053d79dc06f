#include "commands/report.h"

#include <math.h>
#include <stdio.h>

static void start_field(lg_report *report, const char *key) {
  if (report->json)
    printf("%s\"%s\": ", report->fields++ ? ", " : "{", key);
  else
    printf("%s%s=", report->fields++ ? "  " : "", key);
}

void lg_report_text(lg_report *report, const char *key, const char *value) {
  start_field(report, key);
  if (!report->json) {
    fputs(value, stdout);
    return;
  }
  putchar('"');
  for (const unsigned char *at = (const unsigned char *)value; *at; at++)
    printf(*at < ' ' ? "\\u%04x" : *at == '"' || *at == '\\' ? "\\%c" : "%c", *at);
  putchar('"');
}

void lg_report_number(lg_report *report, const char *key, double value) {
  start_field(report, key);
  if (!isfinite(value))
    fputs("null", stdout);
  else
    printf(value == floor(value) || value >= 1e5 ? "%.0f" : "%.5g", value);
}

void lg_report_end(lg_report *report) {
  puts(report->json ? "}" : "");
  fflush(stdout);
  report->fields = 0;
}
