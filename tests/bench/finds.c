/* Finds. The contenders take turns on the same uids, and must give the same rows. */
#include "bench/bench.h"

#include <dlfcn.h>
#include <unistd.h>

enum {
    FINDS = 3000,
    WARMING_FINDS = 30000,
    OVERHEAD_FINDS = 30000,
    KEYLESS_READS = 60,
    BUCKETS = 256
};

typedef struct {
    const char *title;
    const contender_t *contender;
    enum { ON_COLLECTION, ON_BUCKET_BY_HAND, ON_EVERY_BUCKET } way;
    samples_t samples;
    double median;
    double bytes_read; /* into the server's cache, for each timed find */
} read_method_t;

/* In the preloaded process this is set to the driver's own function, which routes nothing. */
static __typeof__(mongoc_client_get_collection) *open_by_hand = mongoc_client_get_collection;

/* The digest leaves out a leading `_id`, since each server has generated its own. */
static uint64_t digest_of(const bson_t *row)
{
    bson_iter_t field;
    bson_iter_init(&field, row);
    while (bson_iter_next(&field) && strcmp(bson_iter_key(&field), "_id") == 0) {
    }
    uint64_t digest = 0;
    for (uint32_t i = bson_iter_offset(&field); i < row->len; i++) {
        digest = digest * 1099511628211U + bson_get_data(row)[i];
    }
    return hash_u64(digest);
}

static uint64_t read_plain(mongoc_collection_t *collection, const bson_t *filter,
                           const bson_t *opts)
{
    mongoc_cursor_t *cursor = mongoc_collection_find_with_opts(collection, filter, opts, NULL);
    uint64_t digest = 0;
    bson_error_t error;
    for (const bson_t *row; mongoc_cursor_next(cursor, &row);) {
        digest += digest_of(row);
    }
    require(!mongoc_cursor_error(cursor, &error), "a find", &error);
    mongoc_cursor_destroy(cursor);
    return digest;
}

static uint64_t read_logical(appshard_collection_t *collection, const bson_t *filter,
                             const bson_t *opts)
{
    appshard_cursor_t *cursor = appshard_collection_find_with_opts(collection, filter, opts, NULL);
    uint64_t digest = 0;
    bson_error_t error;
    for (const bson_t *row; appshard_cursor_next(cursor, &row);) {
        digest += digest_of(row);
    }
    require(!appshard_cursor_error(cursor, &error), "a find", &error);
    appshard_cursor_destroy(cursor);
    return digest;
}

static uint64_t read_bucket(const contender_t *contender, unsigned bucket, const bson_t *filter,
                            const bson_t *opts)
{
    char name[32];
    bson_snprintf(name, sizeof name, "clicks_by_uid_%03u", bucket);
    mongoc_collection_t *collection = open_by_hand(contender->client, DATABASE, name);
    const uint64_t digest = read_plain(collection, filter, opts);
    mongoc_collection_destroy(collection);
    return digest;
}

static uint64_t read_as(const read_method_t *method, const bson_t *filter, const bson_t *opts)
{
    const contender_t *contender = method->contender;
    uint64_t sum = 0;
    if (method->way == ON_BUCKET_BY_HAND) {
        for (const char *byte = report_text(filter, "uid"); *byte; byte++) {
            sum += (unsigned char)*byte;
        }
        return read_bucket(contender, (unsigned)(sum % BUCKETS), filter, opts);
    }
    if (method->way == ON_EVERY_BUCKET) {
        for (unsigned bucket = 0; bucket < BUCKETS; bucket++) {
            sum += read_bucket(contender, bucket, filter, opts);
        }
        return sum;
    }
    return contender->router ? read_logical(contender->clicks, filter, opts)
                             : read_plain(contender->plain, filter, opts);
}

