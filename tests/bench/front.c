/* The front, against the same driver talking straight to the baseline. */
#include "bench/bench.h"

#include "bench/memory.h"
#include "support/front_process.h"
#include "terminal/terminal.h"

#include <pthread.h>
#include <signal.h>

enum { CALLERS = 32, INSERTS_PER_TURN = 250, TURNS = 5, FINDS = 6000, WARM_UIDS = 100 };
enum { CONNECTIONS = 1000, SCANNED_DOCUMENT_BYTES = 8192, SCANNED_DOCUMENTS = 1 << 17 };

typedef struct {
    contender_t *contender;
    front_process_t front; /* Its pid is 0 where the driver talks to the server itself. */
} way_t;

static way_t way_to(contender_t *contender, const click_log_t *log)
{
    contender_create(contender, "front", log);
    contender_load(contender, log, 0, log->count);
    way_t way = {.contender = contender};
    if (contender->layout) {
        char *text = layout_text(contender->database, contender->layout, log);
        char *path = bson_strdup_printf("%s/%d.sock", getenv("SERVERS_FOLDER"), (int)contender->id);
        export_layout(contender, text);
        way.front =
            front_process_start(getenv("APPSHARD_CONFIG"), contender->uri, "--socket", path);
        bson_free(path);
        bson_free(text);
    }
    return way;
}

static const char *uri_of(const way_t *way)
{
    return way->front.pid != 0 ? way->front.uri : way->contender->uri;
}

static void way_close(const way_t *way)
{
    require(way->front.pid == 0 || front_process_stop(&way->front, SIGTERM), "the front's end",
            NULL);
    contender_drop(way->contender);
}

/* ---- Single inserts ---- */

typedef struct {
    mongoc_client_t *client;
    bson_t *clicks[INSERTS_PER_TURN];
    pthread_t thread;
} caller_t;

static void *insert_each(void *argument)
{
    caller_t *caller = argument;
    const store_t store = store_open(NULL, caller->client, "front", "clicks");
    for (size_t i = 0; i < INSERTS_PER_TURN; i++) {
        bson_error_t error;
        require(mongoc_collection_insert_one(store.plain, caller->clicks[i], NULL, NULL, &error),
                "insert_one", &error);
    }
    store_close(&store);
    return NULL;
}

static void run_turn(const way_t *way, const click_log_t *log, int64_t turn, samples_t *cpu,
                     samples_t *rate)
{
    static caller_t callers[CALLERS];
    int64_t number = click_log_first_of_day(log, 2) + turn * CALLERS * INSERTS_PER_TURN;
    for (caller_t *caller = callers; caller < callers + CALLERS; caller++) {
        caller->client = mongoc_client_new(uri_of(way));
        run_command(caller->client, "admin", BCON_NEW("ping", BCON_INT32(1)), NULL);
        for (size_t i = 0; i < INSERTS_PER_TURN; i++) {
            caller->clicks[i] = bson_new();
            click_append(log, click_log_first_of_day(log, 2) + number++ % (log->count / 2),
                         caller->clicks[i]);
        }
    }
    usage_t before;
    usage_t after;
    require(usage_read(way->contender->client, &before, NULL), "serverStatus", NULL);
    const double start = monotonic_seconds();
    for (caller_t *caller = callers; caller < callers + CALLERS; caller++) {
        require(pthread_create(&caller->thread, NULL, insert_each, caller) == 0, "a thread", NULL);
    }
    for (caller_t *caller = callers; caller < callers + CALLERS; caller++) {
        pthread_join(caller->thread, NULL);
    }
    samples_add(rate, CALLERS * INSERTS_PER_TURN / (monotonic_seconds() - start));
    require(usage_read(way->contender->client, &after, NULL), "serverStatus", NULL);
    samples_add(cpu, usage_between(before, after).cpu_seconds * 1e6 / (CALLERS * INSERTS_PER_TURN));
    for (caller_t *caller = callers; caller < callers + CALLERS; caller++) {
        mongoc_client_destroy(caller->client);
        for (size_t i = 0; i < INSERTS_PER_TURN; i++) {
            bson_destroy(caller->clicks[i]);
        }
    }
}

static void measure_inserts(const way_t ways[LOG_ONLY + 1], const click_log_t *log)
{
    const char *work = "insert_one from 32 callers; the layouts are behind the front";
    samples_t cpu[LOG_ONLY + 1] = {0};
    samples_t rate[LOG_ONLY + 1] = {0};
    for (contender_id_t id = 0; id <= LOG_ONLY; id++) {
        (void)contender_settle(ways[id].contender);
    }
    for (int64_t turn = 0; turn < TURNS; turn++) {
        for (contender_id_t id = 0; id <= LOG_ONLY; id++) {
            run_turn(&ways[id], log, turn, &cpu[id], &rate[id]);
        }
    }
    double microseconds[LOG_ONLY + 1];
    double inserts[LOG_ONLY + 1];
    for (contender_id_t id = 0; id <= LOG_ONLY; id++) {
        microseconds[id] = record(work, ways[id].contender->title, &cpu[id], "us of server CPU");
        inserts[id] = record(work, ways[id].contender->title, &rate[id], "inserts/s");
    }
    record_target((target_t){"Server CPU for an insert_one through the front, log only: times less",
                             microseconds[BASELINE] / microseconds[LOG_ONLY], 2.5, 5});
    record_target((target_t){"The same as shipped", microseconds[BASELINE] / microseconds[SHIPPED],
                             1.2, 2.5});
    record_target((target_t){"Inserts a second through the front, log only: times as many",
                             inserts[LOG_ONLY] / inserts[BASELINE], 1.5, 3});
}

