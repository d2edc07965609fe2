/* Cuts an insert into batches, and stores each as the write plan says.
 *
 * A plain collection keeps the other documents when it rejects one, but a rejection aborts a whole
 * transaction. So after a rejection the documents before the rejected one are stored by themselves,
 * the rejected one is tried alone, and the batches then double in size again. */
#include "write/insert.h"

#include "catalog/restart.h"
#include "server/driver_quirks.h"
#include "write/insert_atomic.h"
#include "write/insert_log_first.h"
#include "write/query_rows.h"
#include "write/row_rejection.h"
#include "write/row_source.h"
#include "write/setting.h"

/* A transaction must end within a minute, and must fit in the server's cache. */
enum { MAX_BATCH_DOCUMENTS = 20000, MAX_BATCH_BYTES = 16 << 20 };

typedef struct {
    const write_request_t *request;
    VEC(insert_entry_t) entries;
    size_t next;           /* Every entry before this one is applied or rejected. */
    uint32_t error_domain; /* It is 0 until a document is rejected. */

    size_t batch_size;
    const insert_entry_t *suspect;    /* A larger batch has failed on it, so it is tried alone. */
    const insert_entry_t *row_synced; /* Its id's old row has been compared with the log. */
    bool skips_duplicate_search;      /* The last search for taken ids found too few to pay. */
    bool has_aborted_last; /* No write has waited for the write concern since a rejection. */
} insert_t;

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

static bool is_done(const insert_entry_t *entry)
{
    return entry->receipt.outcome == OUTCOME_APPLIED || entry->receipt.outcome == OUTCOME_REJECTED;
}

/* Returns the next entries that are not done, of which there must be one. */
static insert_batch_t take_batch(call_t *call, const insert_t *insert, size_t max_documents)
{
    insert_batch_t batch = {.request = insert->request};
    size_t bytes = 0;
    for (size_t i = insert->next; i < insert->entries.count &&
                                  batch.entries.count < max_documents && bytes < MAX_BATCH_BYTES;
         i++) {
        insert_entry_t *entry = &insert->entries.items[i];
        if (!is_done(entry)) {
            VEC_PUSH(&call->arena, batch.entries, entry);
            bytes += entry->doc->len;
        }
    }
    return batch;
}

static void note_rejections(insert_t *insert, const insert_batch_t *batch)
{
    if (batch->error_domain != 0) {
        insert->error_domain = batch->error_domain;
    }
}

/* ---- In a transaction of the library's own ---- */

/* A program that imports a file again has nothing but duplicates, and each would cost a
 * transaction. So the documents whose ids are taken go to the log together, for the server to
 * reject. They go log first, in case another writer deletes one of the stored documents meanwhile.
 */
static status_t send_known_duplicates(call_t *call, insert_t *insert)
{
    insert_batch_t rest = take_batch(call, insert, MAX_BATCH_DOCUMENTS);
    if (rest.entries.count == 0) {
        return STATUS_OK;
    }
    TRY(insert_batch_route(call, &rest));
    row_sources_t sources = {0};
    VEC(insert_entry_t *) entries = {0};
    for (size_t d = 0; d < rest.log_destinations; d++) {
        VEC_EACH (i, rest.destinations.items[d].doc_indexes) {
            const uint32_t position = rest.destinations.items[d].doc_indexes.items[i];
            const row_source_t source = {.dirty = insert_batch_dirty_doc(&rest, position)};
            VEC_PUSH(&call->arena, sources, source);
            VEC_PUSH(&call->arena, entries, rest.entries.items[position]);
        }
    }
    TRY(row_sources_read_in_place(call, &sources));
    insert_batch_t taken = {.request = insert->request};
    VEC_EACH (i, sources) {
        if (sources.items[i].image) {
            VEC_PUSH(&call->arena, taken.entries, entries.items[i]);
        }
    }
    /* A search that has paid is repeated at the next duplicate, which lies beyond these entries. */
    insert->skips_duplicate_search = taken.entries.count < 2;
    if (taken.entries.count == 0) {
        return STATUS_OK;
    }
    insert->batch_size = MAX_BATCH_DOCUMENTS;
    TRY(insert_batch_route(call, &taken));
    const write_plan_t plan = {.strategy = WRITE_INSERT, .atomicity = ATOMICITY_LOG_FIRST};
    const status_t status = insert_log_first(call, &taken, &plan);
    note_rejections(insert, &taken);
    return status;
}

