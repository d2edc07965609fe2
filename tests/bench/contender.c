#include "bench/contender.h"

#include "terminal/connect.h"
#include "terminal/report.h"
#include "terminal/terminal.h"

#include <unistd.h>

#define SHIPPED_LAYOUT                                                                             \
    "period = day\nview = yes\nindex = ts\n[query clicks.by_uid]\nkey = uid\nfields = uid, ts, "   \
    "channel, ad_id\n"                                                                             \
    "index = uid, ts, channel, ad_id, _id\n"
#define LOG_ONLY_LAYOUT "period = day\nview = yes\nindex = uid, ts, channel, ad_id\n"

enum { NEVER_SECONDS = 1000000000, EXPIRY_POLL_MICROSECONDS = 250000, LAST_CLICKS = 50 };

static const struct {
    const char *title;
    const char *variable;
    const char *layout;
} CONTENDERS[CONTENDER_COUNT] = {
    [BASELINE] = {"one collection, covering index, TTL", "BENCH_BASELINE", NULL},
    [LOG_ONLY] = {"libappshard, log only", "BENCH_LOG_ONLY", LOG_ONLY_LAYOUT},
    [UNTUNED] = {"one collection, default pages", "BENCH_UNTUNED", NULL},
    [SHIPPED_UNTUNED] = {"as shipped, default pages", "BENCH_SHIPPED_UNTUNED", SHIPPED_LAYOUT},
    [LOG_ONLY_UNTUNED] = {"log only, default pages", "BENCH_LOG_ONLY_UNTUNED", LOG_ONLY_LAYOUT},
    [SHIPPED] = {"libappshard, as shipped", "BENCH_SHIPPED", SHIPPED_LAYOUT},
    [BY_DAY] = {"libappshard, both tables by day", "BENCH_BY_DAY", SHIPPED_LAYOUT "period = day\n"},
    [UID_INDEX] = {"one collection, uid index, TTL", "BENCH_UID_INDEX", NULL},
    [MONGOS] = {"mongos, two shards, covering index, TTL", "BENCH_MONGOS", NULL},
    [TIME_SERIES] = {"time-series collection", "BENCH_TIME_SERIES", NULL},
};

void require(bool ok, const char *what, const bson_error_t *error)
{
    if (!ok) {
        fprintf(stderr, "bench: %s: %s\n", what, error ? error->message : "failed");
        exit(1);
    }
}

void sleep_until(double moment)
{
    const double wait = moment - monotonic_seconds();
    if (wait > 0) {
        usleep((useconds_t)(wait * 1e6));
    }
}

int64_t run_command(mongoc_client_t *client, const char *database, bson_t *command,
                    const char *path)
{
    bson_t reply;
    bson_error_t error;
    require(mongoc_client_command_simple(client, database, command, NULL, &reply, &error),
            "a command", &error);
    require(!path || report_has(&reply, path), path, NULL);
    const int64_t number = path ? report_int(&reply, path) : 0;
    bson_destroy(&reply);
    bson_destroy(command);
    return number;
}

/* ---- The servers ---- */

static void connect_to_shards(contender_t *contender)
{
    bson_t *command = BCON_NEW("listShards", BCON_INT32(1));
    bson_t reply;
    bson_error_t error;
    require(mongoc_client_command_simple(contender->client, "admin", command, NULL, &reply, &error),
            "listShards", &error);
    bson_t shard;
    for (size_t i = 0; report_item(&reply, "shards", i, &shard); i++) {
        const char *slash = strchr(report_text(&shard, "host"), '/');
        require(slash && contender->process_count < MAX_PROCESSES, "the cluster's shards", NULL);
        char *uri = bson_strdup_printf("mongodb://%s", slash + 1);
        contender->processes[contender->process_count++] = mongoc_client_new(uri);
        bson_free(uri);
    }
    bson_destroy(&reply);
    bson_destroy(command);
}

contender_t contender_connect(contender_id_t id)
{
    contender_t contender = {.id = id,
                             .title = CONTENDERS[id].title,
                             .uri = getenv(CONTENDERS[id].variable),
                             .layout = CONTENDERS[id].layout};
    bson_error_t error;
    contender.pool = connect_pool(contender.uri, "bench", &error);
    require(contender.pool, CONTENDERS[id].variable, &error);
    contender.client = mongoc_client_pool_pop(contender.pool);
    contender.processes[contender.process_count++] = contender.client;
    if (id == MONGOS) {
        connect_to_shards(&contender);
    }
    bson_t *build_info = BCON_NEW("buildInfo", BCON_INT32(1));
    const bool is_debug = run_command(contender.client, "admin", build_info, "debug") != 0;
    require(!is_debug, "the server is a debug build", NULL);
    return contender;
}

