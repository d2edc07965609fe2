/* Physical collections on the shards of a MongoDB cluster.
 *
 * Before 8.0 only a sharded collection can leave its database's primary shard. So each is sharded
 * on `_id`, with one zone range over all of it, in a zone that has just its shard. */
#ifndef APPSHARD_CATALOG_CLUSTER_PLACEMENT_H
#define APPSHARD_CATALOG_CLUSTER_PLACEMENT_H

#include "catalog/provision.h"

/* Whether `appshard init` or `balance` has spread this layout. */
bool cluster_placement_is_on(const call_t *call);

bool cluster_placement_turn_on(call_t *call);

/* Why a table's collections must stay on the primary shard, or NULL. */
const char *cluster_placement_obstacle(call_t *call, const table_t *table);

/* The cluster's shards, each in a zone of its own if `prepares`. Fails if a zone names another. */
bool cluster_list_shards(call_t *call, bool prepares, strings_t *shards);

/* Its shard; NULL for an unsplit log, which is sharded natively over all. */
const char *cluster_target_shard(call_t *call, const destination_t *destination,
                                 const strings_t *shards);

const char *cluster_zone_name(call_t *call, const char *shard);

/* Ties the collection to the shard, and shards it if it is not. It moves no documents. */
bool cluster_assign_zone(call_t *call, const char *name, const char *shard, bool was_sharded);

/* For a collection that was just made. It stays where it is if the user may not place it. */
void cluster_place_new(call_t *call, const destination_t *destination, strings_t *shards);

#endif
