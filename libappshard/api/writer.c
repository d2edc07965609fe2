/* The streaming writer: decides when each batch is sent, and by which thread.
 *
 * The caller's documents gather in a log batch. Once the log has stored them, their rows gather in
 * a row batch. A batch is due when it is full or old, or at a flush. Worker threads send the due
 * batches if the writer got clients from a pool; otherwise the caller does, within its own calls.
 * The failures of documents are always reported on the caller's thread. */
#include "api/call_end.h"
#include "api/collection.h"
#include "api/write_model.h"
#include "api/writer_batch.h"
#include "api/writer_options.h"
#include "catalog/router.h"
#include "write/write.h"

#include <pthread.h>

enum { MAX_WORKERS = 2, NANOSECONDS_PER_SECOND = 1000000000 };

typedef struct {
    appshard_writer_t *writer;
    mongoc_client_t *client; /* It is taken from the pool for the writer's whole life. */
    pthread_t thread;
} worker_t;

struct appshard_writer {
    appshard_collection_t *collection; /* The writer's own copy of the handle. */
    mongoc_client_pool_t *pool;        /* It may be NULL. */
    writer_options_t options;
    appshard_writer_failure_fn report;
    void *report_context;
    worker_t workers[MAX_WORKERS];
    size_t worker_count;

    /* The mutex guards all that follows it. The static functions below need it to be held, unless
     * they say otherwise. */
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    log_batch_t *log_batch; /* These two batches are being filled. */
    row_batch_t row_batch;
    size_t log_batches_in_flight;
    size_t row_batches_in_flight;
    log_batch_t *unreported;   /* The sent batches that have failed documents, oldest first. */
    bson_error_t flush_error;  /* The next flush gives this. Its domain is 0 if there is none. */
    bool error_is_of_document; /* `flush_error` is the error of a single document. */
    int64_t inserted;
    int64_t failed;
    bool flushing;
    bool stopped; /* The writer is ordered and has had a failure, so it stores nothing more. */
    bool closing;
};

/* ---- When a batch is due ---- */

/* Returns the microseconds until a batch is old enough to send; 0 or less if it already is. */
static int64_t time_until_old(const appshard_writer_t *writer, int64_t started_at)
{
    return started_at + writer->options.max_age_microseconds - bson_get_monotonic_time();
}

static bool is_old(const appshard_writer_t *writer, int64_t started_at)
{
    return time_until_old(writer, started_at) <= 0;
}

static bool log_batch_is_full(const appshard_writer_t *writer)
{
    return writer->log_batch->bytes >= writer->options.log_batch_bytes;
}

static bool row_batch_is_full(const appshard_writer_t *writer)
{
    return writer->row_batch.bytes >= writer->options.row_batch_bytes;
}

static bool log_batch_is_due(const appshard_writer_t *writer)
{
    /* Sending a log batch adds rows, so it waits while there is no room for them. */
    if (writer->log_batch->bytes == 0 || row_batch_is_full(writer)) {
        return false;
    }
    if (writer->options.ordered && writer->log_batches_in_flight > 0) {
        return false;
    }
    return log_batch_is_full(writer) || writer->flushing ||
           is_old(writer, writer->log_batch->started_at);
}

static bool row_batch_is_due(const appshard_writer_t *writer)
{
    if (writer->row_batch.bytes == 0 || writer->row_batches_in_flight > 0) {
        return false;
    }
    /* A flush lets the log finish first, so that the last rows all go in one batch. */
    const bool ends_flush =
        writer->flushing && writer->log_batch->bytes == 0 && writer->log_batches_in_flight == 0;
    return row_batch_is_full(writer) || ends_flush || is_old(writer, writer->row_batch.started_at);
}

static bool has_unwritten_work(const appshard_writer_t *writer)
{
    return writer->log_batch->bytes > 0 || writer->row_batch.bytes > 0 ||
           writer->log_batches_in_flight > 0 || writer->row_batches_in_flight > 0;
}

/* ---- Failures ---- */

/* A flush gives the first error since the last flush. But a document's error also goes to the
 * callback, so it gives way to an error that the caller would not otherwise see. An error whose
 * domain is 0 is none. */
