#include "admin/reshard/change_applier.h"

#include "admin/reshard/copies.h"
#include "base/clock.h"
#include "base/path.h"
#include "layout/names.h"
#include "server/commands.h"

enum {
    EVENTS_AT_ONCE = 1000,
    BYTES_AT_ONCE = 16 << 20,
    AWAIT_MILLISECONDS = 10,
    PATIENCE_SECONDS = 600,
    LAST_TRIES = 3
};

static void destroy_stream(void *stream)
{
    mongoc_change_stream_destroy(stream);
}

/* The run's own beats are in the stream too, and tell how far it has come. */
static const bson_t *stream_pipeline(const migration_t *migration)
{
    call_t *call = migration->call;
    arena_t *arena = &call->arena;
    const char *changes = "$updateDescription.updatedFields";
    return DOC(arena, "0", "{", "$match", "{", "$or", "[", "{", "ns.coll", "{", "$regex",
               BCON_UTF8(names_pattern(arena, call_logical(call), layout_log(&migration->from))),
               "}", "}", "{", "ns.coll", LAYOUTS_COLLECTION, "documentKey._id",
               BCON_UTF8(call_logical(call)), "}", "]", "}", "}", "1", "{", "$project", "{",
               "operationType", BCON_INT32(1), "in", "$ns.coll", "id", "$documentKey._id", "beat",
               "{", "$getField", "{", "field", "reshard.beat", "input", BCON_UTF8(changes), "}",
               "}", "paths", "{", "$concatArrays", "[", "{", "$map", "{", "input", "{",
               "$objectToArray", BCON_UTF8(changes), "}", "in", "$$this.k", "}", "}",
               "$updateDescription.removedFields", "$updateDescription.truncatedArrays.field", "]",
               "}", "}", "}");
}

bool change_applier_start(change_applier_t *applier, migration_t *migration)
{
    call_t *call = migration->call;
    *applier = (change_applier_t){.migration = migration, .again = list_new(&call->call_arena)};
    if (call->catalog->deployment == DEPLOYMENT_STANDALONE || migration->built.count == 0) {
        return true;
    }
    VEC_EACH (t, migration->built) {
        const strings_t paths = table_partition_key(&call->call_arena, migration->built.items[t]);
        VEC_EACH (i, paths) {
            strings_add_once(&call->call_arena, &applier->placing,
                             path_root(&call->call_arena, paths.items[i]));
        }
    }
    if (!table_is_log(migration->built.items[0])) {
        applier->copied = layout_copied_fields(&call->call_arena, &migration->to);
    }
    mongoc_database_t *database = driver_open_database(call);
    mongoc_database_set_read_concern(database, NULL);
    applier->stream = arena_own(
        &call->call_arena,
        mongoc_database_watch(database, stream_pipeline(migration),
                              DOC(&call->arena, "maxAwaitTimeMS", BCON_INT32(AWAIT_MILLISECONDS),
                                  "batchSize", BCON_INT32(EVENTS_AT_ONCE))),
        destroy_stream);
    mongoc_database_destroy(database);
    applier->beat = migration->beat;
    bson_error_t error;
    return !mongoc_change_stream_error_document(applier->stream, &error, NULL) ||
           call_fail(call, &error, NULL);
}

static bool touches(const bson_t *event, const strings_t *fields)
{
    for (bson_iter_t path = iter_children_at(event, "paths"); bson_iter_next(&path);) {
        if (!iter_string(&path) || path_within_any(iter_string(&path), fields)) {
            return true;
        }
    }
    return false;
}

typedef struct {
    soughts_t changed;
    list_t moved;
} changes_t;

static void add_change(const migration_t *migration, changes_t *changes, bson_value_t id,
                       partition_t partition, bool may_have_moved)
{
    call_t *call = migration->call;
    const sought_t sought = {
        arena_value(&call->arena, &id),
        partition_name(&call->arena, call_logical(call), migration->log, partition), NULL};
    VEC_PUSH(&call->arena, changes->changed, sought);
    if (may_have_moved) {
        list_add_value(&changes->moved, &id);
    }
}

