/* The click log: loads made-up clicks, follows one visitor to a bucket, times the finds and a
 * report, and expires a day. All of it happens in a new database, which is dropped at the end. */
#include "costs.h"
#include "ladder.h"
#include "terminal/connect.h"
#include "terminal/json.h"
#include "terminal/report.h"
#include "verdict.h"
#include "visitors.h"

enum { DEFAULT_CLICKS = 400000, MAX_CLICKS = 1000000000 };

/* Shows how the visitor's uid leads to this collection, whose name ends with the bucket. */
static void print_placement(const demo_t *demo, const visitor_t *visitor, const char *collection)
{
    unsigned sum = 0;
    for (size_t i = 0; i < UID_LENGTH; i++) {
        sum += (unsigned char)visitor->text[i];
    }
    const unsigned bucket = (unsigned)strtoul(strrchr(collection, '_') + 1, NULL, 10);
    char binary[16] = "";
    const unsigned digits = bucket > 255 ? 10 : 8;
    for (unsigned i = 0; i < digits; i++) {
        binary[i] = (bucket >> (digits - 1 - i)) % 2 ? '1' : '0';
    }
    bson_t layout;
    appshard_describe(demo->router, &layout);
    const char *hash = report_text(&layout, "collections.0.tables.1.hash");
    printf("  uid         %s\n  byte sum    %u\n", visitor->text, sum);
    printf("  bucket      %s modulo %" PRId64 " = %u, in binary %s\n",
           strcmp(hash, "charsum") == 0 ? "the sum" : hash,
           report_int(&layout, "collections.0.tables.1.buckets.0"), bucket, binary);
    printf("  collection  %s\n\n", collection);
    bson_destroy(&layout);
}

static bool show_one_visitor(demo_t *demo, appshard_collection_t *clicks)
{
    printf("\n2. Follow one visitor\n\n");
    const visitor_t visitor = click_visitor(&demo->log, 0);
    bson_t *filter = visitor_filter(&demo->log, 0);
    bson_t *opts = narrow_find_options();
    bson_t *command = BCON_NEW("find", "clicks", "filter", BCON_DOCUMENT(filter));
    bson_concat(command, opts);
    bson_t plan;
    bool ok = appshard_explain(demo->router, demo->client, demo->database, command, NULL, &plan,
                               &demo->error);
    if (ok) {
        print_placement(demo, &visitor, report_text(&plan, "collections.0"));
        appshard_cursor_t *cursor = appshard_collection_find_with_opts(clicks, filter, opts, NULL);
        const bson_t *row;
        while (appshard_cursor_next(cursor, &row)) {
            printf("  ");
            json_print_relaxed(row);
        }
        ok = !appshard_cursor_error(cursor, &demo->error);
        appshard_cursor_destroy(cursor);
    }
    bson_destroy(&plan);
    bson_destroy(command);
    bson_destroy(opts);
    bson_destroy(filter);
    return ok;
}

static bool draw_histogram(demo_t *demo, appshard_collection_t *clicks)
{
    printf("\n3. The rows in each bucket\n\n");
    bson_t status;
    const bool ok = appshard_admin_status(clicks, NULL, NULL, &status, &demo->error);
    if (ok) {
        report_chart(&status, "tables.1.buckets");
        printf("  The log holds %s, and the query table %s.\n",
               figure_bytes(report_int(&status, "tables.0.data_bytes")).text,
               figure_bytes(report_int(&status, "tables.1.data_bytes")).text);
    }
    bson_destroy(&status);
    return ok;
}

static void print_setting(const demo_t *demo)
{
    printf("The same clicks are kept in three ways:\n\n"
           "  one collection   the best that one can be: a covering index of small pages, and one "
           "on the time\n"
           "  shipped          a collection for each day, and four fields in buckets by the uid\n"
           "  log only         a collection for each day, with the covering index\n\n");
    if (demo->owns_server) {
        printf("The server has %" PRId64
               " MB of cache. That is the share of %s clicks in the full job,\n"
               "which has 1 GB for six million.\n\n",
               usage_cache_share(demo->log.count),
               figure_count(BSON_MAX(demo->log.count, MIN_CLICKS_FOR_SHARE)).text);
    } else {
        printf("The server keeps its own cache. The layouts gain most where the indexes outgrow "
               "it.\n\n");
    }
}

static bool run_steps(demo_t *demo)
{
    appshard_collection_t *shipped = demo->sides[SIDE_SHIPPED].store.logical;
    print_setting(demo);
    printf("1. Load two days, %s of ten fields\n\n", figure_of(demo->log.count, "click").text);
    if (!demo_set_cache(demo, 1) || !costs_load(demo) || !show_one_visitor(demo, shipped) ||
        !draw_histogram(demo, shipped)) {
        return false;
    }
    printf("\n4. Find a visitor's clicks (uid, ts, channel, ad_id) on each rung\n\n");
    if (!ladder_climb(demo)) {
        return false;
    }
    printf("\n5. A report: the ten visitors with the most clicks\n\n");
    if (!visitors_report(demo)) {
        return false;
    }
    printf("\n6. The night: the first day expires\n\n");
    if (!costs_night(demo)) {
        return false;
    }
    printf("\n7. Which won what\n\n");
    verdict_print(demo);
    return true;
}

