/* bench CLICKS RESULTS.json, with the servers that `make bench` starts. */
#include "bench/bench.h"

#include "terminal/connect.h"

#define QUERY_TABLE "[query clicks.by_uid]\nkey = uid\nfields = uid, ts, channel, ad_id\n"
#define COVERING_INDEX "index = uid, ts, channel, ad_id, _id\n"

void require(bool ok, const char *what, const bson_error_t *error)
{
    if (!ok) {
        fprintf(stderr, "bench: %s: %s\n", what, error ? error->message : "failed");
        exit(1);
    }
}

void run_command(mongoc_client_t *client, const char *database, bson_t *command)
{
    bson_error_t error;
    require(mongoc_client_command_simple(client, database, command, NULL, NULL, &error),
            "a command", &error);
    bson_destroy(command);
}

double server_figure(const contender_t *contender, const char *path)
{
    bson_t *command = BCON_NEW("serverStatus", BCON_INT32(1));
    bson_t reply;
    bson_error_t error;
    require(mongoc_client_command_simple(contender->client, "admin", command, NULL, &reply, &error),
            "serverStatus", &error);
    const int64_t figure = report_int(&reply, path);
    bson_destroy(&reply);
    bson_destroy(command);
    return (double)figure;
}

/* The clicks span two days. `retain` is chosen, to the hour, so that a purge removes the first. */
char *layout_text(const char *database, const char *layout)
{
    return bson_strdup_printf(
        "[collection clicks]\nnamespace = %s.clicks\ntime_field = ts\nretain = %dh\n%s", database,
        (int)(24 + time(NULL) % 86400 / 3600), layout);
}

void export_contender(const contender_t *contender, const char *database)
{
    char *path = bson_strdup_printf("%s/bench.ini", getenv("SERVERS_FOLDER"));
    char *text = layout_text(database, contender->layout);
    const char *uri = getenv(contender->variable);
    FILE *file = fopen(path, "we");
    require(uri && file, path, NULL);
    require(fputs(text, file) >= 0, path, NULL);
    require(fclose(file) == 0, path, NULL);
    setenv("APPSHARD_CONFIG", path, 1);
    setenv("APPSHARD_URI", uri, 1);
    bson_free(text);
    bson_free(path);
}

void open_handles(contender_t *contender)
{
    contender->plain = mongoc_client_get_collection(contender->client, DATABASE, "clicks");
    contender->clicks =
        contender->router
            ? appshard_get_collection(contender->router, contender->client, DATABASE, "clicks")
            : NULL;
}

void close_handles(const contender_t *contender)
{
    mongoc_collection_destroy(contender->plain);
    appshard_collection_destroy(contender->clicks);
}

static void connect_to(contender_t *contender)
{
    bson_error_t error;
    contender->pool = connect_pool(getenv(contender->variable), "bench", &error);
    require(contender->pool, contender->variable, &error);
    contender->client = mongoc_client_pool_pop(contender->pool);
    mongoc_write_concern_t *concern = mongoc_write_concern_new();
    mongoc_write_concern_set_w(concern, 1);
    mongoc_client_set_write_concern(contender->client, concern);
    mongoc_write_concern_destroy(concern);
    if (contender->layout) {
        char *text = layout_text(DATABASE, contender->layout);
        contender->router = appshard_new_from_text(text, &error);
        require(contender->router, "the layout", &error);
        bson_free(text);
    }
    open_handles(contender);
    bson_t *command = BCON_NEW("buildInfo", BCON_INT32(1));
    bson_t info;
    require(mongoc_client_command_simple(contender->client, "admin", command, NULL, &info, &error),
            "buildInfo", &error);
    require(!report_int(&info, "debug"), "the server is a debug build", NULL);
    bson_destroy(&info);
    bson_destroy(command);
}

int main(int argc, char **argv)
{
    static bench_t bench = {
        .contenders = {
            [INDEXED] = {.title = "one collection, uid index (baseline)",
                         .variable = "BENCH_INDEXED"},
            [COVERING] = {.title = "one collection, covering index", .variable = "BENCH_COVERING"},
            [MONGOS] = {.title = "mongos, hashed uid, two shards", .variable = "BENCH_MONGOS"},
            [SHIPPED] = {.title = "buckets, as shipped",
                         .variable = "BENCH_SHIPPED",
                         .layout = QUERY_TABLE},
            [TUNED] = {.title = "buckets, covering index",
                       .variable = "BENCH_TUNED",
                       .layout = QUERY_TABLE COVERING_INDEX},
            [PERIODS] = {.title = "buckets, covering index, daily periods",
                         .variable = "BENCH_PERIODS",
                         .layout = "period = day\n" QUERY_TABLE COVERING_INDEX "period = day\n"},
        }};
    const int64_t clicks = argc == 3 ? strtoll(argv[1], NULL, 10) : 0;
    require(clicks >= 10000, "usage: bench CLICKS RESULTS.json, with 10,000 clicks or more", NULL);
    setvbuf(stdout, NULL, _IOLBF, 0);
    mongoc_init();
    log_to_standard_error();
    bench.log = click_log_new(clicks);
    bench.program = argv[0];
    if (strcmp(argv[2], "--preloaded") == 0) {
        connect_to(&bench.contenders[TUNED]);
        measure_preloaded(&bench);
        return 0;
    }
    for (contender_id_t id = 0; id < CONTENDERS; id++) {
        connect_to(&bench.contenders[id]);
    }
    printf("%s clicks, about ten for each uid; w:1; 1 GB of cache for each contender.\n",
           figure_count(clicks).text);
    measure_commands(&bench);
    measure_loading(&bench);
    measure_finds(&bench);
    measure_verify(&bench);
    measure_small_batches(&bench);
    measure_purges(&bench);
    print_targets();
    write_json(argv[2], clicks);
    return 0;
}
