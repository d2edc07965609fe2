/* The guarantee: once all writers have returned, each query table equals the log.
 *
 * Whoever changes a log document then reads it, writes its rows as read, and reads it again,
 * until two reads agree. Take the last write to any row: its writer afterwards saw the log agree
 * with it, and a later change of the log would have been followed by a later write.
 *
 * A transaction needs one pass, because a rival for the same row must wait for it or abort it.
 *
 * A large insert is spared the second read (see new_rows.c). For that, whoever misses a row that
 * should be there raises the record's `misses` before finishing. */
#include "write/query_rows.h"

#include "base/clock.h"
#include "base/lock.h"
#include "catalog/catalog.h"
#include "catalog/restart.h"
#include "layout/names.h"
#include "layout/order.h"
#include "read/route.h"
#include "read/stream.h"
#include "write/sender.h"

enum { FOLLOWED_AT_ONCE = 10000, TRIES = 3, SETTLE_SECONDS = 60, MAX_BEHIND_BYTES = 32 << 20 };

typedef struct {
    dirty_doc_t dirty_doc;
    const bson_t *image; /* the copied fields as last read; NULL when the document is gone */
} tracked_t;

typedef VEC(tracked_t) trackeds_t;

typedef struct {
    bool missed; /* a row that should have been there was not */
    bool miss_reported;
    bson_error_t no_place; /* why some document can have no row */
} findings_t;

static bool upsert_rows(call_t *call, const destination_t *destination, const trackeds_t *tracked,
                        int64_t *upserted)
{
    sender_t sender = sender_new(call, destination, "update", "updates");
    VEC_EACH (i, destination->doc_indexes) {
        const arena_t mark = call->arena;
        bson_t *row = arena_doc(&call->arena);
        row_append(row, &destination->table->fields,
                   tracked->items[destination->doc_indexes.items[i]].image);
        const bool ok =
            sender_add(&sender, DOC(&call->arena, "q",
                                    BCON_DOCUMENT(doc_only(&call->arena, row, NAMES("_id"))), "u",
                                    BCON_DOCUMENT(row), "upsert", BCON_BOOL(true)));
        arena_rewind(&call->arena, &mark);
        if (!ok) {
            return false;
        }
    }
    const bool ok = sender_flush(&sender);
    *upserted += sender.upserted;
    return ok;
}

static bool delete_rows(call_t *call, destination_t *destination, const trackeds_t *tracked,
                        bool *missed)
{
    arena_t *arena = &call->arena;
    list_t ids = list_new(arena);
    VEC_EACH (i, destination->doc_indexes) {
        list_add_value(&ids, &tracked->items[destination->doc_indexes.items[i]].dirty_doc.id);
    }
    const bson_t *statement =
        DOC(arena, "q", BCON_DOCUMENT(filter_by_ids(arena, &ids)), "limit", BCON_INT32(0));
    sender_t deletes = sender_new(call, destination, "delete", "deletes");
    if (!sender_add(&deletes, statement) || !sender_flush(&deletes)) {
        return false;
    }
    *missed = *missed || deletes.affected < ids.count;
    if (deletes.affected == ids.count || !call_in_transaction(call)) {
        return true;
    }
    /* An absent row may be on its way from an insert. Writing it makes that insert wait for the
     * commit, after which it finds the log changed. */
    sender_t claims = sender_new(call, destination, "insert", "documents");
    bool ok = provision(call, destination, 1, PROVISION_PINNED);
    DOC_EACH (id, ids.doc) {
        ok = ok && sender_add(&claims, DOC(arena, "_id", BCON_ITER(&id)));
    }
    return ok && sender_flush(&claims) && sender_add(&deletes, statement) && sender_flush(&deletes);
}

