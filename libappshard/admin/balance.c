#include "admin/balance.h"

#include "base/clock.h"
#include "catalog/cluster_placement.h"
#include "catalog/inventory.h"
#include "layout/names.h"
#include "server/commands.h"

enum { MOVE_PATIENCE_SECONDS = 600, MOVE_PAUSE_MILLISECONDS = 500 };

typedef struct {
    bool sharded;
    const char *zone;
    const bson_t *stray_range; /* {min, max} of a chunk that is not on the shard, or NULL */
} position_t;

static bool read_position(call_t *call, const char *name, const char *shard, position_t *position)
{
    arena_t *arena = &call->arena;
    const bson_t *reply;
    if (!run_internal_command(
            call, "config",
            DOC(arena, "aggregate", "collections", "cursor", "{", "}", "pipeline", "[", "{",
                "$match", "{", "_id", BCON_UTF8(call_namespace(call, name)), "unsplittable", "{",
                "$ne", BCON_BOOL(true), "}", "}", "}", "{", "$lookup", "{", "from", "tags",
                "localField", "_id", "foreignField", "ns", "as", "tags", "}", "}", "{", "$lookup",
                "{", "from", "chunks", "localField", "uuid", "foreignField", "uuid", "as", "strays",
                "pipeline", "[", "{", "$match", "{", "shard", "{", "$ne",
                BCON_UTF8(shard ? shard : ""), "}", "}", "}", "{", "$limit", BCON_INT32(1), "}",
                "]", "}", "}", "]"),
            &reply)) {
        return false;
    }
    const bson_t *entry = doc_child(arena, reply, "cursor.firstBatch.0");
    *position = (position_t){entry != NULL, doc_string(entry, "tags.0.tag"),
                             shard ? doc_child(arena, entry, "strays.0") : NULL};
    return true;
}

/* The server's balancer may be moving the same range, and a shard takes one move at a time. */
static bool move_home(job_t *job, const char *name, const char *shard)
{
    call_t *call = job->call;
    for (int64_t deadline = clock_after_seconds(MOVE_PATIENCE_SECONDS);;) {
        const arena_t mark = call->arena;
        position_t position;
        if (!read_position(call, name, shard, &position) || !position.stray_range) {
            return !call_failed(call);
        }
        bson_t *command = DOC(&call->arena, "moveRange", BCON_UTF8(call_namespace(call, name)),
                              "toShard", BCON_UTF8(shard), "waitForDelete", BCON_BOOL(true));
        doc_append_only(command, position.stray_range, NAMES("min"));
        if (run_internal_command(call, "admin", command, NULL)) {
            deadline = clock_after_seconds(MOVE_PATIENCE_SECONDS);
        } else if (call_server_code(call) == 0 || call_server_code(call) == SERVER_UNAUTHORIZED ||
                   clock_passed(deadline)) {
            return false;
        } else {
            call_clear_failure(call);
            clock_sleep_milliseconds(MOVE_PAUSE_MILLISECONDS);
        }
        arena_rewind(&call->arena, &mark);
    }
}

typedef struct {
    job_t *job;
    balance_mode_t mode;
    strings_t shards;
    list_t out_of_place;
    int64_t moved;
} balancing_t;

static bool balance_one(balancing_t *balancing, const destination_t *destination)
{
    call_t *call = balancing->job->call;
    const char *shard = cluster_target_shard(call, destination, &balancing->shards);
    position_t position;
    if (!read_position(call, destination->name, shard, &position)) {
        return false;
    }
    const bool tied =
        position.sharded &&
        (shard ? position.zone && strcmp(position.zone, cluster_zone_name(call, shard)) == 0
               : !position.zone);
    if (!tied && balancing->mode != BALANCE_REPORT &&
        !((!position.zone || cluster_assign_zone(call, destination->name, NULL, true)) &&
          cluster_assign_zone(call, destination->name, shard, position.sharded) &&
          read_position(call, destination->name, shard, &position))) {
        return false;
    }
    if (position.stray_range && balancing->mode == BALANCE_MOVE) {
        balancing->moved++;
        return move_home(balancing->job, destination->name, shard);
    }
    if (position.stray_range || !position.sharded) {
        list_add(&balancing->out_of_place,
                 DOC(&call->arena, "collection", BCON_UTF8(destination->name), "belongs_on",
                     BCON_UTF8(shard ? shard : "every shard")));
    }
    return true;
}