static bool is_duplicate_id(status_t write_error)
{
    return status_has_code(write_error, SERVER_DUPLICATE_KEY) &&
           doc_has(write_error->reply, "keyPattern._id");
}

static status_t handle_rejected_first(call_t *call, insert_t *insert, insert_batch_t *batch,
                                      const write_plan_t *plan, const insert_rejection_t *rejection)
{
    const insert_entry_t *entry = batch->entries.items[0];
    const bool is_duplicate = is_duplicate_id(rejection->write_error);
    /* The row that has the id may be one whose document is gone, and must then give way. */
    if (is_duplicate && rejection->is_of_row && insert->row_synced != entry) {
        insert->row_synced = entry;
        dirty_doc_t dirty = insert_batch_dirty_doc(batch, 0);
        dirty.before = entry->doc;
        return query_rows_sync(call, &(dirty_docs_t){&dirty, 1, 1}, NULL);
    }
    insert_batch_reject(batch, 0, rejection->write_error);
    note_rejections(insert, batch);
    if (is_duplicate && !insert->request->ordered && !plan->rows_enforce_uniqueness &&
        !insert->skips_duplicate_search) {
        return send_known_duplicates(call, insert);
    }
    return STATUS_OK;
}

static status_t store_atomically(call_t *call, insert_t *insert, const write_plan_t *plan)
{
    const bool is_suspect = insert->suspect == &insert->entries.items[insert->next];
    insert_batch_t batch = take_batch(call, insert, is_suspect ? 1 : insert->batch_size);
    TRY(insert_batch_route(call, &batch));
    insert_rejection_t rejection;
    TRY(insert_in_own_transaction(call, &batch, &rejection));
    insert->has_aborted_last = rejection.write_error != STATUS_OK;
    if (!rejection.write_error) {
        insert->batch_size = BSON_MIN(insert->batch_size * 2, (size_t)MAX_BATCH_DOCUMENTS);
        return STATUS_OK;
    }
    insert->batch_size = BSON_MAX(rejection.position, (size_t)1);
    if (rejection.position > 0) {
        insert->suspect = batch.entries.items[rejection.position];
        return STATUS_OK;
    }
    return handle_rejected_first(call, insert, &batch, plan, &rejection);
}

/* ---- Log first, or in the caller's transaction ---- */

/* Ends the batch before the first document whose row would be rejected. If that is its first
 * document, it is rejected here, and the batch is left empty. */
static void cut_at_rejected_row(call_t *call, insert_t *insert, insert_batch_t *batch)
{
    VEC_EACH (i, batch->entries) {
        const bson_t *error =
            row_rejection_predict(&call->arena, catalog_layout(call), batch->entries.items[i]->doc);
        if (!error) {
            continue;
        }
        if (i == 0) {
            const bson_error_t sample = quirk_sample_server_error(call);
            insert_batch_reject(batch, 0, status_from_write_error(call, error, &sample));
            note_rejections(insert, batch);
        }
        batch->entries.count = i;
        return;
    }
}

static status_t store_log_first(call_t *call, insert_t *insert, const write_plan_t *plan)
{
    insert_batch_t batch = take_batch(call, insert, MAX_BATCH_DOCUMENTS);
    cut_at_rejected_row(call, insert, &batch);
    if (batch.entries.count == 0) {
        return STATUS_OK;
    }
    const bool had_row_constraints = call->catalog->has_row_constraints;
    TRY(insert_batch_route(call, &batch));
    if (plan->needs_lease) {
        TRY(catalog_confirm(call));
    }
    /* The plan was made under other row constraints, so the batch is left for a new plan. */
    if (call->catalog->has_row_constraints != had_row_constraints) {
        return STATUS_OK;
    }
    const status_t status = insert_log_first(call, &batch, plan);
    note_rejections(insert, &batch);
    return status;
}

static status_t store_in_callers_transaction(call_t *call, insert_t *insert)
{
    insert_batch_t batch = take_batch(call, insert, MAX_BATCH_DOCUMENTS);
    TRY(insert_batch_route(call, &batch));
    const status_t status = insert_in_callers_transaction(call, &batch);
    note_rejections(insert, &batch);
    return status;
}

/* ---- Batch after batch ---- */

