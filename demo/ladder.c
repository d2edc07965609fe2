/* Builds the rungs, times the same finds on each, and checks that all give the same rows. */
#include "ladder.h"

#include "samples.h"
#include "terminal/report.h"

#define UID_INDEX "uid_1"

enum {
    ROUNDS = 1000,
    SCAN_ROUNDS = 3, /* without an index each find reads every click, so few are timed */
};

enum {
    RUNG_NO_INDEX,
    RUNG_INDEX,
    RUNG_NARROW,
    RUNG_BY_CHANNEL,
    RUNG_BUCKETS,
    RUNG_SHIPPED,
    RUNG_LOG_ONLY,
    RUNG_COVERING,
    RUNG_COUNT
};

typedef struct {
    const char *title;
    const char *collection;
    bool is_narrow_copy; /* the ladder loads it; the other rungs read one of the demo's sides */
    const char *index;   /* of the one collection, which has several; NULL through the library */
} rung_spec_t;

static const rung_spec_t RUNGS[RUNG_COUNT] = {
    [RUNG_NO_INDEX] = {"one wide collection, no index", ONE_COLLECTION, false, "$natural"},
    [RUNG_INDEX] = {"the same with an index on uid", ONE_COLLECTION, false, UID_INDEX},
    [RUNG_NARROW] = {"a narrow query table", "narrow", true, NULL},
    [RUNG_BY_CHANNEL] = {"the narrow table split by channel", "by_channel", true, NULL},
    [RUNG_BUCKETS] = {"the narrow table in buckets", "buckets", true, NULL},
    [RUNG_SHIPPED] = {"buckets with a covering index: shipped", "clicks", false, NULL},
    [RUNG_LOG_ONLY] = {"days with a covering index: log only", LOG_ONLY_COLLECTION, false, NULL},
    [RUNG_COVERING] = {"to beat: one collection, covering index", ONE_COLLECTION, false,
                       COVERING_INDEX},
};

typedef struct {
    store_t store;
    bson_t *opts;
    samples_t seconds;
} rung_t;

char *ladder_configuration(const appshard_t *model, const demo_t *demo)
{
    bson_t description;
    bson_t table;
    const char *hash = "charsum";
    int64_t buckets = 256;
    appshard_describe(model, &description);
    if (report_item(&description, "collections.0.tables", 1, &table) &&
        report_has(&table, "hash")) {
        hash = report_text(&table, "hash");
        buckets = report_int(&table, "buckets.0");
    }
    char *key = bson_strdup_printf("key = uid\nhash = %s\nbuckets = %" PRId64 "\n", hash, buckets);
    const char *database = demo->database;
    const int hours = click_log_retain_hours(&demo->log);
    char *text = bson_strdup_printf(
        "[collection clicks]\nnamespace = %s.clicks\ntime_field = ts\nretain = %dh\nperiod = day\n"
        "index = ts\n[query clicks.by_uid]\n%sfields = uid, ts, channel, ad_id\n"
        "index = uid, ts, channel, ad_id, _id\n"
        "[collection " LOG_ONLY_COLLECTION "]\nnamespace = %s." LOG_ONLY_COLLECTION
        "\ntime_field = ts\nretain = %dh\n"
        "period = day\nindex = uid, ts, channel, ad_id\n"
        "[collection narrow]\nnamespace = %s.narrow\nindex = uid\n"
        "[collection by_channel]\nnamespace = %s.by_channel\nindex = uid\n"
        "split_field = channel\nsplit_values = web, app\n"
        "[collection buckets]\nnamespace = %s.buckets\n%s",
        database, hours, key, database, hours, database, database, database, key);
    bson_free(key);
    bson_destroy(&description);
    return text;
}

static rung_t rung_open(const demo_t *demo, const rung_spec_t *spec)
{
    appshard_t *router = spec->index ? NULL : demo->router;
    const rung_t rung = {.store =
                             store_open(router, demo->client, demo->database, spec->collection),
                         .opts = narrow_find_options()};
    if (spec == &RUNGS[RUNG_NO_INDEX]) {
        BCON_APPEND(rung.opts, "hint", "{", BCON_UTF8(spec->index), BCON_INT32(1), "}");
    } else if (spec->index) {
        BSON_APPEND_UTF8(rung.opts, "hint", spec->index);
    }
    return rung;
}

static void rung_close(rung_t *rung)
{
    store_close(&rung->store);
    bson_destroy(rung->opts);
    samples_clear(&rung->seconds);
}

static bool build_rungs(demo_t *demo, const rung_t *rungs)
{
    for (size_t i = 0; i < RUNG_COUNT; i++) {
        if (!RUNGS[i].is_narrow_copy) {
            continue;
        }
        if (!demo_load(demo, &rungs[i].store, click_append_narrow, NULL)) {
            return false;
        }
    }
    return demo_command(demo,
                        BCON_NEW("createIndexes", ONE_COLLECTION, "indexes", "[", "{", "key", "{",
                                 "uid", BCON_INT32(1), "}", "name", UID_INDEX, "}", "]"));
}

