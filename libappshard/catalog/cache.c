#include "catalog/cache.h"

#include "base/clock.h"
#include "base/lock.h"
#include "catalog/access.h"
#include "catalog/encryption.h"
#include "server/commands.h"
#include "server/retry.h"
#include "server/session.h"

enum {
    /* A process that only reads would never notice that the collection was dropped and made again,
     * perhaps with another collation. So no cached record is used for longer than this. */
    MAX_CACHE_SECONDS = 30,
    /* An adoption may have to wait until no process trusts the plain layout. */
    MAX_PLAIN_CACHE_SECONDS = 2,
    LOCK_TIMEOUT_SECONDS = 20,
    LOCK_POLL_MILLISECONDS = 20,
    POLLS_BETWEEN_STALL_CHECKS = 50,
};

static status_t layout_changed(call_t *call)
{
    const status_t status =
        status_refusal(call, APPSHARD_ERROR_LAYOUT, "%s was resharded during the call; call again",
                       call_logical_namespace(call));
    return status_with_kind(call, status, FAILURE_LAYOUT_CHANGED);
}

/* ---- The process's cache ---- */

static void release_catalog(void *catalog)
{
    catalog_release(catalog);
}

/* The call takes over one reference. */
static void hold_until_call_ends(call_t *call, catalog_t *catalog)
{
    arena_own(&call->call_arena, catalog, release_catalog);
}

/* Only a catalog that fits the configuration is cached. That leaves out an empty collection
 * without a record, to which any process may give one at any moment. */
static void cache(collection_state_t *state, catalog_t *catalog, int64_t asked_at)
{
    global_lock();
    catalog_t *replaced = state->catalog;
    state->catalog = NULL;
    if (catalog->fits_config) {
        state->catalog = catalog;
        catalog->references++;
    }
    catalog->checked_at = BSON_MAX(catalog->checked_at, asked_at);
    if (replaced && !catalog_same_revision(replaced, catalog)) {
        state_forget_collections(state);
    }
    global_unlock();
    catalog_release(replaced);
}

static const catalog_t *retain_cached(call_t *call)
{
    global_lock();
    catalog_t *catalog = call->target.state->catalog;
    if (catalog) {
        catalog->references++;
    }
    global_unlock();
    if (catalog) {
        hold_until_call_ends(call, catalog);
    }
    return catalog;
}

static int64_t last_checked(const catalog_t *catalog)
{
    global_lock();
    const int64_t checked_at = catalog->checked_at;
    global_unlock();
    return checked_at;
}

int64_t catalog_trust_seconds(bool is_plain)
{
    return is_plain ? MAX_PLAIN_CACHE_SECONDS : MAX_CACHE_SECONDS;
}

static int64_t trusted_until(const catalog_t *catalog)
{
    const int64_t seconds = catalog_trust_seconds(catalog->layout.is_plain);
    return last_checked(catalog) + seconds * MICROSECONDS_PER_SECOND;
}

int64_t catalog_trusted_until(const call_t *call)
{
    return trusted_until(call->catalog);
}

bool catalog_is_trusted(const call_t *call)
{
    return !clock_passed(trusted_until(call->catalog));
}

static void warn_if_unadopted(call_t *call)
{
    const bool is_unadopted = catalog_is_plain(call) && catalog_record(call)->earlier.count == 0;
    const bool is_programs_call = call->kind == CALL_READ || call->kind == CALL_WRITE;
    if (!is_unadopted || !is_programs_call) {
        return;
    }
    const bool has_warned = atomic_exchange(&call->target.state->has_warned_unadopted, true);
    if (has_warned) {
        return;
    }
    const char *name = call_logical_namespace(call);
    mongoc_log(MONGOC_LOG_LEVEL_WARNING, "appshard",
               "%s is used as the plain collection that it is, until you run \"appshard adopt %s\"",
               name, name);
}

static status_t check_usable(call_t *call)
{
    TRY(encryption_check_layout(call, catalog_layout(call)));
    if (layout_table(catalog_layout(call), call->target.table)) {
        return STATUS_OK;
    }
    return status_refusal(
        call, APPSHARD_ERROR_LAYOUT,
        "the stored layout of %s has no query table %s; open the collection itself",
        call_logical_namespace(call), call->target.table);
}

/* A reshard updates the record with each heartbeat, and a call holds each of its catalogs to its
 * end. So the reshard keeps its catalog for as long as only its own progress differs. */
static bool shows_only_own_progress(call_t *call, const bson_t *stored)
{
    if (!call->catalog || !access_changes_layout(call->kind)) {
        return false;
    }
    const record_t record = record_decode(&call->arena, stored);
    return record_is_resharding(&record) &&
           record_differs_only_in_progress(&call->arena, &record, catalog_record(call));
}

