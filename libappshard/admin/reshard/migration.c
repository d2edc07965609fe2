#include "admin/reshard/migration.h"

#include "admin/init.h"
#include "admin/reshard/change_applier.h"
#include "admin/reshard/copies.h"
#include "admin/reshard/fence.h"
#include "admin/verify/audit.h"
#include "base/clock.h"
#include "catalog/inventory.h"
#include "ddl/collection.h"
#include "layout/codec.h"
#include "server/commands.h"

enum {
    COPIED_AT_ONCE = 40000,
    QUICK_CATCH_UP_MILLISECONDS = 400,
    CATCH_UP_ROUNDS = 20,
    LEASE_MARGIN_MILLISECONDS = 500,
    GRACE_MILLISECONDS = 30
};

typedef struct {
    migration_t *migration;
    change_applier_t applier;
    const char *collection;
    int64_t copied;
    int64_t mended;
} run_t;

/* Each beat is in the stream by the time of the next, so following seldom has to wait. */
static bool keep_up(job_t *job)
{
    run_t *run = ((migration_t *)job->context)->run;
    return migration_beat(job) &&
           change_applier_advance_to(&run->applier, run->migration->beat - 1);
}

static bool copy_batch(const docs_t *docs, void *context)
{
    run_t *run = context;
    migration_t *migration = run->migration;
    arena_t *arena = &migration->call->arena;
    if (!mirror_add(migration, docs)) {
        return false;
    }
    run->copied += (int64_t)docs->count;
    job_pace(migration->job, docs->count);
    return migration_note(
               migration,
               DOC(arena, "reshard.copied", "{", "collection", BCON_UTF8(run->collection), "last",
                   BCON_DOCUMENT(doc_only(arena, docs->items[docs->count - 1], NAMES("_id"))),
                   "documents", BCON_INT64(run->copied), "}"),
               NULL, NULL) &&
           job_progress(migration->job, "copying", run->copied, migration->documents);
}

/* What changed while no run was following is left to the audit. */
static bool copy(run_t *run)
{
    migration_t *migration = run->migration;
    call_t *call = migration->call;
    arena_t *arena = &call->arena;
    const bson_t *checkpoint = doc_child(arena, call->catalog->record, "reshard.copied");
    const bson_t *projection = copies_projection(arena, migration->log, &migration->built);
    collection_set_t existing;
    if (!inventory_of_table(call, migration->log, &existing)) {
        return false;
    }
    const char *resume_at = doc_string(checkpoint, "collection");
    resume_at = resume_at && strings_contain(&existing.names, resume_at) ? resume_at : NULL;
    run->copied = resume_at ? doc_int(checkpoint, "documents") : 0;
    VEC_EACH (i, existing.names) {
        run->collection = existing.names.items[i];
        if (resume_at && strcmp(resume_at, run->collection) != 0) {
            continue;
        }
        bson_t *opts = DOC(arena, "sort", "{", "_id", BCON_INT32(1), "}", "hint", "_id_");
        if (projection) {
            BSON_APPEND_DOCUMENT(opts, "projection", projection);
        }
        if (resume_at) {
            BSON_APPEND_DOCUMENT(opts, "min", doc_child(arena, checkpoint, "last"));
        }
        resume_at = NULL;
        if (!scan_batches(call, run->collection, NULL, opts,
                          job_batch_size(migration->job, COPIED_AT_ONCE), copy_batch, run)) {
            return false;
        }
    }
    return migration_note(migration, DOC(arena, "reshard.phase", "verifying"), NULL, "copied");
}

static bool mend(const audit_t *audit, const faults_t *faults)
{
    run_t *run = audit->context;
    call_t *call = run->migration->call;
    soughts_t changed = {0};
    list_t moved = list_new(&call->arena);
    VEC_EACH (i, *faults) {
        const fault_t *fault = &faults->items[i];
        if (fault->kind == FAULT_REPEATED_ID) {
            return CALL_FAIL(call, APPSHARD_ERROR_REFUSED,
                             "the log has an id twice, once in %s, and one of the two would be "
                             "lost; \"appshard verify\" lists them",
                             fault->collection);
        }
        VEC_PUSH(&call->arena, changed, ((sought_t){fault->id, fault->log_collection, NULL}));
        if (fault->kind == FAULT_ORPHANED_ROW || fault->kind == FAULT_MISPLACED_ROW) {
            list_add_value(&moved, &fault->id);
        }
    }
    run->mended += (int64_t)faults->count;
    return mirror_sync(run->migration, &changed, &moved, &run->applier.again);
}

