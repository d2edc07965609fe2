#include "write/recovery.h"

#include "base/clock.h"
#include "base/lock.h"
#include "catalog/cache.h"
#include "catalog/catalog.h"
#include "layout/order.h"
#include "server/cursor.h"
#include "write/unit.h"

enum {
    /* A dead writer's work waits for at most this interval and the minimum age together. */
    RECOVERY_INTERVAL_SECONDS = 20,
    /* A younger intent most likely has a live writer, which recovery would only hinder. */
    MIN_AGE_MILLISECONDS = 5000,
    /* An intent is kept for this long, because its writer may not have written the log yet. */
    KEEP_MILLISECONDS = 60000,
    RECOVERY_BATCH_SIZE = 10000
};

/* The intents that are recovered in one batch. */
typedef struct {
    dirty_docs_t
        docs; /* An id may be listed many times, and under a collection of an old layout. */
    dirty_docs_t strays; /* Each names a collection in which a document may have a row. */
    bool has_abandoned;
    intents_t removable; /* No writer relies on these any more. */
} work_t;

typedef status_t (*work_handler_t)(call_t *call, work_t *work, void *context);

static const bson_t *older_than(arena_t *arena, int32_t milliseconds)
{
    return DOC(arena, "$lte", "[", "$at", "{", "$subtract", "[", "$$NOW", BCON_INT32(milliseconds),
               "]", "}", "]");
}

/* Ages go by the server's clock alone. $$NOW is fixed for the life of the cursor, so the cursor
 * does not meet the intents that this recovery stores when it fails. */
static server_cursor_t *find_intents(call_t *call, int32_t min_age)
{
    arena_t *arena = &call->arena;
    const bson_t *is_due =
        DOC(arena, "$cond", "[", "$abandoned", BCON_DOCUMENT(older_than(arena, 0)),
            BCON_DOCUMENT(older_than(arena, min_age)), "]");
    const bson_t *filter =
        filter_and(arena, intents_filter(call), DOC(arena, "$expr", BCON_DOCUMENT(is_due)));
    const bson_t *projection =
        DOC(arena, "at", BCON_INT32(1), "abandoned", BCON_INT32(1), "log", BCON_INT32(1), "rows",
            BCON_INT32(1), "removable", "{", "$or", "[", "$abandoned",
            BCON_DOCUMENT(older_than(arena, KEEP_MILLISECONDS)), "]", "}");
    return server_find(call, LAYOUTS_COLLECTION, filter,
                       DOC(arena, "projection", BCON_DOCUMENT(projection)));
}

static void add_ids(arena_t *arena, const bson_t *intent, const char *field, work_t *work)
{
    DOC_EACH (element, doc_child(arena, intent, field)) {
        const bson_t *entry = iter_doc(arena, &element);
        const char *collection = doc_string(entry, "collection");
        for (bson_iter_t id = iter_children_at(entry, "ids"); collection && bson_iter_next(&id);) {
            if (strcmp(field, "log") == 0) {
                VEC_PUSH(arena, work->docs,
                         ((dirty_doc_t){.id = iter_value(&id), .log_collection = collection}));
            } else {
                VEC_PUSH(arena, work->strays,
                         ((dirty_doc_t){.id = iter_value(&id), .stray = collection}));
            }
        }
    }
}

static void add_intent(call_t *call, const bson_t *stored, work_t *work)
{
    arena_t *arena = &call->arena;
    const bson_t *intent = arena_copy(arena, stored);
    add_ids(arena, intent, "log", work);
    add_ids(arena, intent, "rows", work);
    work->has_abandoned |= doc_flag(intent, "abandoned");
    if (doc_flag(intent, "removable")) {
        const intent_t removable = {.id = doc_value(intent, "_id.intent").value.v_oid,
                                    .written_at = doc_value(intent, "at").value.v_datetime};
        VEC_PUSH(&call->call_arena, work->removable, removable);
    }
}

static status_t read_work(call_t *call, server_cursor_t *cursor, work_t *work, bool *has_more)
{
    while (*has_more && work->docs.count < RECOVERY_BATCH_SIZE) {
        const bson_t *intent;
        TRY(server_cursor_next(call, cursor, &intent));
        *has_more = intent != NULL;
        if (intent) {
            add_intent(call, intent, work);
        }
    }
    return STATUS_OK;
}

