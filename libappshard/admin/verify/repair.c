/* Moves misplaced documents and rewrites wrong rows, through the write path's own functions. */
#include "admin/verify/repair.h"

#include "catalog/catalog.h"
#include "catalog/inventory.h"
#include "read/scan.h"
#include "write/copies.h"
#include "write/unit.h"

enum { UNROUTED_BATCH_SIZE = 1000 };

static status_t move_document(repair_t *repair, const bson_value_t *id, const char *collection)
{
    call_t *call = repair->job->call;
    const arena_t mark = call->arena;
    const arena_t earlier_failures = call->failures;
    const dirty_doc_t dirty_doc = {.id = *id, .log_collection = collection};
    const status_t status = unit_move_for_job(call, &dirty_doc, false);
    arena_rewind(&call->arena, &mark);
    if (status_has_code(status, SERVER_DUPLICATE_KEY)) {
        /* Any number of documents may fail so, and a job's memory must stay bounded. */
        arena_rewind(&call->failures, &earlier_failures);
        repair->unmoved++;
        return STATUS_OK;
    }
    return status;
}

status_t repair_faults(const faults_t *faults, void *context)
{
    repair_t *repair = context;
    call_t *call = repair->job->call;
    due_rows_t rows = {0};
    VEC_EACH (i, *faults) {
        const fault_t *fault = &faults->items[i];
        const bool is_surplus = fault_is_surplus_row(fault);
        if (fault->kind == FAULT_MISPLACED_DOCUMENT) {
            TRY(move_document(repair, &fault->id, fault->collection));
        } else if (is_surplus || fault->kind == FAULT_MISSING_ROW ||
                   fault->kind == FAULT_STALE_ROW) {
            const dirty_doc_t dirty = {.id = fault->id,
                                       .log_collection = fault->log_collection,
                                       .stray = is_surplus ? fault->collection : NULL};
            VEC_PUSH(&call->arena, rows.dirty, dirty);
        }
    }
    return rows_sync(call, &rows);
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
