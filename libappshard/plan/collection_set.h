/* The result of routing: the physical collections that a call touches. */
#ifndef APPSHARD_PLAN_COLLECTION_SET_H
#define APPSHARD_PLAN_COLLECTION_SET_H

#include "layout/placement.h"

/* Some physical collections of one table, and the filter to apply in them. */
typedef struct {
    const table_t *table;
    strings_t names;
    partitions_t partitions; /* One for each name, or none where the partitions are not known. */
    const bson_t *filter;
    bool collated; /* The filter compares text under a collation. */
    bool is_keyed; /* The filter fixes the table's key. */
    /* Set where the filter has ids from a query table that may be out of date; see read/fetch.h. */
    struct fetch *fetch;
    bool is_window; /* The filter names just the documents that the find's skip and limit leave. */
} collection_set_t;

/* Returns the set of one named collection, whose partition is not known. */
static inline collection_set_t collection_set_of_one(arena_t *arena, const table_t *table,
                                                     const char *name, const bson_t *filter)
{
    collection_set_t collections = {.table = table, .filter = filter};
    VEC_PUSH(arena, collections.names, name);
    return collections;
}

#endif