/* ---- What the way adds to a find ---- */

static void measure_added_time(const way_t *baseline, const way_t *shipped, const way_t *cluster,
                               const click_log_t *log)
{
    enum { STRAIGHT, BY_MONGOS, BY_LIBRARY, BY_FRONT, WAYS };
    static const char *const TITLES[WAYS] = {"one collection", "the same through mongos",
                                             "as shipped", "the same through the front"};
    mongoc_client_t *client = mongoc_client_new(uri_of(shipped));
    const store_t stores[WAYS] = {baseline->contender->store, cluster->contender->store,
                                  shipped->contender->store,
                                  store_open(NULL, client, "front", "clicks")};
    samples_t samples[WAYS] = {0};
    bson_t *opts = narrow_find_options();
    for (uint64_t number = 0; number < (uint64_t)FINDS * WAYS; number++) {
        const size_t way = number / WARM_UIDS % WAYS;
        bson_t *filter =
            visitor_filter(log, (int64_t)(hash_u64(number % WARM_UIDS) % (uint64_t)log->count));
        uint64_t digest;
        bson_error_t error;
        const double start = monotonic_seconds();
        require(store_find(&stores[way], filter, opts, &digest, &error), "a find", &error);
        samples_add(&samples[way], (monotonic_seconds() - start) * 1000);
        bson_destroy(filter);
    }
    double medians[WAYS];
    for (size_t way = 0; way < WAYS; way++) {
        medians[way] = record("Four fields by uid, by each way", TITLES[way], &samples[way], "ms");
    }
    record_target((target_t){"Time that the front adds to that find: share of what mongos adds",
                             (medians[BY_FRONT] - medians[BY_LIBRARY]) /
                                 (medians[BY_MONGOS] - medians[STRAIGHT]),
                             0.5, 0.25});
    bson_destroy(opts);
    store_close(&stores[BY_FRONT]);
    mongoc_client_destroy(client);
}

/* ---- Memory ---- */

static void append_large_click(const click_log_t *log, int64_t number, bson_t *doc)
{
    static const uint8_t PADDING[SCANNED_DOCUMENT_BYTES];
    click_append(log, number % log->count, doc);
    BSON_APPEND_BINARY(doc, "padding", BSON_SUBTYPE_BINARY, PADDING, sizeof PADDING);
}

static void measure_memory(const way_t *way, const click_log_t *log)
{
    load_t load = {.log = log, .end = SCANNED_DOCUMENTS, .append = append_large_click};
    bson_error_t error;
    require(store_load(&way->contender->store, way->contender->pool, &load, &error), "a load",
            &error);
    static mongoc_client_t *clients[CONNECTIONS];
    for (size_t i = 0; i < CONNECTIONS; i++) {
        clients[i] = mongoc_client_new(uri_of(way));
        run_command(clients[i], "front", BCON_NEW("find", "clicks", "filter", "{", "uid", "", "}"),
                    NULL);
    }
    const store_t store = store_open(NULL, clients[0], "front", "clicks");
    bson_t *all = bson_new();
    uint64_t digest;
    require(store_find(&store, all, NULL, &digest, &error), "a scan", &error);
    const double megabytes = process_megabytes(way->front.pid, "VmHWM:");
    record_one("The front, with 1,000 connections and a scan of 1 GB", way->contender->title,
               megabytes, "MB at the most");
    record_target((target_t){"Memory of the front, with 1,000 connections and a scan: MB",
                             megabytes, 256, 100});
    bson_destroy(all);
    store_close(&store);
    for (size_t i = 0; i < CONNECTIONS; i++) {
        mongoc_client_destroy(clients[i]);
    }
}

void measure_front(contender_t contenders[CONTENDER_COUNT], int64_t clicks)
{
    const click_log_t log = click_log_new(clicks);
    way_t ways[LOG_ONLY + 1];
    for (contender_id_t id = 0; id <= LOG_ONLY; id++) {
        ways[id] = way_to(&contenders[id], &log);
    }
    const way_t cluster = way_to(&contenders[MONGOS], &log);
    measure_added_time(&ways[BASELINE], &ways[SHIPPED], &cluster, &log);
    way_close(&cluster);
    measure_inserts(ways, &log);
    measure_memory(&ways[LOG_ONLY], &log);
    for (contender_id_t id = 0; id <= LOG_ONLY; id++) {
        way_close(&ways[id]);
    }
}
