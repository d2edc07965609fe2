/* Which indexes and collection options a layout can carry, and which each collection gets. */
#ifndef APPSHARD_PLAN_SCHEMA_H
#define APPSHARD_PLAN_SCHEMA_H

#include "base/doc.h"
#include "plan/collection_set.h"
#include "plan/operation.h"

/* The layout's own indexes have this before their names, and the caller does not see them. */
#define OWN_INDEX_PREFIX "appshard_"

/* The options of a collection that collMod may change. */
#define CHANGEABLE_OPTIONS                                                                         \
    NAMES("validator", "validationLevel", "validationAction", "changeStreamPreAndPostImages")

bool index_is_own(const bson_t *index);
/* Neither the layout's nor `_id`'s. */
bool index_is_callers(const bson_t *index);
/* Whether every document has an entry, so that a hint of it changes no answer. */
bool index_is_complete(arena_t *arena, const bson_t *index);
/* The index of an array that a name or a key pattern picks, or NULL. */
const bson_t *index_find(arena_t *arena, const bson_t *indexes, const bson_iter_t *name_or_keys);

/* Whether one of the table's own indexes may hold all that the read needs. */
bool schema_index_may_cover(arena_t *arena, const layout_t *layout,
                            const collection_set_t *collections, const operation_t *op);

bool schema_check_options(const bson_t *options, bson_error_t *error);
bool schema_check_index(arena_t *arena, const layout_t *layout, const bson_t *options,
                        const bson_t *index, bson_error_t *error);

/* The specifications for a table's collections: the layout's, and on the log the caller's too.
 * The server allows no two alike, so one of the caller's takes the place of its twin. */
const bson_t *schema_indexes(arena_t *arena, const layout_t *layout, const table_t *table,
                             const bson_t *callers);
/* A query table must compare as the log does, and needs nothing else. */
const bson_t *schema_options(arena_t *arena, const table_t *table, const bson_t *options);

/* Options of `create` that serve only speed, or NULL. */
const bson_t *schema_tuning(arena_t *arena, const table_t *table);

#endif
