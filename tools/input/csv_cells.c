/* Recognises numbers, booleans and ObjectIds in the text of CSV cells. */
#include "input/csv_cells.h"

#include "input/numbers.h"

#include <errno.h>
#include <strings.h>

#define DIGITS "0123456789"
#define OBJECT_ID_START "ObjectId("

enum { OBJECT_ID_DIGITS = 24, MAX_DOUBLE_DIGITS = 17 };

/* Counts the digits up to `end`, without the point and without leading and trailing zeros. */
static size_t significant_digits(const char *text, const char *end)
{
    text += strspn(text, "0.");
    while (end > text && (end[-1] == '0' || end[-1] == '.')) {
        end--;
    }
    if (end <= text) {
        return 0;
    }
    const size_t length = (size_t)(end - text);
    return memchr(text, '.', length) ? length - 1 : length;
}

static bool fits_int64(const char *text)
{
    errno = 0;
    (void)strtoll(text, NULL, 10);
    return errno == 0;
}

/* Returns what follows the exponent at `text`, or `text` if none is there. A cell such as 12E34 is
 * more likely an id in hex than a number, so an exponent needs a sign, or a fraction before it. */
static const char *skip_exponent(const char *text, bool has_fraction)
{
    if (*text != 'e' && *text != 'E') {
        return text;
    }
    const bool has_sign = text[1] == '+' || text[1] == '-';
    if (!has_sign && !has_fraction) {
        return text;
    }
    const char *exponent = text + (has_sign ? 2 : 1);
    const size_t digits = strspn(exponent, DIGITS);
    return digits > 0 ? exponent + digits : text;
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
        return fits_int64(text);
    }
    const size_t fraction = *rest == '.' ? strspn(rest + 1, DIGITS) : 0;
    if (fraction > 0) {
        rest += 1 + fraction;
    }
    const bool fits_a_double = significant_digits(whole, rest) <= MAX_DOUBLE_DIGITS;
    rest = skip_exponent(rest, fraction > 0);
    return *rest == '\0' && fits_a_double && double_can_hold(text);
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

long double cell_number(const char *text)
{
    return strpbrk(text, ".eE") ? (long double)strtod(text, NULL)
                                : (long double)strtoll(text, NULL, 10);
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

bool cell_is_formatted_number(const char *text)
{
    size_t points = 0;
    for (const char *at = text; *at; at++) {
        if (*at == '.') {
            points++;
        }
    }
    const bool has_digit = strpbrk(text, DIGITS) != NULL;
    const bool has_only_digits = text[strspn(text, DIGITS)] == '\0';
    const bool has_only_number_characters =
        text[strspn(text, DIGITS ",.'%$()+- €£¥\u00A0\u202F−’")] == '\0';
    /* IP addresses, dates and telephone numbers are made of the same characters. */
    const bool is_ip_address = points > 2;
    const bool has_inner_dash =
        text[0] != '\0' && strchr(text + 1, '-') && text[strlen(text) - 1] != '-';
    return has_digit && has_only_number_characters && !has_only_digits && !is_ip_address &&
           !has_inner_dash;
}
