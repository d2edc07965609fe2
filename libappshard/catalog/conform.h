/* Brings one physical collection to the indexes and options that the record gives it, by adding and
 * by removing. It serves the index commands, collMod, a first write and every job. */
#ifndef APPSHARD_CATALOG_CONFORM_H
#define APPSHARD_CATALOG_CONFORM_H

#include "catalog/catalog.h"
#include "catalog/destination.h"
#include "plan/schema.h"

/* Who asks. A zeroed one stands for a job that works on the collections which exist. */
typedef struct {
    bool makes_absent;
    /* A write builds nothing on a collection that has documents, and drops only what it may have
     * made itself. */
    bool serves_write;
    /* It takes shard.ini's word for the layout's own indexes, where the record has none. */
    bool judges_own;
    /* Those of the record's unfinished indexes that the call builds. It leaves the others alone. */
    const bson_t *building;
    const bson_t *build_fields; /* Further fields for createIndexes, or NULL. */
    const record_t *earlier;    /* The record before its last change, if the call knows that. */
} conform_t;

/* Returns what the table's collections must have. `building` names the unfinished indexes to
 * include. They come without their TTL, which must not act before its command has succeeded. */
schema_t conform_definition(call_t *call, const table_t *table, const bson_t *building);

/* Three arrays of index specifications. */
typedef struct {
    const bson_t *missing;
    const bson_t *changed; /* They have another TTL, or are hidden or not hidden wrongly. */
    const bson_t *surplus;
} index_difference_t;

/* Compares a collection's indexes with its definition. An absent collection has no difference. */
MUST_CHECK status_t conform_compare(call_t *call, const destination_t *destination,
                                    const conform_t *conform, index_difference_t *difference);
/* The destination must have its UUID. This does nothing to a collection that has lost the name. */
MUST_CHECK status_t conform_collection(call_t *call, const destination_t *destination,
                                       const conform_t *conform);
bool status_is_index_conflict(status_t status);

/* Whether the table gets only its unique indexes while a migration copies into it. The server
 * builds an index on a large collection many times faster than it keeps one up during the inserts.
 * On each of hundreds of small collections a build of its own would cost more than it saves. */
bool conform_defers_indexes(const table_t *table);

#endif
