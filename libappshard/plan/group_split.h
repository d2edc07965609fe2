/* Splits a pipeline that groups into what each collection can do by itself, and the rest.
 *
 * The guarantee: the results are those of the whole pipeline on one collection. A group whose `_id`
 * holds every field that tells the collections apart is complete in its collection, with any
 * accumulators. Any other group is made in each collection and merged, if its accumulators are
 * counts, minima or maxima. A sum of a field is not merged, since its rounding and its type could
 * depend on how the documents are divided. */
#ifndef APPSHARD_PLAN_GROUP_SPLIT_H
#define APPSHARD_PLAN_GROUP_SPLIT_H

#include "base/doc.h"
#include "plan/collection_set.h"

typedef struct {
    const bson_t *branch; /* The stages that each collection runs. It is NULL without a split. */
    /* These stages shrink the output of some branches, and take their own output again. They are
     * NULL where the branches' output does not shrink. */
    const bson_t *merge;
    const bson_t *finish; /* The stages that follow the union of all branches. */
    bool is_complete;     /* The first group is complete in its collection. */
} group_split_t;

/* `stages` are those after the leading `$match`. */
group_split_t group_split(arena_t *arena, const collection_set_t *collections,
                          const bson_t *stages);

/* Whether the stage is a group whose `_id` holds each of the table's partition key fields. */
bool group_holds_partition_key(arena_t *arena, const table_t *table, const bson_t *stage);
/* Whether the stage is a group that cannot tell a null from a missing field. */
bool group_ignores_nulls(arena_t *arena, const bson_t *stage);

#endif
