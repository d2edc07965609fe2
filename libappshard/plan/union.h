/* The stages that read several physical collections as one. */
#ifndef APPSHARD_PLAN_UNION_H
#define APPSHARD_PLAN_UNION_H

#include "base/doc.h"
#include "plan/collection_set.h"

/* The field in which a tagged read names each document's physical collection. */
#define SOURCE_FIELD "_appshard_source"
/* The variable that holds the outer document of a join. */
#define OUTER_VARIABLE "appshard_outer"

typedef struct {
    const collection_set_t *collections;
    const bson_t *tail; /* stages that each collection runs after the filter, or NULL */
    bool tagged;
    bool in_transaction; /* where the server refuses $unionWith */
    bool in_facet;       /* where it refuses $unionWith, and the usual seed too */
    /* With both set, each collection gives only what joins the outer document. */
    const char *local_field;
    const char *foreign_field;
} union_spec_t;

/* The collection that the stages run on. */
const char *union_start(const collection_set_t *collections, bool in_facet);
void union_append(arena_t *arena, const union_spec_t *merge, list_t *stages);
/* Stages that yield one document, even on a collection that is empty or absent. */
void append_dummy_document(arena_t *arena, list_t *stages);

#endif
