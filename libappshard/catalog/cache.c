#include "catalog/cache.h"

#include "base/clock.h"
#include "base/lock.h"
#include "catalog/access.h"
#include "catalog/encryption.h"
#include "server/commands.h"
#include "server/driver_quirks.h"
#include "server/retry.h"
#include "server/session.h"

#include <xxhash.h>

enum {
    LOCK_TIMEOUT_SECONDS = 20,
    LOCK_POLL_MILLISECONDS = 20,
    POLLS_BETWEEN_STALL_CHECKS = 50,
};

status_t catalog_layout_changed(call_t *call)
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

static size_t slot_of(const call_t *call)
{
    return call_needs_primary(call) ? CACHE_OF_PRIMARY : CACHE_OF_ANY_MEMBER;
}

/* An empty collection without a record is not cached, because any process may give it one at any
 * moment. A record that may be a secondary's serves only the calls that would take one themselves.
 */
static void cache(const call_t *call, catalog_t *catalog, int64_t asked_at)
{
    collection_state_t *state = call->target.state;
    catalog_t *replaced[CACHE_SLOTS] = {0};
    const bool is_kept = record_exists(&catalog->record) || catalog->layout.is_plain;
    global_lock();
    for (size_t slot = slot_of(call); slot < CACHE_SLOTS; slot++) {
        replaced[slot] = state->catalogs[slot];
        state->catalogs[slot] = is_kept ? catalog : NULL;
        catalog->references += is_kept;
    }
    catalog->checked_at = BSON_MAX(catalog->checked_at, asked_at);
    if (replaced[CACHE_OF_PRIMARY] && !catalog_same_revision(replaced[CACHE_OF_PRIMARY], catalog)) {
        state_forget_collections(state);
    }
    global_unlock();
    for (size_t slot = 0; slot < CACHE_SLOTS; slot++) {
        catalog_release(replaced[slot]);
    }
}

static const catalog_t *retain_cached(call_t *call)
{
    global_lock();
    catalog_t *catalog = call->target.state->catalogs[slot_of(call)];
    if (catalog) {
        catalog->references++;
    }
    global_unlock();
    if (catalog) {
        hold_until_call_ends(call, catalog);
    }
    return catalog;
}

static int64_t lease_end(const catalog_t *catalog)
{
    global_lock();
    const int64_t checked_at = catalog->checked_at;
    global_unlock();
    return checked_at + CATALOG_LEASE_SECONDS * MICROSECONDS_PER_SECOND;
}

int64_t catalog_lease_end(const call_t *call)
{
    return lease_end(call->catalog);
}

/* Programs get their new shard.ini at some time before or after a migration, so a process works
 * under whatever layout is stored. */
