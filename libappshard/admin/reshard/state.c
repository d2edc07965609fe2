/* A run's state in the layout's record. It counts a beat every second, which tells waiting callers
 * and a second run that it is alive. */
#include "admin/reshard/migration.h"

#include "base/clock.h"
#include "layout/codec.h"

enum { SILENCE_SECONDS = 5, POLL_MILLISECONDS = 200, MAX_HISTORY = 200 };

const bson_t *history_entry(call_t *call, const char *job, const char *step)
{
    return DOC(&call->arena, "$each", "[", "{", "at", BCON_DATE_TIME(clock_wall_milliseconds()),
               "job", BCON_UTF8(job), "step", BCON_UTF8(step), "}", "]", "$slice",
               BCON_INT32(-MAX_HISTORY));
}

const bson_t *migration_state(migration_t *migration)
{
    arena_t *arena = &migration->call->arena;
    bson_oid_init(&migration->owner, NULL);
    return DOC(arena, "from", BCON_ARRAY(tables_encode(arena, &migration->from)), "tables",
               BCON_ARRAY(tables_encode(arena, &migration->to)), "phase", "copying", "owner",
               BCON_OID(&migration->owner), "beat", BCON_INT64(0));
}

bool migration_claim(migration_t *migration)
{
    call_t *call = migration->call;
    arena_t *arena = &call->arena;
    const bson_t *seen =
        doc_only(arena, doc_child(arena, call->catalog->record, "reshard"), NAMES("owner", "beat"));
    for (const int64_t until = clock_after_seconds(SILENCE_SECONDS);
         doc_has(seen, "owner") && !clock_passed(until);) {
        const bson_t *record;
        clock_sleep_milliseconds(POLL_MILLISECONDS);
        if (!catalog_read_record(call, &record)) {
            return false;
        }
        if (doc_int(record, "reshard.beat") != doc_int(seen, "beat")) {
            break;
        }
    }
    bson_oid_init(&migration->owner, NULL);
    migration->beat = doc_int(seen, "beat") + 1;
    return catalog_update_if(
        call, DOC(arena, "reshard.beat", BCON_INT64(migration->beat - 1)),
        DOC(arena, "$set", "{", "reshard.owner", BCON_OID(&migration->owner), "reshard.beat",
            BCON_INT64(migration->beat), "}"),
        "is being resharded or adopted by another process; wait for it, or stop it");
}

bool migration_note(migration_t *migration, const bson_t *set, const bson_t *update,
                    const char *step)
{
    call_t *call = migration->call;
    arena_t *arena = &call->arena;
    const arena_t mark = *arena;
    bson_t *fields = doc_has(update, "$unset.reshard")
                         ? arena_doc(arena)
                         : DOC(arena, "reshard.beat", BCON_INT64(++migration->beat));
    doc_append_all(fields, set);
    bson_t *pushed = doc_except(arena, doc_child(arena, update, "$push"), NAMES("history"));
    if (step) {
        BSON_APPEND_DOCUMENT(pushed, "history",
                             history_entry(call, migration->adopts ? "adopt" : "reshard", step));
    }
    bson_t *whole = DOC(arena, "$set", BCON_DOCUMENT(fields), "$push", BCON_DOCUMENT(pushed));
    doc_append_except(whole, update, NAMES("$push"));
    migration->beaten_at = bson_get_monotonic_time();
    const bool ok = catalog_update_if(
        call,
        DOC(arena, "reshard.owner", BCON_OID(&migration->owner), "busy", "{", "$ne", "drop", "}"),
        whole, "was dropped, or another run has taken over");
    arena_rewind(arena, &mark);
    return ok;
}

bool migration_beat(job_t *job)
{
    migration_t *migration = job->context;
    return !clock_passed(migration->beaten_at + MICROSECONDS_PER_SECOND) ||
           migration_note(migration, NULL, NULL, NULL);
}

bool migration_load(migration_t *migration)
{
    call_t *call = migration->call;
    const layout_t *configured = call->target.state->configured;
    const bson_t *record = call->catalog->record;
    if (!tables_decode(&call->call_arena, doc_child(&call->call_arena, record, "reshard.from"),
                       configured, &migration->from) ||
        !tables_decode(&call->call_arena, doc_child(&call->call_arena, record, "reshard.tables"),
                       configured, &migration->to)) {
        return CALL_FAIL(call, APPSHARD_ERROR_LAYOUT,
                         "the record of %s in " LAYOUTS_COLLECTION
                         " is damaged; restore it from a backup",
                         call_namespace(call, call_logical(call)));
    }
    migration_derive(migration);
    const char *difference = layouts_differ(&call->arena, &migration->to, configured);
    return !difference || doc_flag(migration->job->opts, "abandon") ||
           CALL_FAIL(call, APPSHARD_ERROR_REFUSED,
                     "an unfinished run is taking %s to another layout than this one (%s); finish "
                     "it with its own shard.ini, or abandon it",
                     call_namespace(call, call_logical(call)), difference);
}
