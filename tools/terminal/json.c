#include "terminal/json.h"

#include <float.h>

enum { MAX_DOUBLE_BYTES = 32 };

static void print_shortest(double value)
{
    char text[MAX_DOUBLE_BYTES];
    int digits = 0;
    do {
        digits++;
        bson_snprintf(text, sizeof text, "%.*g", digits, value);
    } while (digits < DBL_DECIMAL_DIG && strtod(text, NULL) != value);
    /* A whole number is written out, and keeps a fraction so that it is read back as a double. */
    if (value > -1e15 && value < 1e15 && value == (double)(int64_t)value) {
        printf("%.1f", value);
    } else {
        printf(strpbrk(text, ".e") ? "%s" : "%s.0", text);
    }
}

/* Returns the length of the string that the text starts with, with its quotes. */
static size_t string_length(const char *text)
{
    size_t length = 1 + strcspn(text + 1, "\"\\");
    while (text[length] == '\\') {
        length += 2 + strcspn(text + length + 2, "\"\\");
    }
    return length + 1;
}

/* libbson gives a double 20 digits, and has no setting for that. Outside its strings, each number
 * with a point or an exponent is a double. */
static void print_with_short_doubles(const char *json)
{
    const char *unprinted = json;
    const char *next = json + strcspn(json, "\"-0123456789");
    while (*next) {
        const size_t length = *next == '"' ? string_length(next) : strspn(next, "+-.0123456789e");
        if (*next != '"' && strspn(next, "-0123456789") < length) {
            fwrite(unprinted, 1, (size_t)(next - unprinted), stdout);
            print_shortest(strtod(next, NULL));
            unprinted = next + length;
        }
        next += length;
        next += strcspn(next, "\"-0123456789");
    }
    puts(unprinted);
}

bool json_print_relaxed(const bson_t *doc)
{
    char *json = bson_as_relaxed_extended_json(doc, NULL);
    if (!json) {
        return false;
    }
    print_with_short_doubles(json);
    bson_free(json);
    return true;
}

bool json_print_canonical(const bson_t *doc)
{
    char *json = bson_as_canonical_extended_json(doc, NULL);
    if (!json) {
        return false;
    }
    puts(json);
    bson_free(json);
    return true;
}
