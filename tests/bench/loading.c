/* Loading. The clicks are made beforehand, so that only storing them is timed. */
#include "bench/bench.h"

#include <pthread.h>

#define INSERT_COMMANDS "metrics.commands.insert.total"

enum { TURNS = 6, SMALL_BATCH_SIZE = 1000, SMALL_BATCHES = 60, MAX_TRIAL_CLICKS = 300000 };

typedef struct {
    const bson_t **docs;
    size_t count;
} slice_t;

static slice_t slice_new(const click_log_t *log, int64_t first, int64_t end)
{
    const slice_t slice = {bson_malloc0((size_t)(end - first) * sizeof(bson_t *)),
                           (size_t)(end - first)};
    for (size_t i = 0; i < slice.count; i++) {
        bson_t *doc = bson_sized_new(700);
        click_append(log, first + (int64_t)i, doc);
        slice.docs[i] = doc;
    }
    return slice;
}

static void slice_free(const slice_t *slice)
{
    for (size_t i = 0; i < slice->count; i++) {
        bson_destroy((bson_t *)slice->docs[i]);
    }
    bson_free((void *)slice->docs);
}

typedef struct {
    mongoc_client_t *client;
    const char *name;
    slice_t slice;
    size_t batch;
} plain_load_t;

static void *load_plain(void *argument)
{
    const plain_load_t *load = argument;
    mongoc_collection_t *collection =
        mongoc_client_get_collection(load->client, DATABASE, load->name);
    bson_t *opts =
        BCON_NEW("ordered", BCON_BOOL(false), "writeConcern", "{", "w", BCON_INT32(1), "}");
    bson_error_t error;
    for (size_t done = 0; done < load->slice.count; done += load->batch) {
        require(mongoc_collection_insert_many(collection, load->slice.docs + done,
                                              BSON_MIN(load->batch, load->slice.count - done), opts,
                                              NULL, &error),
                "insert_many", &error);
    }
    bson_destroy(opts);
    mongoc_collection_destroy(collection);
    return NULL;
}

static void load_by_writer(const contender_t *contender, slice_t slice)
{
    bson_error_t error;
    appshard_writer_t *writer =
        appshard_writer_new(contender->clicks, contender->pool, NULL, &error);
    require(writer, "the writer", &error);
    for (size_t i = 0; i < slice.count; i++) {
        require(appshard_writer_add(writer, slice.docs[i], 0, &error), "the writer", &error);
    }
    require(appshard_writer_flush(writer, NULL, &error), "the writer", &error);
    appshard_writer_destroy(writer);
}

static void make_index(mongoc_client_t *client, const char *name, bool covering)
{
    bson_t *keys = BCON_NEW("uid", BCON_INT32(1));
    if (covering) {
        BCON_APPEND(keys, "ts", BCON_INT32(1), "channel", BCON_INT32(1), "ad_id", BCON_INT32(1));
    }
    run_command(client, DATABASE,
                BCON_NEW("createIndexes", BCON_UTF8(name), "indexes", "[", "{", "key",
                         BCON_DOCUMENT(keys), "name", "by_uid", "}", "]"));
    bson_destroy(keys);
}

static double try_plain_load(const contender_t *contender, slice_t slice, size_t batch,
                             bool two_threads)
{
    make_index(contender->client, "trial", false);
    const size_t half = two_threads ? slice.count / 2 : 0;
    plain_load_t first = {
        mongoc_client_pool_pop(contender->pool), "trial", {slice.docs, half}, batch};
    plain_load_t second = {
        contender->client, "trial", {slice.docs + half, slice.count - half}, batch};
    pthread_t thread;
    const double start = monotonic_seconds();
    require(pthread_create(&thread, NULL, load_plain, &first) == 0, "a thread", NULL);
    load_plain(&second);
    pthread_join(thread, NULL);
    const double rate = (double)slice.count / (monotonic_seconds() - start);
    mongoc_client_pool_push(contender->pool, first.client);
    run_command(contender->client, DATABASE, BCON_NEW("drop", "trial"));
    char title[64];
    bson_snprintf(title, sizeof title, "batches of %zu%s", batch,
                  two_threads ? ", two connections" : "");
    return record_one("The baseline's rate into an empty collection", title, rate, "clicks/s");
}

static size_t best_batch_size(const bench_t *bench)
{
    static const size_t SIZES[] = {1000, 5000, 20000, 50000};
    const slice_t slice =
        slice_new(&bench->log, 0, BSON_MIN(bench->log.count / 2, MAX_TRIAL_CLICKS));
    size_t best = SIZES[0];
    double best_rate = 0;
    for (size_t i = 0; i < COUNT_OF(SIZES); i++) {
        const double rate = try_plain_load(&bench->contenders[INDEXED], slice, SIZES[i], false);
        if (rate > best_rate) {
            best = SIZES[i];
            best_rate = rate;
        }
    }
    (void)try_plain_load(&bench->contenders[INDEXED], slice, best, true);
    slice_free(&slice);
    return best;
}

