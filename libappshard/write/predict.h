/* Predicts where an update would put documents, before anything is written. */
#ifndef APPSHARD_WRITE_PREDICT_H
#define APPSHARD_WRITE_PREDICT_H

#include "layout/placement.h"
#include "plan/operation.h"
#include "server/status.h"

/* Refuses an update that would leave one of the documents without a partition, or that would move
 * one without transactions. The documents hold their partition keys, and lie in `collection`. */
MUST_CHECK status_t predict_update(call_t *call, const operation_t *op, const bson_t *read_opts,
                                   const char *collection, const docs_t *docs);

/* Whether the update is sure to leave the document in its partition of the log, and with one in
 * every table. The document holds its partition keys. This does no I/O. */
bool predict_stays(call_t *call, const operation_t *op, const bson_t *doc);

typedef struct {
    partition_t partition; /* The partition of the log. */
    bson_value_t id;
    bool id_is_generated; /* The operation gives the document no id, so `id` is a new one. */
} upsert_prediction_t;

/* Predicts the document that an upsert would insert, and refuses one that has no partition. */
MUST_CHECK status_t predict_upsert(call_t *call, const operation_t *op, const bson_t *read_opts,
                                   upsert_prediction_t *prediction);

#endif
