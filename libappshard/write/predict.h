/* Predicts where an update would put documents, before anything is written. */
#ifndef APPSHARD_WRITE_PREDICT_H
#define APPSHARD_WRITE_PREDICT_H

#include "layout/placement.h"
#include "plan/operation.h"
#include "server/status.h"

/* Refuses an update that would leave one of the documents without a partition, or that would move
 * one on a standalone server. The documents hold their partition keys, and lie in `collection`. */
MUST_CHECK status_t predict_update(call_t *call, const operation_t *op, const bson_t *read_opts,
                                   const char *collection, const docs_t *docs);

typedef struct {
    partition_t partition; /* The partition of the log. */
    bson_value_t id; /* On a cluster, the id that the document would get, or else a new one. */
} upsert_prediction_t;

/* Predicts the document that an upsert would insert, and refuses one that has no partition. */
MUST_CHECK status_t predict_upsert(call_t *call, const operation_t *op, const bson_t *read_opts,
                                   upsert_prediction_t *prediction);

/* Given that all which the operation matches lies in this partition of the log: whether the
 * operation alone shows that all which it writes belongs there too. It does no I/O. */
bool predict_stays(call_t *call, const operation_t *op, partition_t partition);

#endif
