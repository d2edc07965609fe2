#include "input/csv_cells.h"

#include <errno.h>
#include <math.h>
#include <strings.h>

#define DIGITS "0123456789"
#define OBJECT_ID_START "ObjectId("

enum { OBJECT_ID_DIGITS = 24, MAX_EXACT_DIGITS = 17 };

static size_t significant_digits(const char *text, const char *end)
{
    text += strspn(text, "0.");
    while (end > text && (end[-1] == '0' || end[-1] == '.')) {
        end--;
    }
    return end > text ? (size_t)(end - text) - (memchr(text, '.', (size_t)(end - text)) ? 1 : 0)
                      : 0;
}

static bool is_number(const char *text)
{
    const char *whole = text + (text[0] == '-' ? 1 : 0);
    const size_t digits = strspn(whole, DIGITS);
    const char *rest = whole + digits;
    if (digits == 0 || (digits > 1 && whole[0] == '0')) {
        return false;
    }
    if (*rest == '\0') {
        errno = 0;
        (void)strtoll(text, NULL, 10);
        return errno == 0;
    }
    const size_t fraction = *rest == '.' ? strspn(rest + 1, DIGITS) : 0;
    rest += fraction > 0 ? fraction + 1 : 0;
    const bool fits_a_double = significant_digits(whole, rest) <= MAX_EXACT_DIGITS;
    /* Without a sign or a point, an exponent is likelier the rest of an id in hex. */
    if ((*rest == 'e' || *rest == 'E') && (fraction > 0 || rest[1] == '+' || rest[1] == '-')) {
        const char *exponent = rest + (rest[1] == '+' || rest[1] == '-' ? 2 : 1);
        rest = strspn(exponent, DIGITS) > 0 ? exponent + strspn(exponent, DIGITS) : rest;
    }
    return *rest == '\0' && fits_a_double && isfinite(strtod(text, NULL));
}

cell_kind_t cell_kind(const char *text)
{
    const size_t start = strlen(OBJECT_ID_START);
    if (is_number(text)) {
        return KIND_NUMBER;
    }
    if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0) {
        return KIND_BOOLEAN;
    }
    const bool is_object_id = strncmp(text, OBJECT_ID_START, start) == 0 &&
                              strlen(text) == start + OBJECT_ID_DIGITS + 1 &&
                              bson_oid_is_valid(text + start, OBJECT_ID_DIGITS) &&
                              text[start + OBJECT_ID_DIGITS] == ')';
    return is_object_id ? KIND_OBJECT_ID : KIND_TEXT;
}

static void append_number(bson_t *doc, const char *key, int length, const char *text)
{
    const long long whole = strtoll(text, NULL, 10);
    if (strpbrk(text, ".eE")) {
        bson_append_double(doc, key, length, strtod(text, NULL));
    } else if (whole >= INT32_MIN && whole <= INT32_MAX) {
        bson_append_int32(doc, key, length, (int32_t)whole);
    } else {
        bson_append_int64(doc, key, length, whole);
    }
}

void cell_append(bson_t *doc, const char *key, size_t key_length, const char *text,
                 cell_kind_t kind)
{
    const int length = (int)key_length;
    bson_oid_t id;
    switch (kind) {
    case KIND_NUMBER:
        append_number(doc, key, length, text);
        break;
    case KIND_BOOLEAN:
        bson_append_bool(doc, key, length, strcasecmp(text, "true") == 0);
        break;
    case KIND_OBJECT_ID:
        bson_oid_init_from_string(&id, text + strlen(OBJECT_ID_START));
        bson_append_oid(doc, key, length, &id);
        break;
    default:
        bson_append_utf8(doc, key, length, text, -1);
    }
}

bool cell_is_spelled_number(const char *text)
{
    size_t points = 0;
    for (const char *at = text; *at; at++) {
        points += *at == '.' ? 1 : 0;
    }
    const bool is_address = points > 2;
    const bool has_inner_dash =
        text[0] != '\0' && strchr(text + 1, '-') && text[strlen(text) - 1] != '-';
    return strpbrk(text, DIGITS) &&
           text[strspn(text, DIGITS ",.'%$()+- €£¥\u00A0\u202F−’")] == '\0' &&
           text[strspn(text, DIGITS)] != '\0' && !is_address && !has_inner_dash;
}
