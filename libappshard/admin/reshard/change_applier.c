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
    scratch_t *scratch = &call->scratch;
    const char *changes = "$updateDescription.updatedFields";
    return DOC(scratch, "0", "{", "$match", "{", "$or", "[", "{", "ns.coll", "{", "$regex",
               BCON_UTF8(names_pattern(scratch, call_logical(call), layout_log(&migration->from))),
               "}", "}", "{", "ns.coll", LAYOUTS_COLLECTION, "documentKey._id",
               BCON_UTF8(call_logical(call)), "}", "]", "}", "}", "1", "{", "$project", "{",
               "operationType", BCON_INT32(1), "in", "$ns.coll", "id", "$documentKey._id", "beat",
               "{", "$getField", "{", "field", "reshard.beat", "input", BCON_UTF8(changes), "}",
               "}", "paths", "{", "$concatArrays", "[", "{", "$map", "{", "input", "{",
               "$objectToArray", BCON_UTF8(changes), "}", "in", "$$this.k", "}", "}",
               "$updateDescription.removedFields", "$updateDescription.truncatedArrays.field", "]",
               "}", "}", "}");
}

bool follower_start(follower_t *follower, migration_t *migration)
{
    call_t *call = migration->call;
    *follower = (follower_t){.migration = migration, .again = list_new(&call->kept)};
    if (call->catalog->deployment == DEPLOYMENT_STANDALONE || migration->built.count == 0) {
        return true;
    }
    VEC_EACH (t, migration->built) {
        const strings_t paths = table_placing_paths(&call->kept, migration->built.items[t]);
        VEC_EACH (i, paths) {
            strings_add_once(&call->kept, &follower->placing,
                             path_root(&call->kept, paths.items[i]));
        }
    }
    if (!table_is_log(migration->built.items[0])) {
        follower->copied = layout_copied_fields(&call->kept, &migration->to);
    }
    mongoc_database_t *database = wire_open_database(call);
    mongoc_database_set_read_concern(database, NULL);
    follower->stream = scratch_own(
        &call->kept,
        mongoc_database_watch(database, stream_pipeline(migration),
                              DOC(&call->scratch, "maxAwaitTimeMS", BCON_INT32(AWAIT_MILLISECONDS),
                                  "batchSize", BCON_INT32(EVENTS_AT_ONCE))),
        destroy_stream);
    mongoc_database_destroy(database);
    follower->beat = migration->beat;
    bson_error_t error;
    return !mongoc_change_stream_error_document(follower->stream, &error, NULL) ||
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
                       cell_t cell, bool may_have_moved)
{
    call_t *call = migration->call;
    const sought_t sought = {scratch_value(&call->scratch, &id),
                             cell_name(&call->scratch, call_logical(call), migration->log, cell),
                             NULL};
    VEC_PUSH(&call->scratch, changes->changed, sought);
    if (may_have_moved) {
        list_add_value(&changes->moved, &id);
    }
}

/* A copy comes to lie in the wrong collection only by an event that is marked here. */
static bool take_event(follower_t *follower, const bson_t *event, changes_t *changes)
{
    const migration_t *migration = follower->migration;
    call_t *call = migration->call;
    const char *kind = doc_string(event, "operationType");
    const char *collection = doc_string(event, "in");
    cell_t cell;
    if (!collection ||
        !name_is_cell(collection, call_logical(call), layout_log(&migration->from), &cell)) {
        follower->beat = BSON_MAX(follower->beat, doc_int(event, "beat"));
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
    if (!updates || follower->copied.count == 0 || touches(event, &follower->copied)) {
        add_change(migration, changes, doc_value(event, "id"), cell,
                   updates ? touches(event, &follower->placing) : strcmp(kind, "insert") != 0);
    }
    return true;
}

static bool apply_some(follower_t *follower, int64_t beat)
{
    migration_t *migration = follower->migration;
    call_t *call = migration->call;
    const scratch_t mark = call->scratch;
    changes_t changes = {.moved = list_new(&call->scratch)};
    DOC_EACH (id, follower->again.doc) {
        add_change(migration, &changes, iter_value(&id), cell_anchor(migration->log), true);
    }
    bson_reinit(follower->again.doc);
    follower->again.count = 0;
    const bson_t *event;
    bool ok = true;
    const int64_t most =
        BSON_MIN(EVENTS_AT_ONCE, BYTES_AT_ONCE / (migration->mean_document_bytes + 1) + 1);
    for (int64_t taken = 0; ok && follower->beat < beat && taken < most &&
                            mongoc_change_stream_next(follower->stream, &event);
         taken++) {
        ok = take_event(follower, event, &changes);
    }
    bson_error_t error;
    ok = ok &&
         (!follower->stream ||
          !mongoc_change_stream_error_document(follower->stream, &error, NULL) ||
          call_fail(call, &error, NULL)) &&
         mirror_sync(migration, &changes.changed, &changes.moved, &follower->again);
    scratch_rewind(&call->scratch, &mark);
    return ok;
}

bool follower_reach(follower_t *follower, int64_t beat)
{
    int64_t deadline = clock_after_seconds(PATIENCE_SECONDS);
    while (follower->stream && follower->beat < beat) {
        const int64_t before = follower->beat;
        if (!apply_some(follower, beat) || !migration_beat(follower->migration->job)) {
            return false;
        }
        deadline = follower->beat > before ? clock_after_seconds(PATIENCE_SECONDS) : deadline;
        if (clock_passed(deadline)) {
            return CALL_FAIL(
                follower->migration->call, APPSHARD_ERROR_LIMIT,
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
    (void)wire_write(call,
                     DOC(&call->scratch, "delete", LAYOUTS_COLLECTION, "deletes", "[", "{", "q",
                         "{", "_id", BCON_INT32(0), "}", "limit", BCON_INT32(1), "}", "]"),
                     NULL);
    call_clear_failure(call);
    call->concerns.write_concern = usual;
    mongoc_write_concern_destroy(journaled);
}

bool follower_catch_up(follower_t *follower)
{
    migration_t *migration = follower->migration;
    if (!migration_note(migration, NULL, NULL, NULL)) {
        return false;
    }
    if (follower->stream) {
        hasten(migration->call);
    }
    bool ok = follower_reach(follower, migration->beat);
    for (int tries = 0; ok && tries < LAST_TRIES && follower->again.count > 0; tries++) {
        ok = apply_some(follower, 0);
    }
    return ok;
}
