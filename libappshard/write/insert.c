/* Cuts an insert into batches, and stores each in a unit.
 *
 * A plain collection keeps the other documents when it rejects one, but a rejection aborts a whole
 * transaction. So after a rejection the documents before the rejected one are stored by themselves,
 * and the batches then double in size again. An unordered insert that has met a duplicate looks for
 * the others beforehand, and leaves them out. */
#include "write/insert.h"

#include "catalog/admission.h"
#include "catalog/cache.h"
#include "catalog/provision.h"
#include "catalog/router.h"
#include "server/driver_quirks.h"
#include "server/time_limit.h"
#include "write/planning.h"
#include "write/rejections.h"
#include "write/unit.h"

enum {
    /* The server takes any document within these two limits. */
    MAX_DOCUMENT_BYTES = 16 << 20,
    MAX_DOCUMENT_DEPTH = 100,
    MAX_LOGGED_NAMES = 4
};

typedef struct {
    const write_request_t *request;
    VEC(new_doc_t) docs;
    size_t next; /* Every document before this one is applied or rejected. */
    bool has_rejection;
    insert_plan_t plan;

    size_t limit;      /* That of the units. */
    size_t run_length; /* The most documents of the next batch, as far as rejections go. */
    bool expects_duplicates;
    bool skips_transaction; /* The next batch has just been rejected in one that it did not need. */
    const new_doc_t *row_synced; /* Its id's old row has been compared with the log. */
    bool owes_wait; /* No write has waited for the write concern since the last rejection. */
} insert_t;

typedef struct {
    insert_t *insert;
    new_docs_t docs;
    destinations_t destinations; /* The log's come first, and then the query tables'. */
    size_t log_destinations;
    bool checks_ids;
    bool keeps_order; /* Nothing may be stored after a rejection, and no abort would undo it. */

    new_docs_t sent; /* The documents that go to the log, in the order of the send's statements. */
    send_t send;
    size_t rejected; /* The position among those of the first that the log has rejected. */
    unit_t unit;
} batch_t;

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

static bool is_done(const new_doc_t *doc)
{
    return doc->receipt.outcome == OUTCOME_APPLIED || doc->receipt.outcome == OUTCOME_REJECTED;
}

static void reject(call_t *call, insert_t *insert, new_doc_t *doc, const bson_t *write_error)
{
    doc->receipt = (receipt_t){.outcome = OUTCOME_REJECTED,
                               .write_error = arena_copy(&call->call_arena, write_error)};
    insert->has_rejection = true;
}

/* ---- Making a batch ---- */

/* Sets `error` if the document would begin a period too many. */
static status_t admit(call_t *call, admission_t *admission, const bson_t *doc, const bson_t **error)
{
    const layout_t *layout = catalog_layout(call);
    VEC_EACH (t, layout->tables) {
        const table_t *table = &layout->tables.items[t];
        if (table->period == PERIOD_NONE) {
            continue;
        }
        const bson_value_t time = place_read(doc, table->time_field);
        const status_t status = time.value_type == BSON_TYPE_DATE_TIME
                                    ? admission_add(call, admission, table,
                                                    period_of(table->period, time.value.v_datetime))
                                    : STATUS_OK;
        if (status && status_is_ours(status)) {
            *error = DOC(&call->arena, "code", BCON_INT32((int32_t)status->error.code), "errmsg",
                         BCON_UTF8(status->error.message));
            return STATUS_OK;
        }
        TRY(status);
    }
    return STATUS_OK;
}

/* Takes the next documents. It rejects one that would begin a period too many, or whose row
 * would be rejected after the log has gone first. An ordered batch first ends before that one. */