static void note_error(appshard_writer_t *writer, const bson_error_t *error, bool is_of_document)
{
    if (error->domain == 0) {
        return;
    }
    if (writer->flush_error.domain == 0 || (writer->error_is_of_document && !is_of_document)) {
        writer->flush_error = *error;
        writer->error_is_of_document = is_of_document;
    }
    if (writer->options.ordered) {
        writer->stopped = true;
    }
}

/* Counts the documents of a sent batch. The batch is then freed, or kept to report its failures. */
static void retire_log_batch(appshard_writer_t *writer, log_batch_t *batch)
{
    bool has_failures = false;
    VEC_EACH (i, batch->docs) {
        const bson_error_t *error = batch->docs.items[i].error;
        if (error) {
            has_failures = true;
            writer->failed++;
            note_error(writer, error, true);
        } else {
            writer->inserted++;
        }
    }
    if (!has_failures) {
        log_batch_destroy(batch);
        return;
    }
    log_batch_t **end = &writer->unreported;
    while (*end) {
        end = &(*end)->next;
    }
    *end = batch;
}

/* Releases the mutex, so that the program's callback does not run under it. */
static void unlock_and_report(appshard_writer_t *writer)
{
    log_batch_t *batch = writer->unreported;
    writer->unreported = NULL;
    pthread_mutex_unlock(&writer->mutex);
    while (batch) {
        VEC_EACH (i, batch->docs) {
            const pending_doc_t *pending = &batch->docs.items[i];
            if (pending->error && writer->report) {
                writer->report(pending->doc, pending->tag, pending->error, writer->report_context);
            }
        }
        log_batch_t *next = batch->next;
        log_batch_destroy(batch);
        batch = next;
    }
}

/* ---- Sending ---- */

/* This needs no mutex. A worker's call keeps the collection state of the caller's handle, so that
 * the two share what they know of intents. */
static void start_call(call_t *call, const appshard_writer_t *writer, mongoc_client_t *client)
{
    target_t target = writer->collection->target;
    target.client = client;
    call_start(call, &target, CALL_WRITE, collection_concerns(writer->collection, NULL));
}

/* Takes the log batch and sends it. The mutex is released during the I/O. */
static void send_log_batch(appshard_writer_t *writer, mongoc_client_t *client)
{
    log_batch_t *batch = writer->log_batch;
    const bool stopped = writer->stopped;
    writer->log_batch = log_batch_new();
    writer->log_batches_in_flight++;
    pthread_cond_broadcast(&writer->changed);
    pthread_mutex_unlock(&writer->mutex);

    row_batch_t rows = {0};
    bson_error_t error = {0};
    call_t call;
    start_call(&call, writer, client);
    if (stopped) {
        const status_t refusal =
            status_refusal(&call, APPSHARD_ERROR_STOPPED, WRITER_STOPPED_MESSAGE);
        log_batch_fail_all(batch, &refusal->error);
        call_end(&call, refusal);
    } else {
        const status_t status = log_batch_send(&call, batch, &writer->options, &rows);
        call_conclude(&call, status, NULL, NULL, &error);
    }

    pthread_mutex_lock(&writer->mutex);
    writer->log_batches_in_flight--;
    row_batch_absorb(&writer->row_batch, &rows);
    retire_log_batch(writer, batch);
    note_error(writer, &error, false);
}

/* Takes the row batch and sends it. The mutex is released during the I/O. */
static void send_row_batch(appshard_writer_t *writer, mongoc_client_t *client)
{
    row_batch_t batch = writer->row_batch;
    writer->row_batch = (row_batch_t){0};
    writer->row_batches_in_flight++;
    pthread_cond_broadcast(&writer->changed);
    pthread_mutex_unlock(&writer->mutex);

    call_t call;
    start_call(&call, writer, client);
    const status_t status = row_batch_send(&call, &batch);
    bson_error_t error;
    call_conclude(&call, status, NULL, NULL, &error);
    row_batch_clear(&batch);

    pthread_mutex_lock(&writer->mutex);
    writer->row_batches_in_flight--;
    note_error(writer, &error, false);
}

