/* Reads change events in batches. An event only names a document, whose copies are then made from
 * what the log holds at that time, so it does no harm to apply one twice or late. */
#include "admin/reshard/change_applier.h"

#include "admin/reshard/copies.h"
#include "admin/reshard/state.h"
#include "base/clock.h"
#include "base/path.h"
#include "catalog/catalog.h"
#include "layout/names.h"

enum {
    /* A batch costs a command for each collection that it reaches, so it must be as large as the
     * streaming writer's to keep up with that. */
    EVENT_BATCH_SIZE = 40000,
    MAX_MOVED_IDS = 1000, /* Each collection of a new table is searched for these. */
    FIRST_WARNING_HEARTBEATS = 8,
    MAX_BATCH_BYTES = 16 << 20,
    AWAIT_TIMEOUT_MILLISECONDS = 10,
    ADVANCE_TIMEOUT_SECONDS = 600,
    MAX_DEFERRED_ROUNDS = 3,
};

typedef struct {
    log_changes_t inserted;
    log_changes_t changed;
} event_batch_t;

/* Returns the stage that reduces an event to its type, its collection (`in`), its document's `id`,
 * the heartbeat that it sets (`beat`), and the `paths` that an update has changed. */
static const bson_t *project_stage(arena_t *arena)
{
    const char *updated = "$updateDescription.updatedFields";
    const bson_t *heartbeat = DOC(arena, "$getField", "{", "field", BCON_UTF8(STATE_HEARTBEAT_PATH),
                                  "input", BCON_UTF8(updated), "}");
    const bson_t *updated_paths = DOC(arena, "$map", "{", "input", "{", "$objectToArray",
                                      BCON_UTF8(updated), "}", "in", "$$this.k", "}");
    const bson_t *paths =
        DOC(arena, "$concatArrays", "[", BCON_DOCUMENT(updated_paths),
            "$updateDescription.removedFields", "$updateDescription.truncatedArrays.field", "]");
    return DOC(arena, "$project", "{", "operationType", BCON_INT32(1), "in", "$ns.coll", "id",
               "$documentKey._id", "beat", BCON_DOCUMENT(heartbeat), "paths", BCON_DOCUMENT(paths),
               "}");
}

/* Returns the stage that keeps the reduced events of the old log's collections and of the record.
 * As the first stage it would become a filter on the oplog, for each entry of which the server
 * would compile the regular expression again. That costs more than reducing every event. */
static const bson_t *match_stage(const migration_t *migration)
{
    arena_t *arena = &migration->call->arena;
    const char *logical = call_logical(migration->call);
    const char *log_names = partition_names_regex(arena, logical, layout_log(&migration->from));
    const bson_t *of_log = DOC(arena, "in", "{", "$regex", BCON_UTF8(log_names), "}");
    const bson_t *of_record = DOC(arena, "in", LAYOUTS_COLLECTION, "id", BCON_UTF8(logical));
    return DOC(arena, "$match", "{", "$or", "[", BCON_DOCUMENT(of_log), BCON_DOCUMENT(of_record),
               "]", "}");
}

static void destroy_stream(void *stream)
{
    mongoc_change_stream_destroy(stream);
}

static mongoc_change_stream_t *open_stream(const migration_t *migration)
{
    call_t *call = migration->call;
    list_t pipeline = list_new(&call->arena);
    list_add(&pipeline, project_stage(&call->arena));
    list_add(&pipeline, match_stage(migration));
    const bson_t *opts = DOC(&call->arena, "maxAwaitTimeMS", BCON_INT32(AWAIT_TIMEOUT_MILLISECONDS),
                             "batchSize", BCON_INT32(EVENT_BATCH_SIZE));
    mongoc_database_t *database = driver_open_database(call);
    /* A job reads under the read concern "local", which a change stream does not take. */
    mongoc_database_set_read_concern(database, NULL);
    mongoc_change_stream_t *stream = mongoc_database_watch(database, pipeline.doc, opts);
    mongoc_database_destroy(database);
    return arena_own(&call->call_arena, stream, destroy_stream);
}

