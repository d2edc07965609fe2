/* Documents gather in one parcel and rows in another. Whoever is free sends the one that is due:
 * a worker thread where the writer has clients of a pool, and otherwise the caller. */
#include "api/collection.h"
#include "api/write_model.h"
#include "api/writer_batch.h"
#include "write/write.h"

#include <pthread.h>

enum {
    WORKERS = 2,
    DEFAULT_BYTES = 64 << 20,
    LEAST_BYTES = 64 << 10,
    DEFAULT_AGE_MILLISECONDS = 1000,
    LONGEST_AGE_MILLISECONDS = 86400000
};

typedef struct {
    appshard_writer_t *writer;
    mongoc_client_t *client;
    pthread_t thread;
} worker_t;

struct appshard_writer {
    appshard_collection_t *collection;
    mongoc_client_pool_t *pool;
    size_t log_parcel_bytes;
    size_t row_parcel_bytes;
    int64_t age_microseconds;
    bool ordered;
    appshard_writer_failure_fn report;
    void *report_context;
    worker_t workers[WORKERS];
    size_t worker_count;

    pthread_mutex_t mutex; /* guards what follows */
    pthread_cond_t changed;
    log_parcel_t *filling;
    row_parcel_t gathering;
    size_t logs_in_flight;
    size_t rows_in_flight;
    log_parcel_t *with_failures;
    bson_error_t first_error; /* since the last flush */
    bool error_is_of_document;
    int64_t inserted;
    int64_t failed;
    bool flushing;
    bool stopped; /* an ordered writer has had a failure */
    bool closing;
};

static bool is_old(const appshard_writer_t *writer, int64_t born_at)
{
    return bson_get_monotonic_time() - born_at >= writer->age_microseconds;
}

static bool rows_are_full(const appshard_writer_t *writer)
{
    return writer->gathering.bytes >= writer->row_parcel_bytes;
}

static bool log_is_due(const appshard_writer_t *writer)
{
    const log_parcel_t *parcel = writer->filling;
    const bool has_room =
        !rows_are_full(writer) && !(writer->ordered && writer->logs_in_flight > 0);
    return parcel->bytes > 0 && has_room &&
           (parcel->bytes >= writer->log_parcel_bytes || writer->flushing ||
            is_old(writer, parcel->born_at));
}

static bool rows_are_due(const appshard_writer_t *writer)
{
    const bool last =
        writer->flushing && writer->filling->bytes == 0 && writer->logs_in_flight == 0;
    return writer->gathering.bytes > 0 && writer->rows_in_flight == 0 &&
           (rows_are_full(writer) || last || is_old(writer, writer->gathering.born_at));
}

/* A document's failure is reported by itself too, and must not hide one that is not. */
static void note_error(appshard_writer_t *writer, const bson_error_t *error, bool of_document)
{
    if (error->domain != 0 &&
        (writer->first_error.domain == 0 || (writer->error_is_of_document && !of_document))) {
        writer->first_error = *error;
        writer->error_is_of_document = of_document;
    }
    writer->stopped = writer->stopped || (writer->ordered && error->domain != 0);
}

static void start_call(call_t *call, const appshard_writer_t *writer, mongoc_client_t *client)
{
    target_t target = writer->collection->target;
    target.client = client;
    call_start(call, &target, collection_concerns(writer->collection, NULL));
}

static void account(appshard_writer_t *writer, log_parcel_t *parcel)
{
    const int64_t failed_before = writer->failed;
    VEC_EACH (i, parcel->letters) {
        const bson_error_t *error = parcel->letters.items[i].error;
        *(error ? &writer->failed : &writer->inserted) += 1;
        if (error) {
            note_error(writer, error, true);
        }
    }
    if (writer->failed == failed_before) {
        log_parcel_destroy(parcel);
        return;
    }
    log_parcel_t **end = &writer->with_failures;
    while (*end) {
        end = &(*end)->next;
    }
    *end = parcel;
}

/* These two are called with the mutex, and let go of it while they write. */
static void send_log(appshard_writer_t *writer, mongoc_client_t *client)
{
    log_parcel_t *parcel = writer->filling;
    const bool stopped = writer->stopped;
    writer->filling = bson_malloc0(sizeof *writer->filling);
    writer->logs_in_flight++;
    pthread_cond_broadcast(&writer->changed);
    pthread_mutex_unlock(&writer->mutex);
    row_parcel_t rows = {0};
    call_t call;
    start_call(&call, writer, client);
    if (stopped) {
        error_set(&call.failure.error, APPSHARD_ERROR_STOPPED,
                  "not stored, because an earlier document failed");
        log_parcel_fail_all(parcel, &call.failure.error);
    } else {
        log_parcel_send(&call, parcel, writer->ordered, &rows);
    }
    const bson_error_t error = stopped ? (bson_error_t){0} : call.failure.error;
    call_finish(&call);

    pthread_mutex_lock(&writer->mutex);
    writer->logs_in_flight--;
    row_parcel_absorb(&writer->gathering, &rows);
    account(writer, parcel);
    note_error(writer, &error, false);
}