/* Sends batches until none is due. Rows go first, because a full row batch holds up the log. */
static void send_due_batches(appshard_writer_t *writer, mongoc_client_t *client)
{
    for (;;) {
        if (row_batch_is_due(writer)) {
            send_row_batch(writer, client);
        } else if (log_batch_is_due(writer)) {
            send_log_batch(writer, client);
        } else {
            return;
        }
        pthread_cond_broadcast(&writer->changed);
    }
}

/* ---- Workers ---- */

/* Returns the microseconds until the next batch grows old, or INT64_MAX if none will. A batch that
 * is old already does not count: it waits for another batch, whose end signals a change. */
static int64_t time_until_next_ages(const appshard_writer_t *writer)
{
    const struct {
        size_t bytes;
        int64_t started_at;
    } batches[] = {{writer->log_batch->bytes, writer->log_batch->started_at},
                   {writer->row_batch.bytes, writer->row_batch.started_at}};
    int64_t soonest = INT64_MAX;
    for (size_t i = 0; i < COUNT_OF(batches); i++) {
        const int64_t remaining = time_until_old(writer, batches[i].started_at);
        if (batches[i].bytes > 0 && remaining > 0 && remaining < soonest) {
            soonest = remaining;
        }
    }
    return soonest;
}

static struct timespec monotonic_time_after(int64_t microseconds)
{
    struct timespec moment;
    clock_gettime(CLOCK_MONOTONIC, &moment);
    const int64_t nanoseconds = moment.tv_nsec + microseconds * 1000;
    moment.tv_sec += (time_t)(nanoseconds / NANOSECONDS_PER_SECOND);
    moment.tv_nsec = (long)(nanoseconds % NANOSECONDS_PER_SECOND);
    return moment;
}

static void wait_for_work(appshard_writer_t *writer)
{
    const int64_t timeout = time_until_next_ages(writer);
    /* A batch may have grown old since the worker last looked, and the timeout leaves it out. */
    if (row_batch_is_due(writer) || log_batch_is_due(writer)) {
        return;
    }
    if (timeout == INT64_MAX) {
        pthread_cond_wait(&writer->changed, &writer->mutex);
        return;
    }
    const struct timespec deadline = monotonic_time_after(timeout);
    pthread_cond_timedwait(&writer->changed, &writer->mutex, &deadline);
}

/* This takes the mutex itself. */
static void *worker_main(void *argument)
{
    const worker_t *worker = argument;
    appshard_writer_t *writer = worker->writer;
    pthread_mutex_lock(&writer->mutex);
    while (!writer->closing) {
        wait_for_work(writer);
        send_due_batches(writer, worker->client);
    }
    pthread_mutex_unlock(&writer->mutex);
    return NULL;
}

/* This needs no mutex. The writer must not wait for a pool that has no client to spare, so it does
 * with as many workers as it can start at once, which may be none. */
static void start_workers(appshard_writer_t *writer)
{
    while (writer->pool && writer->worker_count < MAX_WORKERS) {
        mongoc_client_t *client = mongoc_client_pool_try_pop(writer->pool);
        if (!client) {
            return;
        }
        worker_t *worker = &writer->workers[writer->worker_count];
        *worker = (worker_t){.writer = writer, .client = client};
        if (pthread_create(&worker->thread, NULL, worker_main, worker) != 0) {
            mongoc_client_pool_push(writer->pool, client);
            return;
        }
        writer->worker_count++;
    }
}

/* This takes the mutex itself. */
static void stop_workers(appshard_writer_t *writer)
{
    pthread_mutex_lock(&writer->mutex);
    writer->closing = true;
    pthread_cond_broadcast(&writer->changed);
    pthread_mutex_unlock(&writer->mutex);
    for (size_t i = 0; i < writer->worker_count; i++) {
        pthread_join(writer->workers[i].thread, NULL);
        mongoc_client_pool_push(writer->pool, writer->workers[i].client);
    }
}

/* ---- The public functions ---- */