static status_t take_documents(call_t *call, batch_t *batch)
{
    insert_t *insert = batch->insert;
    const size_t most = BSON_MIN(insert->limit, insert->run_length);
    const bool stops_at_error = write_stops_at_error(call, insert->request);
    admission_t admission = {0};
    size_t bytes = 0;
    for (size_t i = insert->next; i < insert->docs.count && batch->docs.count < most; i++) {
        new_doc_t *doc = &insert->docs.items[i];
        if (is_done(doc)) {
            continue;
        }
        bytes += footprint_of_document(&call->catalog->footprint, doc->doc);
        if (batch->docs.count > 0 && bytes > MAX_UNIT_BYTES) {
            break;
        }
        const bson_t *error = insert->plan.atomicity == ATOMICITY_LOG_FIRST
                                  ? rejections_of_row(&call->arena, catalog_layout(call), doc->doc)
                                  : NULL;
        TRY(error ? STATUS_OK : admit(call, &admission, doc->doc, &error));
        if (error && (batch->docs.count == 0 || !stops_at_error)) {
            reject(call, insert, doc, error);
        }
        if (error && stops_at_error) {
            break;
        }
        if (!error) {
            *doc = (new_doc_t){.doc = doc->doc, .has_own_id = doc->has_own_id};
            VEC_PUSH(&call->arena, batch->docs, doc);
        }
    }
    return admission_record(call, &admission);
}

static status_t route_to_table(call_t *call, batch_t *batch, const table_t *table,
                               routed_docs_t *routed)
{
    VEC_EACH (i, *routed) {
        routed->items[i].doc_index = (uint32_t)i;
        bson_error_t error;
        if (!place_stored(table, batch->docs.items[i]->doc, &routed->items[i].partition, &error)) {
            return status_from_error(call, &error, NULL);
        }
    }
    destinations_group(call, table, routed, &batch->destinations);
    return STATUS_OK;
}

static void log_route(call_t *call, const batch_t *batch)
{
    const destinations_t *all = &batch->destinations;
    const char *names = all->items[0].name;
    for (size_t i = 1; i < BSON_MIN(all->count, (size_t)MAX_LOGGED_NAMES); i++) {
        names = arena_printf(&call->arena, "%s, %s", names, all->items[i].name);
    }
    mongoc_log(MONGOC_LOG_LEVEL_DEBUG, "appshard", "insert of %zu on %s: %s%s", batch->docs.count,
               call_logical(call), names, all->count > MAX_LOGGED_NAMES ? ", ..." : "");
}

static status_t route(call_t *call, batch_t *batch)
{
    const layout_t *layout = catalog_layout(call);
    const size_t count = batch->docs.count;
    routed_docs_t routed = {arena_alloc(&call->arena, count * sizeof(routed_doc_t)), count, count};
    TRY(route_to_table(call, batch, layout_log(layout), &routed));
    batch->log_destinations = batch->destinations.count;
    VEC_EACH (d, batch->destinations) {
        const destination_t *destination = &batch->destinations.items[d];
        VEC_EACH (i, destination->doc_indexes) {
            new_doc_t *doc = batch->docs.items[destination->doc_indexes.items[i]];
            doc->partition = destination->partition;
            doc->destination = d;
            doc->checks_id = rejections_must_check_id(call, &batch->insert->plan, doc);
            batch->checks_ids |= doc->checks_id;
        }
    }
    for (size_t t = 1; t < layout->tables.count; t++) {
        TRY(route_to_table(call, batch, &layout->tables.items[t], &routed));
    }
    if (call->target.router->logs_routes) {
        log_route(call, batch);
    }
    return STATUS_OK;
}

static bool ids_are_ours(const new_docs_t *docs)
{
    VEC_EACH (i, *docs) {
        if (docs->items[i]->has_own_id) {
            return false;
        }
    }
    return true;
}

/* Whether the server takes every document for certain, given that their ids are new. */
static bool none_can_be_rejected(const call_t *call, const new_docs_t *docs)
{
    const record_t *record = catalog_record(call);
    bool is_certain =
        doc_is_empty(record->schema.indexes) && !doc_has(record->schema.options, "validator");
    /* A compound index rejects a document that has arrays in two of its fields. */
    const docs_t *indexes = &catalog_log(call)->policy.indexes;
    VEC_EACH (i, *indexes) {
        is_certain = is_certain && bson_count_keys(indexes->items[i]) == 1;
    }
    VEC_EACH (i, *docs) {
        const bson_t *doc = docs->items[i]->doc;
        is_certain = is_certain && doc->len <= MAX_DOCUMENT_BYTES &&
                     !doc_deeper_than(doc, MAX_DOCUMENT_DEPTH);
    }
    return is_certain;
}

