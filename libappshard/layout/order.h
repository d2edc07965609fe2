/* MongoDB's order of values, without a collation. */
#ifndef APPSHARD_LAYOUT_ORDER_H
#define APPSHARD_LAYOUT_ORDER_H

#include <bson/bson.h>

/* Kinds of value, lowest first. A comparison in a filter matches only within one kind. */
typedef enum {
    RANK_MIN_KEY,
    RANK_NULL, /* also missing and undefined, which are placed with it */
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
/* The bytes of a string or a symbol, which MongoDB holds equal. */
const char *value_text(const bson_value_t *value, size_t *length);
/* Whether a value can be a bound: value_compare() is the server's order only against these. */
bool value_is_orderable(const bson_value_t *value);
/* A total order. Documents compare by their bytes, which serves to tell ids apart. */
int value_compare(const bson_value_t *left, const bson_value_t *right);
/* The same, for qsort() and bsearch() over values, or over structs that start with one. */
int value_compare_untyped(const void *left, const void *right);

#endif