static void init_monotonic_condition(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

appshard_writer_t *appshard_writer_new(appshard_collection_t *collection,
                                       mongoc_client_pool_t *pool, const bson_t *opts,
                                       bson_error_t *error)
{
    const target_t *target = &collection->target;
    if (!collection_is_listed(collection) || target->table[0] != '\0') {
        error_set(
            error, APPSHARD_ERROR_REFUSED,
            "a writer needs a logical collection of shard.ini, and %s is none; use insert_many",
            target->name);
        return NULL;
    }
    writer_options_t options;
    if (!writer_options_parse(opts, target->state->configured, &options, error)) {
        return NULL;
    }
    appshard_writer_t *writer = bson_malloc0(sizeof *writer);
    writer->collection = appshard_collection_copy(collection);
    writer->pool = pool;
    writer->options = options;
    writer->log_batch = log_batch_new();
    init_monotonic_condition(&writer->changed);
    pthread_mutex_init(&writer->mutex, NULL);
    start_workers(writer);
    return writer;
}

void appshard_writer_on_failure(appshard_writer_t *writer, appshard_writer_failure_fn report,
                                void *context)
{
    writer->report = report;
    writer->report_context = context;
}

bool appshard_writer_add(appshard_writer_t *writer, const bson_t *document, uint64_t tag,
                         bson_error_t *error)
{
    const target_t *target = &writer->collection->target;
    const write_model_t model = {.kind = MODEL_INSERT, .document = document};
    if (!write_model_check(&model, error)) {
        return false;
    }
    if (!write_can_place(target->state->configured, document, error)) {
        return false;
    }
    pthread_mutex_lock(&writer->mutex);
    while (writer->worker_count > 0 && log_batch_is_full(writer)) {
        pthread_cond_wait(&writer->changed, &writer->mutex);
    }
    const bool stopped = writer->stopped;
    if (!stopped) {
        log_batch_add(writer->log_batch, document, tag);
    }
    /* The workers need to know when a batch starts to age, and when it is full. */
    if (writer->log_batch->docs.count == 1 || log_batch_is_full(writer)) {
        pthread_cond_broadcast(&writer->changed);
    }
    if (writer->worker_count == 0) {
        send_due_batches(writer, target->client);
    }
    unlock_and_report(writer);
    if (stopped) {
        return FAIL(error, APPSHARD_ERROR_STOPPED, WRITER_STOPPED_MESSAGE);
    }
    return true;
}

bool appshard_writer_flush(appshard_writer_t *writer, bson_t *reply, bson_error_t *error)
{
    pthread_mutex_lock(&writer->mutex);
    writer->flushing = true;
    pthread_cond_broadcast(&writer->changed);
    while (has_unwritten_work(writer)) {
        if (writer->worker_count > 0) {
            pthread_cond_wait(&writer->changed, &writer->mutex);
        } else {
            send_due_batches(writer, writer->collection->target.client);
        }
    }
    writer->flushing = false;
    const bson_error_t flush_error = writer->flush_error;
    writer->flush_error = (bson_error_t){0};
    writer->error_is_of_document = false;
    if (reply) {
        bson_init(reply);
        BSON_APPEND_INT64(reply, "insertedCount", writer->inserted);
        BSON_APPEND_INT64(reply, "failedCount", writer->failed);
    }
    unlock_and_report(writer);
    if (error) {
        *error = flush_error;
    }
    return flush_error.domain == 0;
}

void appshard_writer_destroy(appshard_writer_t *writer)
{
    if (!writer) {
        return;
    }
    bson_error_t error;
    if (!appshard_writer_flush(writer, NULL, &error)) {
        mongoc_log(MONGOC_LOG_LEVEL_WARNING, "appshard",
                   "a writer was destroyed with a failure that no flush had reported: %s",
                   error.message);
    }
    stop_workers(writer);
    pthread_cond_destroy(&writer->changed);
    pthread_mutex_destroy(&writer->mutex);
    log_batch_destroy(writer->log_batch);
    row_batch_clear(&writer->row_batch);
    appshard_collection_destroy(writer->collection);
    bson_free(writer);
}