static void send_rows(appshard_writer_t *writer, mongoc_client_t *client)
{
    row_parcel_t parcel = writer->gathering;
    writer->gathering = (row_parcel_t){0};
    writer->rows_in_flight++;
    pthread_cond_broadcast(&writer->changed);
    pthread_mutex_unlock(&writer->mutex);
    call_t call;
    start_call(&call, writer, client);
    row_parcel_send(&call, &parcel);
    const bson_error_t error = call.failure.error;
    call_finish(&call);
    row_parcel_clear(&parcel);
    pthread_mutex_lock(&writer->mutex);
    writer->rows_in_flight--;
    note_error(writer, &error, false);
}

static bool send_what_is_due(appshard_writer_t *writer, mongoc_client_t *client)
{
    if (rows_are_due(writer)) {
        send_rows(writer, client);
    } else if (log_is_due(writer)) {
        send_log(writer, client);
    } else {
        return false;
    }
    pthread_cond_broadcast(&writer->changed);
    return true;
}

static void wait_for_work(appshard_writer_t *writer)
{
    const int64_t births[] = {writer->filling->bytes ? writer->filling->born_at : 0,
                              writer->gathering.bytes ? writer->gathering.born_at : 0};
    const int64_t now = bson_get_monotonic_time();
    int64_t wait = 0;
    for (size_t i = 0; i < COUNT_OF(births); i++) {
        const int64_t left = births[i] ? births[i] + writer->age_microseconds - now : 0;
        wait = left > 0 && (wait == 0 || left < wait) ? left : wait;
    }
    if (rows_are_due(writer) || log_is_due(writer)) { /* it came of age just now */
        return;
    }
    if (wait == 0) {
        pthread_cond_wait(&writer->changed, &writer->mutex);
        return;
    }
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    const int64_t nanoseconds = until.tv_nsec + wait * 1000;
    until.tv_sec += (time_t)(nanoseconds / 1000000000);
    until.tv_nsec = (long)(nanoseconds % 1000000000);
    pthread_cond_timedwait(&writer->changed, &writer->mutex, &until);
}

static void *work(void *argument)
{
    const worker_t *worker = argument;
    appshard_writer_t *writer = worker->writer;
    pthread_mutex_lock(&writer->mutex);
    while (!writer->closing) {
        if (!send_what_is_due(writer, worker->client)) {
            wait_for_work(writer);
        }
    }
    pthread_mutex_unlock(&writer->mutex);
    return NULL;
}

/* A pool with no client to spare must not make the writer wait for one. */
static void start_workers(appshard_writer_t *writer)
{
    while (writer->pool && writer->worker_count < WORKERS) {
        worker_t *worker = &writer->workers[writer->worker_count];
        *worker = (worker_t){.writer = writer, .client = mongoc_client_pool_try_pop(writer->pool)};
        if (!worker->client) {
            return;
        }
        if (pthread_create(&worker->thread, NULL, work, worker) != 0) {
            mongoc_client_pool_push(writer->pool, worker->client);
            return;
        }
        writer->worker_count++;
    }
}

static bool check_setup(const appshard_collection_t *collection, const bson_t *opts,
                        bson_error_t *error)
{
    if (!collection_is_listed(collection) || collection->target.table[0] != '\0') {
        return FAIL(
            error, APPSHARD_ERROR_REFUSED,
            "a writer needs a logical collection of shard.ini, and %s is none; use insert_many",
            collection->target.name);
    }
    DOC_EACH (option, opts) {
        const bool is_amount = name_in(bson_iter_key(&option), NAMES("maxBytes", "maxAgeMS")) &&
                               doc_int(opts, bson_iter_key(&option)) > 0;
        if (!is_amount && !(iter_is(&option, "ordered") && BSON_ITER_HOLDS_BOOL(&option))) {
            return FAIL(error, APPSHARD_ERROR_REFUSED,
                        "the writer's option \"%s\" is unknown or has a bad value; it takes "
                        "maxBytes and maxAgeMS above 0, and ordered",
                        bson_iter_key(&option));
        }
    }
    return true;
}

