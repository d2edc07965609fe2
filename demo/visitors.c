#include "visitors.h"

#include "samples.h"
#include "terminal/terminal.h"

enum { TURNS = 3, VISITORS = 10 };

/* The first answer becomes the expected one, which the caller destroys. */
static bool time_report(demo_t *demo, const side_t *side, bson_t **expected, samples_t *seconds)
{
    bson_t *pipeline =
        BCON_NEW("pipeline", "[", "{", "$group", "{", "_id", "$uid", "clicks", "{", "$sum",
                 BCON_INT32(1), "}", "}", "}", "{", "$sort", "{", "clicks", BCON_INT32(-1), "_id",
                 BCON_INT32(1), "}", "}", "{", "$limit", BCON_INT32(VISITORS), "}", "]");
    const double start = monotonic_seconds();
    bson_t *answer = store_report(&side->store, pipeline, &demo->error);
    samples_add(seconds, monotonic_seconds() - start);
    bson_destroy(pipeline);
    if (!answer) {
        return false;
    }
    if (!*expected) {
        *expected = answer;
        return true;
    }
    const bool is_same = bson_equal(answer, *expected);
    if (!is_same) {
        bson_set_error(&demo->error, MONGOC_ERROR_QUERY, 0, "\"%s\" gave another report",
                       side->title);
    }
    bson_destroy(answer);
    return is_same && !demo_interrupted(demo);
}

bool visitors_report(demo_t *demo)
{
    bson_t *expected = NULL;
    bool ok = true;
    for (side_t *side = demo->sides; ok && side < demo->sides + SIDE_COUNT; side++) {
        samples_t seconds = {0};
        for (int turn = 0; ok && turn < TURNS; turn++) {
            ok = time_report(demo, side, &expected, &seconds);
        }
        side->report_seconds = samples_percentile(&seconds, 0.5);
        samples_clear(&seconds);
        if (ok) {
            printf("  %-40s %10s\n", side->title, figure_seconds(side->report_seconds).text);
        }
    }
    bson_destroy(expected);
    if (ok) {
        printf("\n  A visitor lies in one bucket, so the buckets are counted apart, on several "
               "cores.\n"
               "  All three gave the same report.\n");
    }
    return ok;
}
