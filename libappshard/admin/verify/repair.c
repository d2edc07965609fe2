/* Moves misplaced documents and rewrites wrong rows, through the write path's own functions. */
#include "admin/verify/repair.h"

#include "admin/by_id.h"
#include "admin/verify/table_copy.h"
#include "catalog/catalog.h"
#include "catalog/inventory.h"
#include "read/scan.h"
#include "write/move.h"
#include "write/query_rows.h"
#include "write/transaction.h"

enum { UNROUTED_BATCH_SIZE = 1000 };

/* A move changes `log_collection`, and an aborted transaction runs this again, so it works on a
 * copy of the dirty document. */
static status_t move_and_sync_rows(call_t *call, void *context)
{
    dirty_doc_t dirty_doc = *(const dirty_doc_t *)context;
    dirty_docs_t dirty = {.items = &dirty_doc, .count = 1, .capacity = 1};
    TRY(move_misplaced(call, &dirty));
    return query_rows_sync(call, &dirty, NULL);
}

static status_t move_document(repair_t *repair, const bson_value_t *id, const char *collection)
{
    call_t *call = repair->job->call;
    const arena_t mark = call->arena;
    const arena_t earlier_failures = call->failures;
    dirty_doc_t dirty_doc = {.id = *id, .log_collection = collection};
    const status_t status = transaction_run_if_possible(call, move_and_sync_rows, &dirty_doc);
    arena_rewind(&call->arena, &mark);
    if (status_has_code(status, SERVER_DUPLICATE_KEY)) {
        /* Any number of documents may fail so, and a job's memory must stay bounded. */
        arena_rewind(&call->failures, &earlier_failures);
        repair->unmoved++;
        return STATUS_OK;
    }
    return status;
}

/* Sends one delete for each run of faults in the same collection. */
static status_t delete_rows(call_t *call, const faults_t *faults)
{
    for (size_t next = 0; next < faults->count;) {
        const char *collection = faults->items[next].collection;
        list_t ids = list_new(&call->arena);
        while (next < faults->count && strcmp(faults->items[next].collection, collection) == 0) {
            list_add_value(&ids, &faults->items[next].id);
            next++;
        }
        TRY(delete_ids(call, collection, &ids, DURABILITY_CALLERS));
    }
    return STATUS_OK;
}

static bool needs_row_sync(const fault_t *fault, const fault_tally_t *tally)
{
    switch (fault->kind) {
    case FAULT_MISSING_ROW:
    case FAULT_STALE_ROW:
    case FAULT_ORPHANED_ROW:
        return true;
    case FAULT_MISPLACED_ROW:
        /* The row of an unplaceable document counts as misplaced too, and its sync would fail. */
        return tally->counts[FAULT_UNPLACEABLE_DOCUMENT] == 0;
    default:
        return false;
    }
}

status_t repair_faults(const faults_t *faults, const fault_tally_t *tally, void *context)
{
    repair_t *repair = context;
    call_t *call = repair->job->call;
    faults_t surplus_rows = {0};
    dirty_docs_t dirty = {0};
    VEC_EACH (i, *faults) {
        const fault_t *fault = &faults->items[i];
        if (fault->kind == FAULT_MISPLACED_DOCUMENT) {
            TRY(move_document(repair, &fault->id, fault->collection));
        }
        if (fault_is_surplus_row(fault)) {
            VEC_PUSH(&call->arena, surplus_rows, *fault);
        }
        if (needs_row_sync(fault, tally)) {
            const dirty_doc_t dirty_doc = {.id = fault->id,
                                           .log_collection = fault->log_collection};
            VEC_PUSH(&call->arena, dirty, dirty_doc);
        }
    }
    /* A writer may have made a surplus row right since it was checked. The sync comes after the
     * deletes, so that it puts such a row back. */
    TRY(delete_rows(call, &surplus_rows));
    return query_rows_sync(call, &dirty, NULL);
}

typedef struct {
    repair_t *repair;
    int64_t seen;
} unrouted_scan_t;

static status_t move_unrouted_batch(const docs_t *docs, void *context)
{
    unrouted_scan_t *scan = context;
    const job_t *job = scan->repair->job;
    const tables_t tables = layout_tables_from(&job->call->arena, catalog_layout(job->call), 0);
    VEC_EACH (i, *docs) {
        if (every_table_can_place(&tables, docs->items[i])) {
            const bson_value_t id = doc_value(docs->items[i], "_id");
            TRY(move_document(scan->repair, &id, call_logical(job->call)));
        } else {
            scan->repair->unmoved++;
        }
    }
    scan->seen += (int64_t)docs->count;
    job_pace(job, docs->count);
    return job_progress(job, "moving documents", scan->seen, -1);
}

status_t repair_unrouted(repair_t *repair)
{
    call_t *call = repair->job->call;
    strings_t collections = {0};
    TRY(inventory_collection_names(call, &collections));
    if (table_has_logical_name(catalog_log(call)) ||
        !strings_contain(&collections, call_logical(call))) {
        return STATUS_OK;
    }
    const bson_t *projection = partition_key_projection(&call->arena, catalog_layout(call));
    const bson_t *opts = DOC(&call->arena, "projection", BCON_DOCUMENT(projection));
    unrouted_scan_t scan = {.repair = repair};
    return scan_batches(call, call_logical(call), NULL, opts,
                        job_batch_size(repair->job, UNROUTED_BATCH_SIZE), move_unrouted_batch,
                        &scan);
}
