/* Decides which indexes and collection options a layout can carry, and which each physical
 * collection gets. An `index` is a specification as createIndexes takes it. */
#ifndef APPSHARD_PLAN_SCHEMA_H
#define APPSHARD_PLAN_SCHEMA_H

#include "base/doc.h"
#include "plan/collection_set.h"
#include "plan/operation.h"

/* The names of the layout's own indexes start with this. They are hidden from the caller. */
#define OWN_INDEX_PREFIX "appshard_"

/* The indexes and options of a collection. Either may be NULL for none. */
typedef struct {
    const bson_t *indexes; /* An array. */
    const bson_t *options;
} schema_t;

/* The options of a collection that collMod may change. */
#define CHANGEABLE_OPTIONS                                                                         \
    NAMES("validator", "validationLevel", "validationAction", "changeStreamPreAndPostImages")

bool index_is_own(const bson_t *index);
bool index_name_is_own(const char *name);
/* Whether it is one of the layout's own that may be dropped. A cluster needs the hashed index of a
 * shard key for as long as the collection exists. */
bool index_is_own_and_droppable(const bson_t *index);
/* Whether the index is neither one of the layout's own nor the one on `_id`. */
bool index_is_callers(const bson_t *index);
/* Whether every document has an entry in the index, so that a hint of it changes no answer. */
bool index_is_complete(arena_t *arena, const bson_t *index);
/* Returns the index of the array that has this name or key pattern, or NULL. */
const bson_t *index_find(arena_t *arena, const bson_t *indexes, const bson_iter_t *name_or_keys);
/* The same, but it returns NULL where several have it. */
const bson_t *index_find_unambiguous(arena_t *arena, const bson_t *indexes,
                                     const bson_iter_t *name_or_keys);

/* Returns the index of the array that has the name of `index`, or NULL. */
const bson_t *index_namesake(arena_t *arena, const bson_t *indexes, const bson_t *index);
/* Returns those of `indexes` whose names `others` lacks. */
const bson_t *indexes_except(arena_t *arena, const bson_t *indexes, const bson_t *others);
const bson_t *indexes_names(arena_t *arena, const bson_t *indexes);
/* Returns the indexes that the program sees, which are all but the layout's own. */
const bson_t *indexes_visible(arena_t *arena, const bson_t *indexes);

/* Whether one of the table's own indexes may hold all that the read needs. */
bool schema_may_have_covering_index(arena_t *arena, const collection_set_t *collections,
                                    const operation_t *op);

/* These fail with a refusal where the layout cannot carry a collection option, or an index.
 * `options` are those of the collection. */
bool schema_check_options(const bson_t *options, bson_error_t *error);
bool schema_check_index(arena_t *arena, const layout_t *layout, const bson_t *options,
                        const bson_t *index, bson_error_t *error);

/* Returns those of the caller's indexes that a table's collections have: all of them on the log,
 * and on a query table its row constraints and those with a TTL. See unique.h and ttl.h. */
const bson_t *schema_callers_indexes(arena_t *arena, const layout_t *layout, const table_t *table,
                                     const bson_t *callers);
/* Returns the array of all indexes for a table's collections: the layout's own, and those of the
 * caller's. The server allows no two alike, so one of the caller's replaces an equal one of the
 * layout's. */
const bson_t *schema_indexes(arena_t *arena, const layout_t *layout, const table_t *table,
                             schema_t callers);
/* Returns the oldest storage format that the record may have. A release that knows only an older
 * one would not maintain this layout, or the caller's indexes. */
int32_t schema_format(arena_t *arena, const layout_t *layout, const bson_t *callers);
/* Returns the collection options for a table. The log gets the caller's. A query table gets only
 * the collation, since it must compare text as the log does. */
const bson_t *schema_options(arena_t *arena, const table_t *table, const bson_t *options);

/* Returns options of `create` that serve only speed, or NULL. */
const bson_t *schema_tuning(arena_t *arena, const table_t *table);

#endif
