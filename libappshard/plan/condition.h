/* What a filter says about one field, as far as routing understands it. Whatever it does not
 * understand yields no condition, and so prunes nothing. */
#ifndef APPSHARD_PLAN_CONDITION_H
#define APPSHARD_PLAN_CONDITION_H

#include "base/arena.h"

typedef enum {
    CONDITION_EQUAL,
    CONDITION_IN, /* The value is an array of points, which are values to equal. */
    CONDITION_ABOVE,
    CONDITION_AT_LEAST,
    CONDITION_BELOW,
    CONDITION_AT_MOST,
} condition_kind_t;

typedef struct {
    const char *path;
    condition_kind_t kind;
    bson_value_t value;
} condition_t;

/* The parts of a filter that must all hold, with `$and` flattened. */
typedef struct {
    VEC(condition_t) conditions;
    docs_t alternatives; /* The array of branches of each `$or`. */
} conjunction_t;

/* The result points into the filter. Under a collation, a comparison with text yields no
 * condition. */
conjunction_t conjunction_of(arena_t *arena, const bson_t *filter, bool collated);

/* Whether it is an equality or an `$in`, and not a range. */
bool condition_has_points(const condition_t *condition);
/* Steps through the values of an equality or an `$in`, and returns false after the last. `position`
 * starts at 0. */
bool condition_next_point(const condition_t *condition, uint32_t *position, bson_value_t *point);

/* Whether a field's operand is `{$operator: ...}` and not a document to equal. */
bool operand_has_operators(const bson_iter_t *operand);

#endif
