/* Reports on all clicks, with a pool. The contenders take turns, and must give the same answers. */
#include "bench/bench.h"

#include "support/json.h"
#include "terminal/terminal.h"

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
    {"The top uids", TOP_BY("uid"), 3, false, 0.4, 0.2},
    {"Distinct uids", "{'$group': {'_id': '$uid'}}, {'$count': 'n'}", 3, false, 0.9, 0.5},
    {"The top ads", TOP_BY("ad_id"), 3, false, 0.75, 0.5},
    {"The latest 50", "{'$sort': {'ts': -1}}, {'$limit': 50}, {'$project': {'_id': 0, 'ts': 1}}", 9,
     false, 2, 1.2},
    {"The top ads of the last hour", TOP_BY("ad_id"), 9, true, 1.3, 0.7},
};

static bson_t *pipeline_of(const job_t *job, const click_log_t *log)
{
    const char *match =
        text_of("{'$match': {'ts': {'$gt': {'$date': {'$numberLong': '%" PRId64 "'}}}}}, ",
                click_log_midnight(log, 3) - HOUR_MILLISECONDS);
    return json("{'pipeline': [%s%s]}", job->is_of_last_hour ? match : "", job->stages);
}

static void measure(const lineup_t *lineup, const job_t *job)
{
    const bson_t *pipeline = pipeline_of(job, &lineup->log);
    const bson_t *expected = NULL;
    samples_t samples[LOG_ONLY + 1] = {0};
    for (int turn = 0; turn < job->turns; turn++) {
        for (contender_id_t id = 0; id <= LOG_ONLY; id++) {
            bson_error_t error;
            const double start = monotonic_seconds();
            const bson_t *results =
                keep(store_report(&lineup->contenders[id]->store, pipeline, &error));
            samples_add(&samples[id], (monotonic_seconds() - start) * 1000);
            require(results, job->work, &error);
            expected = expected ? expected : results;
            require(!bson_empty(results) && bson_equal(results, expected),
                    "the same report from all", NULL);
        }
    }
    const char *work = text_of("%s, of %s clicks", job->work, figure_count(lineup->log.count).text);
    double medians[LOG_ONLY + 1];
    for (contender_id_t id = 0; id <= LOG_ONLY; id++) {
        medians[id] = record(work, lineup->contenders[id]->title, &samples[id], "ms");
        if (job == JOBS) {
            lineup->contenders[id]->report_milliseconds = medians[id];
        }
    }
    record_target((target_t){work, medians[SHIPPED] / medians[BASELINE], job->must, job->aim});
    json_release();
}

void measure_reports(const lineup_t *lineup)
{
    for (contender_id_t id = SHIPPED; id <= LOG_ONLY; id++) {
        appshard_use_pool(lineup->contenders[id]->router, lineup->contenders[id]->pool, 0);
    }
    for (size_t i = 0; i < COUNT_OF(JOBS); i++) {
        measure(lineup, &JOBS[i]);
    }
}
