/* cmocka, with assertions on text and documents. */
#ifndef TESTS_SUPPORT_CHECK_H
#define TESTS_SUPPORT_CHECK_H

#include "support/json.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

/* The assertions are functions under their macros, so that they add no branches to the cognitive
 * complexity of a test. The macros pass on the place that a failure is reported at. */
#define assert_contains(text, words) assert_contains_at((text), (words), __FILE__, __LINE__)

/* Asserts that a call succeeded, and otherwise prints the message of its bson_error_t. */
#define assert_ok(call, error) assert_ok_at((call), #call, (error).message, __FILE__, __LINE__)

/* Asserts that a document equals the JSON, with the same types and the same order of fields. */
#define assert_json(doc, expected)                                                                 \
    assert_string_equal(comparable((doc), IN_ORDER), comparable(json("%s", (expected)), IN_ORDER))

static inline void assert_contains_at(const char *text, const char *words, const char *file,
                                      int line)
{
    if (!text || !strstr(text, words)) {
        print_error("ERROR: \"%s\" is not in: %s\n", words, text ? text : "(null)");
        _fail(file, line);
    }
}

static inline void assert_ok_at(bool ok, const char *call, const char *message, const char *file,
                                int line)
{
    if (!ok) {
        print_error("ERROR: %s: %s\n", call, message);
        _fail(file, line);
    }
}

#endif
