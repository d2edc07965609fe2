/* A unit is the bracket around every write to the log. It takes some documents from one consistent
 * state to the next, and owns all that this needs: the transaction or the intent, the check of the
 * layout, the moves and the rows, which no time limit cuts short.
 *
 *     in a transaction:  begin, FIND, WRITE, moves, rows, check the layout, commit
 *     without one:       FIND, enter the gate, intent, WRITE, moves, leave the gate, rows
 *
 * An insert that goes log first may still want a transaction around the log alone. It then takes
 * the first form with an intent, and its rows follow the commit.
 *
 * A kind of write supplies FIND and WRITE, and runs its units in the loop of loop.h. insert.c and
 * change.c are the two kinds that callers have, and the purge is an example of a job's. */
#ifndef APPSHARD_WRITE_UNIT_H
#define APPSHARD_WRITE_UNIT_H

#include "catalog/claim.h"
#include "write/loop.h"
#include "write/request.h"

/* A transaction must end within a minute, and must fit in the server's cache. The bytes are those
 * of plan/footprint.h. */
enum { MAX_UNIT_DOCUMENTS = 20000, MAX_UNIT_BYTES = 8 << 20 };

typedef struct unit unit_t;

struct unit {
    /* Reads what the write needs, and lists its documents in `rows.dirty`. */
    status_t (*find)(call_t *call, unit_t *unit);
    /* Writes the log, and corrects `rows.dirty` by what became of each document. It may be NULL. */
    status_t (*write)(call_t *call, unit_t *unit);
    void *context;

    bool wants_transaction;  /* It gets one of its own, if the server has them and the call none. */
    bool searches;           /* FIND reads several collections, which must show one moment. */
    bool rows_follow_commit; /* The transaction holds only the log, which then goes first. */
    bool is_hidden; /* It changes no logical document, so a change stream must not show it. */
    const writer_hooks_t *writer; /* Where this has `on_rows_due`, it takes over new rows. */
    /* The most documents that the next unit may take, or NULL. It shrinks when a transaction is
     * aborted for what may be its size, and grows slowly with each unit that succeeds. */
    size_t *limit;

    /* ---- FIND and WRITE set these. ---- */
    size_t size; /* How many documents or statements it has taken. */
    due_rows_t rows;
    claims_t claims;
    bool has_only_read; /* FIND has found nothing to write, so WRITE is left out. */
    bool may_move;      /* Some dirty document may now belong in another collection of the log. */
    bool is_in_doubt;   /* Some write may reach the log later still. */
    bool has_applied;   /* The log has taken some of it, for certain. */

    /* ---- unit_run() sets these. ---- */
    bool has_committed;
    bool is_undone; /* The unit has failed, and for certain has changed nothing. */
    /* The unit has failed, because a switch may have left its write in the old log. */
    bool may_be_lost;
};

/* Runs the unit once. The loop then decides whether its failure is worth another. */
MUST_CHECK status_t unit_run(call_t *call, const write_loop_t *loop, unit_t *unit);
/* Runs copies of a job's unit in a loop of their own, until one has succeeded. A switch ends that.
 */
MUST_CHECK status_t unit_run_for_job(call_t *call, const unit_t *unit);

/* Moves a document from its `log_collection` to the right one, and syncs its rows. A change stream
 * shows that as an insert if the document `is_new` to the log, and otherwise not at all. */
MUST_CHECK status_t unit_move_for_job(call_t *call, const dirty_doc_t *doc, bool is_new);

/* Halves the limit of a unit that was undone, and returns a failure that makes the loop run it
 * again. For a unit that was not undone, or cannot be smaller, it returns `failure` itself. */
MUST_CHECK status_t unit_shrink(call_t *call, const unit_t *unit, status_t failure);

#endif
