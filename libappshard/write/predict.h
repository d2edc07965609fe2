/* Predicts where an update would put documents, before anything is written. */
#ifndef APPSHARD_WRITE_PREDICT_H
#define APPSHARD_WRITE_PREDICT_H

#include "layout/placement.h"
#include "read/by_id.h"
#include "write/planning.h"

/* Refuses an update that would leave one of the matches without a partition, or that would move one
 * without transactions. It skips a match without `doc`. */
MUST_CHECK status_t predict_update(call_t *call, const modification_t *modification,
                                   const id_lookups_t *matches);

typedef enum {
    LANDS_IN_PLACE,  /* The document stays in its partition of the log, and has one in every table.
                      */
    LANDS_ELSEWHERE, /* The same, but it moves. */
    LANDS_UNKNOWN,
} landing_t;

/* Tells what the update does to a document that holds its partition keys. This does no I/O. */
landing_t predict_landing(call_t *call, const operation_t *op, const bson_t *doc);

typedef struct {
    partition_t partition; /* The partition of the log. */
    bson_value_t id;
    bool id_is_generated; /* The operation gives the document no id, so `id` is a new one. */
} upsert_prediction_t;

/* Predicts the document that an upsert would insert, and refuses one that has no partition. */
MUST_CHECK status_t predict_upsert(call_t *call, const modification_t *modification,
                                   upsert_prediction_t *prediction);
/* Whether predict_upsert() can do without the server. */
bool predict_upsert_is_local(call_t *call, const operation_t *op);

#endif