static bool write_table(call_t *call, const table_t *table, const trackeds_t *tracked,
                        findings_t *findings)
{
    int64_t expected_new = 0;
    routed_docs_t leaving = {0};
    routed_docs_t arriving = {0};
    VEC_EACH (i, *tracked) {
        const tracked_t *item = &tracked->items[i];
        routed_doc_t old = {.member = (uint32_t)i};
        routed_doc_t new = old;
        const bool has_row =
            item->image && place_stored(table, item->image, &new.partition, &findings->no_place);
        if (has_row) {
            VEC_PUSH(&call->arena, arriving, new);
        }
        if (item->dirty_doc.before &&
            place_stored(table, item->dirty_doc.before, &old.partition, NULL) &&
            (!has_row || partition_compare(&old.partition, &new.partition) != 0)) {
            VEC_PUSH(&call->arena, leaving, old);
            expected_new += has_row ? 1 : 0;
        }
        expected_new += has_row && !item->dirty_doc.before ? 1 : 0;
    }
    if (findings->no_place.domain && call_in_transaction(call)) {
        return call_fail(call, &findings->no_place, NULL);
    }
    destinations_t old_places = {0};
    destinations_t new_places = {0};
    destinations_group(call, table, &leaving, &old_places);
    destinations_group(call, table, &arriving, &new_places);
    bool ok = provision(call, new_places.items, new_places.count, PROVISION_PINNED);
    VEC_EACH (i, old_places) {
        ok = ok && delete_rows(call, &old_places.items[i], tracked, &findings->missed);
    }
    int64_t upserted = 0;
    VEC_EACH (i, new_places) {
        ok = ok && upsert_rows(call, &new_places.items[i], tracked, &upserted);
    }
    findings->missed = findings->missed || upserted > expected_new;
    call->failure.of_statement = false; /* it is not the caller's statement that failed */
    return ok;
}

typedef struct {
    bson_value_t id;
    const bson_t *image;
} found_t;

/* Reads the images of those in the range that have none yet: from one collection, or from all. */
static bool read_range(call_t *call, tracked_t *first, const tracked_t *end, const char *collection)
{
    arena_t *arena = &call->arena;
    const layout_t *layout = &call->catalog->layout;
    list_t ids = list_new(arena);
    for (const tracked_t *item = first; item < end; item++) {
        if (!item->image) {
            list_add_value(&ids, &item->dirty_doc.id);
        }
    }
    if (ids.count == 0) {
        return true;
    }
    const strings_t fields = layout_copied_fields(arena, layout);
    collection_set_t collections = collection_set_of_one(&call->arena, layout_log(layout),
                                                         collection, filter_by_ids(arena, &ids));
    docs_t images = {0};
    if ((!collection && !route_table(call, layout_log(layout), collections.filter, &collections)) ||
        !stream_collect(call, &collections,
                        DOC(arena, "projection", BCON_DOCUMENT(projection_of(arena, &fields)),
                            "batchSize", BCON_INT32(FOLLOWED_AT_ONCE + 1)),
                        false, &images)) {
        return false;
    }
    found_t *found = arena_alloc(arena, images.count * sizeof *found);
    VEC_EACH (i, images) {
        found[i] = (found_t){doc_value(images.items[i], "_id"), images.items[i]};
    }
    qsort(found, images.count, sizeof *found, value_compare_untyped);
    for (tracked_t *item = first; item < end; item++) {
        const found_t *match =
            bsearch(&item->dirty_doc.id, found, images.count, sizeof *found, value_compare_untyped);
        item->image = match ? match->image : item->image;
    }
    return true;
}

static bool read_images(call_t *call, const trackeds_t *tracked)
{
    tracked_t *const end = tracked->items + tracked->count;
    for (tracked_t *first = tracked->items; first < end;) {
        tracked_t *next = first;
        for (; next < end &&
               strcmp(next->dirty_doc.log_collection, first->dirty_doc.log_collection) == 0;
             next++) {
            next->image = NULL;
        }
        const char *collection = first->dirty_doc.log_collection;
        partition_t partition;
        const bool in_use = name_is_partition(collection, call_logical(call),
                                              layout_log(&call->catalog->layout), &partition);
        if (!read_range(call, first, next, in_use ? collection : NULL)) {
            return false;
        }
        first = next;
    }
    /* What has left its collection may have been moved to another, or inserted there anew. */
    const bool may_be_elsewhere =
        table_is_split(layout_log(&call->catalog->layout)) && !call_in_transaction(call);
    return !may_be_elsewhere || read_range(call, tracked->items, end, NULL);
}

static void drop_settled(trackeds_t *tracked)
{
    size_t kept = 0;
    VEC_EACH (i, *tracked) {
        const tracked_t *item = &tracked->items[i];
        const bson_t *before = item->dirty_doc.before;
        if (!item->dirty_doc.rows_match_before ||
            (before && item->image ? !bson_equal(before, item->image) : before != item->image)) {
            tracked->items[kept++] = *item;
        }
    }
    tracked->count = kept;
}

