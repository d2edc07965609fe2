/* The streaming writer's two kinds of batch, and how each is written. Nothing here takes a lock. */
#ifndef APPSHARD_API_WRITER_BATCH_H
#define APPSHARD_API_WRITER_BATCH_H

#include "api/writer_options.h"
#include "write/rows.h"

#define WRITER_STOPPED_MESSAGE "not stored, because an earlier document failed"

typedef struct {
    const bson_t *doc; /* A copy of the caller's document, with an `_id`. */
    uint64_t tag;
    const bson_error_t *error; /* Once the batch has been sent, NULL means that the log has it. */
} pending_doc_t;

/* Documents on their way to the log. The batch owns them and their errors. */
typedef struct log_batch {
    arena_t arena;
    VEC(pending_doc_t) docs;
    bool has_callers_ids;   /* Some document came with an `_id` of its own. */
    size_t bytes;           /* An estimate of the memory that it takes; 0 while it is empty. */
    int64_t started_at;     /* When its first document came, in monotonic time. */
    struct log_batch *next; /* The next among the batches whose failures are yet to be reported. */
} log_batch_t;

/* The rows of stored documents, on their way to the query tables. It starts zeroed. */
typedef struct {
    arena_t arena;
    due_rows_t rows;
    const char *log_collection; /* The name that the last row had, which most rows share. */
    size_t bytes;               /* These two are as in log_batch_t. */
    int64_t started_at;
} row_batch_t;

log_batch_t *log_batch_new(void);
void log_batch_destroy(log_batch_t *batch);
void log_batch_add(log_batch_t *batch, const bson_t *doc, uint64_t tag);
/* Gives each document a copy of the error, in place of sending it. */
void log_batch_fail_all(log_batch_t *batch, const bson_error_t *error);
/* Inserts the documents into the log, and gives an error to each one that is not stored. It sets
 * `rows` to the rows that are still due, after a failure too. A write error belongs to its document
 * alone, and is no failure of the call. */
MUST_CHECK status_t log_batch_send(call_t *call, log_batch_t *batch,
                                   const writer_options_t *options, row_batch_t *rows);

/* Moves all rows of `more` into the batch, and leaves `more` empty. */
void row_batch_absorb(row_batch_t *batch, row_batch_t *more);
/* Rows that cannot be written are left to recovery. */
MUST_CHECK status_t row_batch_send(call_t *call, row_batch_t *batch);
/* Frees the rows, and leaves the batch empty. */
void row_batch_clear(row_batch_t *batch);

#endif