/* Chooses the batch's transaction and its order, and provisions its collections in every table. */
static status_t prepare(call_t *call, batch_t *batch)
{
    const insert_t *insert = batch->insert;
    const insert_plan_t *plan = &insert->plan;
    unit_t *unit = &batch->unit;
    const bool spans_collections = batch->log_destinations > 1;
    unit->rows_follow_commit =
        plan->log_in_transaction &&
        (batch->checks_ids || (spans_collections && !insert->skips_transaction));
    unit->wants_transaction =
        plan->atomicity == ATOMICITY_OWN_TRANSACTION || unit->rows_follow_commit;
    unit->searches = batch->checks_ids;
    unit->rows.ids_are_ours = ids_are_ours(&batch->docs);
    batch->keeps_order = spans_collections && !unit->wants_transaction &&
                         write_stops_at_error(call, insert->request);
    const bool may_reorder =
        batch->keeps_order && unit->rows.ids_are_ours && !call->in_callers_transaction;
    /* Another process may have added an index or a validator that can reject a document. */
    TRY(may_reorder ? catalog_refresh(call) : STATUS_OK);
    TRY(provision(call, batch->destinations.items, batch->destinations.count, PROVISION_CACHED));
    batch->keeps_order &= !may_reorder || !none_can_be_rejected(call, &batch->docs);

    return STATUS_OK;
}

/* ---- The unit's FIND ---- */

/* Sets `sent` to the documents that are no duplicates. A document that repeats an earlier one of
 * the batch is rejected only by the commit, so without a transaction the batch ends before it. */
static void leave_out_duplicates(call_t *call, batch_t *batch)
{
    insert_t *insert = batch->insert;
    const bool stops_at_error = write_stops_at_error(call, insert->request);
    VEC_EACH (i, batch->docs) {
        new_doc_t *doc = batch->docs.items[i];
        const bool is_last = doc->duplicate && (stops_at_error || batch->docs.count == 1);
        if (doc->duplicate && i > 0 &&
            (is_last || (doc->repeats_batch && !call->own_transaction))) {
            batch->docs.count = i;
            return;
        }
        /* In a transaction the collection that has the id gives the server's own error. */
        if (!doc->duplicate || (is_last && doc->holder && call_in_transaction(call))) {
            batch->sent.items[batch->sent.count++] = doc;
        } else if (doc->repeats_batch) {
            doc->receipt.write_error = arena_copy(&call->call_arena, doc->duplicate);
        } else {
            reject(call, insert, doc, doc->duplicate);
        }
        if (is_last) {
            batch->docs.count = 1;
        }
    }
}

static void make_send(call_t *call, batch_t *batch)
{
    const write_request_t *request = batch->insert->request;
    send_t *send = &batch->send;
    /* A bulk operation has one `let` for all its statements, but an insert command takes none. */
    *send = (send_t){.kind = SEND_INSERTS,
                     .command_opts = doc_except(&call->arena, request->opts, NAMES("let")),
                     .ordered =
                         request->ordered && (batch->keeps_order || batch->log_destinations == 1 ||
                                              call_in_transaction(call))};
    /* The documents know their collections by position, which spares a search for each. */
    const size_t count = batch->keeps_order ? 0 : batch->log_destinations;
    send->destinations =
        (destinations_t){arena_alloc(&call->arena, count * sizeof(destination_t)), count, count};
    VEC_EACH (d, send->destinations) {
        send->destinations.items[d] = batch->destinations.items[d];
        memset(&send->destinations.items[d].doc_indexes, 0,
               sizeof send->destinations.items[d].doc_indexes);
    }
    VEC_EACH (i, batch->sent) {
        const new_doc_t *doc = batch->sent.items[i];
        if (doc->duplicate) {
            send_add(call, send, &(destination_t){.name = doc->holder}, doc->doc, false);
        } else if (batch->keeps_order) {
            send_add(call, send, &batch->destinations.items[doc->destination], doc->doc, true);
        } else {
            VEC_PUSH(&call->arena, send->destinations.items[doc->destination].doc_indexes,
                     (uint32_t)i);
            VEC_PUSH(&call->arena, send->statements, doc->doc);
        }
    }
}