static bool verify(run_t *run)
{
    migration_t *migration = run->migration;
    audit_t audit = {.job = migration->job,
                     .log = migration->log,
                     .copies = migration->built,
                     .mend = mend,
                     .context = run};
    return migration->built.count == 0 ||
           (change_applier_catch_up(&run->applier) && audit_run(&audit) &&
            migration_note(migration, NULL, NULL, "verified"));
}

static const bson_t *counting_a_switch(arena_t *arena)
{
    return DOC(arena, "switches", BCON_INT64(1), "revision", BCON_INT64(1), "misses",
               BCON_INT64(1));
}

/* From here on callers wait. An adoption has kept them out all along. */
static bool mark(migration_t *migration)
{
    arena_t *arena = &migration->call->arena;
    const bool ok =
        migration_note(migration,
                       DOC(arena, "busy", BCON_UTF8(migration->adopts ? "adopt" : "reshard"),
                           "reshard.phase", "switching"),
                       DOC(arena, "$inc", BCON_DOCUMENT(counting_a_switch(arena))), NULL);
    clock_sleep_milliseconds(GRACE_MILLISECONDS); /* for a write that has just read the record */
    return ok;
}

static bool unmark(migration_t *migration, const layout_t *in_use, const char *phase,
                   const char *step)
{
    arena_t *arena = &migration->call->arena;
    bson_t *update = DOC(arena, "$inc", BCON_DOCUMENT(counting_a_switch(arena)));
    if (!migration->adopts) {
        BCON_APPEND(update, "$unset", "{", "busy", "", "}");
    }
    return migration_note(migration,
                          DOC(arena, "tables", BCON_ARRAY(tables_encode(arena, in_use)),
                              "reshard.phase", BCON_UTF8(phase)),
                          update, step);
}

bool migration_undo(migration_t *migration, bool drops)
{
    call_t *call = migration->call;
    const char *phase = doc_string(call->catalog->record, "reshard.phase");
    if (phase && name_in(phase, NAMES("switching", "holding")) &&
        !(mark(migration) && fences_lower(migration) &&
          unmark(migration, &migration->from, "verifying", "switch taken back"))) {
        return false;
    }
    if (drops && !migration_note(migration, DOC(&call->arena, "reshard.phase", "copying"),
                                 DOC(&call->arena, "$unset", "{", "reshard.copied", "",
                                     "reshard.schema", "", "}"),
                                 NULL)) {
        return false;
    }
    for (size_t t = 0; drops && t < migration->built.count; t++) {
        collection_set_t existing;
        if (!inventory_of_table(call, migration->built.items[t], &existing)) {
            return false;
        }
        VEC_EACH (i, existing.names) {
            if (!drop_physical(call, existing.names.items[i]) || !migration_beat(migration->job)) {
                return false;
            }
        }
    }
    return true;
}

/* Until every process that is awake knows of the run, and little is left to apply. */
static bool approach(run_t *run)
{
    migration_t *migration = run->migration;
    const int64_t known_to_all = migration->adopts
                                     ? 0
                                     : migration->announced_at +
                                           CATALOG_LEASE_SECONDS * MICROSECONDS_PER_SECOND +
                                           (int64_t)LEASE_MARGIN_MILLISECONDS * 1000;
    for (int rounds = 0;; rounds++) {
        const int64_t start = bson_get_monotonic_time();
        if (!migration_align_schema(migration) || !change_applier_catch_up(&run->applier) ||
            !job_progress(migration->job, "catching up", rounds, -1)) {
            return false;
        }
        if (!clock_passed(known_to_all)) {
            clock_sleep_milliseconds(QUICK_CATCH_UP_MILLISECONDS / 4);
        } else if (rounds >= CATCH_UP_ROUNDS ||
                   !clock_passed(start + (int64_t)QUICK_CATCH_UP_MILLISECONDS * 1000)) {
            return true;
        }
    }
}

