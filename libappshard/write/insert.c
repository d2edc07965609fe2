/* The log takes the documents first, and the query tables then take the rows of those that the log
 * accepted.
 *
 * An ordered batch must store nothing after its first rejected document. Grouping a batch by the
 * collections of a split log changes its order. So such a batch is grouped only inside a
 * transaction, which a rejection undoes, or where no document can be rejected. */
#include "write/insert.h"

#include "catalog/provision.h"
#include "catalog/restart.h"
#include "write/backlog.h"
#include "write/insert_batch.h"
#include "write/new_rows.h"
#include "write/query_rows.h"
#include "write/transaction.h"

enum {
    /* A transaction must end within a minute, and must fit in the server's cache. */
    MAX_TRANSACTION_DOCUMENTS = 20000,
    MAX_TRANSACTION_BYTES = 16 << 20,
    /* The server takes any document within these two limits. */
    MAX_DOCUMENT_BYTES = 16 << 20,
    MAX_DOCUMENT_DEPTH = 100,
    MAX_LOGGED_NAMES = 4
};

const bson_t *insert_with_id(arena_t *arena, const bson_t *doc, bool *generated)
{
    *generated = !bson_has_field(doc, "_id");
    if (!*generated) {
        return doc;
    }
    /* The bytes are put together by hand, because a bson_t for each document of a large batch would
     * cost an allocation each. */
    enum { LENGTH_BYTES = 4 };
    static const uint8_t id_head[] = {BSON_TYPE_OID, '_', 'i', 'd', 0};
    bson_oid_t id;
    bson_oid_init(&id, NULL);
    const uint32_t length = doc->len + (uint32_t)(sizeof id_head + sizeof id.bytes);
    const uint32_t stored_length = BSON_UINT32_TO_LE(length);
    uint8_t *bytes = arena_alloc(arena, length);
    memcpy(bytes, &stored_length, LENGTH_BYTES);
    memcpy(bytes + LENGTH_BYTES, id_head, sizeof id_head);
    memcpy(bytes + LENGTH_BYTES + sizeof id_head, id.bytes, sizeof id.bytes);
    memcpy(bytes + LENGTH_BYTES + sizeof id_head + sizeof id.bytes,
           bson_get_data(doc) + LENGTH_BYTES, doc->len - LENGTH_BYTES);
    return arena_view(arena, bytes, length);
}

/* ---- The rows ---- */

/* A document that is there already is uncertain too. It may be this very one, which the caller has
 * sent again after its rows were left behind. */
static bool may_be_stored(const insert_entry_t *entry)
{
    return entry->status == INSERT_UNKNOWN ||
           doc_int(entry->write_error, "code") == SERVER_DUPLICATE_KEY;
}

static void sort_by_status(call_t *call, const insert_batch_t *batch, dirty_docs_t *stored,
                           dirty_docs_t *uncertain)
{
    arena_t *arena = &call->arena;
    const write_request_t *request = batch->request;
    const strings_t fields = layout_copied_fields(arena, catalog_layout(call));
    bson_t *buffer = arena_doc(arena);
    for (size_t i = 0; i < batch->count; i++) {
        const insert_entry_t *entry = &batch->entries[i];
        dirty_doc_t dirty = {.id = doc_value(entry->doc, "_id"),
                             .log_collection = entry->log_collection};
        if (may_be_stored(entry)) {
            VEC_PUSH(arena, *uncertain, dirty);
        }
        if (entry->status != INSERT_STORED) {
            continue;
        }
        if (fields.count > 0) {
            bson_reinit(buffer);
            row_append(buffer, &fields, entry->doc);
            dirty.before = arena_copy(arena, buffer);
        }
        if (request->on_stored) {
            request->on_stored(request->on_stored_context, entry->index, &dirty,
                               batch->version_before);
        } else {
            VEC_PUSH(arena, *stored, dirty);
        }
    }
}

/* Writes the rows of whatever the log has taken, even if sending to the log ended in a failure. It
 * returns that failure, `log_status`, ahead of any of its own. */