static const bson_t *four_fields(void)
{
    static bson_t *opts;
    if (!opts) {
        opts = BCON_NEW("projection", "{", "_id", BCON_INT32(0), "uid", BCON_INT32(1), "ts",
                        BCON_INT32(1), "channel", BCON_INT32(1), "ad_id", BCON_INT32(1), "}");
    }
    return opts;
}

static bson_t *by_uid(const bench_t *bench, uint64_t number)
{
    return BCON_NEW(
        "uid", BCON_UTF8(click_visitor(&bench->log,
                                       (int64_t)(hash_u64(number) % (uint64_t)bench->log.count))
                             .text));
}

static double time_read(const read_method_t *method, bson_t *filter, const bson_t *opts,
                        uint64_t *digest)
{
    const double start = monotonic_seconds();
    *digest = read_as(method, filter, opts);
    const double milliseconds = (monotonic_seconds() - start) * 1000;
    bson_destroy(filter);
    return milliseconds;
}

double time_narrow_find(const bench_t *bench, const contender_t *contender, uint64_t number)
{
    uint64_t digest;
    return time_read(&(read_method_t){.contender = contender}, by_uid(bench, number), four_fields(),
                     &digest);
}

/* A filter on the id of a visitor's first click. Each server has generated its own ids, so this
 * asks the contender for it. */
static bson_t *by_id(const bench_t *bench, const contender_t *contender, uint64_t number)
{
    bson_t *filter = by_uid(bench, number);
    bson_t *command = BCON_NEW("find", "clicks", "filter", BCON_DOCUMENT(filter), "sort", "{", "ts",
                               BCON_INT32(1), "}", "limit", BCON_INT32(1));
    bson_t reply;
    bson_t first;
    bson_error_t error;
    bool ok;
    if (contender->router) {
        ok = appshard_client_command_simple(contender->router, contender->client, DATABASE, command,
                                            NULL, &reply, &error);
    } else {
        ok = mongoc_client_command_simple(contender->client, DATABASE, command, NULL, &reply,
                                          &error);
    }
    require(ok, "a find", &error);
    bson_iter_t id;
    require(report_child(&reply, "cursor.firstBatch.0", &first) &&
                bson_iter_init_find(&id, &first, "_id"),
            "a click", NULL);
    bson_reinit(filter);
    bson_append_iter(filter, NULL, 0, &id);
    bson_destroy(&reply);
    bson_destroy(command);
    return filter;
}

typedef struct {
    const char *work;
    const bson_t *opts;
    size_t warming; /* finds before the timed ones */
    size_t finds;
    size_t turn;   /* finds that one contender does before the next */
    uint64_t uids; /* how many different ones; 0 for ever new ones */
    bool keyless;
} workload_t;

/* The server's figure only grows. It is subtracted before the timed finds, and added after them. */
static void count_bytes_read(read_method_t *methods, size_t count, double weight)
{
    for (size_t i = 0; i < count; i++) {
        methods[i].bytes_read +=
            weight * server_figure(methods[i].contender, "wiredTiger.cache.bytes read into cache");
    }
}

static bson_t *filter_for(const bench_t *bench, const workload_t *workload,
                          const contender_t *contender, uint64_t number)
{
    if (workload->keyless) {
        return by_id(bench, contender, number);
    }
    return by_uid(bench, workload->uids ? number % workload->uids : number);
}

/* Runs one method's finds from the number `first` on, and returns the sum of their
 * rows' digests. */
static uint64_t take_turn(const bench_t *bench, const workload_t *workload, read_method_t *method,
                          uint64_t first, bool is_timed)
{
    uint64_t sum = 0;
    for (uint64_t number = first; number < first + workload->turn; number++) {
        uint64_t digest;
        bson_t *filter = filter_for(bench, workload, method->contender, number);
        const double milliseconds = time_read(method, filter, workload->opts, &digest);
        sum += digest;
        if (is_timed) {
            samples_add(&method->samples, milliseconds);
        }
    }
    return sum;
}