/* A batch that fails does not hold up the others. The first failure is returned. */
static status_t for_each_work(call_t *call, int32_t min_age, work_handler_t handle, void *context)
{
    server_cursor_t *cursor = find_intents(call, min_age);
    status_t first_failure = STATUS_OK;
    for (bool has_more = true; has_more;) {
        const arena_t mark = call->arena;
        work_t work = {0};
        status_t status = read_work(call, cursor, &work, &has_more);
        if (status) {
            has_more = false;
        } else {
            status = handle(call, &work, context);
        }
        arena_rewind(&call->arena, &mark);
        if (status_is(status, FAILURE_UNREACHABLE)) {
            has_more = false;
            first_failure = status;
        } else if (!first_failure) {
            first_failure = status;
        }
    }
    server_cursor_destroy(cursor);
    return first_failure;
}

static void sort_and_drop_repeats(dirty_docs_t *docs)
{
    if (docs->count == 0) {
        return;
    }
    qsort(docs->items, docs->count, sizeof(dirty_doc_t), value_compare_untyped);
    size_t kept = 1;
    for (size_t i = 1; i < docs->count; i++) {
        if (value_compare(&docs->items[i].id, &docs->items[kept - 1].id) != 0) {
            docs->items[kept++] = docs->items[i];
        }
    }
    docs->count = kept;
}

static status_t mark_faults(call_t *call, const dirty_docs_t *docs, bool *is_faulty)
{
    const layout_t *layout = catalog_layout(call);
    for (size_t t = 1; t < layout->tables.count; t++) {
        copy_verdict_t *verdicts;
        TRY(copies_compare(call, &layout->tables.items[t], docs, &verdicts));
        VEC_EACH (i, *docs) {
            is_faulty[i] |= verdicts[i].fault != COPY_RIGHT;
        }
    }
    return STATUS_OK;
}

static dirty_docs_t faulty_among(arena_t *arena, const dirty_docs_t *docs, const bool *is_faulty)
{
    dirty_docs_t faulty = {0};
    VEC_EACH (i, *docs) {
        dirty_doc_t doc = docs->items[i];
        doc.before = doc.image;
        doc.is_read = false;
        if (is_faulty[i]) {
            VEC_PUSH(arena, faulty, doc);
        }
    }
    return faulty;
}

/* Lists the documents that have a wrong row, or lack one. Few do, because most writers have
 * finished. */
static status_t find_stale(call_t *call, work_t *work, dirty_docs_t *stale)
{
    sort_and_drop_repeats(&work->docs);
    TRY(rows_read(call, &work->docs));
    dirty_docs_t all = work->docs;
    for (size_t i = 0; work->docs.count > 0 && i < work->strays.count; i++) {
        const dirty_doc_t *read = bsearch(&work->strays.items[i].id, work->docs.items,
                                          work->docs.count, sizeof *read, value_compare_untyped);
        if (read) {
            dirty_doc_t stray = *read;
            stray.stray = work->strays.items[i].stray;
            VEC_PUSH(&call->arena, all, stray);
        }
    }
    bool *is_faulty = arena_alloc(&call->arena, all.count * sizeof(bool));
    TRY(mark_faults(call, &all, is_faulty));
    *stale = faulty_among(&call->arena, &all, is_faulty);
    return STATUS_OK;
}

typedef struct {
    const dirty_docs_t *suspects;
    bool *is_faulty;
} second_look_t;

static status_t look_in_snapshot(call_t *call, unit_t *unit)
{
    const second_look_t *look = unit->context;
    dirty_docs_t docs = {0};
    VEC_EACH (i, *look->suspects) {
        const dirty_doc_t *suspect = &look->suspects->items[i];
        VEC_PUSH(&call->arena, docs, ((dirty_doc_t){.id = suspect->id, .stray = suspect->stray}));
    }
    unit->has_only_read = true;
    TRY(rows_read(call, &docs));
    return mark_faults(call, &docs, look->is_faulty);
}

/* A transaction that commits between two reads makes a right row look wrong. Syncing that row could
 * set it back for a moment, in which a write by key would miss its document. */
static status_t keep_certain_faults(call_t *call, dirty_docs_t *stale)
{
    if (stale->count == 0 || !catalog_uses_transactions(call)) {
        return STATUS_OK;
    }
    second_look_t look = {stale, arena_alloc(&call->arena, stale->count * sizeof(bool))};
    TRY(unit_run_for_job(call, &(unit_t){.find = look_in_snapshot,
                                         .context = &look,
                                         .wants_transaction = true,
                                         .searches = true}));
    *stale = faulty_among(&call->arena, stale, look.is_faulty);
    return STATUS_OK;
}

