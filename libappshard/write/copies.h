/* The reconciler. It reads documents from the log, compares their copies with them, and writes the
 * copies. A query table holds a row of each document, and the new log of a reshard holds all of it.
 *
 * Writes, recovery and repair use it through rows.h. An audit only compares, and a reshard, whose
 * tables have no other writer, writes directly. */
#ifndef APPSHARD_WRITE_COPIES_H
#define APPSHARD_WRITE_COPIES_H

#include "plan/write_plan.h"
#include "write/send.h"

/* What is known of a document's copies. */
typedef enum {
    COPIES_UNKNOWN,
    COPIES_EQUAL_BEFORE, /* `before` has all copied fields, and the copies hold exactly those. */
    COPIES_UPSERTED,     /* The document is new. A copy that has its id is left over, and goes. */
    COPIES_INSERTED,     /* The document is new. A copy that has its id rejects the new one. */
} copies_state_t;

/* A log document whose copies may be stale. */
typedef struct {
    bson_value_t id;            /* It comes first, so that value_compare_untyped() sorts these. */
    const char *log_collection; /* Where the document was last seen. It may be NULL. */
    /* Either of these two tells where old copies may lie. `before` is the document before the
     * write, with at least its partition keys. `stray` is one collection that may have a copy. */
    const bson_t *before;
    const char *stray;
    copies_state_t state;
    table_set_t unchanged_tables; /* The write has left the copies in these tables as they were. */

    bool is_read;        /* `image` is known, so the next copies_read() skips the document. */
    const bson_t *image; /* The copied fields as the log has them; NULL if the document is gone. */

    /* copies_write() sets these two. */
    bool has_failed;           /* Some copy could not be written. */
    const bson_t *write_error; /* The server has rejected a copy for this reason. */
} dirty_doc_t;

typedef VEC(dirty_doc_t) dirty_docs_t;

/* Returns the document itself, or its row. The row replaces the contents of `buffer`. */
const bson_t *copy_of(const table_t *table, const bson_t *doc, bson_t *buffer);
/* Returns the projection that keeps enough of a document to place it in the log and to make its
 * copies, or NULL if that takes all of it. */
const bson_t *copies_projection(arena_t *arena, const table_t *log, const tables_t *copies);
/* Whether each of the tables has a partition for the document. */
bool every_table_can_place(const tables_t *tables, const bson_t *doc);
/* Whether an old copy may lie in the table, and if so in which partition. */
bool copy_old_partition(const call_t *call, const table_t *table, const dirty_doc_t *dirty,
                        partition_t *partition);

/* Sets each `image`. Outside a transaction another writer may have moved a document, so the whole
 * log is searched for one that is not where it was last seen. */
MUST_CHECK status_t copies_read(call_t *call, const table_t *log, const tables_t *copies,
                                const dirty_docs_t *dirty);

typedef enum { COPY_RIGHT, COPY_MISSING, COPY_STALE, COPY_ORPHANED, COPY_MISPLACED } copy_fault_t;

typedef struct {
    copy_fault_t fault;
    const char *collection; /* Where the copy is, or is missing. */
} copy_verdict_t;

/* Gives a verdict on each document that has been read: on its `stray` if it has one, and otherwise
 * on the copy that it should have in the table. */
MUST_CHECK status_t copies_compare(call_t *call, const table_t *table, const dirty_docs_t *dirty,
                                   copy_verdict_t **verdicts);

typedef struct {
    tables_t tables;
    durability_t durability;
    send_check_t check;
    /* In a transaction, this may hold the insert of each document into the log, in their order. The
     * copies then share its commands where the server allows that. */
    const send_t *log_inserts;

    /* copies_write() sets the rest. */
    bool missed_copy;        /* A copy that should have been there was not, or may not have been. */
    bool is_rejected_by_log; /* The write error is that of one of `log_inserts`. */
    bson_error_t unplaceable; /* Why some document can have no copy, if there is such a one. */
} copy_writer_t;

/* Writes the copy of each image, and deletes each old copy that lies elsewhere. In a transaction a
 * rejected copy is a write error. Outside one it is no failure, and one collection's failure does
 * not stop the others. */
MUST_CHECK status_t copies_write(call_t *call, copy_writer_t *writer, const dirty_docs_t *dirty);

#endif
