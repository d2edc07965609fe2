/* cmocka, with assertions on text and documents. */
#ifndef TESTS_SUPPORT_CHECK_H
#define TESTS_SUPPORT_CHECK_H

#include "support/json.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define assert_contains(text, words)                                                               \
    do {                                                                                           \
        const char *const whole_ = (text);                                                         \
        if (!whole_ || !strstr(whole_, (words))) {                                                 \
            fail_msg("\"%s\" is not in: %s", (words), whole_ ? whole_ : "(null)");                 \
        }                                                                                          \
    } while (0)

#define assert_json(doc, expected)                                                                 \
    assert_string_equal(comparable((doc), IN_ORDER), comparable(json("%s", (expected)), IN_ORDER))

#define assert_ok(call, error)                                                                     \
    do {                                                                                           \
        if (!(call)) {                                                                             \
            fail_msg("%s: %s", #call, (error).message);                                            \
        }                                                                                          \
    } while (0)

#endif
