/* The state machine of a migration, as updates of the record.
 *
 *   Transition        From                 To          Other calls then
 *   ----------------  -------------------  ----------  ----------------------------------------
 *   begin             no run               copying     go on
 *   finish_copying    copying              verifying   go on
 *   lock_for_switch   verifying, holding   switching   wait
 *   hold_writes       switching            holding     read; writes wait
 *   cancel_switch     switching            verifying   go on
 *   begin_settling    switching, holding   settling    wait
 *   commit_switch     settling             no run      use the new layout
 *   reset_copying     copying, verifying   copying     go on
 *   abandon           copying, verifying   no run      go on
 *
 * From settling there is no way back. The adoption of a log that was split by hand keeps the record
 * locked from its beginning to its commit, and is abandoned by removing the record.
 *
 * A run has one owner. Every update by the owner raises the heartbeat, and it makes one at least
 * every second. That tells waiting calls and a second run that it is alive. */
#include "admin/reshard/state.h"

#include "base/clock.h"
#include "catalog/record_update.h"
#include "layout/codec.h"
#include "plan/schema.h"
#include "server/retry.h"

enum {
    OWNER_POLL_MILLISECONDS = 200,
    MAX_HISTORY_ENTRIES = 200,
};

const char STATE_HEARTBEAT_PATH[] = "reshard.beat";

/* One update by the run's owner. Any member may be left zero. */
typedef struct {
    const bson_t *set; /* These five are the operands of the update operators of the same names. */
    const bson_t *unset;
    const bson_t *inc;
    const bson_t *push;
    const bson_t *current_date;
    const char *history_step;
    bool ends_run; /* The update removes the run's state, and so cannot raise its heartbeat. */
} owner_update_t;

static const char *lock_word(const migration_t *migration)
{
    return record_lock_word(migration->is_locked_throughout ? LOCK_ADOPT : LOCK_RESHARD);
}

static const bson_t *history_entry(arena_t *arena, const char *job, const char *step)
{
    return DOC(arena, "at", BCON_DATE_TIME(clock_wall_milliseconds()), "job", BCON_UTF8(job),
               "step", BCON_UTF8(step));
}

/* Returns the operand of `$push` that adds a step to the history, and drops the oldest ones. */
static const bson_t *history_push(arena_t *arena, const char *job, const char *step)
{
    return DOC(arena, "history", "{", "$each", "[", BCON_DOCUMENT(history_entry(arena, job, step)),
               "]", "$slice", BCON_INT32(-MAX_HISTORY_ENTRIES), "}");
}

static bson_t *phase_field(arena_t *arena, reshard_phase_t phase)
{
    return DOC(arena, "reshard.phase", BCON_UTF8(reshard_phase_word(phase)));
}

/* Returns the operand of `$inc` for a change in which collections are in use. It makes other calls
 * plan again, check their collections anew, and read the log again after an insert. */
static const bson_t *switch_counters(arena_t *arena)
{
    return DOC(arena, "switches", BCON_INT64(1), "revision", BCON_INT64(1), "misses",
               BCON_INT64(1));
}

static const bson_t *update_operators(const migration_t *migration, const owner_update_t *update)
{
    arena_t *arena = &migration->call->arena;
    bson_t *set = arena_doc(arena);
    if (!update->ends_run) {
        BSON_APPEND_INT64(set, STATE_HEARTBEAT_PATH, migration->heartbeat);
    }
    doc_append_all(set, update->set);
    bson_t *push = arena_doc(arena);
    doc_append_all(push, update->push);
    if (update->history_step) {
        doc_append_all(push, history_push(arena, migration_word(migration), update->history_step));
    }
    bson_t *operators = DOC(arena, "$set", BCON_DOCUMENT(set), "$push", BCON_DOCUMENT(push), "$max",
                            "{", "format", BCON_INT32(THIRD_FORMAT), "}");
    if (update->unset) {
        BSON_APPEND_DOCUMENT(operators, "$unset", update->unset);
    }
    if (update->current_date) {
        BSON_APPEND_DOCUMENT(operators, "$currentDate", update->current_date);
    }
    if (update->inc) {
        BSON_APPEND_DOCUMENT(operators, "$inc", update->inc);
    }
    return operators;
}