appshard_writer_t *appshard_writer_new(appshard_collection_t *collection,
                                       mongoc_client_pool_t *pool, const bson_t *opts,
                                       bson_error_t *error)
{
    if (!check_setup(collection, opts, error)) {
        return NULL;
    }
    const size_t bytes = doc_has(opts, "maxBytes")
                             ? (size_t)BSON_MAX(doc_int(opts, "maxBytes"), LEAST_BYTES)
                             : DEFAULT_BYTES;
    const int64_t age = doc_has(opts, "maxAgeMS")
                            ? BSON_MIN(doc_int(opts, "maxAgeMS"), LONGEST_AGE_MILLISECONDS)
                            : DEFAULT_AGE_MILLISECONDS;
    /* Of each kind one parcel fills while others are sent. A split log needs the large ones. */
    const bool log_is_split = table_is_split(layout_log(collection->target.state->configured));
    appshard_writer_t *writer = bson_malloc0(sizeof *writer);
    writer->collection = appshard_collection_copy(collection);
    writer->pool = pool;
    writer->log_parcel_bytes = bytes / (log_is_split ? 5 : 16);
    writer->row_parcel_bytes = bytes / (log_is_split ? 8 : 3);
    writer->age_microseconds = age * 1000;
    writer->ordered = doc_flag(opts, "ordered");
    writer->filling = bson_malloc0(sizeof *writer->filling);
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&writer->changed, &attributes);
    pthread_condattr_destroy(&attributes);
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

static void unlock_and_report(appshard_writer_t *writer)
{
    log_parcel_t *parcel = writer->with_failures;
    writer->with_failures = NULL;
    pthread_mutex_unlock(&writer->mutex);
    while (parcel) {
        log_parcel_t *next = parcel->next;
        VEC_EACH (i, parcel->letters) {
            const letter_t *letter = &parcel->letters.items[i];
            if (letter->error && writer->report) {
                writer->report(letter->doc, letter->tag, letter->error, writer->report_context);
            }
        }
        log_parcel_destroy(parcel);
        parcel = next;
    }
}

bool appshard_writer_add(appshard_writer_t *writer, const bson_t *document, uint64_t tag,
                         bson_error_t *error)
{
    if (!write_model_check(&(write_model_t){.kind = MODEL_INSERT, .document = document}, error) ||
        !write_check_document(writer->collection->target.state->configured, document, error)) {
        return false;
    }
    pthread_mutex_lock(&writer->mutex);
    while (writer->worker_count > 0 && writer->filling->bytes >= writer->log_parcel_bytes) {
        pthread_cond_wait(&writer->changed, &writer->mutex);
    }
    const bool accepted = !writer->stopped;
    if (accepted) {
        log_parcel_add(writer->filling, document, tag);
    }
    if (writer->filling->letters.count == 1 || writer->filling->bytes >= writer->log_parcel_bytes) {
        pthread_cond_broadcast(&writer->changed);
    }
    while (writer->worker_count == 0 &&
           send_what_is_due(writer, writer->collection->target.client)) {
    }
    unlock_and_report(writer);
    return accepted ||
           FAIL(error, APPSHARD_ERROR_STOPPED, "not stored, because an earlier document failed");
}

bool appshard_writer_flush(appshard_writer_t *writer, bson_t *reply, bson_error_t *error)
{
    pthread_mutex_lock(&writer->mutex);
    writer->flushing = true;
    pthread_cond_broadcast(&writer->changed);
    while (writer->filling->bytes + writer->gathering.bytes + writer->logs_in_flight +
               writer->rows_in_flight >
           0) {
        if (writer->worker_count > 0) {
            pthread_cond_wait(&writer->changed, &writer->mutex);
        } else {
            send_what_is_due(writer, writer->collection->target.client);
        }
    }
    writer->flushing = false;
    const bson_error_t first_error = writer->first_error;
    writer->first_error = (bson_error_t){0};
    writer->error_is_of_document = false;
    if (reply) {
        bson_init(reply);
        BCON_APPEND(reply, "insertedCount", BCON_INT64(writer->inserted), "failedCount",
                    BCON_INT64(writer->failed));
    }
    unlock_and_report(writer);
    if (error) {
        *error = first_error;
    }
    return first_error.domain == 0;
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
    pthread_mutex_lock(&writer->mutex);
    writer->closing = true;
    pthread_cond_broadcast(&writer->changed);
    pthread_mutex_unlock(&writer->mutex);
    for (size_t i = 0; i < writer->worker_count; i++) {
        pthread_join(writer->workers[i].thread, NULL);
        mongoc_client_pool_push(writer->pool, writer->workers[i].client);
    }
    pthread_cond_destroy(&writer->changed);
    pthread_mutex_destroy(&writer->mutex);
    log_parcel_destroy(writer->filling);
    row_parcel_clear(&writer->gathering);
    appshard_collection_destroy(writer->collection);
    bson_free(writer);
}
