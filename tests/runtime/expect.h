// cmocka, with assertions on the runtime's statuses.
#ifndef EXPECT_H
#define EXPECT_H

#include "lanegen_internal.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define TEST(name) static void name(__attribute__((unused)) void **state)

#define assert_ok(call)                                                                                                \
  do {                                                                                                                 \
    if ((call) != LG_OK)                                                                                               \
      fail_msg("%s", lg_status_message());                                                                             \
  } while (0)

#define assert_fails(call, status, text)                                                                               \
  do {                                                                                                                 \
    assert_int_equal(call, status);                                                                                    \
    if (!strstr(lg_status_message(), text))                                                                            \
      fail_msg("\"%s\" lacks \"%s\"", lg_status_message(), text);                                                      \
  } while (0)

#endif