static status_t update_as_owner(migration_t *migration, const owner_update_t *update)
{
    call_t *call = migration->call;
    const arena_t mark = call->arena;
    if (!update->ends_run) {
        migration->heartbeat++;
    }
    const int64_t sent_at = clock_now();
    retry_note_progress(call);
    /* An update that was given up for lost must not land after a later one. */
    const bson_t *still_ours =
        DOC(&call->arena, "reshard.owner", BCON_OID(&migration->owner), STATE_HEARTBEAT_PATH, "{",
            "$lte", BCON_INT64(migration->heartbeat), "}", "busy", "{", "$ne",
            BCON_UTF8(record_lock_word(LOCK_DROP)), "}");
    const status_t status = record_update_if(call, still_ours, update_operators(migration, update),
                                             "was dropped, or another run has taken over");
    arena_rewind(&call->arena, &mark);
    TRY(status);
    migration->heartbeat_at = sent_at;
    return STATUS_OK;
}

/* ---- Becoming the owner of a run ---- */

static void append_if_true(bson_t *doc, const char *name, bool value)
{
    if (value) {
        BSON_APPEND_BOOL(doc, name, true);
    }
}

/* Makes this process the owner of a new run, and returns that run's state. */
static const bson_t *new_run(migration_t *migration, bool found_rows)
{
    arena_t *arena = &migration->call->arena;
    bson_t *state = arena_doc(arena);
    bson_oid_init(&migration->owner, NULL);
    BSON_APPEND_ARRAY(state, "from", tables_encode(arena, &migration->from));
    BSON_APPEND_ARRAY(state, "tables", tables_encode(arena, &migration->to));
    BSON_APPEND_UTF8(state, "phase", reshard_phase_word(RESHARD_COPYING));
    BSON_APPEND_OID(state, "owner", &migration->owner);
    BSON_APPEND_INT64(state, "beat", 0);
    append_if_true(state, "found_rows", found_rows);
    append_if_true(state, "unsplit", migration->to.is_plain);

    append_if_true(state, "home", migration->goes_home);
    return state;
}

static status_t begin_with_first_record(migration_t *migration, const schema_t *schema,
                                        const bson_t *run)
{
    call_t *call = migration->call;
    arena_t *arena = &call->arena;
    const bson_t *started = history_entry(arena, migration_word(migration), "started");
    bson_t *fields =
        DOC(arena, "reshard", BCON_DOCUMENT(run), "history", "[", BCON_DOCUMENT(started), "]");
    if (migration->is_locked_throughout) {
        BSON_APPEND_UTF8(fields, "busy", lock_word(migration));
    }
    TRY(record_insert(call, &migration->from, schema, fields));

    return catalog_refresh(call);
}

status_t state_begin(migration_t *migration, const schema_t *schema, bool found_rows)
{
    call_t *call = migration->call;
    arena_t *arena = &call->arena;
    const bson_t *run = new_run(migration, found_rows);
    if (!record_exists(catalog_record(call))) {
        const status_t status = begin_with_first_record(migration, schema, run);
        if (!status_has_code(status, SERVER_DUPLICATE_KEY)) {
            return status;
        }
        /* A program's first write may have recorded the plain layout during the checks. */
        TRY(catalog_refresh(call));
        if (!catalog_is_plain(call) || !migration->from.is_plain) {
            return status_refusal(call, APPSHARD_ERROR_LAYOUT,
                                  "%s is being adopted by another process; wait for it, or stop it",
                                  call_logical_namespace(call));
        }
    }
    const bson_t *update =
        DOC(arena, "$set", "{", "reshard", BCON_DOCUMENT(run), "}", "$max", "{", "format",
            BCON_INT32(THIRD_FORMAT), "}", "$push",
            BCON_DOCUMENT(history_push(arena, migration_word(migration), "started")));
    return record_update_if_idle(call, update);
}

#define HAS_LIVE_OWNER "is being resharded or adopted by another process; wait for it, or stop it"

status_t state_await_silence(call_t *call)
{
    int64_t heartbeat = -1;
    int64_t deadline = 0;
    while (catalog_record(call)->reshard.has_owner) {
        const reshard_state_t *run = &catalog_record(call)->reshard;
        if (run->heartbeat == heartbeat && clock_passed(deadline)) {
            break;
        }
        if (run->heartbeat != heartbeat) {
            if (deadline != 0 && !run->owner_only_mends) {
                return status_refusal(call, APPSHARD_ERROR_LAYOUT, "%s " HAS_LIVE_OWNER,
                                      call_logical_namespace(call));
            }
            heartbeat = run->heartbeat;
            deadline = clock_after_seconds(RECORD_SILENCE_SECONDS);
        }
        clock_sleep_milliseconds(OWNER_POLL_MILLISECONDS);
        TRY(catalog_refresh(call));
    }
    return STATUS_OK;
}