static void warn_unless_configured(call_t *call)
{
    const bool is_unadopted = catalog_is_plain(call) && catalog_record(call)->earlier.count == 0;
    const bool is_programs_call = call->kind == CALL_READ || call->kind == CALL_WRITE;
    if (!is_programs_call || call->target.state->has_warned_of_layout) {
        return;
    }
    const char *difference = catalog_config_difference(call);
    if ((!is_unadopted && !difference) ||
        atomic_exchange(&call->target.state->has_warned_of_layout, true)) {
        return;
    }
    const char *name = call_logical_namespace(call);
    if (is_unadopted) {
        mongoc_log(
            MONGOC_LOG_LEVEL_WARNING, "appshard",
            "%s is used as the plain collection that it is, until you run \"appshard adopt %s\"",
            name, name);
        return;
    }
    mongoc_log(
        MONGOC_LOG_LEVEL_WARNING, "appshard",
        "%s is used under its stored layout, which is not the one that %s gives (%s); update the "
        "file, or run \"appshard reshard %s\" to move the data",
        name, call->target.router->config.path, difference, name);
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
    /* A secondary must not renew the lease of a catalog that writers use. */
    if (stored && known && known->record.stored && bson_equal(stored, known->record.stored) &&
        known->is_of_primary == call_needs_primary(call)) {
        cache(call, (catalog_t *)known, asked_at);
        return STATUS_OK;
    }
    if (shows_only_own_progress(call, stored)) {
        return STATUS_OK;
    }
    catalog_t *catalog = bson_malloc0(sizeof *catalog);
    catalog->references = 1;
    catalog->is_of_primary = call_needs_primary(call);
    hold_until_call_ends(call, catalog);
    const status_t status = catalog_decode(call, stored, is_plain, catalog);
    if (status) {
        catalog_invalidate(state);
        return status;
    }
    cache(call, catalog, asked_at);
    call->catalog = catalog;
    warn_unless_configured(call);
    TRY(check_usable(call));
    if (known && !access_changes_layout(call->kind) && !catalog_same_places(known, catalog)) {
        return catalog_layout_changed(call);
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

/* Whether the process has seen this very lock, with this heartbeat, for so long that its holder
 * must be dead. After a yes the time starts anew. */
static bool claim_silent_lock(collection_state_t *state, const record_t *record)
{
    const uint64_t seen = XXH3_64bits_withSeed(record->epoch.bytes, sizeof record->epoch.bytes,
                                               (uint64_t)record_heartbeat(record));
    global_lock();
    const bool is_silent = state->lock_seen == seen && clock_passed(state->lock_is_silent_at);
    if (state->lock_seen != seen || is_silent) {
        state->lock_seen = seen;
        state->lock_is_silent_at = clock_after_seconds(RECORD_SILENCE_SECONDS);
    }
    global_unlock();
    return is_silent;
}

/* Waits until no lock stands in the call's way, and mends one whose holder has died. A reshard may
 * hold writes for a long time, so each heartbeat starts the timeout anew. The adoption of a log
 * that was split by hand holds its lock from start to end, and is not waited for. */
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
        if (heartbeat != record_heartbeat(record)) {
            heartbeat = record_heartbeat(record);
            deadline = clock_after_seconds(LOCK_TIMEOUT_SECONDS);
            retry_note_progress(call);
        }
        if (lock == LOCK_ADOPT || clock_passed(deadline)) {
            return lock_timed_out(call, lock, record);
        }
        if (!call->own_transaction && claim_silent_lock(call->target.state, record)) {
            status_ignore(call->in_callers_transaction ? quirk_abort_on_server(call) : STATUS_OK);
            call->target.router->mend_lock(&call->target, record);
        }
        /* The holder waits for the locks of this transaction, so waiting for it would deadlock. */
        if (call_in_transaction(call)) {
            return catalog_layout_changed(call);
        }
        arena_rewind(&call->arena, &mark);
        /* The holder may itself be waiting, for the transaction of a writer that has died. */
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
        return catalog_layout_changed(call);
    }
    return STATUS_OK;
}

/* A record that makes some calls wait is about to change, so each call reads it for itself. */
static bool may_use_cached(const catalog_t *cached)
{
    return cached && access_blocking_lock(CALL_WRITE, &cached->record) == LOCK_NONE &&
           !clock_passed(lease_end(cached));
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

/* ---- The check ---- */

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

static status_t confirm_own(call_t *call, bool has_match)
{
    if (!call->catalog || access_changes_layout(call->kind)) {
        return STATUS_OK;
    }
    const record_t *record = catalog_record(call);
    /* A plain collection without a record may have become empty, and then got any layout. */
    const bool has_lease = (has_match || record_exists(record) || !catalog_is_plain(call)) &&
                           !record_is_near_switch(record) && !clock_passed(catalog_lease_end(call));
    return has_lease ? STATUS_OK : catalog_refresh(call);
}

status_t catalog_confirm(call_t *call, const joins_t *joins, bool has_match)
{
    status_t status = confirm_own(call, has_match);
    for (size_t i = 0; !status && joins && i < joins->count; i++) {
        const target_t *outer = &call->target;
        const target_t target =
            target_resolve(outer->router, outer->client, outer->database, joins->items[i].name);
        call_t nested;
        call_start_nested(&nested, call, &target, CALL_READ);
        nested.catalog = joins->items[i].catalog;
        status = confirm_own(&nested, false);
        call_finish(&nested);
        target_release(&target);
    }
    return status;
}
