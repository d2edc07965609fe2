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
    enum { AS_IT_IS, BY_HAND, EVERY_BUCKET } way;
    samples_t samples;
    double median;
    double bytes_read; /* into the server's cache, for each timed find */
} runner_t;

/* Under the preload library, the driver's own. */
static __typeof__(mongoc_client_get_collection) *open_by_hand = mongoc_client_get_collection;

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
    return scramble(digest);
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

static uint64_t read_as(const runner_t *runner, const bson_t *filter, const bson_t *opts)
{
    const contender_t *contender = runner->contender;
    uint64_t sum = 0;
    if (runner->way == BY_HAND) {
        for (const char *byte = report_text(filter, "uid"); *byte; byte++) {
            sum += (unsigned char)*byte;
        }
        return read_bucket(contender, (unsigned)(sum % BUCKETS), filter, opts);
    }
    if (runner->way == EVERY_BUCKET) {
        for (unsigned bucket = 0; bucket < BUCKETS; bucket++) {
            sum += read_bucket(contender, bucket, filter, opts);
        }
        return sum;
    }
    return contender->shard ? read_logical(contender->clicks, filter, opts)
                            : read_plain(contender->plain, filter, opts);
}

static const bson_t *four_fields(void)
{
    static bson_t *opts;
    opts = opts ? opts
                : BCON_NEW("projection", "{", "_id", BCON_INT32(0), "uid", BCON_INT32(1), "ts",
                           BCON_INT32(1), "channel", BCON_INT32(1), "ad_id", BCON_INT32(1), "}");
    return opts;
}

static bson_t *by_uid(const bench_t *bench, uint64_t number)
{
    return BCON_NEW(
        "uid", BCON_UTF8(click_visitor(&bench->log,
                                       (int64_t)(scramble(number) % (uint64_t)bench->log.count))
                             .text));
}

static double time_read(const runner_t *runner, bson_t *filter, const bson_t *opts,
                        uint64_t *digest)
{
    const double start = seconds_now();
    *digest = read_as(runner, filter, opts);
    const double milliseconds = (seconds_now() - start) * 1000;
    bson_destroy(filter);
    return milliseconds;
}

double time_narrow_find(const bench_t *bench, const contender_t *contender, uint64_t number)
{
    uint64_t digest;
    return time_read(&(runner_t){.contender = contender}, by_uid(bench, number), four_fields(),
                     &digest);
}

