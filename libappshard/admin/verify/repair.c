#include "admin/verify/repair.h"

#include "write/move.h"
#include "write/predict.h"
#include "write/transaction.h"

enum { STRAYS_AT_ONCE = 1000 };

static bool move_and_follow(call_t *call, void *context)
{
    dirty_doc_t dirty_doc = *(const dirty_doc_t *)context;
    dirty_docs_t dirty = {&dirty_doc, 1, 1};
    return move_misplaced(call, &dirty) && query_rows_sync(call, &dirty);
}

/* A document whose id is taken at its right place stays where it is. */
static bool move_document(call_t *call, const bson_value_t *id, const char *collection,
                          int64_t *left)
{
    const arena_t mark = call->arena;
    dirty_doc_t dirty_doc = {*id, collection, NULL, false};
    const bool moved = transact(call, move_and_follow, &dirty_doc);
    arena_rewind(&call->arena, &mark);
    *left += moved ? 0 : 1;
    return moved || call_tolerate(call, SERVER_DUPLICATE_KEY);
}

static bool delete_wrong_rows(call_t *call, const faults_t *faults)
{
    for (size_t first = 0, end = 0; first < faults->count; first = end) {
        list_t ids = list_new(&call->arena);
        for (; end < faults->count &&
               strcmp(faults->items[end].collection, faults->items[first].collection) == 0;
             end++) {
            list_add_value(&ids, &faults->items[end].id);
        }
        if (!delete_ids(call, faults->items[first].collection, &ids)) {
            return false;
        }
    }
    return true;
}

/* The audit's context counts the misplaced documents that could not be moved. */
bool repair_faults(const audit_t *audit, const faults_t *faults)
{
    call_t *call = audit->job->call;
    faults_t wrong_rows = {0};
    dirty_docs_t dirty = {0};
    VEC_EACH (i, *faults) {
        const fault_t *fault = &faults->items[i];
        if (fault->kind == FAULT_MISPLACED_DOCUMENT &&
            !move_document(call, &fault->id, fault->collection, audit->context)) {
            return false;
        }
        if (fault->kind == FAULT_ORPHANED_ROW || fault->kind == FAULT_MISPLACED_ROW) {
            VEC_PUSH(&call->arena, wrong_rows, *fault);
        }
        if (fault->kind < FAULT_MISPLACED_ROW || (fault->kind == FAULT_MISPLACED_ROW &&
                                                  audit->counts[FAULT_UNPLACEABLE_DOCUMENT] == 0)) {
            VEC_PUSH(&call->arena, dirty,
                     ((dirty_doc_t){fault->id, fault->log_collection, NULL, false}));
        }
    }
    /* A writer may have made such a row right meanwhile, so the log is followed afterwards. */
    return delete_wrong_rows(call, &wrong_rows) && query_rows_sync(call, &dirty);
}

typedef struct {
    job_t *job;
    int64_t seen;
    int64_t left;
} strays_t;

static bool move_strays(const docs_t *docs, void *context)
{
    strays_t *strays = context;
    call_t *call = strays->job->call;
    const layout_t *layout = &call->catalog->layout;
    VEC_EACH (i, *docs) {
        const bson_value_t id = doc_value(docs->items[i], "_id");
        bool placeable = true;
        VEC_EACH (t, layout->tables) {
            partition_t partition;
            placeable = placeable &&
                        place_stored(&layout->tables.items[t], docs->items[i], &partition, NULL);
        }
        strays->left += placeable ? 0 : 1;
        if (placeable && !move_document(call, &id, call_logical(call), &strays->left)) {
            return false;
        }
    }
    strays->seen += (int64_t)docs->count;
    job_pace(strays->job, docs->count);
    return job_progress(strays->job, "moving documents", strays->seen, -1);
}

bool repair_strays(job_t *job, int64_t *left)
{
    call_t *call = job->call;
    strays_t strays = {.job = job};
    const bool ok = scan_batches(
        call, call_logical(call), NULL,
        DOC(&call->arena, "projection",
            BCON_DOCUMENT(partition_key_projection(&call->arena, &call->catalog->layout))),
        job_batch_size(job, STRAYS_AT_ONCE), move_strays, &strays);
    *left += strays.left;
    return ok;
}
