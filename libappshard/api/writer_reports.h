/* What the streaming writer knows of the batches that it has sent, until it has told the program.
 *
 * Log batches are numbered from 1 in the order in which they are filled. Each has an entry here,
 * which follows it from the log to the query tables. Nothing here takes a lock. */
#ifndef APPSHARD_API_WRITER_REPORTS_H
#define APPSHARD_API_WRITER_REPORTS_H

#include "api/writer_batch.h"

#include <pthread.h>

typedef enum {
    STAGE_SENDING_LOG,
    STAGE_ROWS_WAITING,
    STAGE_SENDING_ROWS,
    STAGE_DONE,
} batch_stage_t;

typedef struct sent_batch {
    int64_t batch_number;
    batch_stage_t stage;
    uint64_t *stored_tags; /* The tags of the documents that the log has taken. */
    size_t stored_count;
    /* A failure that came after the log took them. Its domain is 0 if there was none. */
    bson_error_t warning;
    struct sent_batch *next;
} sent_batch_t;

typedef struct {
    appshard_writer_failure_fn on_failure;
    void *failure_context;
    appshard_writer_stored_fn on_stored;
    void *stored_context;
} callbacks_t;

/* What the callbacks are to be given. Both lists have their oldest entry first. */
typedef struct {
    log_batch_t *failed_batches; /* The sent batches that have failed documents. */
    sent_batch_t *sent_batches;
} notifications_t;

/* A thread that has added documents since its last flush. */
typedef struct adder {
    pthread_t thread;
    int64_t errors_before; /* The writer's `error_count` when it added the first of them. */
    struct adder *next;
} adder_t;

/* The reports start zeroed. */
typedef struct {
    notifications_t undelivered;
    int64_t inserted;
    int64_t failed;
    int64_t error_count;
    bson_error_t latest_error;
    bson_error_t flush_error;  /* The next flush gives this. Its domain is 0 if there is none. */
    bool error_is_of_document; /* `flush_error` is the error of a single document. */
    adder_t *adders;
} writer_reports_t;

/* ---- The progress of batches ---- */

/* Returns the entry of a batch that is about to be sent. The reports own it. */
sent_batch_t *reports_start_log(writer_reports_t *reports, int64_t batch_number);
/* Takes over the sent batch. `error` is the failure of the call that sent it, or has domain 0. */
void reports_end_log(writer_reports_t *reports, sent_batch_t *sent, log_batch_t *batch,
                     bool has_rows, const bson_error_t *error);
/* These two bracket the sending of all rows that were waiting. Only one such send runs at a time.
 */
void reports_start_rows(writer_reports_t *reports);
void reports_end_rows(writer_reports_t *reports, const bson_error_t *error);
/* Whether a batch with this number, or a lower one, has been sent and has not reached the stage. */
bool reports_has_batch_before(const writer_reports_t *reports, int64_t batch_number,
                              batch_stage_t stage);

/* ---- The result of a flush ---- */

/* Notes that the calling thread has added a document. */
void reports_note_add(writer_reports_t *reports);
/* Returns the error that the calling thread's flush gives, whose domain is 0 if there is none. */
bson_error_t reports_take_flush_error(writer_reports_t *reports);

/* ---- Notifying the program ---- */

bool reports_has_notifications(const writer_reports_t *reports);
/* Takes out all that can be delivered now. The caller must pass it to notifications_deliver(). */
notifications_t reports_take_notifications(writer_reports_t *reports);
/* Runs the callbacks, and frees the notifications. */
void notifications_deliver(notifications_t notifications, const callbacks_t *callbacks);

/* Frees what the reports hold. All notifications must have been taken. */
void reports_free(writer_reports_t *reports);

#endif