/* The processes from this position on store data, which mongos does not. */
static size_t first_mongod(const contender_t *contender)
{
    return contender->id == MONGOS ? 1 : 0;
}

void contender_set_cache(const contender_t *contender, int64_t megabytes)
{
    const int64_t mongods = (int64_t)(contender->process_count - first_mongod(contender));
    for (size_t i = first_mongod(contender); i < contender->process_count; i++) {
        bson_error_t error;
        require(usage_set_cache(contender->processes[i], megabytes / mongods, &error), "the cache",
                &error);
    }
}

usage_t contender_settle(const contender_t *contender)
{
    usage_t sum = {0};
    for (size_t i = 0; i < contender->process_count; i++) {
        bson_error_t error;
        if (i >= first_mongod(contender)) {
            require(usage_checkpoint(contender->processes[i], &error), "fsync", &error);
        }
        usage_t usage;
        require(usage_read(contender->processes[i], &usage, &error), "serverStatus", &error);
        sum.cpu_seconds += usage.cpu_seconds;
        sum.bytes_written += usage.bytes_written;
    }
    return sum;
}

int64_t contender_oplog_bytes(const contender_t *contender)
{
    int64_t sum = 0;
    for (size_t i = first_mongod(contender); i < contender->process_count; i++) {
        sum += run_command(contender->processes[i], "local", BCON_NEW("collStats", "oplog.rs"),
                           "wiredTiger.cursor.insert key and value bytes");
    }
    return sum;
}

/* The command goes to each mongod, because mongos does not report the free space. */
int64_t contender_disk_bytes(const contender_t *contender, const char *figure)
{
    int64_t sum = 0;
    for (size_t i = first_mongod(contender); i < contender->process_count; i++) {
        sum +=
            run_command(contender->processes[i], contender->database,
                        BCON_NEW("dbStats", BCON_INT32(1), "freeStorage", BCON_INT32(1)), figure);
    }
    return sum;
}

/* ---- The clicks ---- */

char *layout_text(const char *database, const char *layout, const click_log_t *log)
{
    return bson_strdup_printf(
        "[collection clicks]\nnamespace = %s.clicks\ntime_field = ts\nretain = %dh\n%s", database,
        click_log_retain_hours(log), layout);
}

void export_layout(const contender_t *contender, const char *text)
{
    char *path = bson_strdup_printf("%s/bench.ini", getenv("SERVERS_FOLDER"));
    FILE *file = fopen(path, "we");
    require(file, path, NULL);
    require(fputs(text, file) >= 0, path, NULL);
    require(fclose(file) == 0, path, NULL);
    setenv("APPSHARD_CONFIG", path, 1);
    setenv("APPSHARD_URI", contender->uri, 1);
    bson_free(path);
}

store_t contender_open(const contender_t *contender, mongoc_client_t *client)
{
    return store_open(contender->router, client, contender->database, "clicks");
}

static void create_with_default_pages(const contender_t *contender, const char *name)
{
    run_command(contender->client, contender->database, BCON_NEW("create", BCON_UTF8(name)), NULL);
}

/* Atlas refuses storage options, and the library then makes its collections without them. It keeps
 * those that it finds, so these stand in for such a server. */
static void create_untuned(const contender_t *contender, const click_log_t *log)
{
    enum { BUCKETS = 256, DAYS = 3 };
    char name[32];
    for (int bucket = 0; contender->id == SHIPPED_UNTUNED && bucket < BUCKETS; bucket++) {
        bson_snprintf(name, sizeof name, "clicks_by_uid_%03d", bucket);
        create_with_default_pages(contender, name);
    }
    for (int day = 0; contender->id == LOG_ONLY_UNTUNED && day < DAYS; day++) {
        const time_t midnight = (time_t)(click_log_midnight(log, day) / 1000);
        struct tm date;
        strftime(name, sizeof name, "clicks_%Y%m%d", gmtime_r(&midnight, &date));
        create_with_default_pages(contender, name);
    }
}

static void create_layout(contender_t *contender, const click_log_t *log)
{
    char *text = layout_text(contender->database, contender->layout, log);
    bson_error_t error;
    contender->router = appshard_new_from_text(text, &error);
    require(contender->router, "the layout", &error);
    bson_free(text);
    contender->store = contender_open(contender, contender->client);
    create_untuned(contender, log);
    require(appshard_admin_init(contender->store.logical, NULL, NULL, NULL, &error), "init",
            &error);
}

