/* BSON's four kinds of number as the one kind that MongoDB holds them to be. */
#ifndef APPSHARD_LAYOUT_NUMBER_H
#define APPSHARD_LAYOUT_NUMBER_H

#include <bson/bson.h>

bool value_is_number(const bson_value_t *value);
/* False for a fraction, and for what an int64 does not hold. */
bool number_as_integer(const bson_value_t *number, int64_t *integer);
/* Exact, with NaN below all others. */
int number_compare(const bson_value_t *left, const bson_value_t *right);

#endif
