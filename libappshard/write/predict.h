/* Where an update would put documents, found out before anything is written. */
#ifndef APPSHARD_WRITE_PREDICT_H
#define APPSHARD_WRITE_PREDICT_H

#include "layout/placement.h"
#include "plan/operation.h"
#include "server/call.h"

/* Refuses an update that would leave one of the documents without a place, or that would move one
 * on a standalone server. They hold their partition key fields, and lie in the one collection. */
bool predict_update(call_t *call, const operation_t *op, const bson_t *read_opts,
                    const char *collection, const docs_t *docs);
/* The log's partition for the document that an upsert would insert; or the like refusal. On a
 * cluster `id` is the one that it would get, or a new one. */
bool predict_upsert(call_t *call, const operation_t *op, const bson_t *read_opts,
                    partition_t *partition, bson_value_t *id);
/* Whether it is plain from the call alone that all which it writes belongs in this partition of the
 * log, given that all which it matches lies there. */
bool predict_stays(call_t *call, const operation_t *op, partition_t partition);

#endif