static status_t finish_work(call_t *call, work_t *work, void *context)
{
    (void)context;
    /* An intent may be for a query table that a switch has added since the record was read. */
    TRY(catalog_confirm(call, NULL, true));
    /* A writer that gave up may have missed a row without reporting it; see rows.c. */
    if (work->has_abandoned) {
        TRY(rows_report_miss(call));
    }
    due_rows_t rows = {.intents = work->removable};
    TRY(find_stale(call, work, &rows.dirty));
    TRY(keep_certain_faults(call, &rows.dirty));
    return rows_sync(call, &rows);
}

static bool may_have_intents(const call_t *call)
{
    return layout_has_query_tables(catalog_layout(call)) && record_exists(catalog_record(call));
}

/* The work is not the caller's, so it runs outside the caller's session and transaction. */
static status_t recover(call_t *call, int32_t min_age)
{
    if (!may_have_intents(call)) {
        return STATUS_OK;
    }
    call_t nested;
    call_start_nested(&nested, call, &call->target, CALL_WRITE);
    nested.session = NULL;
    nested.in_callers_transaction = false;
    nested.catalog = call->catalog;
    const status_t status = for_each_work(&nested, min_age, finish_work, NULL);
    call_finish(&nested);
    return status;
}

status_t recovery_run(call_t *call)
{
    return recover(call, 0);
}

/* Until one recovery has ended, every thread runs its own, so that none writes ahead of it. A later
 * one waits for a write outside the caller's transaction, whose locks could block it. */
static bool claim_recovery(call_t *call, int32_t *min_age)
{
    global_lock();
    intent_state_t *state = intent_state(call->target.state);
    const bool is_due = !state->has_recovered ||
                        (!call_in_transaction(call) && clock_passed(state->next_recovery_at));
    if (is_due) {
        *min_age = !state->has_recovered || state->has_own_work ? 0 : MIN_AGE_MILLISECONDS;
        state->has_own_work = false;
        state->next_recovery_at = clock_after_seconds(RECOVERY_INTERVAL_SECONDS);
    }
    global_unlock();
    return is_due;
}

/* A recovery that failed for another cause than the rows themselves runs again with the next write,
 * once. From then on each failure doubles the wait, up to the usual interval. */
static void note_recovery(call_t *call, status_t status)
{
    global_lock();
    intent_state_t *state = intent_state(call->target.state);
    if (status_is(status, FAILURE_UNREACHABLE)) {
        state->has_own_work = true;
        state->next_recovery_at = 0;
    } else if (status) {
        const int64_t wait = (INT64_C(1) << BSON_MIN(state->failed_recoveries, 5U)) - 1;
        state->failed_recoveries++;
        state->has_recovered = true;
        state->has_own_work = true;
        state->next_recovery_at = clock_after_seconds(BSON_MIN(wait, RECOVERY_INTERVAL_SECONDS));
    } else {
        state->failed_recoveries = 0;
        state->has_recovered = true;
    }
    global_unlock();
}

status_t recovery_run_if_due(call_t *call)
{
    int32_t min_age;
    if (!layout_has_query_tables(catalog_layout(call)) || !claim_recovery(call, &min_age)) {
        return STATUS_OK;
    }
    const status_t status = recover(call, min_age);
    note_recovery(call, status);
    /* If no server answered, the caller's timeout has passed, and its own write must not wait for a
     * second one. */
    if (status_is(status, FAILURE_UNREACHABLE)) {
        return status_as_driver(call, MONGOC_ERROR_SERVER_SELECTION,
                                MONGOC_ERROR_SERVER_SELECTION_FAILURE, "No suitable servers found");
    }
    return STATUS_OK;
}

static status_t count_work(call_t *call, work_t *work, void *context)
{
    int64_t *documents = context;
    dirty_docs_t stale = {0};
    TRY(find_stale(call, work, &stale));
    sort_and_drop_repeats(&stale);
    *documents += (int64_t)stale.count;
    return STATUS_OK;
}

status_t recovery_count_unfinished(call_t *call, int64_t *documents)
{
    *documents = 0;
    if (!may_have_intents(call)) {
        return STATUS_OK;
    }
    return for_each_work(call, 0, count_work, documents);
}