static void prepare(const bench_t *bench)
{
    make_index(bench->contenders[INDEXED].client, "clicks", false);
    make_index(bench->contenders[COVERING].client, "clicks", true);
    run_command(bench->contenders[MONGOS].client, "admin",
                BCON_NEW("shardCollection", DATABASE ".clicks", "key", "{", "uid", "hashed", "}"));
    for (contender_id_t id = SHIPPED; id <= TUNED; id++) {
        const contender_t *contender = &bench->contenders[id];
        bson_error_t error;
        require(appshard_admin_init(contender->clicks, NULL, NULL, NULL, &error), "init", &error);
    }
}

void measure_loading(bench_t *bench)
{
    const size_t batch = best_batch_size(bench);
    double seconds[PERIODS] = {0};
    prepare(bench);
    for (int64_t turn = 0; turn < TURNS; turn++) {
        const slice_t slice = slice_new(&bench->log, bench->log.count * turn / TURNS,
                                        bench->log.count * (turn + 1) / TURNS);
        for (int64_t i = 0; i < PERIODS; i++) {
            const int64_t id = (i + turn) % PERIODS;
            const contender_t *contender = &bench->contenders[id];
            const double start = monotonic_seconds();
            if (contender->router) {
                load_by_writer(contender, slice);
            } else {
                load_plain(&(plain_load_t){contender->client, "clicks", slice, batch});
            }
            /* Without an fsync, this server would still be writing during the next one's turn. */
            run_command(contender->client, "admin", BCON_NEW("fsync", BCON_INT32(1)));
            seconds[id] += monotonic_seconds() - start;
        }
        slice_free(&slice);
    }
    for (contender_id_t id = 0; id < PERIODS; id++) {
        record_one("Sustained load", bench->contenders[id].title,
                   (double)bench->log.count / seconds[id], "clicks/s");
    }
    const double covering = seconds[INDEXED] / seconds[COVERING];
    record_target((target_t){"Sustained load as shipped: rate against the baseline",
                             seconds[INDEXED] / seconds[SHIPPED], covering, 1.3, 2, false});
    record_target((target_t){"The same with the covering index", seconds[INDEXED] / seconds[TUNED],
                             covering, 1.3, 2, false});
}

static double processor_milliseconds(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec * 1e3 + (double)used.tv_nsec / 1e6;
}

static double time_small_batch(const contender_t *contender, slice_t slice)
{
    const double start = monotonic_seconds();
    if (contender->router) {
        bson_error_t error;
        require(appshard_collection_insert_many(contender->clicks, slice.docs, slice.count, NULL,
                                                NULL, &error),
                "insert_many", &error);
    } else {
        load_plain(&(plain_load_t){contender->client, "clicks", slice, slice.count});
    }
    return (monotonic_seconds() - start) * 1000;
}

void measure_small_batches(bench_t *bench)
{
    samples_t samples[PERIODS] = {0};
    samples_t in_client[PERIODS] = {0};
    samples_t commands[PERIODS] = {0};
    double medians[PERIODS];
    for (int64_t batch = 0; batch < SMALL_BATCHES; batch++) {
        const int64_t first = bench->log.count + batch * SMALL_BATCH_SIZE;
        const slice_t slice = slice_new(&bench->log, first, first + SMALL_BATCH_SIZE);
        for (int64_t i = 0; i < PERIODS; i++) {
            const int64_t id = (i + batch) % PERIODS;
            const contender_t *contender = &bench->contenders[id];
            const double sent = server_figure(contender, INSERT_COMMANDS);
            const double used = processor_milliseconds();
            samples_add(&samples[id], time_small_batch(contender, slice));
            samples_add(&in_client[id], processor_milliseconds() - used);
            samples_add(&commands[id], server_figure(contender, INSERT_COMMANDS) - sent);
        }
        slice_free(&slice);
    }
    for (contender_id_t id = 0; id < PERIODS; id++) {
        medians[id] =
            record("insert_many of 1,000", bench->contenders[id].title, &samples[id], "ms");
    }
    for (contender_id_t id = 0; id < PERIODS; id++) {
        const char *title = bench->contenders[id].title;
        record("insert_many of 1,000: where the time goes", title, &commands[id], "commands");
        record("insert_many of 1,000: where the time goes", title, &in_client[id],
               "ms in the client");
    }
    const double covering = medians[INDEXED] / medians[COVERING];
    record_target((target_t){"insert_many of 1,000 as shipped: rate against the baseline",
                             medians[INDEXED] / medians[SHIPPED], covering, 0.5, 1, false});
    record_target((target_t){"The same with the covering index", medians[INDEXED] / medians[TUNED],
                             covering, 0.5, 1, false});
}
