#include "admin/reshard/log_copy.h"

#include "admin/reshard/copies.h"
#include "admin/reshard/state.h"
#include "admin/scan.h"
#include "admin/verify/table_copy.h"
#include "catalog/catalog.h"
#include "catalog/inventory.h"

enum { COPY_BATCH_SIZE = 40000 };

/* The part of one log collection that is to be copied. Each id is a document, {_id}. */
typedef struct {
    const char *collection;
    const bson_t *first_id; /* NULL for the collection's start. */
    const bson_t *last_id;  /* NULL for its end. */
} id_range_t;

typedef VEC(id_range_t) id_ranges_t;

typedef struct {
    migration_t *migration;
    const job_t *job;
    const bson_t *projection;
    const char *collection; /* The log collection that is being read. */
    int64_t copied;
} log_scan_t;

static status_t copy_batch(const docs_t *docs, void *context)
{
    log_scan_t *scan = context;
    migration_t *migration = scan->migration;
    TRY(copies_insert(migration, docs));
    scan->copied += (int64_t)docs->count;
    job_pace(scan->job, docs->count);
    const copy_checkpoint_t checkpoint = {
        .collection = scan->collection,
        .last_id = doc_only(&migration->call->arena, docs->items[docs->count - 1], NAMES("_id")),
        .documents = scan->copied};
    TRY(state_save_checkpoint(migration, &checkpoint));
    return job_progress(scan->job, "copying", scan->copied, migration->documents);
}

/* Returns the options of a find in the order of the ids, from `first_id` on if that is given. The
 * index bound `min` covers ids of every type, where `$gte` would match only those of one. */
static bson_t *in_id_order(const log_scan_t *scan, const bson_t *first_id)
{
    arena_t *arena = &scan->migration->call->arena;
    bson_t *opts = DOC(arena, "sort", "{", "_id", BCON_INT32(1), "}", "hint", "_id_");
    if (scan->projection) {
        BSON_APPEND_DOCUMENT(opts, "projection", scan->projection);
    }
    if (first_id) {
        BSON_APPEND_DOCUMENT(opts, "min", first_id);
    }
    return opts;
}

static status_t copy_found(log_scan_t *scan, const bson_t *opts)
{
    return scan_batches(scan->migration->call, scan->collection, NULL, opts,
                        job_batch_size(scan->job, COPY_BATCH_SIZE), copy_batch, scan);
}

static status_t copy_range(log_scan_t *scan, const id_range_t *range)
{
    scan->collection = range->collection;
    bson_t *opts = in_id_order(scan, range->first_id);
    if (!range->last_id) {
        return copy_found(scan, opts);
    }
    /* The index bound `max` leaves its own id out, so a second find reads that document. */
    BSON_APPEND_DOCUMENT(opts, "max", range->last_id);
    TRY(copy_found(scan, opts));
    bson_t *last = in_id_order(scan, range->last_id);
    BSON_APPEND_INT32(last, "limit", 1);
    return copy_found(scan, last);
}

static status_t note_last_id(const bson_t *doc, void *context)
{
    bson_concat(context, doc);
    return STATUS_OK;
}

/* Ends the range at the collection's highest id. A copy that ran on into newer documents would meet
 * the change stream's copy of each as a duplicate key, and might never reach the end. */
static status_t end_at_present(migration_t *migration, id_range_t *range)
{
    call_t *call = migration->call;
    const bson_t *opts = DOC(&call->arena, "sort", "{", "_id", BCON_INT32(-1), "}", "projection",
                             "{", "_id", BCON_INT32(1), "}", "limit", BCON_INT32(1));
    bson_t *last_id = arena_doc(&call->call_arena);
    TRY(scan_each(call, range->collection, NULL, opts, note_last_id, last_id));
    range->last_id = bson_empty(last_id) ? NULL : last_id;
    return state_heartbeat_if_due(migration);
}

/* A resumed run goes on from its checkpoint, if that collection still exists. No change stream was
 * open while the run was stopped, so the audit has to find what changed in that time. */
static status_t list_ranges(log_scan_t *scan, bool is_followed, id_ranges_t *ranges)
{
    call_t *call = scan->migration->call;
    const copy_checkpoint_t checkpoint = catalog_record(call)->reshard.checkpoint;
    collection_set_t existing;
    TRY(inventory_of_table(call, scan->migration->log, &existing));
    VEC_EACH (i, existing.names) {
        id_range_t range = {.collection = existing.names.items[i]};
        if (checkpoint.collection && strcmp(range.collection, checkpoint.collection) == 0) {
            ranges->count = 0; /* The collections before this one have been copied. */
            range.first_id = checkpoint.last_id;
            scan->copied = checkpoint.documents;
        } else if (is_followed) {
            /* The resumed collection gets no end, since the server refuses one before `min`. */
            TRY(end_at_present(scan->migration, &range));
        }
        VEC_PUSH(&call->arena, *ranges, range);
    }
    return STATUS_OK;
}

status_t log_copy_run(migration_t *migration, const job_t *job, bool is_followed)
{
    log_scan_t scan = {.migration = migration, .job = job};
    scan.projection = copies_projection(&migration->call->arena, migration->log, &migration->built);
    id_ranges_t ranges = {0};
    TRY(list_ranges(&scan, is_followed, &ranges));
    VEC_EACH (i, ranges) {
        TRY(copy_range(&scan, &ranges.items[i]));
    }
    return state_finish_copying(migration);
}
