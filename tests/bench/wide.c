/* Calls without the key over thousands of collections: their time, and the memory that they add to
 * the server at their peak. */
#include "bench/bench.h"

#include "bench/memory.h"
#include "terminal/terminal.h"

#define DATABASE "wide"
#define WORK "Calls over 4,096 collections: 16 hours of 256 buckets"

enum { HOURS = 16, BUCKETS = 256, DOCUMENTS = HOURS * BUCKETS * 4 };

static const char LAYOUT[] = "[collection clicks]\nnamespace = " DATABASE ".clicks\nkey = uid\n"
                             "hash = xxh3\ntime_field = ts\nperiod = hour\n";

static void append_small(const click_log_t *log, int64_t number, bson_t *doc)
{
    BSON_APPEND_INT64(doc, "_id", number);
    BSON_APPEND_INT64(doc, "uid", number);
    BSON_APPEND_DATE_TIME(doc, "ts", log->first_time + number % HOURS * 3600000);
}

static bool find_by_id(const store_t *store, const bson_t *by_id, bson_error_t *error)
{
    uint64_t digest;
    return store_find(store, by_id, NULL, &digest, error) && digest != 0;
}

static bool find_sorted(const store_t *store, const bson_t *by_id, bson_error_t *error)
{
    (void)by_id;
    const bson_t everything = BSON_INITIALIZER;
    bson_t *opts = BCON_NEW("sort", "{", "uid", BCON_INT32(-1), "}");
    uint64_t digest;
    const bool ok = store_find(store, &everything, opts, &digest, error);
    bson_destroy(opts);
    return ok && digest != 0;
}

static bool count_all(const store_t *store, const bson_t *by_id, bson_error_t *error)
{
    (void)by_id;
    return store_count(store, error) == DOCUMENTS;
}

static bool delete_by_id(const store_t *store, const bson_t *by_id, bson_error_t *error)
{
    return appshard_collection_delete_one(store->logical, by_id, NULL, NULL, error);
}

static void measure_each(const store_t *store, pid_t server)
{
    static const struct {
        const char *title;
        bool (*run)(const store_t *store, const bson_t *by_id, bson_error_t *error);
    } CALLS[] = {{"a find by _id", find_by_id},
                 {"a sorted find of all", find_sorted},
                 {"a count", count_all},
                 {"delete_one by _id", delete_by_id}};
    bson_t *by_id = BCON_NEW("_id", BCON_INT64(DOCUMENTS - 1));
    const double before = process_megabytes(server, "VmRSS:");
    require(before > 0, "the server's memory", NULL);
    double most = 0;
    for (size_t i = 0; i < COUNT_OF(CALLS); i++) {
        bson_error_t error = {.message = "a wrong answer"};
        const double start = monotonic_seconds();
        require(CALLS[i].run(store, by_id, &error), CALLS[i].title, &error);
        record_one(WORK, CALLS[i].title, monotonic_seconds() - start, "s");
        most = record_one(WORK, CALLS[i].title, process_megabytes(server, "VmHWM:") - before,
                          "MB more on the server, at the peak so far");
    }
    record_target((target_t){"The most MB that such a call adds to the server", most, 256, 128});
    bson_destroy(by_id);
}

void measure_wide_calls(void)
{
    mongoc_client_t *client = mongoc_client_new(getenv("BENCH_WIDE"));
    require(client, "BENCH_WIDE", NULL);
    /* Memory that the load had freed, and the server had kept, would hide what a call needs. */
    run_command(
        client, "admin",
        BCON_NEW("setParameter", BCON_INT32(1), "tcmallocAggressiveMemoryDecommit", BCON_INT32(1)),
        NULL);
    bson_error_t error;
    appshard_t *router = appshard_new_from_text(LAYOUT, &error);
    require(router, "the layout", &error);
    const store_t store = store_open(router, client, DATABASE, "clicks");
    const click_log_t log = click_log_new(DOCUMENTS);
    load_t load = {.log = &log, .end = DOCUMENTS, .append = append_small};
    require(store_load(&store, NULL, &load, &error), "a load", &error);
    require(usage_checkpoint(client, &error), "fsync", &error);
    bson_t *status = BCON_NEW("serverStatus", BCON_INT32(1));
    measure_each(&store, (pid_t)run_command(client, "admin", status, "pid"));
    store_close(&store);
    appshard_destroy(router);
    mongoc_client_destroy(client);
}
