/* How fast a reshard copies and follows, against how fast the streaming writer loads. */
#include "bench/bench.h"

#include "terminal/report.h"

#define DATABASE "reshard"
#define WORK "A reshard of the shipped layout to another hash"

typedef struct {
    const contender_t *contender;
    const click_log_t *log;
    double copy_started_at;
    double copy_ended_at;
    double follow_started_at;
    double follow_ended_at;
} timeline_t;

/* Once the reshard has caught up, a third day arrives while it waits here. Its next report comes
 * when it has followed all of that. */
static bool note_step(const char *step, int64_t done, int64_t total, void *context)
{
    (void)done;
    (void)total;
    timeline_t *timeline = context;
    const double now = monotonic_seconds();
    if (strcmp(step, "copying") == 0) {
        timeline->copy_ended_at = now;
    } else if (timeline->copy_ended_at == 0) {
        timeline->copy_started_at = now;
    } else if (strcmp(step, "catching up") == 0 && timeline->follow_started_at == 0) {
        contender_load(timeline->contender, timeline->log, timeline->log->count,
                       click_log_first_of_day(timeline->log, 3));
        timeline->follow_started_at = monotonic_seconds();
    } else if (timeline->follow_started_at > 0 && timeline->follow_ended_at == 0) {
        timeline->follow_ended_at = now;
    }
    return true;
}

static void reshard_and_verify(timeline_t *timeline)
{
    const contender_t *contender = timeline->contender;
    char *layout = bson_strdup_printf("%shash = xxh3\n", contender->layout);
    char *text = layout_text(DATABASE, layout, timeline->log);
    bson_error_t error;
    appshard_t *router = appshard_new_from_text(text, &error);
    require(router, "the layout", &error);
    mongoc_client_t *client = mongoc_client_pool_pop(contender->pool);
    const store_t store = store_open(router, client, DATABASE, "clicks");
    const appshard_progress_t progress = {note_step, timeline};
    require(appshard_admin_reshard(store.logical, NULL, &progress, NULL, &error), "reshard",
            &error);
    require(timeline->follow_ended_at > 0, "the steps of the reshard", NULL);
    bson_t report;
    require(appshard_admin_verify(store.logical, NULL, NULL, &report, &error), "verify", &error);
    require(report_int(&report, "clean") != 0, "a clean verify", NULL);
    bson_destroy(&report);
    store_close(&store);
    mongoc_client_pool_push(contender->pool, client);
    appshard_destroy(router);
    bson_free(text);
    bson_free(layout);
}

void measure_reshard(contender_t *shipped, int64_t clicks)
{
    const click_log_t log = click_log_new(clicks);
    contender_create(shipped, DATABASE, &log);
    const double loading = (double)clicks / contender_load(shipped, &log, 0, clicks);
    contender_settle(shipped);
    timeline_t timeline = {.contender = shipped, .log = &log};
    reshard_and_verify(&timeline);
    const double copying = (double)clicks / (timeline.copy_ended_at - timeline.copy_started_at);
    const double following =
        (double)clicks / 2 / (timeline.follow_ended_at - timeline.follow_started_at);
    record_one(WORK, "the writer loads", loading, "clicks/s");
    record_one(WORK, "the reshard copies", copying, "clicks/s");
    record_one(WORK, "the reshard follows", following, "clicks/s");
    record_target((target_t){"A reshard's copy: rate against the writer", copying / loading, 1, 2});
    record_target(
        (target_t){"A reshard's following: rate against the writer", following / loading, 1, 2});
    contender_drop(shipped);
}
