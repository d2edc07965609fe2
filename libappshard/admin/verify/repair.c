#include "admin/verify/repair.h"

#include "write/move.h"
#include "write/predict.h"
#include "write/transaction.h"

enum { STRAYS_AT_ONCE = 1000 };

static bool move_and_follow(call_t *call, void *context)
{
    follow_t follow = *(const follow_t *)context;
    follows_t follows = {&follow, 1, 1};
    return move_misplaced(call, &follows) && rows_follow(call, &follows);
}

/* A document whose id is taken at its right place stays where it is. */
static bool move_document(call_t *call, const bson_value_t *id, const char *collection,
                          int64_t *left)
{
    const scratch_t mark = call->scratch;
    follow_t follow = {*id, collection, NULL, false};
    const bool moved = transact(call, move_and_follow, &follow);
    scratch_rewind(&call->scratch, &mark);
    *left += moved ? 0 : 1;
    return moved || call_tolerate(call, SERVER_DUPLICATE_KEY);
}

static bool delete_wrong_rows(call_t *call, const faults_t *faults)
{
    for (size_t first = 0, end = 0; first < faults->count; first = end) {
        list_t ids = list_new(&call->scratch);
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
    follows_t follows = {0};
    VEC_EACH (i, *faults) {
        const fault_t *fault = &faults->items[i];
        if (fault->kind == FAULT_MISPLACED_DOCUMENT &&
            !move_document(call, &fault->id, fault->collection, audit->context)) {
            return false;
        }
        if (fault->kind == FAULT_ORPHANED_ROW || fault->kind == FAULT_MISPLACED_ROW) {
            VEC_PUSH(&call->scratch, wrong_rows, *fault);
        }
        if (fault->kind < FAULT_MISPLACED_ROW || (fault->kind == FAULT_MISPLACED_ROW &&
                                                  audit->counts[FAULT_UNPLACEABLE_DOCUMENT] == 0)) {
            VEC_PUSH(&call->scratch, follows,
                     ((follow_t){fault->id, fault->log_collection, NULL, false}));
        }
    }
    /* A writer may have made such a row right meanwhile, so the log is followed afterwards. */
    return delete_wrong_rows(call, &wrong_rows) && rows_follow(call, &follows);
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
            cell_t cell;
            placeable =
                placeable && place_stored(&layout->tables.items[t], docs->items[i], &cell, NULL);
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
    const bool ok =
        scan_batches(call, call_logical(call), NULL,
                     DOC(&call->scratch, "projection", BCON_DOCUMENT(placing_projection(call))),
                     job_batch_size(job, STRAYS_AT_ONCE), move_strays, &strays);
    *left += strays.left;
    return ok;
}