static status_t store_next_batch(call_t *call, insert_t *insert)
{
    write_setting_t setting = write_setting_of(call);
    setting.insert_mode = insert->request->insert_mode;
    const write_plan_t plan = write_plan_for_insert(&call->arena, catalog_layout(call), &setting);
    if (plan.strategy == WRITE_REFUSED) {
        return write_setting_refusal(call);
    }
    switch (plan.atomicity) {
    case ATOMICITY_OWN_TRANSACTION:
        return store_atomically(call, insert, &plan);
    case ATOMICITY_CALLERS_TRANSACTION:
        return store_in_callers_transaction(call, insert);
    case ATOMICITY_LOG_FIRST:
    case ATOMICITY_LOG_ONLY:
        break;
    }
    return store_log_first(call, insert, &plan);
}

/* Returns STATUS_OK if the entries that are not done should be sent again: to the new layout after
 * a switch, or to collections that are made anew after a drop. */
static status_t prepare_retry(call_t *call, retry_t *retry, status_t failure,
                              const catalog_t *planned)
{
    const status_t status = restart_after(call, retry, failure, planned);
    if (!status_is(status, FAILURE_COLLECTION_LOST) || call_in_transaction(call)) {
        return status;
    }
    catalog_invalidate(call->target.state);
    if (!retry_allowed(call, retry, RETRY_COLLECTION_LOST)) {
        return status_refusal(call, APPSHARD_ERROR_LAYOUT,
                              "a collection of %s keeps being dropped; stop whatever drops it",
                              call_logical_namespace(call));
    }
    return STATUS_OK;
}

/* Advances `next`, and returns whether an entry is left to store. */
static bool advance_to_work(const call_t *call, insert_t *insert)
{
    while (insert->next < insert->entries.count && is_done(&insert->entries.items[insert->next])) {
        insert->next++;
    }
    const bool must_stop =
        insert->error_domain != 0 && (insert->request->ordered || call->in_callers_transaction);
    return insert->next < insert->entries.count && !must_stop;
}

/* A plain collection waits for the write concern after a rejection too, so that the duplicate which
 * it reports is durable. An abort does not wait, but any write command does, even for no change. */
static status_t wait_for_write_concern(call_t *call)
{
    const bson_t *command = DOC(&call->arena, "delete", LAYOUTS_COLLECTION, "deletes", "[", "{",
                                "q", "{", "_id", BCON_NULL, "}", "limit", BCON_INT32(1), "}", "]");
    return run_write_command(call, command, NULL);
}

static status_t store_all(call_t *call, insert_t *insert)
{
    retry_t retry = {0};
    while (advance_to_work(call, insert)) {
        const arena_t mark = call->arena;
        const catalog_t *planned = call->catalog;
        const status_t status = store_next_batch(call, insert);
        if (status) {
            TRY(prepare_retry(call, &retry, status, planned));
        } else {
            retry = (retry_t){0};
            retry_note_progress(call);
        }
        arena_rewind(&call->arena, &mark);
    }
    return insert->has_aborted_last ? wait_for_write_concern(call) : STATUS_OK;
}

static void add_to_result(call_t *call, const insert_t *insert, write_result_t *result)
{
    const write_request_t *request = insert->request;
    int64_t inserted = 0;
    VEC_EACH (i, insert->entries) {
        const insert_entry_t *entry = &insert->entries.items[i];
        if (entry->receipt.outcome == OUTCOME_REJECTED) {
            write_result_add_server_error(call, result, entry->index, entry->receipt.write_error,
                                          insert->error_domain);
        }
        if (entry->receipt.outcome == OUTCOME_APPLIED) {
            inserted++;
        }
        if (entry->receipt.outcome == OUTCOME_APPLIED && request->on_stored) {
            request->on_stored(request->writer, entry->index);
        }
    }
    result->inserted += inserted;
    counter_add(call->target.state, COUNTER_INSERTED, inserted);
}

status_t insert_run(call_t *call, const write_request_t *request, size_t first, size_t end,
                    write_result_t *result)
{
    const size_t count = end - first;
    insert_t insert = {
        .request = request,
        .entries = {arena_alloc(&call->arena, count * sizeof(insert_entry_t)), count, count},
        .batch_size = MAX_BATCH_DOCUMENTS};
    VEC_EACH (i, insert.entries) {
        insert_entry_t *entry = &insert.entries.items[i];
        bool generated;
        entry->index = first + i;
        entry->doc = insert_with_id(&call->arena, request->ops[entry->index].body, &generated);
        entry->has_own_id = !generated && !request->ids_are_ours;
    }
    const status_t status = store_all(call, &insert);
    add_to_result(call, &insert, result);
    return status;
}
