/* The service in its steady state: a day arrives while another expires, with finds beside them. */
#include "bench/bench.h"

#include "terminal/terminal.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

/* All contenders get the day at the same pace, because the number of checkpoints during it affects
 * the bytes that they write. A burst is the batch size that suits a plain collection best. */
enum { CLICKS_PER_SECOND = 10000, BURST_CLICKS = 50000, FIND_PAUSE_MICROSECONDS = 40000 };

typedef struct {
    contender_t *contender;
    const click_log_t *log;
    atomic_bool is_expiring;
    atomic_bool is_over;
    samples_t finds; /* The times of those that began while the day was expiring. */
} service_t;

static pthread_t start_thread(void *(*body)(void *), service_t *service)
{
    pthread_t thread;
    require(pthread_create(&thread, NULL, body, service) == 0, "a thread", NULL);
    return thread;
}

static void *expire_first_day(void *argument)
{
    service_t *service = argument;
    contender_t *contender = service->contender;
    mongoc_client_t *client = mongoc_client_pool_pop(contender->pool);
    const double start = monotonic_seconds();
    contender_expire(contender, client, service->log);
    contender->steady.expiry_seconds = monotonic_seconds() - start;
    service->is_expiring = false;
    mongoc_client_pool_push(contender->pool, client);
    return NULL;
}

static double time_find(const store_t *store, const click_log_t *log, uint64_t number)
{
    bson_t *filter = visitor_filter(log, (int64_t)(hash_u64(number) % (uint64_t)log->count));
    bson_t *opts = narrow_find_options();
    uint64_t digest;
    bson_error_t error;
    const double start = monotonic_seconds();
    require(store_find(store, filter, opts, &digest, &error), "a find", &error);
    const double milliseconds = (monotonic_seconds() - start) * 1000;
    bson_destroy(opts);
    bson_destroy(filter);
    return milliseconds;
}

static void *find_until_over(void *argument)
{
    service_t *service = argument;
    mongoc_client_t *client = mongoc_client_pool_pop(service->contender->pool);
    const store_t store = contender_open(service->contender, client);
    time_find(&store, service->log, 0); /* The first find opens the connection. */
    for (uint64_t number = 1; !service->is_over; number++) {
        const bool counts = service->is_expiring;
        const double milliseconds = time_find(&store, service->log, number);
        if (counts) {
            samples_add(&service->finds, milliseconds);
        }
        usleep(FIND_PAUSE_MICROSECONDS);
    }
    store_close(&store);
    mongoc_client_pool_push(service->contender->pool, client);
    return NULL;
}

static void receive_third_day(const service_t *service)
{
    const int64_t first = click_log_first_of_day(service->log, 2);
    const int64_t end = click_log_first_of_day(service->log, 3);
    const double start = monotonic_seconds();
    for (int64_t next = first; next < end; next += BURST_CLICKS) {
        sleep_until(start + (double)(next - first) / CLICKS_PER_SECOND);
        contender_load(service->contender, service->log, next, BSON_MIN(next + BURST_CLICKS, end));
    }
}

static void run_service(service_t *service)
{
    service->is_expiring = true;
    const pthread_t finder = start_thread(find_until_over, service);
    const pthread_t expirer = start_thread(expire_first_day, service);
    receive_third_day(service);
    pthread_join(expirer, NULL);
    service->is_over = true;
    pthread_join(finder, NULL);
}

static void measure_contender(service_t *service)
{
    contender_t *contender = service->contender;
    const click_log_t *log = service->log;
    const int64_t oplog_before = contender_oplog_bytes(contender);
    const usage_t before = contender_settle(contender);
    run_service(service);
    const usage_t used = usage_between(before, contender_settle(contender));

    const int64_t kept = click_log_first_of_day(log, 3) - click_log_first_of_day(log, 1);
    const double day = (double)kept / 2;
    steady_t *steady = &contender->steady;
    steady->cpu_microseconds = used.cpu_seconds * 1e6 / day;
    steady->kilobytes_written = used.bytes_written / 1000 / day;
    steady->oplog_bytes = (double)(contender_oplog_bytes(contender) - oplog_before) / day;
    steady->disk_bytes = (double)contender_disk_bytes(contender, "totalSize") / (double)kept;
    steady->freed_bytes =
        (double)contender_disk_bytes(contender, "totalFreeStorageSize") / (double)kept;
    require(service->finds.count > 0, "a find during the expiry", NULL);
    bson_error_t error = {.message = "it holds another number of clicks"};
    require(store_count(&contender->store, &error) == kept, contender->title, &error);
}

static void record_contender(service_t *service, const char *work)
{
    const char *title = service->contender->title;
    const steady_t *steady = &service->contender->steady;
    record_one(work, title, steady->cpu_microseconds, "us of server CPU for a click");
    record_one(work, title, steady->kilobytes_written, "KB written for a click");
    record_one(work, title, steady->oplog_bytes, "bytes of oplog for a click");
    record_one(work, title, steady->disk_bytes, "bytes on disk for a stored click");
    record_one(work, title, steady->freed_bytes, "of them free for reuse");
    record_one(work, title, steady->expiry_seconds, "s to expire the day");
    record(work, title, &service->finds, "ms for a find meanwhile");
}

void measure_steady_state(const lineup_t *lineup, const char *work)
{
    /* The contenders load in turn, because their servers would otherwise compete for the cores. */
    for (size_t i = 0; i < lineup->count; i++) {
        service_t service = {.contender = lineup->contenders[i], .log = &lineup->log};
        contender_create(service.contender, "bench", service.log);
        const double seconds =
            contender_load(service.contender, service.log, 0, service.log->count);
        record_one(work, service.contender->title, (double)service.log->count / seconds,
                   "clicks/s to load two days");
        measure_contender(&service);
        record_contender(&service, work);
    }
}
