/* Treats BSON's four types of number as one, as MongoDB does. */
#ifndef APPSHARD_LAYOUT_NUMBER_H
#define APPSHARD_LAYOUT_NUMBER_H

#include <bson/bson.h>

bool value_is_number(const bson_value_t *value);
/* Converts a whole number of any type. Returns false for a fraction, and for a number that an int64
 * cannot hold. */
bool number_as_integer(const bson_value_t *number, int64_t *integer);
/* Compares two numbers of any types exactly, with NaN below all others. The result's sign is as for
 * strcmp(). */
int number_compare(const bson_value_t *left, const bson_value_t *right);

#endif