/* `is_plain` counts only where there is no record. */
static status_t install(call_t *call, const bson_t *stored, bool is_plain, int64_t asked_at)
{
    collection_state_t *state = call->target.state;
    const catalog_t *known = call->catalog;
    if (stored && known && known->record.stored && bson_equal(stored, known->record.stored)) {
        cache(state, (catalog_t *)known, asked_at);
        return STATUS_OK;
    }
    if (shows_only_own_progress(call, stored)) {
        return STATUS_OK;
    }
    catalog_t *catalog = bson_malloc0(sizeof *catalog);
    catalog->references = 1;
    hold_until_call_ends(call, catalog);
    const status_t status = catalog_decode(call, stored, is_plain, catalog);
    if (status) {
        catalog_invalidate(state);
        return status;
    }
    cache(state, catalog, asked_at);
    call->catalog = catalog;
    warn_if_unadopted(call);
    TRY(check_usable(call));
    if (known && !access_changes_layout(call->kind) && !catalog_same_places(known, catalog)) {
        return layout_changed(call);
    }
    return STATUS_OK;
}

status_t catalog_install(call_t *call, const bson_t *stored, int64_t asked_at)
{
    return install(call, stored, false, asked_at);
}

/* ---- Reading the record ---- */

status_t catalog_read_record(call_t *call, record_t *record)
{
    arena_t *arena = &call->arena;
    TRY(router_check_config(call));
    TRY(encryption_check_layout(call, call->target.state->configured));
    const bson_t *command =
        DOC(arena, "find", LAYOUTS_COLLECTION, "filter", "{", "_id", BCON_UTF8(call_logical(call)),
            "}", "singleBatch", BCON_BOOL(true), "readConcern", "{", "level", "local", "}");
    const bson_t *reply;
    TRY(run_internal_read(call, call->target.database, command, &reply));
    *record = record_decode(arena, doc_child(arena, reply, "cursor.firstBatch.0"));
    return STATUS_OK;
}

static status_t lock_timed_out(call_t *call, record_lock_t lock, const record_t *record)
{
    const char *operation = lock == LOCK_UNKNOWN ? record->lock_word : record_lock_word(lock);
    if (lock == LOCK_RESHARD) {
        operation = record_migration_word(record);
    }
    return status_refusal(call, APPSHARD_ERROR_LAYOUT,
                          "\"%s\" has not finished on %s; if it was interrupted, run it again",
                          operation, call_logical_namespace(call));
}

/* Waits until no lock stands in the call's way. A reshard may hold writes for a long time, so each
 * of its heartbeats starts the timeout anew. The adoption of a log that was split by hand holds
 * its lock from start to end, and is not waited for. */
static status_t read_unlocked_record(call_t *call, record_t *record, int64_t *asked_at)
{
    int64_t deadline = 0;
    int64_t heartbeat = -1;
    for (int64_t polls = 1;; polls++) {
        const arena_t mark = call->arena;
        *asked_at = clock_now();
        TRY(catalog_read_record(call, record));
        const record_lock_t lock = access_blocking_lock(call->kind, record);
        if (lock == LOCK_NONE) {
            return STATUS_OK;
        }
        /* The switch waits for the locks of this transaction, so waiting for it would deadlock. */
        if (lock == LOCK_RESHARD && call_in_transaction(call)) {
            return layout_changed(call);
        }
        if (heartbeat != record->reshard.heartbeat) {
            heartbeat = record->reshard.heartbeat;
            deadline = clock_after_seconds(LOCK_TIMEOUT_SECONDS);
            retry_note_progress(call);
        }
        if (lock == LOCK_ADOPT || clock_passed(deadline)) {
            return lock_timed_out(call, lock, record);
        }
        arena_rewind(&call->arena, &mark);
        /* The lock's holder may itself be waiting, for the transaction of a writer that has died.
         */
        if (polls % POLLS_BETWEEN_STALL_CHECKS == 0 && call->kind == CALL_WRITE) {
            (void)sessions_end_stalled(call);
        }
        clock_sleep_milliseconds(LOCK_POLL_MILLISECONDS);
    }
}

/* The preflight check may have met the documents or the view of another process, which has just
 * stored a record. So what the check says stands only if there is still no record. */
static status_t install_without_record(call_t *call, schema_t *schema, int64_t asked_at)
{
    bool is_plain = false;
    const status_t refusal = preflight_check(call, schema, &is_plain);
    if (!refusal && !is_plain) {
        return install(call, NULL, false, asked_at);
    }
    if (refusal && !status_is_ours(refusal) && !status_is_rejection(refusal)) {
        return refusal;
    }
    record_t record;
    const status_t reread = read_unlocked_record(call, &record, &asked_at);
    if (!reread && record_exists(&record)) {
        return install(call, record.stored, false, asked_at);
    }
    TRY(refusal);
    TRY(reread);
    return install(call, NULL, true, asked_at);
}

