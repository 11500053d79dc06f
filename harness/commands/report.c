#include "commands/report.h"

#include <math.h>
#include <stdio.h>

static void start_field(lg_report *report, const char *key) {
  if (report->json)
    printf("%s\"%s\": ", report->fields++ ? ", " : "{", key);
  else
    printf("%s%s=", report->fields++ ? "  " : "", key);
}

// The length of the character that starts here, or 0 if these bytes are not UTF-8, as a path's need not be.
static int utf8_length(const unsigned char *at) {
  int length = *at < 0x80 ? 1 : *at < 0xc2 ? 0 : *at < 0xe0 ? 2 : *at < 0xf0 ? 3 : *at < 0xf5 ? 4 : 0;
  // These ranges of the second byte leave out overlong forms, surrogates and what lies past U+10FFFF.
  int least = *at == 0xe0 ? 0xa0 : *at == 0xf0 ? 0x90 : 0x80, most = *at == 0xed ? 0x9f : *at == 0xf4 ? 0x8f : 0xbf;
  for (int i = 1; i < length; i++, least = 0x80, most = 0xbf)
    if (at[i] < least || at[i] > most)
      return 0;
  return length;
}

void lg_report_text(lg_report *report, const char *key, const char *value) {
  start_field(report, key);
  if (!report->json) {
    fputs(value, stdout);
    return;
  }
  putchar('"');
  for (const unsigned char *at = (const unsigned char *)value; *at;) {
    int length = utf8_length(at);
    if (length == 0 || *at < ' ')
      printf("\\u%04x", length ? *at : 0xfffd);
    else
      printf(*at == '"' || *at == '\\' ? "\\%.*s" : "%.*s", length, (const char *)at);
    at += length ? length : 1;
  }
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
