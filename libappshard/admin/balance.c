/* The balance job, and the parts of it that init and status use. */
#include "admin/balance.h"

#include "base/clock.h"
#include "catalog/cluster_placement.h"
#include "catalog/inventory.h"
#include "catalog/ownership.h"
#include "catalog/record_update.h"
#include "layout/names.h"

enum { MOVE_TIMEOUT_SECONDS = 600, MOVE_PAUSE_MILLISECONDS = 500 };

/* What the cluster's configuration says of one collection. */
typedef struct {
    bool is_sharded;
    const char *zone;              /* NULL if it is assigned to none. */
    const bson_t *misplaced_chunk; /* One chunk that is not on the target shard, or NULL. */
} position_t;

typedef struct {
    const job_t *job;
    balance_mode_t mode;
    strings_t shards;
    list_t out_of_place;
    list_t unspread; /* The tables that must stay on the primary shard. */
    int64_t moved;
} balancer_t;

/* Returns the aggregate on the config database that joins a sharded collection's entry with its
 * zone ranges, and with one of its chunks that is not on the shard. */
static const bson_t *position_command(call_t *call, const char *name, const char *shard)
{
    arena_t *arena = &call->arena;
    const bson_t *entry = DOC(arena, "$match", "{", "_id", BCON_UTF8(call_namespace(call, name)),
                              "unsplittable", "{", "$ne", BCON_BOOL(true), "}", "}");
    const bson_t *zones = DOC(arena, "$lookup", "{", "from", "tags", "localField", "_id",
                              "foreignField", "ns", "as", "tags", "}");
    const bson_t *elsewhere =
        DOC(arena, "$match", "{", "shard", "{", "$ne", BCON_UTF8(shard ? shard : ""), "}", "}");
    const bson_t *chunks =
        DOC(arena, "$lookup", "{", "from", "chunks", "localField", "uuid", "foreignField", "uuid",
            "as", "strays", "pipeline", "[", BCON_DOCUMENT(elsewhere), "{", "$limit", BCON_INT32(1),
            "}", "]", "}");
    return DOC(arena, "aggregate", "collections", "cursor", "{", "}", "pipeline", "[",
               BCON_DOCUMENT(entry), BCON_DOCUMENT(zones), BCON_DOCUMENT(chunks), "]");
}

/* `shard` is the collection's target shard, or NULL if its chunks may lie anywhere. */
static status_t read_position(call_t *call, const char *name, const char *shard,
                              position_t *position)
{
    const bson_t *reply;
    TRY(run_internal_read(call, "config", position_command(call, name, shard), &reply));
    const bson_t *entry = doc_child(&call->arena, reply, "cursor.firstBatch.0");
    *position = (position_t){.is_sharded = entry != NULL, .zone = doc_string(entry, "tags.0.tag")};
    if (shard) {
        position->misplaced_chunk = doc_child(&call->arena, entry, "strays.0");
    }
    return STATUS_OK;
}

static status_t move_chunk(call_t *call, const char *name, const bson_t *chunk, const char *shard)
{
    bson_t *command = DOC(&call->arena, "moveRange", BCON_UTF8(call_namespace(call, name)),
                          "toShard", BCON_UTF8(shard), "waitForDelete", BCON_BOOL(true));
    doc_append_only(command, chunk, NAMES("min"));
    return run_internal_read(call, "admin", command, NULL);
}

/* A shard takes part in one move at a time, and the server's balancer may be moving the same chunk.
 * So a move that the server turns down is tried again, until none has succeeded for the timeout. */
static status_t move_to_shard(call_t *call, const char *name, const char *shard)
{
    int64_t deadline = clock_after_seconds(MOVE_TIMEOUT_SECONDS);
    for (;;) {
        const arena_t mark = call->arena;
        position_t position;
        TRY(read_position(call, name, shard, &position));
        if (!position.misplaced_chunk) {
            return STATUS_OK;
        }
        const status_t status = move_chunk(call, name, position.misplaced_chunk, shard);
        const bool may_pass =
            status_is_from_server(status) && !status_is(status, FAILURE_UNAUTHORIZED);
        if (!status) {
            deadline = clock_after_seconds(MOVE_TIMEOUT_SECONDS);
        } else if (may_pass && !clock_passed(deadline)) {
            clock_sleep_milliseconds(MOVE_PAUSE_MILLISECONDS);
        } else {
            return status;
        }
        arena_rewind(&call->arena, &mark);
    }
}

static bool has_right_zone(call_t *call, const position_t *position, const char *shard)
{
    if (!position->is_sharded) {
        return false;
    }
    if (!shard) {
        return !position->zone;
    }
    return position->zone && strcmp(position->zone, cluster_zone_name(call, shard)) == 0;
}

/* Takes the collection out of its present zone, assigns it anew, and reads its position again. */
static status_t reassign_zone(call_t *call, const char *name, const char *shard,
                              position_t *position)
{
    if (position->zone) {
        TRY(cluster_assign_zone(call, name, NULL, true));
    }
    TRY(cluster_assign_zone(call, name, shard, position->is_sharded));
    return read_position(call, name, shard, position);
}

static status_t balance_collection(balancer_t *balancer, const destination_t *destination)
{
    call_t *call = balancer->job->call;
    const char *name = destination->name;
    const char *shard = cluster_target_shard(call, destination, &balancer->shards);
    position_t position;
    TRY(read_position(call, name, shard, &position));
    if (balancer->mode != BALANCE_REPORT && !has_right_zone(call, &position, shard)) {
        TRY(reassign_zone(call, name, shard, &position));
    }
    if (position.misplaced_chunk && balancer->mode == BALANCE_MOVE) {
        balancer->moved++;
        return move_to_shard(call, name, shard);
    }
    if (position.misplaced_chunk || !position.is_sharded) {
        const char *belongs_on = shard ? shard : "every shard";
        list_add(&balancer->out_of_place, DOC(&call->arena, "collection", BCON_UTF8(name),
                                              "belongs_on", BCON_UTF8(belongs_on)));
    }
    return STATUS_OK;
}