/* The methods take turns on the same finds, and each round starts with another of them. */
static void run_workload(const bench_t *bench, workload_t workload, read_method_t *methods,
                         size_t count)
{
    static uint64_t next_number = 1;
    for (size_t done = 0; done < workload.warming + workload.finds; done += workload.turn) {
        uint64_t expected = 0;
        if (done == workload.warming) {
            count_bytes_read(methods, count, -1 / (double)workload.finds);
        }
        for (size_t i = 0; i < count; i++) {
            read_method_t *method = &methods[(i + done / workload.turn) % count];
            const uint64_t sum =
                take_turn(bench, &workload, method, next_number, done >= workload.warming);
            require(sum != 0 && (i == 0 || sum == expected), "the contenders' rows differ", NULL);
            expected = sum;
        }
        next_number += workload.turn;
    }
    count_bytes_read(methods, count, 1 / (double)workload.finds);
    for (size_t i = 0; workload.work && i < count; i++) {
        methods[i].median =
            record(workload.work, methods[i].title ? methods[i].title : methods[i].contender->title,
                   &methods[i].samples, "ms");
    }
}

static void compare_all_contenders(const bench_t *bench, const char *work, const bson_t *opts,
                                   double medians[CONTENDERS])
{
    read_method_t methods[CONTENDERS] = {0};
    for (contender_id_t id = 0; id < CONTENDERS; id++) {
        methods[id].contender = &bench->contenders[id];
    }
    const size_t warming = (size_t)BSON_MIN(bench->log.count / 200, WARMING_FINDS) / 50 * 50;
    run_workload(
        bench,
        (workload_t){.work = work, .opts = opts, .warming = warming, .finds = FINDS, .turn = 50},
        methods, CONTENDERS);
    char profile[96];
    bson_snprintf(profile, sizeof profile, "%s: read into the server's cache for each find", work);
    for (contender_id_t id = 0; id < CONTENDERS; id++) {
        medians[id] = methods[id].median;
        if (id != MONGOS) {
            record_one(profile, methods[id].contender->title, methods[id].bytes_read / 1024, "KB");
        }
    }
}

/* The library's own time shows best when the server is quick. So these finds use only a few uids,
 * which stay in the server's cache. */
static workload_t overhead_workload(const char *work)
{
    return (workload_t){.work = work,
                        .opts = four_fields(),
                        .warming = 1000,
                        .finds = OVERHEAD_FINDS,
                        .turn = 1,
                        .uids = 101};
}

void measure_preloaded(bench_t *bench)
{
    Dl_info driver;
    const void *address =
        dladdr(mongoc_get_version(), &driver)
            ? dlsym(dlopen(driver.dli_fname, RTLD_NOW), "mongoc_client_get_collection")
            : NULL;
    require(address, "the driver's own functions", NULL);
    memcpy((void *)&open_by_hand, (const void *)&address, sizeof open_by_hand);
    contender_t *contender = &bench->contenders[TUNED];
    contender->router = NULL;
    read_method_t methods[] = {{.contender = contender, .way = ON_BUCKET_BY_HAND},
                               {.contender = contender}};
    run_workload(bench, overhead_workload(NULL), methods, 2);
    for (size_t i = 0; i < 2; i++) {
        require(fwrite(methods[i].samples.values, sizeof(double), OVERHEAD_FINDS, stdout) ==
                    OVERHEAD_FINDS,
                "the pipe", NULL);
    }
}