status_t catalog_refresh_with_schema(call_t *call, schema_t *schema)
{
    record_t record;
    int64_t asked_at;
    TRY(read_unlocked_record(call, &record, &asked_at));
    if (record_exists(&record)) {
        return catalog_install(call, record.stored, asked_at);
    }
    if (access_changes_layout(call->kind) && call->catalog && record_exists(catalog_record(call))) {
        return status_refusal(call, APPSHARD_ERROR_LAYOUT, "%s was dropped during the call",
                              call_logical_namespace(call));
    }
    /* The preflight check would refuse the very documents that an adoption is there to take. */
    if (call->kind == CALL_ADOPT) {
        return catalog_install(call, NULL, asked_at);
    }
    return install_without_record(call, schema, asked_at);
}

status_t catalog_refresh(call_t *call)
{
    const arena_t mark = call->arena;
    schema_t unused;
    const status_t status = catalog_refresh_with_schema(call, &unused);
    arena_rewind(&call->arena, &mark);
    return status;
}

status_t catalog_reopen(call_t *call)
{
    const catalog_t *last = call->catalog;
    call->catalog = NULL;
    const status_t status = catalog_refresh(call);
    if (!call->catalog) {
        call->catalog = last;
    }
    return status;
}

/* ---- Opening ---- */

/* A transaction that began before a switch sees the new tables as they were then, half built. So
 * the transaction's own snapshot of the record must show the switch too. */
static status_t check_snapshot_has_switch(call_t *call)
{
    if (!catalog_switch_is_recent(call)) {
        return STATUS_OK;
    }
    bool is_visible;
    TRY(catalog_switch_is_visible(call, NULL, &is_visible));
    if (!is_visible) {
        return layout_changed(call);
    }
    return STATUS_OK;
}

/* A record that makes some calls wait is about to change, so each call reads it for itself. */
static bool may_use_cached(const catalog_t *cached)
{
    return cached && access_blocking_lock(CALL_WRITE, &cached->record) == LOCK_NONE &&
           !clock_passed(trusted_until(cached));
}

status_t catalog_open(call_t *call)
{
    if (call->catalog) {
        return STATUS_OK;
    }
    const catalog_t *cached = retain_cached(call);
    if (may_use_cached(cached)) {
        call->catalog = cached;
    } else {
        TRY(catalog_refresh(call));
    }
    TRY(check_usable(call));
    if (call->in_callers_transaction) {
        return check_snapshot_has_switch(call);
    }
    return STATUS_OK;
}

/* ---- Checks after a read ---- */

void joins_add(joins_t *joins, const call_t *nested)
{
    call_t *outer = nested->outer;
    catalog_t *catalog = (catalog_t *)nested->catalog;
    global_lock();
    catalog->references++;
    global_unlock();
    hold_until_call_ends(outer, catalog);
    const join_t join = {arena_printf(&outer->call_arena, "%s", nested->target.name), catalog};
    VEC_PUSH(&outer->call_arena, *joins, join);
}

status_t catalog_confirm(call_t *call)
{
    if (!call->catalog || access_changes_layout(call->kind)) {
        return STATUS_OK;
    }
    /* A plain collection without a record may have become empty, and then got any layout. */
    const bool has_lease = record_exists(catalog_record(call)) || !catalog_is_plain(call);
    const int64_t lease_ends_at =
        last_checked(call->catalog) + CATALOG_LEASE_SECONDS * MICROSECONDS_PER_SECOND;
    if (has_lease && !catalog_is_resharding(call) && !clock_passed(lease_ends_at)) {
        return STATUS_OK;
    }
    return catalog_refresh(call);
}

static status_t confirm_join(call_t *call, const join_t *join)
{
    const target_t *outer = &call->target;
    const target_t target =
        target_resolve(outer->router, outer->client, outer->database, join->name);
    call_t nested;
    call_start_nested(&nested, call, &target, CALL_READ);
    nested.catalog = join->catalog;
    const status_t status = catalog_confirm(&nested);
    call_finish(&nested);
    target_release(&target);
    return status;
}

status_t catalog_confirm_all(call_t *call, const joins_t *joins)
{
    TRY(catalog_confirm(call));
    for (size_t i = 0; joins && i < joins->count; i++) {
        TRY(confirm_join(call, &joins->items[i]));
    }
    return STATUS_OK;
}

status_t catalog_check_not_dropped(call_t *call)
{
    const record_t *known = catalog_record(call);
    if (!record_exists(known)) {
        return STATUS_OK;
    }
    record_t record;
    TRY(catalog_read_record(call, &record));
    if (record_exists(&record) && record.switches != known->switches) {
        catalog_invalidate(call->target.state);
        return layout_changed(call);
    }
    if (!record_same_epoch(&record, known) ||
        access_blocking_lock(call->kind, &record) != LOCK_NONE) {
        catalog_invalidate(call->target.state);
        return status_refusal(call, APPSHARD_ERROR_LAYOUT,
                              "%s was dropped or renamed while the cursor was open, so its results "
                              "may be short; read again",
                              call_logical_namespace(call));
    }
    return STATUS_OK;
}