/* Each server makes its own ids. */
static bson_t *by_id(const bench_t *bench, const contender_t *contender, uint64_t number)
{
    bson_t *filter = by_uid(bench, number);
    bson_t *command = BCON_NEW("find", "clicks", "filter", BCON_DOCUMENT(filter), "sort", "{", "ts",
                               BCON_INT32(1), "}", "limit", BCON_INT32(1));
    bson_t reply;
    bson_t first;
    bson_error_t error;
    require(contender->shard
                ? appshard_client_command_simple(contender->shard, contender->client, DATABASE,
                                                 command, NULL, &reply, &error)
                : mongoc_client_command_simple(contender->client, DATABASE, command, NULL, &reply,
                                               &error),
            "a find", &error);
    bson_iter_t id;
    require(report_part(&reply, "cursor.firstBatch.0", &first) &&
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
    size_t warming;
    size_t finds;
    size_t turn;   /* finds that one contender does before the next */
    uint64_t uids; /* how many different ones; 0 for ever new ones */
    bool keyless;
} race_t;

static void count_bytes_read(runner_t *runners, size_t count, double weight)
{
    for (size_t i = 0; i < count; i++) {
        runners[i].bytes_read +=
            weight * server_figure(runners[i].contender, "wiredTiger.cache.bytes read into cache");
    }
}

static void run_race(const bench_t *bench, race_t race, runner_t *runners, size_t count)
{
    static uint64_t next_number = 1;
    for (size_t done = 0; done < race.warming + race.finds;
         done += race.turn, next_number += race.turn) {
        uint64_t expected = 0;
        if (done == race.warming) {
            count_bytes_read(runners, count, -1 / (double)race.finds);
        }
        for (size_t i = 0; i < count; i++) {
            runner_t *runner = &runners[(i + done / race.turn) % count];
            uint64_t sum = 0;
            for (uint64_t number = next_number; number < next_number + race.turn; number++) {
                uint64_t digest;
                const double time =
                    time_read(runner,
                              race.keyless ? by_id(bench, runner->contender, number)
                                           : by_uid(bench, race.uids ? number % race.uids : number),
                              race.opts, &digest);
                sum += digest;
                if (done >= race.warming) {
                    samples_add(&runner->samples, time);
                }
            }
            require(sum != 0 && (i == 0 || sum == expected), "the contenders' rows differ", NULL);
            expected = sum;
        }
    }
    count_bytes_read(runners, count, 1 / (double)race.finds);
    for (size_t i = 0; race.work && i < count; i++) {
        runners[i].median =
            record(race.work, runners[i].title ? runners[i].title : runners[i].contender->title,
                   &runners[i].samples, "ms");
    }
}

static void race_all(const bench_t *bench, const char *work, const bson_t *opts,
                     double medians[CONTENDERS])
{
    runner_t runners[CONTENDERS] = {0};
    for (contender_id_t id = 0; id < CONTENDERS; id++) {
        runners[id].contender = &bench->contenders[id];
    }
    const size_t warming = (size_t)BSON_MIN(bench->log.count / 200, WARMING_FINDS) / 50 * 50;
    run_race(bench,
             (race_t){.work = work, .opts = opts, .warming = warming, .finds = FINDS, .turn = 50},
             runners, CONTENDERS);
    char profile[96];
    bson_snprintf(profile, sizeof profile, "%s: read into the server's cache for each find", work);
    for (contender_id_t id = 0; id < CONTENDERS; id++) {
        medians[id] = runners[id].median;
        if (id != MONGOS) {
            record_one(profile, runners[id].contender->title, runners[id].bytes_read / 1024, "KB");
        }
    }
}

/* On a few uids, which stay in the cache: the quicker the server, the more the library shows. */
static race_t overhead_race(const char *work)
{
    return (race_t){.work = work,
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
    contender->shard = NULL;
    runner_t runners[] = {{.contender = contender, .way = BY_HAND}, {.contender = contender}};
    run_race(bench, overhead_race(NULL), runners, 2);
    for (size_t i = 0; i < 2; i++) {
        require(fwrite(runners[i].samples.values, sizeof(double), OVERHEAD_FINDS, stdout) ==
                    OVERHEAD_FINDS,
                "the pipe", NULL);
    }
}

static void race_preloaded(const bench_t *bench, const char *work)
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

static void race_overhead(const bench_t *bench)
{
    const contender_t *all = bench->contenders;
    const char *work = "A find that is in the cache";
    runner_t runners[] = {{.title = "routed by hand", .contender = &all[TUNED], .way = BY_HAND},
                          {.title = "routed by the library", .contender = &all[TUNED]}};
    runner_t beside[] = {runners[0], {.contender = &all[COVERING]}};
    run_race(bench, overhead_race(work), runners, 2);
    race_t in_turns = overhead_race(work);
    in_turns.turn = 50;
    in_turns.finds = FINDS;
    beside[0].title = "routed by hand, beside the next";
    run_race(bench, in_turns, beside, 2);
    record_target((target_t){"Routed find: time against routing by hand",
                             runners[1].median / runners[0].median,
                             beside[1].median / beside[0].median, 1.03, 1.01, true});
    race_preloaded(bench, work);
}

static void race_keyless(const bench_t *bench)
{
    const contender_t *all = bench->contenders;
    contender_t rows = all[SHIPPED];
    rows.clicks = appshard_get_collection(rows.shard, rows.client, DATABASE, "clicks_by_uid");
    runner_t runners[] = {{.title = "256 finds", .contender = &all[SHIPPED], .way = EVERY_BUCKET},
                          {.title = "through the library", .contender = &rows},
                          {.contender = &all[COVERING]}};
    run_race(bench,
             (race_t){.work = "A row by _id, from any bucket",
                      .opts = four_fields(),
                      .warming = 3,
                      .finds = KEYLESS_READS,
                      .turn = 1,
                      .keyless = true},
             runners, 3);
    record_target((target_t){"Keyless read: time against 256 finds",
                             runners[1].median / runners[0].median,
                             runners[2].median / runners[0].median, 0.65, 0.3, true});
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
            samples_add(&samples, time_read(&(runner_t){.contender = &bench->contenders[TUNED]},
                                            BCON_NEW("uid", "{", "$in", BCON_ARRAY(&list), "}"),
                                            four_fields(), &digest));
        }
        record("A find with a long $in, on the buckets with the covering index", title, &samples,
               "ms");
        bson_destroy(&list);
    }
}