status_t state_claim(migration_t *migration, bool only_mends)
{
    call_t *call = migration->call;
    arena_t *arena = &call->arena;
    const int64_t seen = catalog_record(call)->reshard.heartbeat;
    bson_oid_init(&migration->owner, NULL);
    migration->heartbeat = seen + 1;
    const bson_t *update =
        DOC(arena, "$set", "{", "reshard.owner", BCON_OID(&migration->owner), "reshard.mending",
            BCON_BOOL(only_mends), STATE_HEARTBEAT_PATH, BCON_INT64(migration->heartbeat), "}");
    return record_update_if(call, DOC(arena, STATE_HEARTBEAT_PATH, BCON_INT64(seen)), update,
                            HAS_LIVE_OWNER);
}

/* ---- Within a phase ---- */

status_t state_heartbeat(migration_t *migration)
{
    const owner_update_t update = {0};
    return update_as_owner(migration, &update);
}

status_t state_heartbeat_if_due(migration_t *migration)
{
    const int64_t due =
        migration->heartbeat_at + RECORD_HEARTBEAT_SECONDS * MICROSECONDS_PER_SECOND;
    if (!clock_passed(due)) {
        return STATUS_OK;
    }
    return state_heartbeat(migration);
}

status_t state_add_history(migration_t *migration, const char *step)
{
    const owner_update_t update = {.history_step = step};
    return update_as_owner(migration, &update);
}

status_t state_save_checkpoint(migration_t *migration, const copy_checkpoint_t *checkpoint)
{
    arena_t *arena = &migration->call->arena;
    bson_t *stored = arena_doc(arena);
    BSON_APPEND_UTF8(stored, "collection", checkpoint->collection);
    BSON_APPEND_DOCUMENT(stored, "last", checkpoint->last_id);
    BSON_APPEND_INT64(stored, "documents", checkpoint->documents);
    const owner_update_t update = {.set = DOC(arena, "reshard.copied", BCON_DOCUMENT(stored))};
    return update_as_owner(migration, &update);
}

status_t state_save_schema(migration_t *migration, const bson_t *schema)
{
    arena_t *arena = &migration->call->arena;
    const owner_update_t update = {.set = DOC(arena, "reshard.schema", BCON_DOCUMENT(schema))};
    return update_as_owner(migration, &update);
}

status_t state_note_freeing_name(migration_t *migration, bool is_freeing)
{
    const owner_update_t update = {
        .set = DOC(&migration->call->arena, "reshard.freeing", BCON_BOOL(is_freeing))};
    return update_as_owner(migration, &update);
}

status_t state_save_tables(migration_t *migration)
{
    arena_t *arena = &migration->call->arena;
    const owner_update_t update = {
        .set = DOC(arena, "reshard.tables", BCON_ARRAY(tables_encode(arena, &migration->to)))};
    return update_as_owner(migration, &update);
}

status_t state_release(migration_t *migration)
{
    const owner_update_t update = {.unset = DOC(&migration->call->arena, "reshard.owner", ""),
                                   .history_step = "stopped"};
    return update_as_owner(migration, &update);
}

/* ---- From one phase to another ---- */

status_t state_finish_copying(migration_t *migration)
{
    const owner_update_t update = {.set = phase_field(&migration->call->arena, RESHARD_VERIFYING),
                                   .history_step = "copied"};
    return update_as_owner(migration, &update);
}

status_t state_reset_copying(migration_t *migration)
{
    arena_t *arena = &migration->call->arena;
    owner_update_t update = {.set = phase_field(arena, RESHARD_COPYING)};
    update.unset = DOC(arena, "reshard.copied", "", "reshard.schema", "");
    return update_as_owner(migration, &update);
}

static status_t lock_in_phase(migration_t *migration, reshard_phase_t phase, const bson_t *fields)
{
    arena_t *arena = &migration->call->arena;
    bson_t *set = DOC(arena, "busy", BCON_UTF8(lock_word(migration)));
    doc_append_all(set, phase_field(arena, phase));
    doc_append_all(set, fields);
    return update_as_owner(migration, &(owner_update_t){.set = set, .inc = switch_counters(arena)});
}

status_t state_lock_for_switch(migration_t *migration)
{
    return lock_in_phase(migration, RESHARD_SWITCHING, NULL);
}

/* Whoever ends the switch may have another shard.ini, so the record takes what it needs of this. */
status_t state_begin_settling(migration_t *migration)
{
    arena_t *arena = &migration->call->arena;
    return lock_in_phase(migration, RESHARD_SETTLING,
                         DOC(arena, "reshard.settings", "{", "view",
                             BCON_BOOL(migration->to.wants_view), "own_indexes",
                             BCON_ARRAY(own_indexes_encode(arena, &migration->to)), "}"));
}