/* Lists the new documents with their rows, and returns whether all of those are known. */
static bool list_rows(call_t *call, batch_t *batch)
{
    arena_t *arena = &call->arena;
    const strings_t fields = layout_copied_fields(arena, catalog_layout(call));
    const size_t count = batch->sent.count;
    dirty_docs_t *dirty = &batch->unit.rows.dirty;
    *dirty = (dirty_docs_t){arena_alloc(arena, count * sizeof(dirty_doc_t)), count, count};
    bson_t *buffer = arena_doc(arena);
    bool are_known = true;
    VEC_EACH (i, *dirty) {
        const new_doc_t *doc = batch->sent.items[i];
        bson_reinit(buffer);
        row_append(buffer, &fields, doc->doc);
        const bson_t *row = arena_copy(arena, buffer);
        dirty->items[i] =
            (dirty_doc_t){.id = doc_value(row, "_id"),
                          .log_collection = batch->destinations.items[doc->destination].name,
                          .before = row,
                          .state = COPIES_INSERTED,
                          .is_read = !has_empty_timestamp(row),
                          .image = row};
        are_known &= dirty->items[i].is_read;
    }
    return are_known;
}

static status_t find_batch(call_t *call, unit_t *unit)
{
    batch_t *batch = unit->context;
    const insert_t *insert = batch->insert;
    if (batch->checks_ids || (insert->expects_duplicates && call->own_transaction)) {
        const duplicate_search_t search = {&insert->plan, insert->request,
                                           insert->expects_duplicates, &unit->claims};
        bool is_decided;
        TRY(rejections_find_duplicates(call, &search, &batch->docs, &is_decided));
        if (!is_decided) {
            batch->insert->run_length = batch->docs.count / 2;
            batch->docs.count = 0;
        }
    }
    leave_out_duplicates(call, batch);
    unit->has_only_read = batch->sent.count == 0;
    make_send(call, batch);
    if (layout_has_query_tables(catalog_layout(call)) && list_rows(call, batch) &&
        call->own_transaction && !unit->rows_follow_commit) {
        unit->rows.log_inserts = &batch->send;
    }
    return STATUS_OK;
}

/* ---- The unit's WRITE ---- */

/* mongos reports a shard's timeout or broken connection as a write error, though the shard may have
 * stored the document. */
static bool is_in_doubt(const receipt_t *receipt)
{
    if (receipt->outcome != OUTCOME_REJECTED) {
        return receipt->outcome == OUTCOME_UNKNOWN;
    }
    const int64_t code = doc_int(receipt->write_error, "code");
    return code == SERVER_MAX_TIME_MS_EXPIRED || failure_kind_of_code(code) != FAILURE_STATEMENT;
}

/* Gives each document its receipt, and keeps the rows of those that the log may have. */
static void take_receipts(call_t *call, batch_t *batch)
{
    dirty_docs_t *dirty = &batch->unit.rows.dirty;
    size_t kept = 0;
    VEC_EACH (i, batch->sent) {
        const receipt_t *receipt = &batch->send.receipts[i];
        batch->sent.items[i]->receipt.outcome = receipt->outcome;
        batch->unit.has_applied |= receipt->outcome == OUTCOME_APPLIED;
        if (receipt->outcome == OUTCOME_REJECTED) {
            reject(call, batch->insert, batch->sent.items[i], receipt->write_error);
        }
        if (dirty->count > 0 && is_in_doubt(receipt)) {
            dirty->items[i].state = COPIES_UNKNOWN;
            dirty->items[i].is_read = false;
            batch->unit.is_in_doubt = true;
        }
        if (dirty->count > 0 && (receipt->outcome == OUTCOME_APPLIED || is_in_doubt(receipt))) {
            dirty->items[kept++] = dirty->items[i];
        }
    }
    dirty->count = kept;
}