static void drop_database(const demo_t *demo)
{
    bson_t *drop = BCON_NEW("dropDatabase", BCON_INT32(1));
    if (!mongoc_client_command_simple(demo->client, demo->database, drop, NULL, NULL, NULL)) {
        fprintf(stderr, "clicklog: could not drop its database %s\n", demo->database);
    }
    bson_destroy(drop);
}

/* Runs the steps under the demo's own configuration, and drops what they stored. */
static bool run_in_own_database(demo_t *demo, const appshard_t *user_router)
{
    char *configuration = ladder_configuration(user_router, demo);
    demo->router = appshard_new_from_text(configuration, &demo->error);
    bson_free(configuration);
    if (!demo->router) {
        return false;
    }
    appshard_use_pool(demo->router, demo->pool, 0);
    static const char *const TITLES[SIDE_COUNT] = {"one collection", "shipped", "log only"};
    static const char *const NAMES[SIDE_COUNT] = {ONE_COLLECTION, "clicks", LOG_ONLY_COLLECTION};
    for (side_id_t id = 0; id < SIDE_COUNT; id++) {
        appshard_t *router = id == SIDE_ONE_COLLECTION ? NULL : demo->router;
        demo->sides[id] =
            (side_t){.title = TITLES[id],
                     .store = store_open(router, demo->client, demo->database, NAMES[id])};
    }
    const bool ok = run_steps(demo);
    for (side_id_t id = 0; id < SIDE_COUNT; id++) {
        store_close(&demo->sides[id].store);
    }
    /* If no server was in reach, the drop would only wait for the same timeout again. */
    if (demo->error.domain != MONGOC_ERROR_SERVER_SELECTION) {
        drop_database(demo);
    }
    appshard_destroy(demo->router);
    return ok;
}

/* The user's shard.ini gives only the server, and the hash and the count of the buckets. */
static bool connect_and_run(demo_t *demo)
{
    appshard_t *user_router = appshard_new(NULL, &demo->error);
    if (!user_router) {
        return false;
    }
    bool ok = false;
    demo->pool = connect_pool(appshard_get_uri(user_router), "clicklog", &demo->error);
    if (demo->pool) {
        demo->client = mongoc_client_pool_pop(demo->pool);
        ok = run_in_own_database(demo, user_router);
        mongoc_client_pool_push(demo->pool, demo->client);
        mongoc_client_pool_destroy(demo->pool);
    }
    appshard_destroy(user_router);
    return ok;
}

static bool run_demo(click_log_t log, bool owns_server)
{
    demo_catch_interrupts();
    setvbuf(stdout, NULL, _IOLBF, 0);
    mongoc_init();
    log_to_standard_error();
    bson_oid_t unique;
    char database[40] = "clicklog_demo_";
    bson_oid_init(&unique, NULL);
    bson_oid_to_string(&unique, database + strlen(database));
    demo_t demo = {.database = database, .log = log, .owns_server = owns_server, .has_usage = true};
    const bool ok = connect_and_run(&demo);
    if (!ok) {
        fprintf(stderr, "clicklog: %s\n", demo.error.message);
    }
    mongoc_cleanup();
    return ok;
}

static void print_usage(FILE *to)
{
    fprintf(to,
            "Usage: clicklog [--print | --set-cache] [CLICKS]\n\n"
            "CLICKS is a whole number; %d by default. "
            "The server is $APPSHARD_URI, or that of shard.ini.\n"
            "With --print it only prints the clicks as JSON Lines.\n"
            "With --set-cache it shrinks the server's cache, so give that only for a throwaway "
            "server.\n",
            DEFAULT_CLICKS);
}

int main(int argc, char **argv)
{
    const bool only_prints = argc > 1 && strcmp(argv[1], "--print") == 0;
    const bool owns_server = argc > 1 && strcmp(argv[1], "--set-cache") == 0;
    if (only_prints || owns_server) {
        argc--;
        argv++;
    }
    if (argc > 1 && strcmp(argv[1], "--help") == 0) {
        print_usage(stdout);
        return 0;
    }
    char *end = "";
    const long long clicks = argc > 1 ? strtoll(argv[1], &end, 10) : DEFAULT_CLICKS;
    if (argc > 2 || *end != '\0' || clicks < 1 || clicks > MAX_CLICKS) {
        print_usage(stderr);
        return 2;
    }
    const click_log_t log = click_log_new(clicks);
    if (only_prints) {
        return clicks_print(&log, stdout) ? 0 : 1;
    }
    return run_demo(log, owns_server) ? 0 : 1;
}
