#include "cache/settings.h"
#include "job/common.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char *variable(const char *name, const char *if_empty) {
  const char *value = getenv(name);
  return value && value[0] ? value : if_empty;
}

const char *lg_cache_folder(void) {
  const char *chosen = variable("LANEGEN_CACHE_DIR", NULL), *xdg = variable("XDG_CACHE_HOME", "");
  const char *home = variable("HOME", NULL);
  if (chosen)
    return chosen;
  if (xdg[0] == '/') // the XDG specification has relative paths ignored
    return lg_string("%s/lanegen", xdg);
  if (home)
    return lg_string("%s/.cache/lanegen", home);
  lg_failure("there is no cache folder: set LANEGEN_CACHE_DIR, XDG_CACHE_HOME or HOME");
  return NULL;
}

bool lg_cache_is_read_only(void) {
  const lg_names no = {(const char *[]){"0", "no", "off", "false"}, 4};
  return lg_names_find(&no, variable("LANEGEN_CACHE_READONLY", "0")) < 0;
}

bool lg_cache_size_cap(uint64_t *bytes) {
  const char *name = "LANEGEN_CACHE_MAX_SIZE";
  return lg_cache_parse_size(name, variable(name, "1G"), bytes);
}

bool lg_cache_parse_size(const char *source, const char *text, uint64_t *bytes) {
  static const char prefixes[] = "KMGT";
  char *unit = NULL;
  double size = strtod(text, &unit);
  unit += strspn(unit, " ");
  const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
  if (prefix) {
    size = ldexp(size, 10 * (int)(prefix - prefixes + 1));
    unit += unit[1] == 'i' ? 2 : 1;
  }
  if (!isdigit((unsigned char)text[0]) || (*unit && strcasecmp(unit, "B") != 0) || size > 0x1p60)
    return lg_failure("%s must be a size such as 500M or 2G, not '%s'", source, text);
  *bytes = (uint64_t)size;
  return true;
}