/* After a failed write a row may be at its old place, at its new one, or at both. */
static void track_both_places(call_t *call, trackeds_t *tracked)
{
    for (size_t i = 0, count = tracked->count; i < count; i++) {
        tracked->items[i].dirty_doc.rows_match_before = false;
        tracked_t twin = tracked->items[i];
        if (twin.image &&
            !(twin.dirty_doc.before && bson_equal(twin.dirty_doc.before, twin.image))) {
            twin.dirty_doc.before = twin.image;
            VEC_PUSH(&call->arena, *tracked, twin);
        }
    }
}

bool query_rows_report_miss(call_t *call)
{
    return !call->catalog->record ||
           catalog_update(call, DOC(&call->arena, "$inc", "{", "misses", BCON_INT64(1), "}"));
}

/* One pass. What it leaves in `tracked` is not yet known to be settled. */
static bool pass(call_t *call, trackeds_t *tracked, findings_t *findings)
{
    findings->missed = false;
    if (!read_images(call, tracked)) {
        return false;
    }
    drop_settled(tracked);
    const layout_t *layout = &call->catalog->layout;
    for (size_t i = 1; i < layout->tables.count && tracked->count > 0; i++) {
        if (!write_table(call, &layout->tables.items[i], tracked, findings)) {
            track_both_places(call, tracked);
            return false;
        }
    }
    if (findings->missed && !findings->miss_reported) {
        /* An insert that looked before this report has written by now: one more pass meets it. */
        track_both_places(call, tracked);
        findings->miss_reported = query_rows_report_miss(call);
        return findings->miss_reported;
    }
    VEC_EACH (i, *tracked) {
        tracked->items[i].dirty_doc.before = tracked->items[i].image;
        tracked->items[i].dirty_doc.rows_match_before = true;
    }
    return true;
}

/* After a switch, a row may lie where `before` does not tell, for that has only the old fields. */
static bool track_rows_anywhere(call_t *call, trackeds_t *tracked)
{
    arena_t *arena = &call->arena;
    const layout_t *layout = &call->catalog->layout;
    list_t ids = list_new(arena);
    VEC_EACH (i, *tracked) {
        list_add_value(&ids, &tracked->items[i].dirty_doc.id);
    }
    for (size_t t = 1; t < layout->tables.count; t++) {
        docs_t rows = {0};
        collection_set_t collections;
        if (!route_table(call, &layout->tables.items[t], filter_by_ids(arena, &ids),
                         &collections) ||
            !stream_collect(call, &collections, NULL, false, &rows)) {
            return false;
        }
        VEC_EACH (i, rows) {
            const dirty_doc_t dirty_doc = {doc_value(rows.items[i], "_id"), "", rows.items[i],
                                           false};
            VEC_PUSH(arena, *tracked, (tracked_t){.dirty_doc = dirty_doc});
        }
    }
    return true;
}

static bool settle(call_t *call, trackeds_t *tracked, findings_t *findings)
{
    findings->miss_reported = false;
    if (call_in_transaction(call)) {
        return pass(call, tracked, findings);
    }
    int64_t deadline = clock_after_seconds(SETTLE_SECONDS);
    bool switched = false;
    for (int failures = 0; tracked->count > 0;) {
        if (clock_passed(deadline)) {
            return CALL_FAIL(call, APPSHARD_ERROR_BEHIND, "the document kept changing");
        }
        const catalog_t *planned = call->catalog;
        if ((!switched || track_rows_anywhere(call, tracked)) && pass(call, tracked, findings)) {
            switched = false;
            continue;
        }
        if (switchover_retry(call, planned)) {
            switched = true;
            deadline = clock_after_seconds(SETTLE_SECONDS);
            track_both_places(call, tracked);
            continue;
        }
        if (call_server_code(call) == SERVER_UUID_MISMATCH) {
            catalog_invalidate(call->target.state);
        }
        if (++failures == TRIES || call->failure.error.domain == MONGOC_ERROR_SERVER_SELECTION) {
            return false;
        }
        call_clear_failure(call);
    }
    return true;
}

static void defer(collection_state_t *state, const dirty_doc_t *dirty_doc)
{
    bson_t *entry = BCON_NEW("log", BCON_UTF8(dirty_doc->log_collection));
    BSON_APPEND_VALUE(entry, "id", &dirty_doc->id);
    if (dirty_doc->before) {
        BSON_APPEND_DOCUMENT(entry, "before", dirty_doc->before);
    }
    lock_shared();
    state->behind = state->behind ? state->behind : bson_new();
    if (state->behind->len < MAX_BEHIND_BYTES) {
        BSON_APPEND_DOCUMENT(state->behind, "", entry);
    }
    unlock_shared();
    bson_destroy(entry);
}

