/* Small writes under the default write concern. The contenders take turns at each call. */
#include "bench/bench.h"

#include "terminal/terminal.h"

enum { MAX_BATCH_SIZE = 1000 };

typedef struct workload {
    const char *work;
    int calls;
    int batch_size;
    /* Makes the call with this number, and returns its milliseconds. */
    double (*run)(const store_t *store, const click_log_t *log, const struct workload *workload,
                  int number);
} workload_t;

/* The clicks repeat ones of the newest day, so that they go where new clicks do. */
static double time_insert(const store_t *store, const click_log_t *log, const workload_t *workload,
                          int number)
{
    const int64_t first_of_day = click_log_first_of_day(log, 2);
    const int64_t first = (int64_t)(number + workload->batch_size) * workload->batch_size;
    bson_t *clicks[MAX_BATCH_SIZE];
    for (int i = 0; i < workload->batch_size; i++) {
        clicks[i] = bson_new();
        click_append(log, first_of_day + (first + i) % (log->count / 2), clicks[i]);
    }
    bson_error_t error;
    const double start = monotonic_seconds();
    require(store_insert(store, (const bson_t **)clicks, (size_t)workload->batch_size, &error),
            workload->work, &error);
    const double milliseconds = (monotonic_seconds() - start) * 1000;
    for (int i = 0; i < workload->batch_size; i++) {
        bson_destroy(clicks[i]);
    }
    return milliseconds;
}

/* The update changes a field that the query table holds, which is the costly kind. */
static double time_update(const store_t *store, const click_log_t *log, const workload_t *workload,
                          int number)
{
    bson_t *filter = visitor_filter(log, click_log_first_of_day(log, 1) + number);
    bson_t *update = BCON_NEW("$inc", "{", "ad_id", BCON_INT32(1), "}");
    bson_error_t error;
    const double start = monotonic_seconds();
    const bool ok =
        store->plain
            ? mongoc_collection_update_one(store->plain, filter, update, NULL, NULL, &error)
            : appshard_collection_update_one(store->logical, filter, update, NULL, NULL, &error);
    const double milliseconds = (monotonic_seconds() - start) * 1000;
    require(ok, workload->work, &error);
    bson_destroy(update);
    bson_destroy(filter);
    return milliseconds;
}

/* Returns the shipped layout's time as a share of the baseline's. */
static double measure(const lineup_t *lineup, workload_t workload)
{
    samples_t samples[CONTENDER_COUNT] = {0};
    for (int number = 0; number < workload.calls; number++) {
        for (size_t i = 0; i < lineup->count; i++) {
            const size_t position = (i + (size_t)number) % lineup->count;
            const store_t *store = &lineup->contenders[position]->store;
            samples_add(&samples[position], workload.run(store, &lineup->log, &workload, number));
        }
    }
    double medians[CONTENDER_COUNT] = {0};
    for (size_t i = 0; i < lineup->count; i++) {
        medians[i] = record(workload.work, lineup->contenders[i]->title, &samples[i], "ms");
    }
    return medians[SHIPPED] / medians[BASELINE];
}

void measure_writes(const lineup_t *lineup)
{
    const double ratio = measure(lineup, (workload_t){"insert_one", 1500, 1, time_insert});
    record_target((target_t){"insert_one, as shipped: share of the time", ratio, 1.8, 1.2});
    measure(lineup, (workload_t){"insert_many of 20", 200, 20, time_insert});
    measure(lineup, (workload_t){"insert_many of 1,000", 30, MAX_BATCH_SIZE, time_insert});
    measure(lineup, (workload_t){"update_one by uid", 500, 0, time_update});
}
