/* No C type holds every int64, double and decimal128 exactly. So numbers of different types are
 * printed, and then compared as strings of decimal digits. */
#include "layout/number.h"

#include <ctype.h>
#include <math.h>

enum { TEXT_BYTES = 64, INT64_DIGITS = 19 };

/* The classes of number, in MongoDB's order. */
typedef enum {
    NOT_A_NUMBER,
    NEGATIVE_INFINITY,
    NEGATIVE,
    ZERO,
    POSITIVE,
    POSITIVE_INFINITY
} sign_t;

/* The number 0.digits * 10^exponent. The digits have no zero at either end. */
typedef struct {
    sign_t sign;
    long exponent;
    char digits[TEXT_BYTES];
} decimal_t;

bool value_is_number(const bson_value_t *value)
{
    const bson_type_t type = value->value_type;
    return type == BSON_TYPE_INT32 || type == BSON_TYPE_INT64 || type == BSON_TYPE_DOUBLE ||
           type == BSON_TYPE_DECIMAL128;
}

static bool stored_integer(const bson_value_t *number, int64_t *integer)
{
    if (number->value_type == BSON_TYPE_INT32) {
        *integer = number->value.v_int32;
        return true;
    }
    if (number->value_type == BSON_TYPE_INT64) {
        *integer = number->value.v_int64;
        return true;
    }
    return false;
}

static void write_number(const bson_value_t *number, char text[TEXT_BYTES])
{
    int64_t integer;
    if (stored_integer(number, &integer)) {
        bson_snprintf(text, TEXT_BYTES, "%" PRId64, integer);
    } else if (number->value_type == BSON_TYPE_DOUBLE) {
        /* The server compares a double with a decimal at a decimal's 34 digits. */
        bson_snprintf(text, TEXT_BYTES, "%.33e", number->value.v_double);
    } else {
        bson_decimal128_to_string(&number->value.v_decimal128, text);
    }
}

/* Reads a finite number without its sign, such as "0.0120" or "1.2e+3". */
static decimal_t read_digits(const char *text, sign_t sign)
{
    decimal_t decimal = {0};
    size_t count = 0;
    bool in_fraction = false;
    for (; *text && *text != 'e' && *text != 'E'; text++) {
        if (!isdigit((unsigned char)*text)) {
            in_fraction = true; /* This is the point, however the locale writes it. */
        } else if (count > 0 || *text != '0') {
            decimal.digits[count++] = *text;
            decimal.exponent += in_fraction ? 0 : 1;
        } else if (in_fraction) {
            decimal.exponent--;
        }
    }
    if (*text) {
        decimal.exponent += strtol(text + 1, NULL, 10);
    }
    while (count > 0 && decimal.digits[count - 1] == '0') {
        decimal.digits[--count] = '\0';
    }
    decimal.sign = count > 0 ? sign : ZERO;
    return decimal;
}

static decimal_t to_decimal(const bson_value_t *number)
{
    char text[TEXT_BYTES];
    write_number(number, text);
    const bool negative = text[0] == '-';
    const char *magnitude = negative ? text + 1 : text;
    if (*magnitude == 'n' || *magnitude == 'N') {
        return (decimal_t){.sign = NOT_A_NUMBER};
    }
    if (*magnitude == 'i' || *magnitude == 'I') {
        return (decimal_t){.sign = negative ? NEGATIVE_INFINITY : POSITIVE_INFINITY};
    }
    return read_digits(magnitude, negative ? NEGATIVE : POSITIVE);
}

bool number_as_integer(const bson_value_t *number, int64_t *integer)
{
    if (stored_integer(number, integer)) {
        return true;
    }
    const decimal_t decimal = to_decimal(number);
    *integer = 0;
    if (decimal.sign != NEGATIVE && decimal.sign != POSITIVE) {
        return decimal.sign == ZERO;
    }
    const long count = (long)strlen(decimal.digits);
    if (decimal.exponent < count || decimal.exponent > INT64_DIGITS) {
        return false;
    }
    uint64_t magnitude = 0;
    for (long i = 0; i < decimal.exponent; i++) {
        magnitude = magnitude * 10 + (i < count ? (uint64_t)(decimal.digits[i] - '0') : 0);
    }
    const bool negative = decimal.sign == NEGATIVE;
    if (magnitude > (uint64_t)INT64_MAX + (negative ? 1 : 0)) {
        return false;
    }
    /* The magnitude of INT64_MIN is no int64, so one less is negated. */
    *integer = negative ? -(int64_t)(magnitude - 1) - 1 : (int64_t)magnitude;
    return true;
}

static bool exact_double(const bson_value_t *number, double *exact)
{
    if (number->value_type == BSON_TYPE_INT32) {
        *exact = number->value.v_int32;
        return true;
    }
    if (number->value_type == BSON_TYPE_DOUBLE) {
        *exact = number->value.v_double;
        return !isnan(*exact);
    }
    return false;
}

int number_compare(const bson_value_t *left, const bson_value_t *right)
{
    int64_t integers[2];
    if (stored_integer(left, &integers[0]) && stored_integer(right, &integers[1])) {
        return (integers[0] > integers[1]) - (integers[0] < integers[1]);
    }
    double doubles[2];
    if (exact_double(left, &doubles[0]) && exact_double(right, &doubles[1])) {
        return (doubles[0] > doubles[1]) - (doubles[0] < doubles[1]);
    }
    const decimal_t a = to_decimal(left);
    const decimal_t b = to_decimal(right);
    if (a.sign != b.sign || (a.sign != NEGATIVE && a.sign != POSITIVE)) {
        return (a.sign > b.sign) - (a.sign < b.sign);
    }
    int magnitude = (a.exponent > b.exponent) - (a.exponent < b.exponent);
    if (magnitude == 0) {
        magnitude = strcmp(a.digits, b.digits);
    }
    return a.sign == NEGATIVE ? -magnitude : magnitude;
}
