#include "admin/reshard/log_copy.h"

#include "admin/reshard/copies.h"
#include "admin/reshard/state.h"
#include "catalog/catalog.h"
#include "catalog/inventory.h"
#include "read/scan.h"
#include "write/copies.h"

enum { COPY_BATCH_SIZE = 40000 };

typedef struct {
    migration_t *migration;
    const job_t *job;
    const bson_t *projection;
    const char *collection; /* The log collection that is being read. */
    int64_t copied;
    int64_t warn_after; /* So many copied documents show that the copy is not catching up. */
} log_scan_t;

static void warn_if_falling_behind(log_scan_t *scan)
{
    if (scan->copied <= scan->warn_after) {
        return;
    }
    scan->warn_after *= 2;
    mongoc_log(MONGOC_LOG_LEVEL_WARNING, "appshard",
               "the reshard of %s may be falling behind: it has copied %" PRId64
               " documents, where the log had %" PRId64 " at the start",
               call_logical(scan->migration->call), scan->copied, scan->migration->documents);
}

static status_t copy_batch(const docs_t *docs, void *context)
{
    log_scan_t *scan = context;
    migration_t *migration = scan->migration;
    TRY(copies_insert(migration, docs));
    scan->copied += (int64_t)docs->count;
    warn_if_falling_behind(scan);
    job_pace(scan->job, docs->count);
    const copy_checkpoint_t checkpoint = {
        .collection = scan->collection,
        .last_id = doc_only(&migration->call->arena, docs->items[docs->count - 1], NAMES("_id")),
        .documents = scan->copied};
    TRY(state_save_checkpoint(migration, &checkpoint));
    return job_progress(scan->job, "copying", scan->copied, migration->documents);
}

/* Copies in the order of the ids, from the start or from `first_id`. The index bound `min` works
 * for ids of every type, where `$gte` would match only those of one. */
static status_t copy_collection(log_scan_t *scan, const char *collection, const bson_t *first_id)
{
    call_t *call = scan->migration->call;
    bson_t *opts = DOC(&call->arena, "sort", "{", "_id", BCON_INT32(1), "}", "hint", "_id_");
    if (scan->projection) {
        BSON_APPEND_DOCUMENT(opts, "projection", scan->projection);
    }
    if (first_id) {
        BSON_APPEND_DOCUMENT(opts, "min", first_id);
    }
    scan->collection = collection;
    return scan_batches(call, collection, NULL, opts, job_batch_size(scan->job, COPY_BATCH_SIZE),
                        copy_batch, scan);
}

status_t log_copy_run(migration_t *migration, const job_t *job)
{
    call_t *call = migration->call;
    const copy_checkpoint_t checkpoint = catalog_record(call)->reshard.checkpoint;
    log_scan_t scan = {.migration = migration, .job = job};
    scan.projection = copies_projection(&call->arena, migration->log, &migration->built);
    scan.warn_after = 3 * (migration->documents + COPY_BATCH_SIZE);
    collection_set_t existing;
    TRY(inventory_of_table(call, migration->log, &existing));

    /* A resumed run goes on from its checkpoint, if that collection still exists. */
    size_t next = 0;
    if (checkpoint.collection && strings_contain(&existing.names, checkpoint.collection)) {
        while (strcmp(existing.names.items[next], checkpoint.collection) != 0) {
            next++;
        }
        scan.copied = checkpoint.documents;
        TRY(copy_collection(&scan, existing.names.items[next], checkpoint.last_id));
        next++;
    }
    for (; next < existing.names.count; next++) {
        TRY(copy_collection(&scan, existing.names.items[next], NULL));
    }
    return STATUS_OK;
}
