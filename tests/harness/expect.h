// cmocka, with assertions on the harness's messages.
#ifndef LG_TEST_EXPECT_H
#define LG_TEST_EXPECT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#define EXPECT_OK(result, problem)                                                                                     \
  do {                                                                                                                 \
    if (!(result))                                                                                                     \
      fail_msg("%s", (problem).text);                                                                                  \
  } while (0)

#define EXPECT_SAYS(text, part)                                                                                        \
  do {                                                                                                                 \
    if (!strstr(text, part))                                                                                           \
      fail_msg("'%s' is not in: %s", part, text);                                                                      \
  } while (0)

#endif
