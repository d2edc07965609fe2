/* MongoDB's order of values, without a collation. */
#ifndef APPSHARD_LAYOUT_ORDER_H
#define APPSHARD_LAYOUT_ORDER_H

#include <bson/bson.h>

/* Kinds of value, lowest first. A comparison in a filter matches only within one kind. */
typedef enum {
    RANK_MIN_KEY,
    RANK_NULL, /* Missing and undefined values are placed with null, so they rank here too. */
    RANK_NUMBER,
    RANK_STRING,
    RANK_DOCUMENT,
    RANK_ARRAY,
    RANK_BINARY,
    RANK_OBJECT_ID,
    RANK_BOOL,
    RANK_DATE,
    RANK_TIMESTAMP,
    RANK_OTHER,
    RANK_MAX_KEY,
} rank_t;

rank_t value_rank(const bson_value_t *value);
/* Returns the bytes of a string or a symbol. MongoDB holds the two types equal. */
const char *value_text(const bson_value_t *value, size_t *length);
/* Whether a value can be a bound. value_compare() is sure to agree with the server only where one
 * side is such a value. */
bool value_is_orderable(const bson_value_t *value);
/* Gives a total order, with a sign as for strcmp(). Documents compare by their bytes, which is not
 * the server's order, but is enough to tell ids apart. */
int value_compare(const bson_value_t *left, const bson_value_t *right);
/* Compares as value_compare() does, for qsort() and bsearch(). The elements are values, or structs
 * that start with one. */
int value_compare_untyped(const void *left, const void *right);

#endif