static void measure_preload_overhead(const bench_t *bench, const char *work)
{
    export_contender(&bench->contenders[TUNED], DATABASE);
    setenv("BENCH", bench->program, 1);
    char *command = bson_strdup_printf(
        "\"$BUILD/bin/appshard\" run -- \"$BENCH\" %" PRId64 " --preloaded", bench->log.count);
    FILE *child = popen(command, "re"); /* NOLINT(cert-env33-c): the command holds only a number */
    double medians[2];
    for (size_t i = 0; i < 2; i++) {
        samples_t samples = {bson_malloc(OVERHEAD_FINDS * sizeof(double)), OVERHEAD_FINDS};
        require(child &&
                    fread(samples.values, sizeof(double), OVERHEAD_FINDS, child) == OVERHEAD_FINDS,
                command, NULL);
        medians[i] = record(
            work, i == 0 ? "by hand, in the preloaded process" : "through the preload library",
            &samples, "ms");
    }
    require(pclose(child) == 0, command, NULL);
    record_target((target_t){"The same through the preload library", medians[1] / medians[0], 0,
                             1.03, 1.01, true});
    bson_free(command);
}

static void measure_routing_overhead(const bench_t *bench)
{
    const contender_t *all = bench->contenders;
    const char *work = "A find that is in the cache";
    read_method_t methods[] = {
        {.title = "routed by hand", .contender = &all[TUNED], .way = ON_BUCKET_BY_HAND},
        {.title = "routed by the library", .contender = &all[TUNED]}};
    read_method_t beside[] = {methods[0], {.contender = &all[COVERING]}};
    run_workload(bench, overhead_workload(work), methods, 2);
    workload_t in_turns = overhead_workload(work);
    in_turns.turn = 50;
    in_turns.finds = FINDS;
    beside[0].title = "routed by hand, beside the next";
    run_workload(bench, in_turns, beside, 2);
    record_target((target_t){"Routed find: time against routing by hand",
                             methods[1].median / methods[0].median,
                             beside[1].median / beside[0].median, 1.03, 1.01, true});
    measure_preload_overhead(bench, work);
}

static void measure_keyless_reads(const bench_t *bench)
{
    const contender_t *all = bench->contenders;
    contender_t rows = all[SHIPPED];
    rows.clicks = appshard_get_collection(rows.router, rows.client, DATABASE, "clicks_by_uid");
    read_method_t methods[] = {
        {.title = "256 finds", .contender = &all[SHIPPED], .way = ON_EVERY_BUCKET},
        {.title = "through the library", .contender = &rows},
        {.contender = &all[COVERING]}};
    run_workload(bench,
                 (workload_t){.work = "A row by _id, from any bucket",
                              .opts = four_fields(),
                              .warming = 3,
                              .finds = KEYLESS_READS,
                              .turn = 1,
                              .keyless = true},
                 methods, 3);
    record_target((target_t){"Keyless read: time against 256 finds",
                             methods[1].median / methods[0].median,
                             methods[2].median / methods[0].median, 0.65, 0.3, true});
    appshard_collection_destroy(rows.clicks);
}

static void measure_long_lists(const bench_t *bench)
{
    for (uint32_t keys = 10000; keys <= 100000; keys *= 10) {
        bson_t list = BSON_INITIALIZER;
        for (uint32_t i = 0; i < keys; i++) {
            char index[16];
            bson_snprintf(index, sizeof index, "%" PRIu32, i);
            BSON_APPEND_UTF8(&list, index, click_visitor(&(click_log_t){INT32_MAX, 0}, i).text);
        }
        char title[32];
        bson_snprintf(title, sizeof title, "%s keys", figure_count(keys).text);
        samples_t samples = {0};
        for (int round = 0; round < 5; round++) {
            uint64_t digest;
            samples_add(&samples,
                        time_read(&(read_method_t){.contender = &bench->contenders[TUNED]},
                                  BCON_NEW("uid", "{", "$in", BCON_ARRAY(&list), "}"),
                                  four_fields(), &digest));
        }
        record("A find with a long $in, on the buckets with the covering index", title, &samples,
               "ms");
        bson_destroy(&list);
    }
}