static status_t write_batch(call_t *call, unit_t *unit)
{
    batch_t *batch = unit->context;
    if (unit->rows.log_inserts) {
        return STATUS_OK;
    }
    const status_t status =
        (call_in_transaction(call) ? send_all : send_statements)(call, &batch->send);
    batch->rejected = send_first_rejected(&batch->send);
    if (!call->own_transaction) {
        take_receipts(call, batch);
    }
    return status;
}

/* ---- After the unit ---- */

static void note_commit(batch_t *batch)
{
    VEC_EACH (i, batch->docs) {
        receipt_t *receipt = &batch->docs.items[i]->receipt;
        receipt->outcome = receipt->write_error ? OUTCOME_REJECTED : OUTCOME_APPLIED;
        batch->insert->has_rejection |= receipt->write_error != NULL;
    }
}

/* The row that has the document's id may be one whose document is gone, and must then give way. */
static status_t sync_row_in_the_way(call_t *call, insert_t *insert, const new_doc_t *doc)
{
    insert->row_synced = doc;
    dirty_doc_t dirty = {.id = doc_value(doc->doc, "_id"), .before = doc->doc};
    return rows_sync(call, &(due_rows_t){.dirty = {&dirty, 1, 1}});
}

/* The rejection may be due to an earlier document of the batch, which the server might have
 * rejected too. So it is certain only for the first. */
static status_t go_on_after_abort(call_t *call, batch_t *batch, status_t rejection)
{
    insert_t *insert = batch->insert;
    const bool is_of_log =
        batch->rejected < batch->sent.count || batch->unit.rows.is_rejected_by_log;
    const size_t position = BSON_MIN(batch->rejected, batch->unit.rows.rejected);
    const bool is_duplicate = status_has_code(rejection, SERVER_DUPLICATE_KEY);
    if (batch->unit.rows_follow_commit && !batch->checks_ids) {
        insert->skips_transaction = true;
    } else if (is_duplicate && !insert->request->ordered && !insert->expects_duplicates &&
               batch->sent.count > 1) {
        insert->expects_duplicates = true;
    } else if (position > 0) {
        insert->run_length = position;
    } else if (!is_of_log && doc_has(rejection->reply, "keyPattern._id") &&
               insert->row_synced != batch->sent.items[0]) {
        return sync_row_in_the_way(call, insert, batch->sent.items[0]);
    } else {
        reject(call, insert, batch->sent.items[0], rejection->reply);
        insert->run_length = 1;
    }
    return STATUS_OK;
}

/* The log has taken all documents, but the caller's transaction ended at a rejected row. */
static void note_rejected_row(call_t *call, batch_t *batch, status_t rejection)
{
    for (size_t i = batch->unit.rows.rejected; i < batch->sent.count; i++) {
        batch->sent.items[i]->receipt.outcome = OUTCOME_UNSENT;
    }
    reject(call, batch->insert, batch->sent.items[batch->unit.rows.rejected], rejection->reply);
}

static status_t finish_batch(call_t *call, batch_t *batch, status_t status)
{
    insert_t *insert = batch->insert;
    const unit_t *unit = &batch->unit;
    insert->skips_transaction = false;
    insert->owes_wait = unit->is_undone || unit->has_only_read;
    if (unit->has_committed) {
        note_commit(batch);
    }
    for (size_t i = 0; unit->may_be_lost && i < batch->sent.count; i++) {
        batch->sent.items[i]->receipt = (receipt_t){.outcome = OUTCOME_UNKNOWN};
    }
    if (!status && batch->docs.count > 0) {
        insert->run_length = BSON_MIN(insert->run_length * 2, (size_t)MAX_UNIT_DOCUMENTS);
        retry_note_progress(call);
    }
    if (!status || !status->is_write_error || status_may_retry_transaction(status)) {
        return status;
    }
    if (unit->is_undone) {
        return go_on_after_abort(call, batch, status);
    }
    if (call->in_callers_transaction && !insert->has_rejection) {
        note_rejected_row(call, batch, status);
    }
    return call->in_callers_transaction ? STATUS_OK : status;
}

