/* The streaming writer: decides when each batch is sent, and by which thread.
 *
 * The caller's documents gather in a log batch. Once the log has stored them, their rows gather in
 * a row batch. A batch is due when it is full or old, or at a flush. Worker threads send the due
 * batches if the writer got clients from a pool; otherwise the caller does, within its own calls.
 * The callbacks always run on one of the program's threads, and never on a worker. */
#include "api/call_end.h"
#include "api/collection.h"
#include "api/write_model.h"
#include "api/writer_batch.h"
#include "api/writer_options.h"
#include "api/writer_reports.h"
#include "base/clock.h"
#include "base/lock.h"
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
    uint32_t fork_generation;
    writer_options_t options;
    callbacks_t callbacks;
    worker_t workers[MAX_WORKERS];
    size_t worker_count;
    /* A thread holds this while it runs callbacks, and takes it before `mutex`. It is recursive,
     * because a callback may add a document again. */
    pthread_mutex_t callback_mutex;
    bool is_in_callback; /* `callback_mutex` guards these two. */
    bool may_have_notifications;

    /* The mutex guards all that follows it. The static functions below need it to be held, unless
     * they say otherwise. */
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    log_batch_t *log_batch; /* These two batches are being filled. */
    row_batch_t row_batch;
    int64_t log_batch_number; /* The number of the one that is being filled. */
    size_t log_batches_in_flight;
    bool is_sending_rows;
    writer_reports_t reports;
    /* A flush waits only for the batches that held documents when it began, so that other threads
     * cannot keep it waiting. This is the last batch that any flush has waited for. */
    int64_t flush_through;
    size_t flushing_threads;
    bool closing;
};

/* An ordered writer stores nothing more after a failure. */
static bool is_stopped(const appshard_writer_t *writer)
{
    return writer->options.ordered && writer->reports.error_count > 0;
}

/* Whether the batch with this number, or one before it, has yet to reach the stage. */
static bool has_work_before(const appshard_writer_t *writer, int64_t batch_number,
                            batch_stage_t stage)
{
    return writer->log_batch_number <= batch_number ||
           reports_has_batch_before(&writer->reports, batch_number, stage);
}

/* ---- When a batch is due ---- */

/* Returns the microseconds until a batch is old enough to send; 0 or less if it already is. */
static int64_t time_until_old(const appshard_writer_t *writer, int64_t started_at)
{
    return started_at + writer->options.max_age_microseconds - clock_now();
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
    return log_batch_is_full(writer) || writer->log_batch_number <= writer->flush_through ||
           is_old(writer, writer->log_batch->started_at);
}

static bool flush_needs_rows(const appshard_writer_t *writer)
{
    if (writer->flushing_threads != 1) {
        return writer->flushing_threads > 1;
    }
    /* A lone flush lets the log finish first, so that the last rows all go in one batch. */
    return !has_work_before(writer, writer->flush_through, STAGE_ROWS_WAITING);
}

static bool row_batch_is_due(const appshard_writer_t *writer)
{
    if (writer->row_batch.bytes == 0 || writer->is_sending_rows) {
        return false;
    }
    return row_batch_is_full(writer) || flush_needs_rows(writer) ||
           is_old(writer, writer->row_batch.started_at);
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
    const bool stopped = is_stopped(writer);
    sent_batch_t *sent = reports_start_log(&writer->reports, writer->log_batch_number);
    writer->log_batch = log_batch_new();
    writer->log_batch_number++;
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
    reports_end_log(&writer->reports, sent, batch, rows.bytes > 0, &error);
    row_batch_absorb(&writer->row_batch, &rows);
}

/* Takes the row batch and sends it. The mutex is released during the I/O. */
static void send_row_batch(appshard_writer_t *writer, mongoc_client_t *client)
{
    row_batch_t batch = writer->row_batch;
    writer->row_batch = (row_batch_t){0};
    writer->is_sending_rows = true;
    reports_start_rows(&writer->reports);
    pthread_cond_broadcast(&writer->changed);
    pthread_mutex_unlock(&writer->mutex);

    call_t call;
    start_call(&call, writer, client);
    const status_t status = row_batch_send(&call, &batch);
    bson_error_t error;
    call_conclude(&call, status, NULL, NULL, &error);
    row_batch_clear(&batch);

    pthread_mutex_lock(&writer->mutex);
    writer->is_sending_rows = false;
    reports_end_rows(&writer->reports, &error);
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

static void init_recursive_mutex(pthread_mutex_t *mutex)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(mutex, &attributes);
    pthread_mutexattr_destroy(&attributes);
}

/* Runs the callbacks that are due, after any that another thread is running. The mutex must not be
 * held, so that the workers go on meanwhile. */
static void run_callbacks(appshard_writer_t *writer)
{
    pthread_mutex_lock(&writer->callback_mutex);
    writer->may_have_notifications = true;
    /* A call from within a callback leaves its notifications to the outer call, whose own are
     * older. */
    while (writer->may_have_notifications && !writer->is_in_callback) {
        writer->may_have_notifications = false;
        pthread_mutex_lock(&writer->mutex);
        const notifications_t notifications = reports_take_notifications(&writer->reports);
        pthread_mutex_unlock(&writer->mutex);
        writer->is_in_callback = true;
        notifications_deliver(notifications, &writer->callbacks);
        writer->is_in_callback = false;
    }
    pthread_mutex_unlock(&writer->callback_mutex);
}

/* A child of fork() has none of the workers, and the documents that wait are still the parent's. */
static bool check_process(const appshard_writer_t *writer, bson_error_t *error)
{
    return writer->fork_generation == fork_generation() ||
           FAIL(error, APPSHARD_ERROR_REFUSED,
                "this writer was made before fork(), and is the parent's; make one in the child");
}

