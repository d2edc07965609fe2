#include "catalog/cluster_placement.h"

#include "base/clock.h"
#include "catalog/catalog.h"
#include "layout/zones.h"
#include "plan/schema.h"
#include "server/commands.h"

bool cluster_placement_is_on(const call_t *call)
{
    return call->catalog->deployment == DEPLOYMENT_CLUSTER &&
           doc_flag(call->catalog->record, "spread");
}

bool cluster_placement_turn_on(call_t *call)
{
    strings_t shards = {0};
    return cluster_list_shards(call, false, &shards) &&
           (cluster_placement_is_on(call) ||
            catalog_update(call, DOC(&call->arena, "$set", "{", "spread", BCON_BOOL(true), "}")));
}

const char *cluster_placement_obstacle(call_t *call, const table_t *table)
{
    if (catalog_plan_input(call).default_collation) {
        return "a shard key cannot have its collation";
    }
    DOC_EACH (index, table_is_log(table) ? call->catalog->indexes : NULL) {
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

static bool administer(call_t *call, const bson_t *command)
{
    return run_internal_command(call, "admin", command, NULL);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static bool check_zones(call_t *call, const strings_t *shards)
{
    const layout_t *layout = &call->catalog->layout;
    VEC_EACH (z, layout->zones) {
        const zone_t *zone = &layout->zones.items[z];
        VEC_EACH (i, zone->shards) {
            if (!strings_contain(shards, zone->shards.items[i])) {
                return CALL_FAIL(call, APPSHARD_ERROR_CONFIG,
                                 "[zone %s] names the shard \"%s\", which the cluster lacks or is "
                                 "removing; it has \"%s\", for one",
                                 zone->name, zone->shards.items[i], shards->items[0]);
            }
        }
    }
    return true;
}

bool cluster_list_shards(call_t *call, bool prepares, strings_t *shards)
{
    const bson_t *reply;
    if (!run_internal_command(call, "admin", DOC(&call->arena, "listShards", BCON_INT32(1)),
                              &reply)) {
        return false;
    }
    DOC_EACH (element, doc_child(&call->arena, reply, "shards")) {
        const bson_t *shard = iter_doc(&call->arena, &element);
        const char *name = arena_printf(&call->call_arena, "%s", doc_string(shard, "_id"));
        if (doc_flag(shard, "draining")) {
            continue;
        }
        if (prepares && !administer(call, DOC(&call->arena, "addShardToZone", BCON_UTF8(name),
                                              "zone", BCON_UTF8(cluster_zone_name(call, name))))) {
            return false;
        }
        VEC_PUSH(&call->call_arena, *shards, name);
    }
    if (shards->count == 0) {
        return CALL_FAIL(call, APPSHARD_ERROR_REFUSED, "the cluster has no shard; add one");
    }
    qsort((void *)shards->items, shards->count, sizeof *shards->items, compare_names);
    return check_zones(call, shards);
}

const char *cluster_target_shard(call_t *call, const destination_t *destination,
                                 const strings_t *shards)
{
    const layout_t *layout = &call->catalog->layout;
    const table_t *table = destination->table;
    const int64_t now = clock_wall_milliseconds();
    const bool native = table_is_log(table) && !table_is_split(table) &&
                        !zone_of(layout, table, destination->partition, now);
    return native ? NULL
                  : shard_of(&call->arena, layout, table, destination->partition, shards, now);
}

static bool set_zone(call_t *call, const char *namespace, const char *zone)
{
    bson_t *command = DOC(&call->arena, "updateZoneKeyRange", BCON_UTF8(namespace), "min", "{",
                          "_id", BCON_MINKEY, "}", "max", "{", "_id", BCON_MAXKEY, "}");
    (void)(zone ? BSON_APPEND_UTF8(command, "zone", zone) : BSON_APPEND_NULL(command, "zone"));
    return administer(call, command);
}

bool cluster_assign_zone(call_t *call, const char *name, const char *shard, bool was_sharded)
{
    arena_t *arena = &call->arena;
    const char *namespace = call_namespace(call, name);
    const bson_t *key = shard ? DOC(arena, "_id", BCON_INT32(1)) : DOC(arena, "_id", "hashed");
    if ((was_sharded || shard) &&
        !set_zone(call, namespace, shard ? cluster_zone_name(call, shard) : NULL)) {
        return false;
    }
    return was_sharded ||
           ((shard || run_internal_write(call,
                                         DOC(arena, "createIndexes", BCON_UTF8(name), "indexes",
                                             "[", "{", "key", BCON_DOCUMENT(key), "name",
                                             OWN_INDEX_PREFIX "_id_hashed", "}", "]"),
                                         NULL)) &&
            administer(call, DOC(arena, "shardCollection", BCON_UTF8(namespace), "key",
                                 BCON_DOCUMENT(key))));
}

void cluster_place_new(call_t *call, const destination_t *destination, strings_t *shards)
{
    if (!cluster_placement_is_on(call) || call_in_transaction(call) ||
        cluster_placement_obstacle(call, destination->table)) {
        return;
    }
    if (!(shards->count > 0 || cluster_list_shards(call, true, shards)) ||
        !cluster_assign_zone(call, destination->name,
                             cluster_target_shard(call, destination, shards), false)) {
        mongoc_log(MONGOC_LOG_LEVEL_WARNING, "appshard",
                   "%s stays on the primary shard until \"appshard balance\": %s",
                   destination->name, call->failure.error.message);
        call_clear_failure(call);
    }
}