/* Names the tables that other calls are to use, and lets them in unless the run is locked
 * throughout. */
static status_t unlock_with_tables(migration_t *migration, const layout_t *in_use,
                                   reshard_phase_t phase, const char *step)
{
    arena_t *arena = &migration->call->arena;
    bson_t *set = DOC(arena, "tables", BCON_ARRAY(tables_encode(arena, in_use)));
    doc_append_all(set, phase_field(arena, phase));
    owner_update_t update = {.set = set, .inc = switch_counters(arena), .history_step = step};
    bson_t *unset = DOC(arena, "reshard.freeing", "");
    if (!migration->is_locked_throughout) {
        BSON_APPEND_UTF8(unset, "busy", "");
    }
    update.unset = unset;
    return update_as_owner(migration, &update);
}

status_t state_hold_writes(migration_t *migration)
{
    const layout_t held = layout_copy(&migration->call->arena, &migration->from);
    held.tables.items[0] = *migration->log;
    return unlock_with_tables(migration, &held, RESHARD_HOLDING, "holding writes");
}

status_t state_cancel_switch(migration_t *migration)
{
    return unlock_with_tables(migration, &migration->from, RESHARD_VERIFYING, "switch taken back");
}

static void set_or_unset(bson_t *set, bson_t *unset, const char *flag, bool value)
{
    BSON_APPEND_BOOL(value ? set : unset, flag, true);
}

status_t state_commit_switch(migration_t *migration)
{
    arena_t *arena = &migration->call->arena;
    const layout_t ready = layout_copy(arena, &migration->to);
    VEC_EACH (i, ready.tables) {
        ready.tables.items[i].state = TABLE_READY;
        ready.tables.items[i].is_staged = false;
    }
    if (migration->goes_home) {
        ready.tables.items[0].generation = 1;
    }
    /* A clean-up drops only retired tables, so the replaced layout must say which those are. */
    const layout_t earlier = layout_copy(arena, &migration->from);
    VEC_EACH (i, earlier.tables) {
        earlier.tables.items[i].state = migration->renamed.tables.items[i].state;
    }
    bson_t *set = DOC(arena, "tables", BCON_ARRAY(tables_encode(arena, &ready)), "own_indexes",
                      BCON_ARRAY(own_indexes_encode(arena, &migration->to)));
    bson_t *unset = DOC(arena, "reshard", "", "busy", "");
    set_or_unset(set, unset, "plain", migration->to.is_plain);
    set_or_unset(set, unset, "view", layout_has_view(&migration->to));
    if (migration->to.is_plain) {
        BSON_APPEND_UTF8(unset, "spread", "");
    }
    owner_update_t update = {
        .set = set, .unset = unset, .history_step = "switched", .ends_run = true};
    update.inc = switch_counters(arena);
    update.current_date = DOC(arena, "switched_at", BCON_BOOL(true));
    update.push = DOC(arena, "earlier", BCON_ARRAY(tables_encode(arena, &earlier)));
    return update_as_owner(migration, &update);
}

status_t state_abandon(migration_t *migration)
{
    call_t *call = migration->call;
    arena_t *arena = &call->arena;
    if (migration->is_locked_throughout) {
        TRY(state_heartbeat(migration));
        return record_remove_if(call, DOC(arena, "reshard.owner", BCON_OID(&migration->owner)));
    }
    owner_update_t update = {.history_step = "abandoned", .ends_run = true};
    update.unset = DOC(arena, "reshard", "");
    update.inc = DOC(arena, "revision", BCON_INT64(1));
    return update_as_owner(migration, &update);
}

/* ---- Outside a run ---- */

status_t state_note_clean_up(const migration_t *migration)
{
    call_t *call = migration->call;
    const bson_t *push = history_push(&call->arena, migration_word(migration), "cleaned up");
    return record_update(call, DOC(&call->arena, "$push", BCON_DOCUMENT(push)));
}

int64_t state_last_earlier_generation(call_t *call, const char *table_name)
{
    const docs_t *earlier = &catalog_record(call)->earlier;
    int64_t last = 0;
    VEC_EACH (i, *earlier) {
        DOC_EACH (element, earlier->items[i]) {
            const bson_t *table = iter_doc(&call->arena, &element);
            const char *name = doc_string(table, "name");
            if (name && strcmp(name, table_name) == 0) {
                last = BSON_MAX(last, doc_int(table, "generation"));
            }
        }
    }
    return last;
}
