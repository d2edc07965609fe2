/* Sends updates, deletes and find-and-modifies to the log, in one unit.
 *
 * A guarded change is a compare and swap. The search has read each document's guard, and the write
 * has the precondition that the guard is unchanged. So the unit knows which documents it has
 * changed and where their rows were, and can move the documents and sync their rows afterwards. */
#ifndef APPSHARD_WRITE_CHANGE_H
#define APPSHARD_WRITE_CHANGE_H

#include "read/by_id.h"
#include "write/planning.h"
#include "write/predict.h"
#include "write/unit.h"

typedef enum {
    CHANGE_AS_WRITTEN, /* The statement goes as it is. */
    CHANGE_FOUND,      /* It goes for some documents that were found. */
    CHANGE_NONE,       /* It goes with a filter that matches nothing, for the server to validate. */
    CHANGE_UPSERT,     /* The same, and the server then inserts the predicted document. */
} change_kind_t;

/* One statement for one collection of the log. */
typedef struct {
    change_kind_t kind;
    const modification_t *modification;
    destination_t destination;
    bool upserts; /* For CHANGE_AS_WRITTEN, the statement keeps its `upsert`. */
    /* For CHANGE_FOUND, the matches, and the expression that gave each one's GUARD_FIELD. That is
     * NULL if an earlier change of the unit has had the same document, and so holds it. */
    docs_t docs;
    const bson_t *guard;
    bool may_move;
    upsert_prediction_t prediction; /* For CHANGE_UPSERT. */
} change_t;

typedef struct changes changes_t;

struct changes {
    /* The caller sets the unit's options. changes_run() supplies its FIND and WRITE. */
    unit_t unit;
    VEC(change_t) list; /* They are all updates, all deletes, or one find-and-modify. */
    /* Adds to the list from within the unit. It may be NULL. */
    status_t (*find)(call_t *call, changes_t *changes);
    void *context;
    bool is_unordered; /* A rejection is no failure, and does not stop the other changes. */
    bool is_group;     /* The unit is undone unless each change has met all its documents. */

    /* changes_run() sets the rest, after a failure too. It leaves out what may not have lasted. */
    bson_value_t upserted_id; /* It has no type unless some statement has upserted. */
    int64_t matched;          /* For a delete, these were removed. */
    int64_t modified;
    const receipt_t *receipts; /* One for each change, or NULL if nothing was sent. */
    const bson_t *reply;       /* That of a find-and-modify. */
};

void changes_add(call_t *call, changes_t *changes, change_t change);
/* Adds the changes for those of the matches that have a `doc`. */
void changes_add_found(call_t *call, changes_t *changes, const modification_t *modification,
                       const id_lookups_t *matches);

/* For a unit's FIND: takes the claims that the upserts of the list need. An upsert whose id is
 * taken is then turned to the collection that has the id, for the server to reject. */
MUST_CHECK status_t changes_claim_upserts(call_t *call, changes_t *changes);

/* It fails with FAILURE_OVERTAKEN if a document was not as it was found, and can be tried again.
 * What `matched` counts by then stays done. */
MUST_CHECK status_t changes_run(call_t *call, const write_loop_t *loop, changes_t *changes);

#endif
