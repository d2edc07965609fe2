/* Chooses the bytes that stand for a value, and hashes them. */
#include "layout/hash.h"

#include "base/invariant.h"
#include "layout/number.h"
#include "layout/order.h"

#include <xxhash.h>

static uint64_t sum_bytes(const uint8_t *bytes, size_t length)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < length; i++) {
        sum += bytes[i];
    }
    return sum;
}

/* The switch has no default, so that the compiler reports a method that it lacks. */
static uint64_t hash_bytes(method_t method, const void *bytes, size_t length)
{
    switch (method) {
    case METHOD_CHARSUM:
        return sum_bytes(bytes, length);
    case METHOD_XXH3:
        return XXH3_64bits(bytes, length);
    case METHOD_RANGES:
        break;
    }
    return 0;
}

/* MongoDB holds 7 and 7.0 equal, so a whole number of any type is hashed as its decimal text. */
static uint64_t hash_number(method_t method, const bson_value_t *number)
{
    int64_t integer;
    if (!number_as_integer(number, &integer)) {
        return 0;
    }
    char text[24];
    const int length = bson_snprintf(text, sizeof text, "%" PRId64, integer);
    return hash_bytes(method, text, (size_t)length);
}

uint64_t hash_value(method_t method, const bson_value_t *value)
{
    INVARIANT(method != METHOD_RANGES);
    switch (value_rank(value)) {
    case RANK_STRING: {
        size_t length;
        const char *text = value_text(value, &length);
        return hash_bytes(method, text, length);
    }
    case RANK_NUMBER:
        return hash_number(method, value);
    case RANK_OBJECT_ID:
        return hash_bytes(method, value->value.v_oid.bytes, sizeof value->value.v_oid.bytes);
    case RANK_BINARY:
        return hash_bytes(method, value->value.v_binary.data, value->value.v_binary.data_len);
    case RANK_DATE: {
        const uint64_t big_endian = BSON_UINT64_TO_BE((uint64_t)value->value.v_datetime);
        return hash_bytes(method, &big_endian, sizeof big_endian);
    }
    default:
        return 0;
    }
}