static status_t check_stream(const change_applier_t *applier)
{
    bson_error_t error;
    if (mongoc_change_stream_error_document(applier->stream, &error, NULL)) {
        return status_from_error(applier->migration->call, &error, NULL);
    }
    return STATUS_OK;
}

status_t change_applier_start(change_applier_t *applier, migration_t *migration)
{
    arena_t *arena = &migration->call->call_arena;
    *applier = (change_applier_t){.migration = migration, .deferred_ids = list_new(arena)};
    if (catalog_deployment(migration->call) == DEPLOYMENT_STANDALONE ||
        migration->built.count == 0) {
        return STATUS_OK;
    }
    VEC_EACH (t, migration->built) {
        const strings_t paths = table_partition_key(arena, migration->built.items[t]);
        VEC_EACH (i, paths) {
            strings_add_once(arena, &applier->key_fields, path_root(arena, paths.items[i]));
        }
    }
    /* A new log, if there is one, is the first of the built tables. */
    if (!table_is_log(migration->built.items[0])) {
        applier->copied_fields = layout_copied_fields(arena, &migration->to);
    }
    applier->stream = open_stream(migration);
    applier->heartbeat = migration->heartbeat;
    return check_stream(applier);
}

static bool update_touches(const bson_t *event, const strings_t *fields)
{
    for (bson_iter_t path = iter_children_at(event, "paths"); bson_iter_next(&path);) {
        if (!iter_string(&path) || path_within_any(iter_string(&path), fields)) {
            return true;
        }
    }
    return false;
}

/* The id is copied, because an event lasts only until the next one is read. */
static void add_change(const migration_t *migration, log_changes_t *changes, bson_value_t id,
                       partition_t partition, bool may_have_moved)
{
    call_t *call = migration->call;
    const bson_value_t kept_id = arena_value(&call->arena, &id);
    const char *collection = catalog_partition_name(call, migration->log, partition);
    log_changes_add(&call->arena, changes, &kept_id, collection, may_have_moved);
}

/* An old copy can be left in a wrong collection only by a delete, a replacement, or an update of a
 * partition key. Only those events pay for a search of the whole new table. */
static void add_document_event(const change_applier_t *applier, const bson_t *event,
                               partition_t partition, event_batch_t *batch)
{
    const char *type = doc_string(event, "operationType");
    const bool is_insert = strcmp(type, "insert") == 0;
    bool may_have_moved = !is_insert;
    if (strcmp(type, "update") == 0) {
        const bool copies_all = applier->copied_fields.count == 0;
        if (!copies_all && !update_touches(event, &applier->copied_fields)) {
            return;
        }
        may_have_moved = update_touches(event, &applier->key_fields);
    }
    log_changes_t *changes = is_insert ? &batch->inserted : &batch->changed;
    add_change(applier->migration, changes, doc_value(event, "id"), partition, may_have_moved);
}

static status_t take_event(change_applier_t *applier, const bson_t *event, event_batch_t *batch)
{
    const migration_t *migration = applier->migration;
    call_t *call = migration->call;
    const table_t *old_log = layout_log(&migration->from);
    const char *collection = doc_string(event, "in");
    if (!collection) {
        return status_refusal(call, APPSHARD_ERROR_LAYOUT,
                              "the database was dropped during the reshard");
    }
    partition_t partition;
    if (!name_is_partition(collection, call_logical(call), old_log, &partition)) {
        applier->heartbeat = BSON_MAX(applier->heartbeat, doc_int(event, "beat"));
        return STATUS_OK;
    }
    if (doc_has(event, "id")) {
        add_document_event(applier, event, partition, batch);
        return STATUS_OK;
    }
    /* An event without a document is a drop or a rename. Raising the fences causes those too. */
    const bool fences_stand = migration->log != old_log;
    if (fences_stand) {
        return STATUS_OK;
    }
    return status_refusal(call, APPSHARD_ERROR_LAYOUT,
                          "%s was dropped or renamed meanwhile; run this again", collection);
}

