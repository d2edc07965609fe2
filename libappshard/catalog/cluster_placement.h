/* Places physical collections on the shards of a MongoDB cluster.
 *
 * Before MongoDB 8.0 only a sharded collection can leave its database's primary shard. So each
 * collection is sharded on `_id`, and one zone range over all of it assigns it to a zone that holds
 * just its target shard. */
#ifndef APPSHARD_CATALOG_CLUSTER_PLACEMENT_H
#define APPSHARD_CATALOG_CLUSTER_PLACEMENT_H

#include "catalog/destination.h"
#include "server/status.h"

/* Whether `appshard init` or `appshard balance` has turned placement on for this layout. */
bool cluster_placement_is_on(const call_t *call);
MUST_CHECK status_t cluster_placement_turn_on(call_t *call);

/* Returns why a table's collections must stay on the primary shard, or NULL if they need not. */
const char *cluster_placement_obstacle(call_t *call, const table_t *table);

/* Appends the names of the cluster's shards, in the call's `call_arena`, and sorts them. With
 * `makes_zones` each shard also gets a zone of its own. It fails if a zone of shard.ini names a
 * shard that the cluster lacks. */
MUST_CHECK status_t cluster_list_shards(call_t *call, bool makes_zones, strings_t *shards);

/* Returns the shard that a collection belongs on. A log that is not split has none, because the
 * server itself shards it over all of them. */
const char *cluster_target_shard(call_t *call, const destination_t *destination,
                                 const strings_t *shards);
const char *cluster_zone_name(call_t *call, const char *shard);

/* Assigns the collection to the shard's zone, or with NULL to none, and shards the collection if it
 * is not sharded yet. It moves no documents. */
MUST_CHECK status_t cluster_assign_zone(call_t *call, const char *name, const char *shard,
                                        bool is_sharded);

/* Places a collection that was just made. If that fails, the collection stays on the primary shard
 * and a warning is logged. `shards` starts empty, and saves listing them for the next one. */
void cluster_place_new(call_t *call, const destination_t *destination, strings_t *shards);

#endif
