/* Removing the older day, with finds running beside. */
#include "bench/bench.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum { DAY_MILLISECONDS = 86400000, PAUSE_MICROSECONDS = 5000 };

typedef struct {
    const bench_t *bench;
    contender_t contender;
    atomic_bool done;
    samples_t samples;
} reader_t;

static void *keep_finding(void *argument)
{
    reader_t *reader = argument;
    do {
        samples_add(&reader->samples, time_narrow_find(reader->bench, &reader->contender,
                                                       ~(uint64_t)reader->samples.count));
        usleep(PAUSE_MICROSECONDS);
    } while (!reader->done);
    return NULL;
}

static int64_t purge(const bench_t *bench, const contender_t *contender)
{
    bson_t reply;
    bson_error_t error;
    if (contender->router) {
        require(appshard_admin_purge(contender->clicks, NULL, NULL, &reply, &error), "purge",
                &error);
    } else {
        bson_t *filter = BCON_NEW("ts", "{", "$lt",
                                  BCON_DATE_TIME(bench->log.first_time + DAY_MILLISECONDS), "}");
        require(mongoc_collection_delete_many(contender->plain, filter, NULL, &reply, &error),
                "delete_many", &error);
        bson_destroy(filter);
    }
    const int64_t removed = report_int(&reply, contender->router ? "documents" : "deletedCount");
    bson_destroy(&reply);
    return removed;
}

static double time_purge(const bench_t *bench, const contender_t *contender, const char *title)
{
    reader_t reader = {.bench = bench, .contender = *contender};
    reader.contender.client = mongoc_client_pool_pop(contender->pool);
    open_handles(&reader.contender);
    pthread_t thread;
    require(pthread_create(&thread, NULL, keep_finding, &reader) == 0, "a thread", NULL);
    const double start = monotonic_seconds();
    const int64_t removed = purge(bench, contender);
    const double seconds = monotonic_seconds() - start;
    reader.done = true;
    pthread_join(thread, NULL);
    close_handles(&reader.contender);
    mongoc_client_pool_push(contender->pool, reader.contender.client);
    require(removed >= bench->log.count / 2, "a purge left part of the day", NULL);
    record_one("Purging a day", title, (double)removed, "clicks");
    record_one("Purging a day", title, seconds, "s");
    record("Purging a day", "  a find meanwhile", &reader.samples, "ms");
    return seconds;
}

void measure_purges(bench_t *bench)
{
    const double by_period = time_purge(bench, &bench->contenders[PERIODS], "by period");
    const double plain =
        time_purge(bench, &bench->contenders[INDEXED], "deleteMany on the baseline");
    run_command(bench->contenders[INDEXED].client, "admin", BCON_NEW("fsync", BCON_INT32(1)));
    (void)time_purge(bench, &bench->contenders[TUNED], "in paced batches");
    record_target((target_t){"Purging a day by period: speed against deleteMany", plain / by_period,
                             0, 50, 50, false});
}