static status_t store_rows(call_t *call, const insert_batch_t *batch, status_t log_status)
{
    const bool is_aborted = call_in_transaction(call) && (log_status || batch->any_rejected);
    const bool has_rows = batch->destinations.count > batch->log_destinations;
    if (is_aborted || (!has_rows && !batch->request->on_stored)) {
        return log_status;
    }
    new_rows_t stored = {.ids_are_ours = batch->ids_are_ours,
                         .version_before = batch->version_before};
    dirty_docs_t uncertain = {0};
    sort_by_status(call, batch, &stored.dirty, &uncertain);
    if (status_is(log_status, FAILURE_UNREACHABLE)) {
        backlog_add(call, &stored.dirty);
        backlog_add(call, &uncertain);
        return log_status;
    }
    status_t status = new_rows_store(call, &stored);
    if (status) {
        backlog_add(call, &uncertain);
    } else {
        status = query_rows_sync(call, &uncertain);
    }
    return log_status ? log_status : status;
}

/* ---- The log ---- */

static status_t store_all_or_none(call_t *call, void *context)
{
    insert_batch_t *batch = context;
    TRY(provision(call, batch->destinations.items, batch->destinations.count, PROVISION_CACHED));
    TRY(insert_batch_send_at_once(call, batch));
    /* The streaming writer must not hear of a document before the commit. */
    if (batch->request->on_stored) {
        return STATUS_OK;
    }
    return store_rows(call, batch, STATUS_OK);
}

/* Whether the server takes every document for certain, given that their ids are new. */
static bool none_can_be_rejected(const call_t *call, const insert_batch_t *batch)
{
    const record_t *record = catalog_record(call);
    if (!doc_is_empty(record->indexes) || doc_has(record->options, "validator")) {
        return false;
    }
    /* A compound index rejects a document that has arrays in two of its fields. */
    const docs_t *indexes = &catalog_log(call)->policy.indexes;
    VEC_EACH (i, *indexes) {
        if (bson_count_keys(indexes->items[i]) > 1) {
            return false;
        }
    }
    for (size_t i = 0; i < batch->count; i++) {
        const bson_t *doc = batch->entries[i].doc;
        if (doc->len > MAX_DOCUMENT_BYTES || doc_deeper_than(doc, MAX_DOCUMENT_DEPTH)) {
            return false;
        }
    }
    return true;
}

static status_t send_unrejectable(call_t *call, insert_batch_t *batch)
{
    /* The caller has just read the record, which may have a new revision. */
    TRY(provision(call, batch->destinations.items, batch->log_destinations, PROVISION_CACHED));
    const status_t status = insert_batch_send_at_once(call, batch);
    if (!status_is(status, FAILURE_COLLECTION_LOST)) {
        return status;
    }
    insert_batch_reset(batch);
    batch->is_resent = true;
    return insert_batch_send_grouped(call, batch);
}

static status_t send_without_own_transaction(call_t *call, insert_batch_t *batch)
{
    if (batch->log_destinations == 1) {
        return insert_batch_send_grouped(call, batch);
    }
    if (catalog_deployment(call) == DEPLOYMENT_STANDALONE && batch->ids_are_ours &&
        !batch->is_resent) {
        /* Another process may have added an index or a validator that can reject a document. */
        TRY(catalog_refresh(call));
        if (none_can_be_rejected(call, batch)) {
            return send_unrejectable(call, batch);
        }
    }
    if (call->in_callers_transaction || batch->request->ordered) {
        return insert_batch_send_in_order(call, batch);
    }
    return insert_batch_send_grouped(call, batch);
}

static void log_route(call_t *call, const insert_batch_t *batch)
{
    const destinations_t *all = &batch->destinations;
    const char *names = all->items[0].name;
    for (size_t i = 1; i < BSON_MIN(all->count, (size_t)MAX_LOGGED_NAMES); i++) {
        names = arena_printf(&call->arena, "%s, %s", names, all->items[i].name);
    }
    mongoc_log(MONGOC_LOG_LEVEL_DEBUG, "appshard", "insert of %zu on %s: %s%s", batch->count,
               call_logical(call), names, all->count > MAX_LOGGED_NAMES ? ", ..." : "");
}