static status_t balance_table(balancer_t *balancer, const table_t *table, const strings_t *names)
{
    call_t *call = balancer->job->call;
    arena_t *arena = &call->arena;
    const char *obstacle = cluster_placement_obstacle(call, table);
    if (obstacle) {
        const char *title = table_title(arena, call_logical(call), table);
        list_add(&balancer->unspread,
                 DOC(arena, "table", BCON_UTF8(title), "reason", BCON_UTF8(obstacle)));
        return STATUS_OK;
    }
    const partitions_t existing = inventory_select(call, table, names).partitions;
    VEC_EACH (i, existing) {
        const arena_t mark = *arena;
        const destination_t destination = destination_of(call, table, existing.items[i]);
        TRY(job_progress(balancer->job, "placing collections", (int64_t)i,
                         (int64_t)existing.count));
        TRY(balance_collection(balancer, &destination));
        arena_rewind(arena, &mark);
    }
    return STATUS_OK;
}

static status_t balance_layout(balancer_t *balancer)
{
    call_t *call = balancer->job->call;
    const layout_t *layout = catalog_layout(call);
    strings_t names = {0};
    TRY(cluster_list_shards(call, balancer->mode != BALANCE_REPORT, &balancer->shards));
    TRY(inventory_names(call, &names));
    VEC_EACH (t, layout->tables) {
        TRY(balance_table(balancer, &layout->tables.items[t], &names));
    }
    return STATUS_OK;
}

status_t balance_tables(const job_t *job, balance_mode_t mode)
{
    balancer_t balancer = {.job = job, .mode = mode};
    balancer.out_of_place = list_new(&job->call->arena);
    balancer.unspread = list_new(&job->call->arena);
    const status_t status = balance_layout(&balancer);
    BSON_APPEND_ARRAY(job->report, "out_of_place", balancer.out_of_place.doc);
    BSON_APPEND_ARRAY(job->report, "unspread", balancer.unspread.doc);
    if (mode == BALANCE_MOVE) {
        doc_append_count(job->report, "moved", balancer.moved);
    }
    return status;
}

/* Adds a collection's documents to `counts`, which has one element for each shard. */
static status_t count_by_shard(call_t *call, const char *name, const strings_t *shards,
                               int64_t *counts)
{
    const arena_t mark = call->arena;
    const bson_t *stats;
    const status_t status = run_internal_read(
        call, call->target.database, DOC(&call->arena, "collStats", BCON_UTF8(name)), &stats);
    if (status) {
        return status_tolerate(status, SERVER_NAMESPACE_NOT_FOUND);
    }
    DOC_EACH (entry, doc_child(&call->arena, stats, "shards")) {
        const bson_t *shard_stats = iter_doc(&call->arena, &entry);
        VEC_EACH (i, *shards) {
            if (iter_is(&entry, shards->items[i])) {
                counts[i] += doc_int(shard_stats, "count") - doc_int(shard_stats, "numOrphanDocs");
            }
        }
    }
    arena_rewind(&call->arena, &mark);
    return STATUS_OK;
}

status_t balance_report_shards(const job_t *job)
{
    call_t *call = job->call;
    arena_t *arena = &call->arena;
    const layout_t *layout = catalog_layout(call);
    strings_t shards = {0};
    strings_t names = {0};
    TRY(cluster_list_shards(call, false, &shards));
    TRY(inventory_names(call, &names));
    int64_t *documents = arena_alloc(arena, shards.count * sizeof *documents);
    int64_t *rows = arena_alloc(arena, shards.count * sizeof *rows);
    VEC_EACH (t, layout->tables) {
        const table_t *table = &layout->tables.items[t];
        int64_t *counts = table_is_log(table) ? documents : rows;
        const collection_set_t existing = inventory_select(call, table, &names);
        VEC_EACH (i, existing.names) {
            TRY(count_by_shard(call, existing.names.items[i], &shards, counts));
        }
    }
    list_t entries = list_new(arena);
    VEC_EACH (i, shards) {
        bson_t *entry = DOC(arena, "name", BCON_UTF8(shards.items[i]));
        doc_append_count(entry, "documents", documents[i]);
        doc_append_count(entry, "rows", rows[i]);
        list_add(&entries, entry);
    }
    BSON_APPEND_ARRAY(job->report, "shards", entries.doc);
    return STATUS_OK;
}

static status_t balance_job(const job_t *job)
{
    call_t *call = job->call;
    TRY(catalog_refresh(call));
    TRY(catalog_check_adopted(call, "a balance"));
    TRY(ownership_check_all(call));
    if (catalog_deployment(call) != DEPLOYMENT_CLUSTER) {
        return status_refusal(call, APPSHARD_ERROR_REFUSED,
                              "there are no shards to balance; point the URI at mongos");
    }
    if (job->is_dry_run) {
        TRY(balance_tables(job, BALANCE_REPORT));
    } else {
        TRY(catalog_register(call));
        TRY(cluster_placement_turn_on(call));
        TRY(balance_tables(job, BALANCE_MOVE));
    }
    return balance_report_shards(job);
}

bool appshard_admin_balance(appshard_collection_t *collection, const bson_t *opts,
                            const appshard_progress_t *progress, bson_t *reply, bson_error_t *error)
{
    const job_spec_t spec = {CALL_JOB, balance_job, NAMES("dryRun")};
    return job_run(&spec, collection, opts, progress, reply, error);
}