static bool flip(migration_t *migration)
{
    arena_t *arena = &migration->call->arena;
    VEC_EACH (i, migration->to.tables) {
        migration->to.tables.items[i].state = TABLE_READY;
    }
    const layout_t earlier = layout_copy(arena, &migration->from);
    VEC_EACH (i, earlier.tables) { /* a clean-up drops only what is retired */
        earlier.tables.items[i].state = migration->parked.tables.items[i].state;
    }
    return migration_note(migration,
                          DOC(arena, "tables", BCON_ARRAY(tables_encode(arena, &migration->to)),
                              "switched_at", BCON_DATE_TIME(clock_wall_milliseconds())),
                          DOC(arena, "$unset", "{", "reshard", "", "busy", "", "}", "$inc",
                              BCON_DOCUMENT(counting_a_switch(arena)), "$push", "{", "earlier",
                              BCON_ARRAY(tables_encode(arena, &earlier)), "}"),
                          "switched");
}

/* Without a change stream the audit must see the log at rest. Reads go on from the parked names. */
static bool settle_behind_fences(run_t *run)
{
    migration_t *migration = run->migration;
    const bool holds = !run->applier.stream && migration->built.count > 0;
    return fences_raise(migration) &&
           (!holds ||
            (unmark(migration, &migration->parked, "holding", "holding writes") && verify(run))) &&
           change_applier_catch_up(&run->applier) &&
           (run->applier.again.count == 0 ||
            CALL_FAIL(migration->call, APPSHARD_ERROR_REFUSED,
                      "a unique index of the new log turns documents away that the old one took"));
}

static bool switch_over(run_t *run)
{
    migration_t *migration = run->migration;
    call_t *call = migration->call;
    int64_t marked_at;
    do {
        if (!migration_undo(migration, false) || !approach(run) ||
            !migration_check_parked_names(migration)) {
            return false;
        }
        marked_at = bson_get_monotonic_time();
    } while (mark(migration) && !migration_schema_is_aligned(migration));
    if (call_failed(call) || !settle_behind_fences(run)) {
        const failure_t failure = call_take_failure(call);
        (void)migration_undo(migration, false);
        return call_restore_failure(call, failure);
    }
    if (!flip(migration)) {
        return false;
    }
    BSON_APPEND_DOUBLE(migration->job->report, "switch_seconds",
                       (double)(bson_get_monotonic_time() - marked_at) / 1e6);
    doc_append_count(migration->job->report, "mended", run->mended);
    return true;
}

/* Even a write that changes nothing waits, under the caller's write concern, for all before it. */
static bool await_switch(call_t *call)
{
    return run_write_command(call,
                             DOC(&call->arena, "update", LAYOUTS_COLLECTION, "updates", "[", "{",
                                 "q", "{", "_id", BCON_UTF8(call_logical(call)), "}", "u", "{",
                                 "$inc", "{", "misses", BCON_INT64(0), "}", "}", "}", "]"),
                             NULL);
}

bool migration_run(migration_t *migration)
{
    call_t *call = migration->call;
    job_t *job = migration->job;
    run_t run = {.migration = migration};
    migration->run = &run;
    migration->announced_at = bson_get_monotonic_time();
    job->on_progress = keep_up;
    const mongoc_write_concern_t *callers = call->concerns.write_concern;
    if (call->catalog->deployment != DEPLOYMENT_CLUSTER) {
        job_write_quickly(job);
    }
    bool ok = migration_undo(migration, false) && migration_align_schema(migration) &&
              change_applier_start(&run.applier, migration);
    const char *phase = doc_string(call->catalog->record, "reshard.phase");
    ok = ok &&
         (migration->built.count == 0 || !phase || strcmp(phase, "copying") != 0 || copy(&run)) &&
         (!run.applier.stream || verify(&run)) && switch_over(&run);
    job->on_progress = NULL;
    migration->run = NULL;
    call->concerns.write_concern = callers;
    if (!ok) { /* so that the next run need not wait to see this one dead */
        const failure_t failure = call_take_failure(call);
        (void)migration_note(migration, NULL,
                             DOC(&call->arena, "$unset", "{", "reshard.owner", "", "}"), "stopped");
        return call_restore_failure(call, failure);
    }
    /* The tables that stayed may want other indexes now. A second run would find nothing to do,
     * so this step is not to be stopped. */
    job->progress = NULL;
    const tables_t all = layout_tables_from(&call->arena, &migration->to, 0);
    making_t made;
    return await_switch(call) && make_tables(job, &all, &made);
}
