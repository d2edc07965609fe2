/* The update operator `$bit` as an expression. MongoDB has bitwise expressions only from 6.3 on. */
#ifndef APPSHARD_PLAN_BIT_EXPRESSION_H
#define APPSHARD_PLAN_BIT_EXPRESSION_H

#include "base/doc.h"

/* `operation` is "and", "or" or "xor". `field` is a path such as "$a", whose value is an integer,
 * or missing for 0. The expression gives a long. */
const bson_t *bit_expression(arena_t *arena, const char *operation, const char *field,
                             int64_t operand);

#endif