void backlog_add(call_t *call, const dirty_docs_t *dirty)
{
    if (call->catalog && !layout_has_query_tables(&call->catalog->layout)) {
        return;
    }
    VEC_EACH (i, *dirty) {
        defer(call->target.state, &dirty->items[i]);
    }
}

bool rows_leave_behind(call_t *call, const dirty_docs_t *dirty)
{
    backlog_add(call, dirty);
    const bson_error_t cause = call->failure.error;
    call->out_of_reach = cause.domain == MONGOC_ERROR_SERVER_SELECTION;
    lock_shared();
    const bson_t *behind = call->target.state->behind;
    const bool all_kept = !behind || behind->len < MAX_BEHIND_BYTES;
    unlock_shared();
    return CALL_FAIL(call, APPSHARD_ERROR_BEHIND,
                     "stored; query table behind. %s \"appshard repair %s\". Cause: %s",
                     all_kept ? "The next write heals it, or run"
                              : "Too much is behind to heal by itself; run",
                     call_namespace(call, call_logical(call)), cause.message);
}

bool query_rows_sync(call_t *call, const dirty_docs_t *dirty)
{
    if (!layout_has_query_tables(&call->catalog->layout)) {
        return true;
    }
    findings_t findings = {0};
    for (size_t done = 0; done < dirty->count;) {
        const arena_t mark = call->arena;
        trackeds_t tracked = {0};
        for (; done < dirty->count && tracked.count < FOLLOWED_AT_ONCE; done++) {
            VEC_PUSH(&call->arena, tracked, (tracked_t){.dirty_doc = dirty->items[done]});
        }
        if (!settle(call, &tracked, &findings)) {
            if (call_in_transaction(call)) {
                return false;
            }
            VEC_EACH (i, tracked) {
                defer(call->target.state, &tracked.items[i].dirty_doc);
            }
            return rows_leave_behind(call,
                                     &(dirty_docs_t){dirty->items + done, dirty->count - done, 0});
        }
        arena_rewind(&call->arena, &mark);
    }
    return !findings.no_place.domain ||
           CALL_FAIL(call, APPSHARD_ERROR_BEHIND,
                     "stored; query table behind for a document that has no place in it: %s",
                     findings.no_place.message + strlen(ERROR_PREFIX));
}

bool query_rows_remove(call_t *call, const dirty_docs_t *dirty)
{
    const arena_t mark = call->arena;
    const layout_t *layout = &call->catalog->layout;
    trackeds_t tracked = {0};
    VEC_EACH (i, *dirty) {
        VEC_PUSH(&call->arena, tracked, (tracked_t){.dirty_doc = dirty->items[i]});
    }
    findings_t findings = {0};
    bool ok = true;
    for (size_t i = 1; ok && i < layout->tables.count; i++) {
        ok = write_table(call, &layout->tables.items[i], &tracked, &findings);
    }
    arena_rewind(&call->arena, &mark);
    return ok;
}

bool backlog_drain(call_t *call)
{
    if (call_in_transaction(call)) {
        return true;
    }
    lock_shared();
    bson_t *behind = call->target.state->behind;
    call->target.state->behind = NULL;
    unlock_shared();
    if (!behind) {
        return true;
    }
    const arena_t mark = call->arena;
    dirty_docs_t dirty = {0};
    DOC_EACH (element, arena_adopt(&call->arena, behind)) {
        const bson_t *entry = iter_doc(&call->arena, &element);
        const dirty_doc_t dirty_doc = {doc_value(entry, "id"), doc_string(entry, "log"),
                                       doc_child(&call->arena, entry, "before"), false};
        VEC_PUSH(&call->arena, dirty, dirty_doc);
    }
    const bool reached = query_rows_sync(call, &dirty) || !call->out_of_reach;
    arena_rewind(&call->arena, &mark);
    call_clear_failure(call);
    return reached ||
           call_fail_as_driver(call, MONGOC_ERROR_SERVER_SELECTION,
                               MONGOC_ERROR_SERVER_SELECTION_FAILURE, "No suitable servers found");
}
