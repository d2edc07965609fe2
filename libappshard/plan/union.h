/* Builds the pipeline stages that read several physical collections as one. */
#ifndef APPSHARD_PLAN_UNION_H
#define APPSHARD_PLAN_UNION_H

#include "base/doc.h"
#include "plan/collection_set.h"

/* The field in which a tagged read names each document's physical collection. */
#define SOURCE_FIELD "_appshard_source"
/* The variable that holds the outer document of a join. */
#define OUTER_VARIABLE "appshard_outer"

typedef struct {
    const collection_set_t *collections; /* It must have at least one. */
    const bson_t *tail;  /* The stages that each collection runs after the filter, or NULL. */
    bool tagged;         /* Each document gets SOURCE_FIELD. */
    bool in_transaction; /* The server refuses `$unionWith` there. */
    bool in_facet;       /* It refuses `$unionWith` there, and the dummy document too. */
    /* The server reads the first `ordered` collections in turn, and stops once they have given
     * `enough` documents. With 0, it reads all of them. */
    size_t ordered;
    int64_t enough;
    /* With both set, each collection gives only what joins the document in OUTER_VARIABLE. */
    const char *local_field;
    const char *foreign_field;
    /* The join has a pipeline or is unwound, so its matches need not fit in one array. */
    bool joins_many;
} union_spec_t;

/* Returns the collection that the stages of union_append() must run on. */
const char *union_start(const collection_set_t *collections, bool in_facet);
/* Appends stages that yield the documents which match the set's filter, from all of its
 * collections. */
void union_append(arena_t *arena, const union_spec_t *spec, list_t *stages);
/* Appends stages that yield one document, even on a collection that is empty or absent. */
void append_dummy_document(arena_t *arena, list_t *stages);

#endif