bool balance_tables(job_t *job, balance_mode_t mode)
{
    call_t *call = job->call;
    arena_t *arena = &call->arena;
    const layout_t *layout = &call->catalog->layout;
    balancing_t balancing = {.job = job, .mode = mode, .out_of_place = list_new(arena)};
    list_t unspread = list_new(arena);
    strings_t names = {0};
    bool ok = cluster_list_shards(call, mode != BALANCE_REPORT, &balancing.shards) &&
              inventory_names(call, &names);
    for (size_t t = 0; ok && t < layout->tables.count; t++) {
        const table_t *table = &layout->tables.items[t];
        const char *obstacle = cluster_placement_obstacle(call, table);
        const collection_set_t existing = inventory_select(call, table, &names);
        if (obstacle) {
            list_add(&unspread,
                     DOC(arena, "table", BCON_UTF8(table_title(arena, call_logical(call), table)),
                         "reason", BCON_UTF8(obstacle)));
        }
        for (size_t i = 0; ok && !obstacle && i < existing.partitions.count; i++) {
            const arena_t mark = *arena;
            const destination_t destination =
                destination_of(call, table, existing.partitions.items[i]);
            ok = job_progress(job, "placing collections", (int64_t)i,
                              (int64_t)existing.partitions.count) &&
                 balance_one(&balancing, &destination);
            arena_rewind(arena, &mark);
        }
    }
    BCON_APPEND(job->report, "out_of_place", BCON_ARRAY(balancing.out_of_place.doc), "unspread",
                BCON_ARRAY(unspread.doc));
    if (mode == BALANCE_MOVE) {
        doc_append_count(job->report, "moved", balancing.moved);
    }
    return ok;
}

static bool add_by_shard(call_t *call, const char *name, const strings_t *shards, int64_t *counts)
{
    const arena_t mark = call->arena;
    const bson_t *stats;
    const bool ok = run_internal_command(call, call->target.database,
                                         DOC(&call->arena, "collStats", BCON_UTF8(name)), &stats);
    DOC_EACH (entry, ok ? doc_child(&call->arena, stats, "shards") : NULL) {
        const bson_t *its = iter_doc(&call->arena, &entry);
        VEC_EACH (i, *shards) {
            counts[i] += iter_is(&entry, shards->items[i])
                             ? doc_int(its, "count") - doc_int(its, "numOrphanDocs")
                             : 0;
        }
    }
    arena_rewind(&call->arena, &mark);
    return ok || call_tolerate(call, SERVER_NAMESPACE_NOT_FOUND);
}

bool balance_report_shards(job_t *job)
{
    call_t *call = job->call;
    arena_t *arena = &call->arena;
    const layout_t *layout = &call->catalog->layout;
    strings_t shards = {0};
    strings_t names = {0};
    if (!cluster_list_shards(call, false, &shards) || !inventory_names(call, &names)) {
        return false;
    }
    int64_t *counts = arena_alloc(arena, 2 * shards.count * sizeof *counts);
    VEC_EACH (t, layout->tables) {
        const collection_set_t existing = inventory_select(call, &layout->tables.items[t], &names);
        VEC_EACH (i, existing.names) {
            if (!add_by_shard(call, existing.names.items[i], &shards,
                              t == 0 ? counts : counts + shards.count)) {
                return false;
            }
        }
    }
    list_t entries = list_new(arena);
    VEC_EACH (i, shards) {
        bson_t *entry = DOC(arena, "name", BCON_UTF8(shards.items[i]));
        doc_append_count(entry, "documents", counts[i]);
        doc_append_count(entry, "rows", counts[shards.count + i]);
        list_add(&entries, entry);
    }
    return BSON_APPEND_ARRAY(job->report, "shards", entries.doc);
}

static bool balance(job_t *job)
{
    call_t *call = job->call;
    const bool dry = doc_flag(job->opts, "dryRun");
    if (!catalog_refresh(call)) {
        return false;
    }
    if (call->catalog->deployment != DEPLOYMENT_CLUSTER) {
        return CALL_FAIL(call, APPSHARD_ERROR_REFUSED,
                         "there are no shards to balance; point the URI at mongos");
    }
    return (dry || (catalog_register(call) && cluster_placement_turn_on(call))) &&
           balance_tables(job, dry ? BALANCE_REPORT : BALANCE_MOVE) && balance_report_shards(job);
}

JOB(balance, "dryRun")