/* Reads events until the batch is full, the stream runs dry, or it shows the heartbeat. */
static status_t read_events(change_applier_t *applier, int64_t heartbeat, event_batch_t *batch)
{
    const int64_t fitting = MAX_BATCH_BYTES / (applier->migration->mean_document_bytes + 1) + 1;
    const int64_t batch_size = BSON_MIN(EVENT_BATCH_SIZE, fitting);
    const uint32_t most_moved = batch->changed.moved_ids.count + MAX_MOVED_IDS;
    for (int64_t taken = 0; taken < batch_size && applier->heartbeat < heartbeat; taken++) {
        const bson_t *event;
        if (!mongoc_change_stream_next(applier->stream, &event)) {
            break;
        }
        TRY(take_event(applier, event, batch));
        TRY(state_heartbeat_if_due(applier->migration));
        if (batch->changed.moved_ids.count >= most_moved) {
            break;
        }
    }
    return check_stream(applier);
}

/* Syncs the deferred ids together with one batch of the events that come before the heartbeat. */
static status_t apply_batch(change_applier_t *applier, int64_t heartbeat)
{
    migration_t *migration = applier->migration;
    arena_t *arena = &migration->call->arena;
    const arena_t mark = *arena;
    event_batch_t batch = {.inserted = log_changes_new(arena), .changed = log_changes_new(arena)};
    batch.inserted.are_inserts = true;
    /* The collection of a deferred id is not known. The lookup searches on from the first. */
    DOC_EACH (id, applier->deferred_ids.doc) {
        add_change(migration, &batch.changed, iter_value(&id), first_partition(migration->log),
                   true);
    }
    list_clear(&applier->deferred_ids);
    if (applier->stream) {
        TRY(read_events(applier, heartbeat, &batch));
    }
    TRY(copies_sync(migration, &batch.inserted, &applier->deferred_ids));
    TRY(copies_sync(migration, &batch.changed, &applier->deferred_ids));
    arena_rewind(arena, &mark);
    return STATUS_OK;
}

/* The run sends about one heartbeat a second, so those that the stream has yet to show measure its
 * lag. The warning comes again each time that the lag has doubled. */
static void warn_if_falling_behind(change_applier_t *applier)
{
    const int64_t lag = applier->migration->heartbeat - applier->heartbeat;
    if (lag < BSON_MAX(FIRST_WARNING_HEARTBEATS, 2 * applier->warned_lag)) {
        return;
    }
    applier->warned_lag = lag;
    mongoc_log(MONGOC_LOG_LEVEL_WARNING, "appshard",
               "the reshard of %s is falling behind: the new tables lack about %" PRId64
               " seconds of changes, and it cannot end unless the writes slow down",
               call_logical(applier->migration->call), lag);
}

status_t change_applier_advance_to(change_applier_t *applier, int64_t heartbeat)
{
    int64_t deadline = clock_after_seconds(ADVANCE_TIMEOUT_SECONDS);
    while (applier->stream && applier->heartbeat < heartbeat) {
        const int64_t before = applier->heartbeat;
        TRY(apply_batch(applier, heartbeat));
        TRY(state_heartbeat_if_due(applier->migration));
        warn_if_falling_behind(applier);
        if (applier->heartbeat > before) {
            deadline = clock_after_seconds(ADVANCE_TIMEOUT_SECONDS);
        }
        if (clock_passed(deadline)) {
            return status_refusal(
                applier->migration->call, APPSHARD_ERROR_LIMIT,
                "the change stream does not advance; see that a majority of the replica set is up");
        }
    }
    return STATUS_OK;
}

status_t change_applier_catch_up(change_applier_t *applier)
{
    migration_t *migration = applier->migration;
    TRY(state_heartbeat(migration));
    /* A change stream shows a write only once a majority has it, which comes sooner if the journal
     * is flushed. A failure of that costs only time. */
    if (applier->stream) {
        status_ignore(await_durability(migration->call, DURABILITY_JOURNALED));
    }
    TRY(change_applier_advance_to(applier, migration->heartbeat));
    for (int round = 0; round < MAX_DEFERRED_ROUNDS && applier->deferred_ids.count > 0; round++) {
        /* With a heartbeat that the applier has met already, the batch reads no event. */
        TRY(apply_batch(applier, applier->heartbeat));
    }
    return STATUS_OK;
}