/* Each visitor who is looked for has a click, so a digest of 0 (no rows) is wrong too. */
static bool check_same_rows(demo_t *demo, const uint64_t *digests, size_t first_rung)
{
    for (size_t i = first_rung; i < RUNG_COUNT; i++) {
        if (digests[i] == 0 || digests[i] != digests[RUNG_COVERING]) {
            bson_set_error(&demo->error, MONGOC_ERROR_QUERY, 0, "\"%s\" gave the wrong rows",
                           RUNGS[i].title);
            return false;
        }
    }
    return true;
}

/* Every rung from `first_rung` on finds the same visitor. A find is quicker after one that has run
 * the same code in the server, so each round has another order. */
static bool run_round(demo_t *demo, rung_t *rungs, size_t first_rung, uint64_t round)
{
    size_t order[RUNG_COUNT] = {0};
    const size_t count = RUNG_COUNT - first_rung;
    for (size_t i = 0; i < count; i++) {
        const size_t other = hash_u64(round * RUNG_COUNT + i) % (i + 1);
        order[i] = order[other];
        order[other] = first_rung + i;
    }
    const int64_t click = (int64_t)(hash_u64(round + 1) % (uint64_t)demo->log.count);
    bson_t *filter = visitor_filter(&demo->log, click);
    uint64_t digests[RUNG_COUNT] = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        rung_t *rung = &rungs[order[i]];
        const double start = monotonic_seconds();
        ok = store_find(&rung->store, filter, rung->opts, &digests[order[i]], &demo->error);
        samples_add(&rung->seconds, monotonic_seconds() - start);
    }
    bson_destroy(filter);
    if (!ok || demo_interrupted(demo)) {
        return false;
    }
    return check_same_rows(demo, digests, first_rung);
}

/* The times of an earlier pass are dropped. */
static bool run_pass(demo_t *demo, rung_t *rungs, const char *step, uint64_t scan_rounds)
{
    for (size_t i = 0; i < RUNG_COUNT; i++) {
        samples_clear(&rungs[i].seconds);
    }
    progress_t progress = {0};
    bool ok = true;
    for (uint64_t round = 0; ok && round < ROUNDS; round++) {
        progress_draw(&progress, step, (int64_t)round, ROUNDS, NULL);
        ok = run_round(demo, rungs, round < scan_rounds ? RUNG_NO_INDEX : RUNG_INDEX, round);
    }
    progress_clear(&progress);
    return ok;
}

static double median(const rung_t *rung)
{
    return samples_percentile(&rung->seconds, 0.5);
}

static void print_table(const rung_t *rungs)
{
    printf("  %-40s %6s %10s %10s  %s\n", "rung", "finds", "median", "slowest",
           "time against the last");
    for (size_t i = 0; i < RUNG_COUNT; i++) {
        const rung_t *rung = &rungs[i];
        printf("  %-40s %6zu %10s %10s  %.2f\n", RUNGS[i].title, rung->seconds.count,
               figure_seconds(median(rung)).text,
               figure_seconds(samples_percentile(&rung->seconds, 1)).text,
               median(rung) / median(&rungs[RUNG_COVERING]));
    }
    printf("\n  Every rung gave the same rows.\n");
}

static bool build_and_time_rungs(demo_t *demo, rung_t *rungs)
{
    if (!build_rungs(demo, rungs)) {
        return false;
    }
    (void)demo_settle(demo);
    if (!run_pass(demo, rungs, "warming the cache", 0)) {
        return false;
    }
    if (!run_pass(demo, rungs, "timing finds", SCAN_ROUNDS)) {
        return false;
    }
    print_table(rungs);
    demo->sides[SIDE_SHIPPED].find_seconds = median(&rungs[RUNG_SHIPPED]);
    demo->sides[SIDE_LOG_ONLY].find_seconds = median(&rungs[RUNG_LOG_ONLY]);
    demo->sides[SIDE_ONE_COLLECTION].find_seconds = median(&rungs[RUNG_COVERING]);
    /* Only a rung needed this index, so the one collection must not pay for it at night. */
    return demo_command(demo, BCON_NEW("dropIndexes", ONE_COLLECTION, "index", UID_INDEX));
}

bool ladder_climb(demo_t *demo)
{
    rung_t rungs[RUNG_COUNT];
    for (size_t i = 0; i < RUNG_COUNT; i++) {
        rungs[i] = rung_open(demo, &RUNGS[i]);
    }
    if (demo->owns_server) {
        printf("  The %d rungs take turns at each find, so for this step the cache is %d times as "
               "large.\n\n",
               RUNG_COUNT, RUNG_COUNT);
    }
    const bool ok = demo_set_cache(demo, RUNG_COUNT) && build_and_time_rungs(demo, rungs) &&
                    demo_set_cache(demo, 1);
    for (size_t i = 0; i < RUNG_COUNT; i++) {
        rung_close(&rungs[i]);
    }
    return ok;
}
