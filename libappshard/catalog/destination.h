/* Groups documents by the physical collection that each goes to. */
#ifndef APPSHARD_CATALOG_DESTINATION_H
#define APPSHARD_CATALOG_DESTINATION_H

#include "layout/placement.h"
#include "server/status.h"

enum { UUID_BYTES = 16 };

/* A physical collection, and the documents of some list that go there. */
typedef struct {
    const table_t *table;
    partition_t partition;
    const char *name;
    VEC(uint32_t) doc_indexes; /* Positions in that list. */
    bool has_uuid;             /* provision() has seen the collection, and has set `uuid`. */
    uint8_t uuid[UUID_BYTES];
} destination_t;

typedef VEC(destination_t) destinations_t;
typedef VEC(destination_t *) destination_refs_t;

/* A document of that list, and its partition. */
typedef struct {
    partition_t partition;
    uint32_t doc_index;
} routed_doc_t;

typedef VEC(routed_doc_t) routed_docs_t;

destination_t destination_of(call_t *call, const table_t *table, partition_t partition);

/* Returns a destination for each of the table's partitions in one period. */
destination_refs_t destinations_of_period(call_t *call, const table_t *table, int32_t period);
/* Returns the first of the destinations for each table and period. */
destination_refs_t destinations_one_per_period(call_t *call, const destination_refs_t *all);
/* Returns all partitions that have the table and the period of one of the destinations. */
destination_refs_t destinations_of_same_periods(call_t *call, const destination_refs_t *some);
/* Asks the server. Afterwards exactly the destinations that exist have a UUID. */
MUST_CHECK status_t destinations_read_uuids(call_t *call, const destination_refs_t *destinations);

/* Sorts `routed`, and appends one destination for each partition in it. Within a destination the
 * documents keep the order of their list. */
void destinations_group(call_t *call, const table_t *table, routed_docs_t *routed,
                        destinations_t *destinations);

/* Sets the UUID from the collection's entry in a listing, which is NULL if it has none. */
void destination_take_uuid(destination_t *destination, const bson_t *listing_entry);

/* Makes a write command fail with FAILURE_COLLECTION_LOST if the collection was dropped since
 * provision() saw it. Otherwise the write would make the collection again, without its indexes. */
void destination_expect_uuid(const destination_t *destination, bson_t *command);

#endif
