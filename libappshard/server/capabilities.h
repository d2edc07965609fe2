/* What kind of deployment a client is connected to. */
#ifndef APPSHARD_SERVER_CAPABILITIES_H
#define APPSHARD_SERVER_CAPABILITIES_H

#include "server/status.h"

typedef enum { DEPLOYMENT_STANDALONE, DEPLOYMENT_REPLICA_SET, DEPLOYMENT_CLUSTER } deployment_t;

typedef struct {
    deployment_t deployment;
    bool has_transactions; /* One transaction can span any of the collections. */
    bool is_8_or_later;
} capabilities_t;

/* Reads what the driver's monitoring already knows. Fails for a server older than MongoDB 6.0. It
 * cannot see the arbiters of a cluster, so there `has_transactions` is true until a commit shows
 * otherwise. */
MUST_CHECK status_t capabilities_read(call_t *call, capabilities_t *capabilities);

/* Whether a commit failed because its transaction spans shards, and one of them has an arbiter. The
 * transaction is then aborted. This needs no right, and mongos has no command that lists arbiters.
 */
bool capabilities_failure_shows_arbiter(const capabilities_t *capabilities, status_t failure);

#endif