static status_t store_batch(call_t *call, insert_batch_t *batch)
{
    TRY(insert_batch_route(call, batch));
    TRY(provision(call, batch->destinations.items, batch->destinations.count, PROVISION_CACHED));
    if (call->target.router->logs_routes) {
        log_route(call, batch);
    }
    batch->version_before = conflict_version(call);
    if (batch->log_destinations > 1 && transaction_can_start(call)) {
        const status_t status = transaction_run(call, store_all_or_none, batch);
        if (!status && batch->request->on_stored) {
            return store_rows(call, batch, STATUS_OK);
        }
        if (!status) {
            return STATUS_OK;
        }
        insert_batch_reset(batch);
        /* A rejection has undone the whole transaction, but a plain collection would keep the other
         * documents. So the batch is sent again below, without a transaction. */
        if (!status->is_write_error && !status_has_code(status, SERVER_DUPLICATE_KEY)) {
            return status;
        }
    }
    const status_t log_status = send_without_own_transaction(call, batch);
    return store_rows(call, batch, log_status);
}

/* ---- Batches ---- */

static void add_to_result(call_t *call, const insert_batch_t *batch, write_result_t *result)
{
    result->inserted += batch->inserted;
    counter_add(call->target.state, COUNTER_INSERTED, batch->inserted);
    const uint32_t domain = write_error_domain(&batch->driver_error);
    for (size_t i = 0; i < batch->count; i++) {
        const insert_entry_t *entry = &batch->entries[i];
        if (entry->write_error) {
            write_result_add_server_error(call, result, entry->index, entry->write_error, domain);
        }
    }
}

static void keep_unfinished_entries(insert_batch_t *batch)
{
    size_t kept = 0;
    for (size_t i = 0; i < batch->count; i++) {
        const insert_status_t status = batch->entries[i].status;
        if (status == INSERT_UNSENT || status == INSERT_UNKNOWN) {
            batch->entries[kept++] = batch->entries[i];
        }
    }
    batch->count = kept;
}

/* After a switch, the documents that are not stored yet go to the new layout. */
static status_t store_across_switch(call_t *call, insert_batch_t *batch, write_result_t *result)
{
    retry_t retry = {0};
    for (;;) {
        const catalog_t *planned = call->catalog;
        const status_t status = store_batch(call, batch);
        add_to_result(call, batch, result);
        if (!status) {
            return STATUS_OK;
        }
        TRY(restart_after(call, &retry, status, planned));
        keep_unfinished_entries(batch);
        if (batch->count == 0 || insert_batch_must_stop(call, batch)) {
            return STATUS_OK;
        }
        insert_batch_reset(batch);
    }
}

/* Only a batch that may run in a transaction of the library's own needs a bound. */
static size_t batch_end(const call_t *call, const write_request_t *request, size_t first,
                        size_t end)
{
    if (!table_is_split(catalog_log(call)) || !transaction_can_start(call)) {
        return end;
    }
    size_t next = first;
    size_t bytes = 0;
    while (next < end && next - first < MAX_TRANSACTION_DOCUMENTS &&
           bytes < MAX_TRANSACTION_BYTES) {
        bytes += request->ops[next].body->len;
        next++;
    }
    return next;
}

static insert_batch_t make_batch(call_t *call, const write_request_t *request, size_t first,
                                 size_t end)
{
    insert_batch_t batch = {.request = request, .count = end - first, .ids_are_ours = true};
    batch.entries = arena_alloc(&call->arena, batch.count * sizeof(insert_entry_t));
    for (size_t i = 0; i < batch.count; i++) {
        bool generated;
        batch.entries[i].index = first + i;
        batch.entries[i].doc =
            insert_with_id(&call->arena, request->ops[first + i].body, &generated);
        if (!generated && !request->ids_are_ours) {
            batch.ids_are_ours = false;
        }
    }
    return batch;
}

status_t insert_run(call_t *call, const write_request_t *request, size_t first, size_t end,
                    write_result_t *result)
{
    while (first < end) {
        const arena_t mark = call->arena;
        const size_t next = batch_end(call, request, first, end);
        insert_batch_t batch = make_batch(call, request, first, next);
        TRY(store_across_switch(call, &batch, result));
        arena_rewind(&call->arena, &mark);
        if (insert_batch_must_stop(call, &batch)) {
            break;
        }
        retry_note_progress(call);
        first = next;
    }
    return STATUS_OK;
}
