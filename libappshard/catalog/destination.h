/* Which documents go to which physical collection. */
#ifndef APPSHARD_CATALOG_DESTINATION_H
#define APPSHARD_CATALOG_DESTINATION_H

#include "layout/placement.h"
#include "server/call.h"

enum { UUID_BYTES = 16 };

/* A physical collection, and which of a list of documents go there. */
typedef struct {
    const table_t *table;
    partition_t partition;
    const char *name;
    VEC(uint32_t) doc_indexes;
    bool pinned;
    uint8_t uuid[UUID_BYTES];
} destination_t;

typedef VEC(destination_t) destinations_t;

destination_t destination_of(call_t *call, const table_t *table, partition_t partition);

typedef struct {
    partition_t partition;
    uint32_t member;
} routed_doc_t;

typedef VEC(routed_doc_t) routed_docs_t;

/* Adds a destination for each distinct partition. Members keep their order. */
void destinations_group(call_t *call, const table_t *table, routed_docs_t *routed,
                        destinations_t *destinations);

/* Makes a write fail with SERVER_UUID_MISMATCH if the collection was dropped meanwhile. Without
 * that, the write would make it again, bare of its indexes. */
void destination_pin(const destination_t *destination, bson_t *command);

#endif
