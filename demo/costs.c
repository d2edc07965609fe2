/* Measures the load and the night on each side, between two checkpoints. */
#include "costs.h"

#include "terminal/terminal.h"

enum { CHECKED_VISITORS = 200 };

static void print_cost(const demo_t *demo, const side_t *side, const cost_t *cost)
{
    figure_t cpu = {"unknown"};
    figure_t written = {"unknown"};
    if (demo->has_usage) {
        cpu = figure_seconds(cost->usage.cpu_seconds);
        written = figure_bytes((int64_t)cost->usage.bytes_written);
    }
    printf("  %-40s %10s %12s %14s\n", side->title, figure_seconds(cost->seconds).text, cpu.text,
           written.text);
}

static bool on_each_side(demo_t *demo, bool (*measure)(demo_t *demo, side_t *side))
{
    printf("  %-40s %10s %12s %14s\n", "", "time", "server CPU", "bytes written");
    for (side_id_t id = 0; id < SIDE_COUNT; id++) {
        if (!measure(demo, &demo->sides[id])) {
            return false;
        }
    }
    return true;
}

/* ---- The load ---- */

/* The index on the time stands for a TTL index, which would expire the day whenever the server
 * chose. */
static bool make_indexes(demo_t *demo, bool has_small_pages)
{
    bson_t *covering = BCON_NEW("key", "{", "uid", BCON_INT32(1), "ts", BCON_INT32(1), "channel",
                                BCON_INT32(1), "ad_id", BCON_INT32(1), "}", "name", COVERING_INDEX);
    if (has_small_pages) {
        BCON_APPEND(covering, "storageEngine", "{", "wiredTiger", "{", "configString", SMALL_PAGES,
                    "}", "}");
    }
    const bool ok = demo_command(demo, BCON_NEW("createIndexes", ONE_COLLECTION, "indexes", "[",
                                                BCON_DOCUMENT(covering), "{", "key", "{", "ts",
                                                BCON_INT32(1), "}", "name", "ts_1", "}", "]"));
    bson_destroy(covering);
    return ok;
}

/* A hosted server may refuse the small pages, and then the layouts go without them too. */
static bool make_tables(demo_t *demo)
{
    for (side_id_t id = SIDE_SHIPPED; id < SIDE_COUNT; id++) {
        if (!appshard_admin_init(demo->sides[id].store.logical, NULL, NULL, NULL, &demo->error)) {
            return false;
        }
    }
    return make_indexes(demo, true) || make_indexes(demo, false);
}

static bool load_side(demo_t *demo, side_t *side)
{
    const usage_t before = demo_settle(demo);
    if (!demo_load(demo, &side->store, click_append, &side->load.seconds)) {
        return false;
    }
    side->load.usage = usage_between(before, demo_settle(demo));
    print_cost(demo, side, &side->load);
    return true;
}

bool costs_load(demo_t *demo)
{
    return make_tables(demo) && on_each_side(demo, load_side);
}

/* ---- The night ---- */

static bool remove_first_day(demo_t *demo, const store_t *store)
{
    if (store->logical) {
        return appshard_admin_purge(store->logical, NULL, NULL, NULL, &demo->error);
    }
    bson_t *expired =
        BCON_NEW("ts", "{", "$lt", BCON_DATE_TIME(click_log_midnight(&demo->log, 1)), "}");
    const bool ok = mongoc_collection_delete_many(store->plain, expired, NULL, NULL, &demo->error);
    bson_destroy(expired);
    return ok;
}

static bool check_count(demo_t *demo, const side_t *side)
{
    const int64_t expected = demo->log.count - click_log_first_of_day(&demo->log, 1);
    const int64_t count = store_count(&side->store, &demo->error);
    if (count >= 0 && count != expected) {
        bson_set_error(&demo->error, MONGOC_ERROR_QUERY, 0,
                       "\"%s\" kept %" PRId64 " clicks, and not %" PRId64, side->title, count,
                       expected);
    }
    return count == expected;
}

static bool expire_side(demo_t *demo, side_t *side)
{
    const usage_t before = demo_settle(demo);
    const double start = monotonic_seconds();
    if (!remove_first_day(demo, &side->store)) {
        return false;
    }
    side->night.seconds = monotonic_seconds() - start;
    side->night.usage = usage_between(before, demo_settle(demo));
    print_cost(demo, side, &side->night);
    if (demo_interrupted(demo)) {
        return false;
    }
    return check_count(demo, side);
}

/* A count reads only the log. These finds show that the day's rows have left the buckets too. */
static bool check_same_rows(demo_t *demo)
{
    bson_t *opts = narrow_find_options();
    bool ok = true;
    for (int64_t click = 0; ok && click < CHECKED_VISITORS; click++) {
        bson_t *filter = visitor_filter(&demo->log, click);
        uint64_t expected = 0;
        uint64_t found = 0;
        ok = store_find(&demo->sides[SIDE_ONE_COLLECTION].store, filter, opts, &expected,
                        &demo->error);
        if (ok) {
            ok = store_find(&demo->sides[SIDE_SHIPPED].store, filter, opts, &found, &demo->error);
        }
        if (ok && found != expected) {
            bson_set_error(&demo->error, MONGOC_ERROR_QUERY, 0, "the buckets kept other rows");
            ok = false;
        }
        bson_destroy(filter);
    }
    bson_destroy(opts);
    return ok;
}

bool costs_night(demo_t *demo)
{
    if (!on_each_side(demo, expire_side) || !check_same_rows(demo)) {
        return false;
    }
    printf("\n  One collection deletes each click and its index entries, as a TTL index does.\n"
           "  Both layouts drop the day's collection. Shipped also deletes its narrow rows.\n"
           "  All three kept the same clicks.\n");
    return true;
}
