/* The job at its real pace: one insert_one after another, over several of the server's own
 * checkpoints. The load is so light that the contenders can take it at the same time. */
#include "bench/bench.h"

#include "terminal/terminal.h"

enum { CLICKS_PER_SECOND = 35, CHECKPOINT_SECONDS = 60, CHECKPOINTS = 3 };
enum { CLICKS = CLICKS_PER_SECOND * CHECKPOINT_SECONDS * CHECKPOINTS };

static void insert_in_each(const lineup_t *lineup, int64_t number)
{
    /* The clicks continue the newest day, and are of visitors from all over the index. */
    bson_t click = BSON_INITIALIZER;
    click_append(&lineup->log, click_log_first_of_day(&lineup->log, 3) - CLICKS + number, &click);
    for (size_t i = 0; i < lineup->count; i++) {
        bson_error_t error;
        require(store_insert(&lineup->contenders[i]->store, (const bson_t *[]){&click}, 1, &error),
                "insert_one", &error);
    }
    bson_destroy(&click);
}

void measure_real_pace(const lineup_t *lineup)
{
    usage_t before[CONTENDER_COUNT];
    for (size_t i = 0; i < lineup->count; i++) {
        before[i] = contender_settle(lineup->contenders[i]);
    }
    const double start = monotonic_seconds();
    for (int64_t number = 0; number < CLICKS; number++) {
        sleep_until(start + (double)number / CLICKS_PER_SECOND);
        insert_in_each(lineup, number);
    }
    const char *work =
        "35 single inserts a second for three minutes, with all else that the server does";
    for (size_t i = 0; i < lineup->count; i++) {
        const contender_t *contender = lineup->contenders[i];
        const usage_t used = usage_between(before[i], contender_settle(contender));
        record_one(work, contender->title, used.cpu_seconds * 1e6 / CLICKS,
                   "us of server CPU for a click");
        record_one(work, contender->title, used.bytes_written / 1000 / CLICKS,
                   "KB written for a click");
    }
}