/* Ends an add or a poll: does the sending if there are no workers, and releases the mutex. */
static void advance_and_unlock(appshard_writer_t *writer)
{
    if (writer->worker_count == 0) {
        send_due_batches(writer, writer->collection->target.client);
    }
    const bool has_notifications = reports_has_notifications(&writer->reports);
    pthread_mutex_unlock(&writer->mutex);
    if (has_notifications) {
        run_callbacks(writer);
    }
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
    writer->fork_generation = fork_generation();
    writer->options = options;
    writer->log_batch = log_batch_new();
    writer->log_batch_number = 1;
    init_monotonic_condition(&writer->changed);
    init_recursive_mutex(&writer->callback_mutex);
    pthread_mutex_init(&writer->mutex, NULL);
    start_workers(writer);
    /* Without workers, any of the threads would send on the collection's client. */
    if (options.shared && writer->worker_count == 0) {
        appshard_writer_destroy(writer);
        error_set(error, APPSHARD_ERROR_REFUSED,
                  "a shared writer needs a pool that has a client to spare");
        return NULL;
    }
    return writer;
}

void appshard_writer_on_failure(appshard_writer_t *writer, appshard_writer_failure_fn report,
                                void *context)
{
    writer->callbacks.on_failure = report;
    writer->callbacks.failure_context = context;
}

void appshard_writer_on_stored(appshard_writer_t *writer, appshard_writer_stored_fn report,
                               void *context)
{
    writer->callbacks.on_stored = report;
    writer->callbacks.stored_context = context;
}

bool appshard_writer_add(appshard_writer_t *writer, const bson_t *document, uint64_t tag,
                         bson_error_t *error)
{
    const target_t *target = &writer->collection->target;
    const write_model_t model = {.kind = MODEL_INSERT, .document = document};
    if (!check_process(writer, error) || !write_model_check(&model, error)) {
        return false;
    }
    if (!write_can_place(target->state->configured, document, error)) {
        return false;
    }
    pthread_mutex_lock(&writer->mutex);
    while (writer->worker_count > 0 && log_batch_is_full(writer)) {
        pthread_cond_wait(&writer->changed, &writer->mutex);
    }
    const bool stopped = is_stopped(writer);
    if (!stopped) {
        reports_note_add(&writer->reports);
        log_batch_add(writer->log_batch, document, tag);
    }
    /* The workers need to know when a batch starts to age, and when it is full. */
    if (writer->log_batch->docs.count == 1 || log_batch_is_full(writer)) {
        pthread_cond_broadcast(&writer->changed);
    }
    advance_and_unlock(writer);
    if (stopped) {
        return FAIL(error, APPSHARD_ERROR_STOPPED, WRITER_STOPPED_MESSAGE);
    }
    return true;
}

void appshard_writer_poll(appshard_writer_t *writer)
{
    if (check_process(writer, NULL)) {
        pthread_mutex_lock(&writer->mutex);
        advance_and_unlock(writer);
    }
}

static void wait_for_added_documents(appshard_writer_t *writer)
{
    const bool is_filling = writer->log_batch->bytes > 0;
    const int64_t last_batch = is_filling ? writer->log_batch_number : writer->log_batch_number - 1;
    writer->flush_through = last_batch;
    writer->flushing_threads++;
    pthread_cond_broadcast(&writer->changed);
    while (has_work_before(writer, last_batch, STAGE_DONE)) {
        if (writer->worker_count > 0) {
            pthread_cond_wait(&writer->changed, &writer->mutex);
        } else {
            send_due_batches(writer, writer->collection->target.client);
        }
    }
    writer->flushing_threads--;
}

bool appshard_writer_flush(appshard_writer_t *writer, bson_t *reply, bson_error_t *error)
{
    if (reply) {
        bson_init(reply);
    }
    if (!check_process(writer, error)) {
        return false;
    }
    pthread_mutex_lock(&writer->mutex);
    wait_for_added_documents(writer);
    const bson_error_t flush_error = reports_take_flush_error(&writer->reports);
    if (reply) {
        BSON_APPEND_INT64(reply, "insertedCount", writer->reports.inserted);
        BSON_APPEND_INT64(reply, "failedCount", writer->reports.failed);
    }
    pthread_mutex_unlock(&writer->mutex);
    run_callbacks(writer);
    if (error) {
        *error = flush_error;
    }
    return flush_error.domain == 0;
}

/* This takes the mutex itself. */
static bool has_unfinished_work(appshard_writer_t *writer)
{
    pthread_mutex_lock(&writer->mutex);
    const bool has_work = writer->log_batch->bytes > 0 || writer->reports.undelivered.sent_batches;
    pthread_mutex_unlock(&writer->mutex);
    return has_work;
}

void appshard_writer_destroy(appshard_writer_t *writer)
{
    /* A child leaves its copy alone, since a worker may have been changing it at the fork. */
    if (!writer || !check_process(writer, NULL)) {
        return;
    }
    /* A callback of one flush may add documents, which need another. */
    for (bool has_work = true; has_work; has_work = has_unfinished_work(writer)) {
        bson_error_t error;
        if (!appshard_writer_flush(writer, NULL, &error)) {
            mongoc_log(MONGOC_LOG_LEVEL_WARNING, "appshard",
                       "a writer was destroyed with a failure that no flush had reported: %s",
                       error.message);
        }
    }
    stop_workers(writer);
    pthread_cond_destroy(&writer->changed);
    pthread_mutex_destroy(&writer->mutex);
    pthread_mutex_destroy(&writer->callback_mutex);
    reports_free(&writer->reports);
    log_batch_destroy(writer->log_batch);
    row_batch_clear(&writer->row_batch);
    appshard_collection_destroy(writer->collection);
    bson_free(writer);
}