/* A copy comes to lie in the wrong collection only by an event that is marked here. */
static bool take_event(change_applier_t *applier, const bson_t *event, changes_t *changes)
{
    const migration_t *migration = applier->migration;
    call_t *call = migration->call;
    const char *kind = doc_string(event, "operationType");
    const char *collection = doc_string(event, "in");
    partition_t partition;
    if (!collection || !name_is_partition(collection, call_logical(call),
                                          layout_log(&migration->from), &partition)) {
        applier->beat = BSON_MAX(applier->beat, doc_int(event, "beat"));
        return collection || CALL_FAIL(call, APPSHARD_ERROR_LAYOUT,
                                       "the database was dropped during the reshard");
    }
    if (!doc_has(event, "id")) {
        const bool by_our_fence = migration->log != layout_log(&migration->from);
        return by_our_fence ||
               CALL_FAIL(call, APPSHARD_ERROR_LAYOUT,
                         "%s was dropped or renamed meanwhile; run this again", collection);
    }
    const bool updates = strcmp(kind, "update") == 0;
    if (!updates || applier->copied.count == 0 || touches(event, &applier->copied)) {
        add_change(migration, changes, doc_value(event, "id"), partition,
                   updates ? touches(event, &applier->placing) : strcmp(kind, "insert") != 0);
    }
    return true;
}

static bool apply_some(change_applier_t *applier, int64_t beat)
{
    migration_t *migration = applier->migration;
    call_t *call = migration->call;
    const arena_t mark = call->arena;
    changes_t changes = {.moved = list_new(&call->arena)};
    DOC_EACH (id, applier->again.doc) {
        add_change(migration, &changes, iter_value(&id), first_partition(migration->log), true);
    }
    bson_reinit(applier->again.doc);
    applier->again.count = 0;
    const bson_t *event;
    bool ok = true;
    const int64_t most =
        BSON_MIN(EVENTS_AT_ONCE, BYTES_AT_ONCE / (migration->mean_document_bytes + 1) + 1);
    for (int64_t taken = 0; ok && applier->beat < beat && taken < most &&
                            mongoc_change_stream_next(applier->stream, &event);
         taken++) {
        ok = take_event(applier, event, &changes);
    }
    bson_error_t error;
    ok = ok &&
         (!applier->stream || !mongoc_change_stream_error_document(applier->stream, &error, NULL) ||
          call_fail(call, &error, NULL)) &&
         mirror_sync(migration, &changes.changed, &changes.moved, &applier->again);
    arena_rewind(&call->arena, &mark);
    return ok;
}

bool change_applier_advance_to(change_applier_t *applier, int64_t beat)
{
    int64_t deadline = clock_after_seconds(PATIENCE_SECONDS);
    while (applier->stream && applier->beat < beat) {
        const int64_t before = applier->beat;
        if (!apply_some(applier, beat) || !migration_beat(applier->migration->job)) {
            return false;
        }
        deadline = applier->beat > before ? clock_after_seconds(PATIENCE_SECONDS) : deadline;
        if (clock_passed(deadline)) {
            return CALL_FAIL(
                applier->migration->call, APPSHARD_ERROR_LIMIT,
                "the change stream does not advance; see that a majority of the replica set is up");
        }
    }
    return true;
}

/* A stream shows only what a majority has, which a flush of the journal hastens. */
static void hasten(call_t *call)
{
    mongoc_write_concern_t *journaled = mongoc_write_concern_new();
    const mongoc_write_concern_t *usual = call->concerns.write_concern;
    mongoc_write_concern_set_w(journaled, 1);
    mongoc_write_concern_set_journal(journaled, true);
    call->concerns.write_concern = journaled;
    (void)run_write_command(call,
                            DOC(&call->arena, "delete", LAYOUTS_COLLECTION, "deletes", "[", "{",
                                "q", "{", "_id", BCON_INT32(0), "}", "limit", BCON_INT32(1), "}",
                                "]"),
                            NULL);
    call_clear_failure(call);
    call->concerns.write_concern = usual;
    mongoc_write_concern_destroy(journaled);
}

bool change_applier_catch_up(change_applier_t *applier)
{
    migration_t *migration = applier->migration;
    if (!migration_note(migration, NULL, NULL, NULL)) {
        return false;
    }
    if (applier->stream) {
        hasten(migration->call);
    }
    bool ok = change_applier_advance_to(applier, migration->beat);
    for (int tries = 0; ok && tries < LAST_TRIES && applier->again.count > 0; tries++) {
        ok = apply_some(applier, 0);
    }
    return ok;
}
