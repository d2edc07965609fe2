/* Compares BSON values: first by their kind, and then within it. */
#include "layout/order.h"

#include "layout/number.h"

#define THREE_WAY(a, b) (((a) > (b)) - ((a) < (b)))

rank_t value_rank(const bson_value_t *value)
{
    switch (value->value_type) {
    case BSON_TYPE_MINKEY:
        return RANK_MIN_KEY;
    case BSON_TYPE_EOD:
    case BSON_TYPE_UNDEFINED:
    case BSON_TYPE_NULL:
        return RANK_NULL;
    case BSON_TYPE_UTF8:
    case BSON_TYPE_SYMBOL:
        return RANK_STRING;
    case BSON_TYPE_DOCUMENT:
        return RANK_DOCUMENT;
    case BSON_TYPE_ARRAY:
        return RANK_ARRAY;
    case BSON_TYPE_BINARY:
        return RANK_BINARY;
    case BSON_TYPE_OID:
        return RANK_OBJECT_ID;
    case BSON_TYPE_BOOL:
        return RANK_BOOL;
    case BSON_TYPE_DATE_TIME:
        return RANK_DATE;
    case BSON_TYPE_TIMESTAMP:
        return RANK_TIMESTAMP;
    case BSON_TYPE_MAXKEY:
        return RANK_MAX_KEY;
    default:
        return value_is_number(value) ? RANK_NUMBER : RANK_OTHER;
    }
}

const char *value_text(const bson_value_t *value, size_t *length)
{
    if (value->value_type == BSON_TYPE_SYMBOL) {
        *length = value->value.v_symbol.len;
        return value->value.v_symbol.symbol;
    }
    *length = value->value.v_utf8.len;
    return value->value.v_utf8.str;
}

bool value_is_orderable(const bson_value_t *value)
{
    const rank_t rank = value_rank(value);
    return rank == RANK_NUMBER || rank == RANK_STRING || rank == RANK_BINARY ||
           rank == RANK_OBJECT_ID || rank == RANK_BOOL || rank == RANK_DATE;
}

static int compare_bytes(const void *left, size_t left_length, const void *right,
                         size_t right_length)
{
    const size_t shared = BSON_MIN(left_length, right_length);
    const int order = shared ? memcmp(left, right, shared) : 0;
    return order ? order : THREE_WAY(left_length, right_length);
}

static int compare_text(const bson_value_t *left, const bson_value_t *right)
{
    size_t left_length;
    size_t right_length;
    const char *left_text = value_text(left, &left_length);
    const char *right_text = value_text(right, &right_length);
    return compare_bytes(left_text, left_length, right_text, right_length);
}

/* The old binary subtype stores a second length inside its data. libbson hides those four bytes,
 * but the server counts them when it compares. */
static uint64_t binary_stored_length(const bson_value_t *value)
{
    const bool old = value->value.v_binary.subtype == BSON_SUBTYPE_BINARY_DEPRECATED;
    return (uint64_t)value->value.v_binary.data_len + (old ? 4 : 0);
}

static int compare_binary(const bson_value_t *left, const bson_value_t *right)
{
    int order = THREE_WAY(binary_stored_length(left), binary_stored_length(right));
    if (order == 0) {
        order = THREE_WAY(left->value.v_binary.subtype, right->value.v_binary.subtype);
    }
    if (order == 0) {
        order = compare_bytes(left->value.v_binary.data, left->value.v_binary.data_len,
                              right->value.v_binary.data, right->value.v_binary.data_len);
    }
    return order;
}

static uint64_t timestamp_bits(const bson_value_t *value)
{
    return (uint64_t)value->value.v_timestamp.timestamp << 32U | value->value.v_timestamp.increment;
}

/* The remaining types, such as regular expressions and code, are never bounds and are seldom ids.
 * Any consistent order will do for them, so their encoded bytes are compared. */
static int compare_encoded(const bson_value_t *left, const bson_value_t *right)
{
    bson_t a = BSON_INITIALIZER;
    bson_t b = BSON_INITIALIZER;
    BSON_APPEND_VALUE(&a, "", left);
    BSON_APPEND_VALUE(&b, "", right);
    const int order = compare_bytes(bson_get_data(&a), a.len, bson_get_data(&b), b.len);
    bson_destroy(&a);
    bson_destroy(&b);
    return order;
}

int value_compare(const bson_value_t *left, const bson_value_t *right)
{
    const rank_t rank = value_rank(left);
    if (rank != value_rank(right)) {
        return THREE_WAY(rank, value_rank(right));
    }
    switch (rank) {
    case RANK_NUMBER:
        return number_compare(left, right);
    case RANK_STRING:
        return compare_text(left, right);
    case RANK_DOCUMENT:
    case RANK_ARRAY:
        return compare_bytes(left->value.v_doc.data, left->value.v_doc.data_len,
                             right->value.v_doc.data, right->value.v_doc.data_len);
    case RANK_BINARY:
        return compare_binary(left, right);
    case RANK_OBJECT_ID:
        return bson_oid_compare(&left->value.v_oid, &right->value.v_oid);
    case RANK_BOOL:
        return THREE_WAY(left->value.v_bool, right->value.v_bool);
    case RANK_DATE:
        return THREE_WAY(left->value.v_datetime, right->value.v_datetime);
    case RANK_TIMESTAMP:
        return THREE_WAY(timestamp_bits(left), timestamp_bits(right));
    case RANK_OTHER:
        return compare_encoded(left, right);
    default:
        return 0;
    }
}

int value_compare_untyped(const void *left, const void *right)
{
    return value_compare(left, right);
}