static status_t store_next_batch(call_t *call, const write_loop_t *loop, insert_t *insert)
{
    TRY(time_limit_check(call));
    batch_t batch = {.insert = insert, .rejected = SIZE_MAX};
    TRY(take_documents(call, &batch));
    const size_t count = batch.docs.count;
    if (count == 0) {
        return STATUS_OK;
    }
    batch.sent.items = arena_alloc(&call->arena, count * sizeof(new_doc_t *));
    batch.unit = (unit_t){.find = find_batch,
                          .write = write_batch,
                          .context = &batch,
                          .writer = &insert->request->writer,
                          .limit = &insert->limit,
                          .size = count,
                          .rows.rejected = SIZE_MAX};
    TRY(route(call, &batch));
    TRY(prepare(call, &batch));
    return finish_batch(call, &batch, unit_run(call, loop, &batch.unit));
}

/* ---- The loop ---- */

/* Advances `next`, and returns whether a document is left to store. */
static bool advance_to_work(const call_t *call, insert_t *insert)
{
    while (insert->next < insert->docs.count && is_done(&insert->docs.items[insert->next])) {
        insert->next++;
    }
    return insert->next < insert->docs.count &&
           !(insert->has_rejection && write_stops_at_error(call, insert->request));
}

static status_t store_all(call_t *call, insert_t *insert)
{
    write_loop_t loop = {0};
    while (advance_to_work(call, insert)) {
        if (loop_needs_plan(call, &loop)) {
            TRY(planning_insert(call, insert->request->writer.insert_mode, &insert->plan));
        }
        loop_begin_step(call, &loop);
        const status_t status = store_next_batch(call, &loop, insert);
        TRY(loop_end_step(call, &loop, status));
    }
    /* A plain collection waits for the write concern after a rejection too, so that the duplicate
     * which it reports is durable. */
    if (insert->owes_wait && !call->in_callers_transaction) {
        return await_durability(call, DURABILITY_CALLERS);
    }
    return STATUS_OK;
}

static void add_to_result(call_t *call, const insert_t *insert, size_t first,
                          write_result_t *result)
{
    const writer_hooks_t *writer = &insert->request->writer;
    int64_t inserted = 0;
    VEC_EACH (i, insert->docs) {
        const receipt_t *receipt = &insert->docs.items[i].receipt;
        if (receipt->outcome == OUTCOME_REJECTED) {
            const arena_t mark = call->arena;
            const bool is_ours = doc_int(receipt->write_error, "code") == APPSHARD_ERROR_KEY;
            const bson_error_t sample =
                is_ours ? (bson_error_t){0} : quirk_sample_server_error(call);
            const failure_t failure = {.error.domain = is_ours ? APPSHARD_ERROR_DOMAIN
                                                               : write_error_domain(&sample),
                                       .reply = receipt->write_error};
            write_result_add_error(call, result, first + i, &failure);
            arena_rewind(&call->arena, &mark);
        }
        inserted += receipt->outcome == OUTCOME_APPLIED;
        if (receipt->outcome == OUTCOME_APPLIED && writer->on_stored) {
            writer->on_stored(writer->context, first + i);
        }
    }
    result->inserted += inserted;
    counter_add(call->target.state, COUNTER_INSERTED, inserted);
}

status_t insert_run(call_t *call, const write_request_t *request, size_t first, size_t end,
                    write_result_t *result)
{
    const size_t count = end - first;
    insert_t insert = {.request = request,
                       .docs = {arena_alloc(&call->arena, count * sizeof(new_doc_t)), count, count},
                       .limit = MAX_UNIT_DOCUMENTS,
                       .run_length = MAX_UNIT_DOCUMENTS};
    VEC_EACH (i, insert.docs) {
        bool generated;
        insert.docs.items[i].doc =
            insert_with_id(&call->arena, request->ops[first + i].body, &generated);
        insert.docs.items[i].has_own_id = !generated && !request->ids_are_ours;
    }
    const status_t status = store_all(call, &insert);
    add_to_result(call, &insert, first, result);
    return status;
}
