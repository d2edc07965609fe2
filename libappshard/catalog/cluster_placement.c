#include "catalog/cluster_placement.h"

#include "base/clock.h"
#include "catalog/record_update.h"
#include "layout/zones.h"
#include "plan/schema.h"

bool cluster_placement_is_on(const call_t *call)
{
    return catalog_deployment(call) == DEPLOYMENT_CLUSTER && catalog_record(call)->places_on_shards;
}

status_t cluster_placement_turn_on(call_t *call)
{
    /* Listing the shards checks the zones of shard.ini before anything changes. */
    strings_t shards = {0};
    TRY(cluster_list_shards(call, false, &shards));
    if (cluster_placement_is_on(call)) {
        return STATUS_OK;
    }
    return record_turn_on_cluster_placement(call);
}

const char *cluster_placement_obstacle(call_t *call, const table_t *table)
{
    if (catalog_layout_of(call, table)->is_plain) {
        return "it is a plain collection";
    }
    if (catalog_plan_input(call).default_collation) {
        return "a shard key cannot have its collation";
    }
    const bson_t *indexes = schema_callers_indexes(&call->arena, catalog_layout_of(call, table),
                                                   table, catalog_record(call)->schema.indexes);
    DOC_EACH (index, indexes) {
        if (doc_flag(iter_doc(&call->arena, &index), "unique")) {
            return "its unique index could not be enforced over shards";
        }
    }
    return NULL;
}

const char *cluster_zone_name(call_t *call, const char *shard)
{
    return arena_printf(&call->arena, "appshard_%s", shard);
}

static status_t run_admin_command(call_t *call, const bson_t *command)
{
    return run_internal_read(call, "admin", command, NULL);
}

static status_t check_zones(call_t *call, const strings_t *shards)
{
    const layout_t *layout = catalog_layout(call);
    VEC_EACH (z, layout->zones) {
        const zone_t *zone = &layout->zones.items[z];
        VEC_EACH (i, zone->shards) {
            if (!strings_contain(shards, zone->shards.items[i])) {
                return status_refusal(call, APPSHARD_ERROR_CONFIG,
                                      "[zone %s] names the shard \"%s\", which the cluster lacks "
                                      "or is removing; it has \"%s\", for one",
                                      zone->name, zone->shards.items[i], shards->items[0]);
            }
        }
    }
    return STATUS_OK;
}

status_t cluster_list_shards(call_t *call, bool makes_zones, strings_t *shards)
{
    arena_t *arena = &call->arena;
    const bson_t *reply;
    TRY(run_internal_read(call, "admin", DOC(arena, "listShards", BCON_INT32(1)), &reply));
    DOC_EACH (element, doc_child(arena, reply, "shards")) {
        const bson_t *shard = iter_doc(arena, &element);
        if (doc_flag(shard, "draining")) {
            continue;
        }
        const char *name = arena_printf(&call->call_arena, "%s", doc_string(shard, "_id"));
        if (makes_zones) {
            TRY(run_admin_command(call, DOC(arena, "addShardToZone", BCON_UTF8(name), "zone",
                                            BCON_UTF8(cluster_zone_name(call, name)))));
        }
        VEC_PUSH(&call->call_arena, *shards, name);
    }
    if (shards->count == 0) {
        return status_refusal(call, APPSHARD_ERROR_REFUSED, "the cluster has no shard; add one");
    }
    strings_sort(shards);
    return check_zones(call, shards);
}

const char *cluster_target_shard(call_t *call, const destination_t *destination,
                                 const strings_t *shards)
{
    const layout_t *layout = catalog_layout(call);
    const table_t *table = destination->table;
    const int64_t now = clock_wall_milliseconds();
    if (table_is_log(table) && !table_is_partitioned(table) &&
        !zone_of(layout, table, destination->partition, now)) {
        return NULL;
    }
    return partition_shard(&call->arena, layout, table, destination->partition, shards, now);
}

static status_t set_zone_range(call_t *call, const char *name, const char *shard)
{
    bson_t *command = DOC(&call->arena, "updateZoneKeyRange", BCON_UTF8(call_namespace(call, name)),
                          "min", "{", "_id", BCON_MINKEY, "}", "max", "{", "_id", BCON_MAXKEY, "}");
    if (shard) {
        BSON_APPEND_UTF8(command, "zone", cluster_zone_name(call, shard));
    } else {
        BSON_APPEND_NULL(command, "zone");
    }
    return run_admin_command(call, command);
}

static status_t shard_collection(call_t *call, const char *name, const bson_t *key)
{
    return run_admin_command(call,
                             DOC(&call->arena, "shardCollection",
                                 BCON_UTF8(call_namespace(call, name)), "key", BCON_DOCUMENT(key)));
}

/* The index is made first, so that it has one of the layout's names and the program does not see
 * it. */
static status_t shard_over_all(call_t *call, const char *name)
{
    const bson_t *key = DOC(&call->arena, "_id", "hashed");
    const bson_t *command =
        DOC(&call->arena, "createIndexes", BCON_UTF8(name), "indexes", "[", "{", "key",
            BCON_DOCUMENT(key), "name", OWN_INDEX_PREFIX "_id_hashed", "}", "]");
    TRY(metadata_write(call, command, NULL));
    return shard_collection(call, name, key);
}

status_t cluster_assign_zone(call_t *call, const char *name, const char *shard, bool is_sharded)
{
    if (is_sharded) {
        return set_zone_range(call, name, shard);
    }
    if (!shard) {
        return shard_over_all(call, name);
    }
    /* With its zone range set first, an empty collection starts out on the target shard. */
    TRY(set_zone_range(call, name, shard));
    return shard_collection(call, name, DOC(&call->arena, "_id", BCON_INT32(1)));
}

static status_t place_new_collection(call_t *call, const destination_t *destination,
                                     strings_t *shards)
{
    if (shards->count == 0) {
        TRY(cluster_list_shards(call, true, shards));
    }
    const char *shard = cluster_target_shard(call, destination, shards);
    return cluster_assign_zone(call, destination->name, shard, false);
}

void cluster_place_new(call_t *call, const destination_t *destination, strings_t *shards)
{
    if (!cluster_placement_is_on(call) || call_in_transaction(call) ||
        cluster_placement_obstacle(call, destination->table)) {
        return;
    }
    const status_t status = place_new_collection(call, destination, shards);
    if (status) {
        mongoc_log(MONGOC_LOG_LEVEL_WARNING, "appshard",
                   "%s stays on the primary shard until \"appshard balance\": %s",
                   destination->name, status->error.message);
    }
}
