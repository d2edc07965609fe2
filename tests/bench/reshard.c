/* A reshard's pace against the streaming writer's, alone and beside a writer at full speed. */
#include "bench/bench.h"

#include "terminal/report.h"

#include <pthread.h>
#include <stdatomic.h>

#define DATABASE "reshard"
#define WORK "A reshard of the shipped layout to another hash"

/* The writer gives up once it has added this many times what was there. */
enum { MAX_GROWTH = 10 };

typedef struct {
    const contender_t *contender;
    const click_log_t *log;
    atomic_bool should_stop;
    int64_t added;
    double seconds;
} rival_t;

/* The clicks repeat those of the second day, so that they need no new period. */
static void *write_until_stopped(void *argument)
{
    rival_t *rival = argument;
    const click_log_t *log = rival->log;
    bson_error_t error;
    appshard_writer_t *writer =
        appshard_writer_new(rival->contender->store.logical, rival->contender->pool, NULL, &error);
    require(writer, "the writer", &error);
    const double start = monotonic_seconds();
    bson_t click = BSON_INITIALIZER;
    for (; !rival->should_stop && rival->added < MAX_GROWTH * log->count; rival->added++) {
        bson_reinit(&click);
        click_append(log, log->count - 1 - rival->added % (log->count / 2), &click);
        require(appshard_writer_add(writer, &click, 0, &error), "the writer", &error);
    }
    require(appshard_writer_flush(writer, NULL, &error), "the writer", &error);
    rival->seconds = monotonic_seconds() - start;
    bson_destroy(&click);
    appshard_writer_destroy(writer);
    return NULL;
}

/* Returns the seconds that the reshard took. The rival, if there is one, writes for as long. */
static double time_reshard(const store_t *store, rival_t *rival)
{
    pthread_t thread = {0};
    if (rival) {
        require(pthread_create(&thread, NULL, write_until_stopped, rival) == 0, "a thread", NULL);
    }
    bson_error_t error;
    const double start = monotonic_seconds();
    require(appshard_admin_reshard(store->logical, NULL, NULL, NULL, &error), "reshard", &error);
    const double seconds = monotonic_seconds() - start;
    if (rival) {
        rival->should_stop = true;
        pthread_join(thread, NULL);
    }
    return seconds;
}

static double reshard_and_verify(const contender_t *contender, const click_log_t *log,
                                 rival_t *rival)
{
    char *layout = bson_strdup_printf("%shash = xxh3\n", contender->layout);
    char *text = layout_text(DATABASE, layout, log);
    bson_error_t error;
    appshard_t *router = appshard_new_from_text(text, &error);
    require(router, "the layout", &error);
    mongoc_client_t *client = mongoc_client_pool_pop(contender->pool);
    const store_t store = store_open(router, client, DATABASE, "clicks");
    const double seconds = time_reshard(&store, rival);
    bson_t report;
    require(appshard_admin_verify(store.logical, NULL, NULL, &report, &error), "verify", &error);
    require(report_int(&report, "clean") != 0, "a clean verify", NULL);
    bson_destroy(&report);
    store_close(&store);
    mongoc_client_pool_push(contender->pool, client);
    appshard_destroy(router);
    bson_free(text);
    bson_free(layout);
    return seconds;
}

void measure_reshard(contender_t *shipped, int64_t clicks)
{
    const click_log_t log = click_log_new(clicks);
    contender_create(shipped, DATABASE, &log);
    const double load_seconds = contender_load(shipped, &log, 0, clicks);
    contender_settle(shipped);
    const double reshard_seconds = reshard_and_verify(shipped, &log, NULL);
    record_one(WORK, "the writer alone", (double)clicks / load_seconds, "clicks/s");
    record_one(WORK, "the whole reshard alone", (double)clicks / reshard_seconds, "clicks/s");
    contender_drop(shipped);

    contender_create(shipped, DATABASE, &log);
    contender_load(shipped, &log, 0, clicks);
    contender_settle(shipped);
    rival_t rival = {.contender = shipped, .log = &log};
    const double seconds = reshard_and_verify(shipped, &log, &rival);
    const double writer_rate = (double)rival.added / rival.seconds;
    const double reshard_rate = (double)(clicks + rival.added) / seconds;
    record_one(WORK, "the writer, beside the reshard", writer_rate, "clicks/s");
    record_one(WORK, "the reshard, beside the writer", reshard_rate, "clicks/s");
    record_one(WORK, "the reshard, beside the writer", seconds, "s");
    record_target((target_t){"A reshard beside the writer: its rate against the writer's",
                             reshard_rate / writer_rate, 1, 2});
    contender_drop(shipped);
}