static void race_with_index_on_log(const bench_t *bench)
{
    contender_t served = bench->contenders[SHIPPED];
    char *keys = bson_strdup_printf("index = uid\n%sserves = covered\n", served.layout);
    char *text = layout_text(DATABASE, keys);
    bson_error_t error;
    served.title = "buckets, serves = covered, uid index on the log";
    served.shard = appshard_new_from_text(text, &error);
    open_handles(&served);
    require(appshard_admin_init(served.clicks, NULL, NULL, NULL, &error), "init", &error);
    run_command(served.client, "admin", BCON_NEW("fsync", BCON_INT32(1)));
    runner_t runners[] = {{.contender = &bench->contenders[INDEXED]},
                          {.contender = &bench->contenders[COVERING]},
                          {.contender = &served}};
    run_race(bench,
             (race_t){.work = "Whole documents by uid, from the log alone",
                      .warming = (size_t)BSON_MIN(bench->log.count / 200, WARMING_FINDS) / 50 * 50,
                      .finds = FINDS,
                      .turn = 50},
             runners, 3);
    record_target((target_t){"The same with serves = covered and a uid index on the log",
                             runners[2].median / runners[0].median,
                             runners[1].median / runners[0].median, 1.05, 1, true});
    run_command(served.client, DATABASE,
                BCON_NEW("dropIndexes", "clicks", "index", "appshard_uid_1"));
    close_handles(&served);
    appshard_destroy(served.shard);
    bson_free(text);
    bson_free(keys);
}

static void race_with_small_cache(const bench_t *bench)
{
    static const contender_id_t IDS[] = {INDEXED, COVERING, SHIPPED, TUNED};
    runner_t runners[COUNT_OF(IDS)] = {0};
    for (size_t i = 0; i < COUNT_OF(IDS); i++) {
        runners[i].contender = &bench->contenders[IDS[i]];
        run_command(runners[i].contender->client, "admin",
                    BCON_NEW("setParameter", BCON_INT32(1), "wiredTigerEngineRuntimeConfig",
                             "cache_size=50M"));
    }
    sleep(3); /* for eviction */
    run_race(bench,
             (race_t){.work = "Four fields by uid, with 50 MB of cache",
                      .opts = four_fields(),
                      .warming = FINDS,
                      .finds = FINDS,
                      .turn = 50},
             runners, COUNT_OF(IDS));
    for (size_t i = 0; i < COUNT_OF(IDS); i++) {
        run_command(runners[i].contender->client, "admin",
                    BCON_NEW("setParameter", BCON_INT32(1), "wiredTigerEngineRuntimeConfig",
                             "cache_size=1G"));
    }
}

void measure_finds(bench_t *bench)
{
    double time[CONTENDERS];
    race_overhead(bench);
    race_all(bench, "Four fields by uid", four_fields(), time);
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
    race_all(bench, "Whole documents by uid", NULL, time);
    record_target((target_t){"Whole documents as shipped: time against the baseline",
                             time[SHIPPED] / time[INDEXED], time[COVERING] / time[INDEXED], 1.5, 1,
                             true});
    record_target((target_t){"The same with the covering index", time[TUNED] / time[INDEXED],
                             time[COVERING] / time[INDEXED], 1.5, 1, true});
    race_with_index_on_log(bench);
    race_keyless(bench);
    measure_long_lists(bench);
    race_with_small_cache(bench);
}
