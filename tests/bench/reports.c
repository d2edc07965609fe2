/* Reports on all clicks, with a pool. The contenders take turns, and must give the same answers. */
#include "bench/bench.h"

#include "support/json.h"
#include "terminal/terminal.h"

#define TOP_BY(field)                                                                              \
    "{'$group': {'_id': '$" field "', 'n': {'$sum': 1}}}, "                                        \
    "{'$sort': {'n': -1, '_id': 1}}, {'$limit': 10}"

enum { HOUR_MILLISECONDS = 3600 * 1000 };

typedef struct {
    const char *work;
    const char *stages;
    int turns;
    bool is_of_last_hour;
    double must;
    double aim;
} job_t;

static const job_t JOBS[] = {
    {"The top uids", TOP_BY("uid"), 5, false, 0.4, 0.2},
    {"Distinct uids", "{'$group': {'_id': '$uid'}}, {'$count': 'n'}", 5, false, 0.9, 0.5},
    {"The top ads", TOP_BY("ad_id"), 5, false, 0.75, 0.5},
    {"The latest 50", "{'$sort': {'ts': -1}}, {'$limit': 50}, {'$project': {'_id': 0, 'ts': 1}}", 9,
     false, 2, 1.2},
    {"The top ads of the last hour", TOP_BY("ad_id"), 9, true, 1.3, 0.7},
};

static bson_t *pipeline_of(const job_t *job, const history_t *history)
{
    const char *match =
        text_of("{'$match': {'ts': {'$gt': {'$date': {'$numberLong': '%" PRId64 "'}}}}}, ",
                history->last_time - HOUR_MILLISECONDS);
    return json("{'pipeline': [%s%s]}", job->is_of_last_hour ? match : "", job->stages);
}

/* Returns the fields of all results in one document. */
static bson_t *run(const store_t *store, const bson_t *pipeline)
{
    appshard_cursor_t *cursor =
        store->logical
            ? appshard_collection_aggregate(store->logical, MONGOC_QUERY_NONE, pipeline, NULL, NULL)
            : appshard_cursor_wrap(mongoc_collection_aggregate(store->plain, MONGOC_QUERY_NONE,
                                                               pipeline, NULL, NULL));
    bson_t *results = bson_new();
    for (const bson_t *doc; appshard_cursor_next(cursor, &doc);) {
        bson_concat(results, doc);
    }
    bson_error_t error;
    require(!appshard_cursor_error(cursor, &error), "a report", &error);
    appshard_cursor_destroy(cursor);
    return results;
}

static void measure(const contender_t *contenders, const job_t *job, const history_t *history)
{
    bson_t *pipeline = pipeline_of(job, history);
    bson_t *expected = run(&contenders[BASELINE].store, pipeline);
    samples_t samples[LOG_ONLY + 1] = {0};
    for (int turn = 0; turn < job->turns; turn++) {
        for (contender_id_t id = 0; id <= LOG_ONLY; id++) {
            const double start = monotonic_seconds();
            bson_t *results = run(&contenders[id].store, pipeline);
            samples_add(&samples[id], (monotonic_seconds() - start) * 1000);
            require(!bson_empty(results) && bson_equal(results, expected),
                    "the same report from all", NULL);
            bson_destroy(results);
        }
    }
    const char *work =
        text_of("%s, of %s clicks", job->work, figure_count(history->log.count).text);
    double medians[LOG_ONLY + 1];
    for (contender_id_t id = 0; id <= LOG_ONLY; id++) {
        medians[id] = record(work, contenders[id].title, &samples[id], "ms");
    }
    record_target((target_t){work, medians[SHIPPED] / medians[BASELINE], job->must, job->aim});
    bson_destroy(expected);
    json_release();
}

void measure_reports(contender_t contenders[CONTENDER_COUNT], int64_t clicks)
{
    const history_t history = history_new(clicks, 2);
    for (contender_t *contender = contenders; contender <= contenders + LOG_ONLY; contender++) {
        contender_create_with(contender, "reports", &history);
        if (contender->router) {
            appshard_use_pool(contender->router, contender->pool, 0);
        }
    }
    for (size_t i = 0; i < COUNT_OF(JOBS); i++) {
        measure(contenders, &JOBS[i], &history);
    }
    for (contender_id_t id = 0; id <= LOG_ONLY; id++) {
        contender_drop(&contenders[id]);
    }
}