static void create_indexes(const contender_t *contender)
{
    bson_t *keys = BCON_NEW("uid", BCON_INT32(1));
    if (contender->id != UID_INDEX) {
        BCON_APPEND(keys, "ts", BCON_INT32(1), "channel", BCON_INT32(1), "ad_id", BCON_INT32(1));
    }
    bson_t *index = BCON_NEW("key", BCON_DOCUMENT(keys), "name", "by_uid");
    if (contender->id != UNTUNED) {
        BCON_APPEND(index, "storageEngine", "{", "wiredTiger", "{", "configString", SMALL_PAGES,
                    "}", "}");
    }
    run_command(contender->client, contender->database,
                BCON_NEW("createIndexes", "clicks", "indexes", "[", BCON_DOCUMENT(index), "{",
                         "key", "{", "ts", BCON_INT32(1), "}", "name", "ttl", "expireAfterSeconds",
                         BCON_INT32(NEVER_SECONDS), "}", "]"),
                NULL);
    bson_destroy(index);
    bson_destroy(keys);
}

static void shard_by_uid(const contender_t *contender)
{
    char *namespace = bson_strdup_printf("%s.clicks", contender->database);
    run_command(contender->client, "admin",
                BCON_NEW("shardCollection", BCON_UTF8(namespace), "key", "{", "uid", "hashed", "}"),
                NULL);
    bson_free(namespace);
}

void contender_create(contender_t *contender, const char *database, const click_log_t *log)
{
    contender->database = database;
    if (contender->layout) {
        create_layout(contender, log);
        return;
    }
    contender->store = contender_open(contender, contender->client);
    if (contender->id == TIME_SERIES) {
        run_command(contender->client, database,
                    BCON_NEW("create", "clicks", "timeseries", "{", "timeField", "ts", "metaField",
                             "uid", "}"),
                    NULL);
        return;
    }
    if (contender->id == MONGOS) {
        shard_by_uid(contender);
    }
    create_indexes(contender);
}

void contender_drop(contender_t *contender)
{
    store_close(&contender->store);
    appshard_destroy(contender->router);
    contender->router = NULL;
    run_command(contender->client, contender->database, BCON_NEW("dropDatabase", BCON_INT32(1)),
                NULL);
}

double contender_load(const contender_t *contender, const click_log_t *log, int64_t first,
                      int64_t end)
{
    load_t load = {.log = log, .first = first, .end = end, .append = click_append};
    bson_error_t error;
    require(store_load(&contender->store, contender->pool, &load, &error), "a load", &error);
    return load.seconds;
}

/* The cutoff is put an hour into the quiet hours after the day, so it reaches no further click. */
static void start_ttl(const contender_t *contender, mongoc_client_t *client, const click_log_t *log)
{
    const int32_t seconds = (int32_t)(time(NULL) - click_log_midnight(log, 1) / 1000 - 3600);
    bson_t *command = BCON_NEW("collMod", "clicks");
    if (contender->id == TIME_SERIES) {
        BSON_APPEND_INT32(command, "expireAfterSeconds", seconds);
    } else {
        BCON_APPEND(command, "index", "{", "name", "ttl", "expireAfterSeconds", BCON_INT32(seconds),
                    "}");
    }
    run_command(client, contender->database, command, NULL);
}

/* TTL deletes in the order of time. Looking only for the day's last clicks costs the server little,
 * where a search from the start would step over all that has been deleted. */
static void await_ttl(const store_t *store, const click_log_t *log)
{
    const int64_t end = click_log_first_of_day(log, 1);
    bson_t *filter = BCON_NEW("ts", "{", "$gte", BCON_DATE_TIME(click_time(log, end - LAST_CLICKS)),
                              "$lt", BCON_DATE_TIME(click_log_midnight(log, 1)), "}");
    bson_t *opts = BCON_NEW("limit", BCON_INT32(1));
    for (uint64_t digest = 1; digest != 0;) {
        usleep(EXPIRY_POLL_MICROSECONDS);
        bson_error_t error;
        require(store_find(store, filter, opts, &digest, &error), "a find", &error);
    }
    bson_destroy(opts);
    bson_destroy(filter);
}

void contender_expire(const contender_t *contender, mongoc_client_t *client, const click_log_t *log)
{
    const store_t store = contender_open(contender, client);
    if (store.logical) {
        bson_error_t error;
        require(appshard_admin_purge(store.logical, NULL, NULL, NULL, &error), "purge", &error);
    } else {
        start_ttl(contender, client, log);
        await_ttl(&store, log);
    }
    store_close(&store);
}