static void measure_with_index_on_log(const bench_t *bench)
{
    contender_t served = bench->contenders[SHIPPED];
    char *keys = bson_strdup_printf("index = uid\n%sserves = covered\n", served.layout);
    char *text = layout_text(DATABASE, keys);
    bson_error_t error;
    served.title = "buckets, serves = covered, uid index on the log";
    served.router = appshard_new_from_text(text, &error);
    open_handles(&served);
    require(appshard_admin_init(served.clicks, NULL, NULL, NULL, &error), "init", &error);
    run_command(served.client, "admin", BCON_NEW("fsync", BCON_INT32(1)));
    read_method_t methods[] = {{.contender = &bench->contenders[INDEXED]},
                               {.contender = &bench->contenders[COVERING]},
                               {.contender = &served}};
    run_workload(
        bench,
        (workload_t){.work = "Whole documents by uid, from the log alone",
                     .warming = (size_t)BSON_MIN(bench->log.count / 200, WARMING_FINDS) / 50 * 50,
                     .finds = FINDS,
                     .turn = 50},
        methods, 3);
    record_target((target_t){"The same with serves = covered and a uid index on the log",
                             methods[2].median / methods[0].median,
                             methods[1].median / methods[0].median, 1.05, 1, true});
    run_command(served.client, DATABASE,
                BCON_NEW("dropIndexes", "clicks", "index", "appshard_uid_1"));
    close_handles(&served);
    appshard_destroy(served.router);
    bson_free(text);
    bson_free(keys);
}

static void measure_with_small_cache(const bench_t *bench)
{
    static const contender_id_t IDS[] = {INDEXED, COVERING, SHIPPED, TUNED};
    read_method_t methods[COUNT_OF(IDS)] = {0};
    for (size_t i = 0; i < COUNT_OF(IDS); i++) {
        methods[i].contender = &bench->contenders[IDS[i]];
        run_command(methods[i].contender->client, "admin",
                    BCON_NEW("setParameter", BCON_INT32(1), "wiredTigerEngineRuntimeConfig",
                             "cache_size=50M"));
    }
    sleep(3); /* The servers need time to evict pages. */
    run_workload(bench,
                 (workload_t){.work = "Four fields by uid, with 50 MB of cache",
                              .opts = four_fields(),
                              .warming = FINDS,
                              .finds = FINDS,
                              .turn = 50},
                 methods, COUNT_OF(IDS));
    for (size_t i = 0; i < COUNT_OF(IDS); i++) {
        run_command(methods[i].contender->client, "admin",
                    BCON_NEW("setParameter", BCON_INT32(1), "wiredTigerEngineRuntimeConfig",
                             "cache_size=1G"));
    }
}

void measure_finds(bench_t *bench)
{
    double time[CONTENDERS];
    measure_routing_overhead(bench);
    compare_all_contenders(bench, "Four fields by uid", four_fields(), time);
    record_target((target_t){"Four fields as shipped: speed against the baseline",
                             time[INDEXED] / time[SHIPPED], time[INDEXED] / time[COVERING], 3, 5,
                             false});
    record_target((target_t){"The same with the covering index", time[INDEXED] / time[TUNED],
                             time[INDEXED] / time[COVERING], 3, 5, false});
    record_target((target_t){"Four fields as shipped: speed against mongos",
                             time[MONGOS] / time[SHIPPED], time[MONGOS] / time[COVERING], 1.8, 3,
                             false});
    record_target((target_t){"The same with the covering index", time[MONGOS] / time[TUNED],
                             time[MONGOS] / time[COVERING], 1.8, 3, false});
    compare_all_contenders(bench, "Whole documents by uid", NULL, time);
    record_target((target_t){"Whole documents as shipped: time against the baseline",
                             time[SHIPPED] / time[INDEXED], time[COVERING] / time[INDEXED], 1.5, 1,
                             true});
    record_target((target_t){"The same with the covering index", time[TUNED] / time[INDEXED],
                             time[COVERING] / time[INDEXED], 1.5, 1, true});
    measure_with_index_on_log(bench);
    measure_keyless_reads(bench);
    measure_long_lists(bench);
    measure_with_small_cache(bench);
}
