#include "appshard/queries.h"

#include "appshard/input_file.h"
#include "terminal/report.h"

enum { MAX_QUERY_BYTES = 16 << 20, MAX_PROFILED_QUERIES = 10000 };

typedef struct {
    bson_t array;
    uint32_t count;
} documents_t;

/* Returns false once there are as many as an analysis should hold. */
static bool add_document(documents_t *documents, const bson_t *doc)
{
    char index[16];
    bson_snprintf(index, sizeof index, "%" PRIu32, documents->count);
    documents->count++;
    if (!BSON_APPEND_DOCUMENT(&documents->array, index, doc)) {
        return false;
    }
    return documents->array.len <= MAX_QUERY_BYTES;
}

static exit_code_t add_from_file(cli_t *cli, input_file_t *input, input_record_t *record,
                                 void *queries)
{
    if (!reader_parse(&input->reader, record)) {
        return input_fail(cli, input, record->number, record->problem);
    }
    if (!add_document(queries, record->doc)) {
        return input_fail(cli, input, record->number,
                          "the queries pass 16 MB; give a part of them");
    }
    return EXIT_OK;
}

/* Matches the profiler's entries that have a query of the program's. Those of the appshard command
 * itself are left out by their appName. */
static bson_t *profile_filter(const cli_t *cli)
{
    bson_t *filter = BCON_NEW("ns", BCON_UTF8(cli->namespace), "appName", "{", "$ne", "appshard",
                              "}", "op", "{", "$ne", "getmore", "}");
    BCON_APPEND(filter, "$or", "[", "{", "command.find", BCON_UTF8(cli->name), "}", "{",
                "command.aggregate", BCON_UTF8(cli->name), "}", "{", "command.query", "{", "$type",
                "object", "}", "}", "{", "command.q", "{", "$type", "object", "}", "}", "]");
    return filter;
}

static exit_code_t read_profile(cli_t *cli, documents_t *queries)
{
    exit_code_t code = cli_open_any(cli);
    if (code != EXIT_OK) {
        return code;
    }
    bson_t *filter = profile_filter(cli);
    bson_t *opts =
        BCON_NEW("projection", "{", "command", BCON_INT32(1), "}", "sort", "{", "$natural",
                 BCON_INT32(-1), "}", "limit", BCON_INT32(MAX_PROFILED_QUERIES));
    mongoc_collection_t *profile =
        mongoc_client_get_collection(cli->client, cli->database, "system.profile");
    mongoc_cursor_t *cursor = mongoc_collection_find_with_opts(profile, filter, opts, NULL);
    const bson_t *entry;
    for (bool has_room = true; has_room && mongoc_cursor_next(cursor, &entry);) {
        has_room = add_document(queries, entry);
    }
    bson_error_t error;
    if (mongoc_cursor_error(cursor, &error)) {
        code = cli_fail_with(cli, &error);
    } else if (queries->count == 0) {
        code = cli_fail(cli, EXIT_INPUT,
                        "the profiler has no query of %s.%s; run db.setProfilingLevel(2) in that "
                        "database, let the program work, and try again",
                        cli->database, cli->name);
    }
    mongoc_cursor_destroy(cursor);
    mongoc_collection_destroy(profile);
    bson_destroy(opts);
    bson_destroy(filter);
    return code;
}

static exit_code_t end_cursor(cli_t *cli, appshard_cursor_t *cursor)
{
    bson_error_t error;
    const bool has_failed = appshard_cursor_error(cursor, &error);
    appshard_cursor_destroy(cursor);
    return has_failed ? cli_fail_with(cli, &error) : EXIT_OK;
}

static exit_code_t append_inserts(cli_t *cli, bson_t *opts)
{
    bson_t *pipeline =
        BCON_NEW("pipeline", "[", "{", "$match", "{", "ns", BCON_UTF8(cli->namespace), "appName",
                 "{", "$ne", "appshard", "}", "}", "}", "{", "$group", "{", "_id", BCON_NULL, "n",
                 "{", "$sum", "$ninserted", "}", "}", "}", "]");
    mongoc_collection_t *profile =
        mongoc_client_get_collection(cli->client, cli->database, "system.profile");
    appshard_cursor_t *cursor = appshard_cursor_wrap(
        mongoc_collection_aggregate(profile, MONGOC_QUERY_NONE, pipeline, NULL, NULL));
    const bson_t *sum;
    if (appshard_cursor_next(cursor, &sum)) {
        BSON_APPEND_INT64(opts, "inserts", report_int(sum, "n"));
    }
    mongoc_collection_destroy(profile);
    bson_destroy(pipeline);
    return end_cursor(cli, cursor);
}

/* A TTL index on all documents says how long they are kept, unless the user has said it. */
static void append_retention(const bson_t *index, const bson_t *key, bson_t *opts)
{
    enum { SECONDS_PER_HOUR = 3600, HOURS_PER_DAY = 24 };
    const int64_t hours =
        (report_int(index, "expireAfterSeconds") + SECONDS_PER_HOUR - 1) / SECONDS_PER_HOUR;
    bson_iter_t field;
    if (hours == 0 || report_has(index, "partialFilterExpression") || report_has(opts, "retain") ||
        report_has(opts, "timeField") || !bson_iter_init(&field, key) || !bson_iter_next(&field)) {
        return;
    }
    const bool is_in_days = hours % HOURS_PER_DAY == 0;
    char *retain = bson_strdup_printf("%" PRId64 "%s", is_in_days ? hours / HOURS_PER_DAY : hours,
                                      is_in_days ? "d" : "h");
    BCON_APPEND(opts, "retain", BCON_UTF8(retain), "timeField", BCON_UTF8(bson_iter_key(&field)));
    bson_free(retain);
}

static exit_code_t append_indexes(cli_t *cli, bson_t *opts)
{
    documents_t keys = {.array = BSON_INITIALIZER};
    appshard_cursor_t *cursor = appshard_collection_find_indexes_with_opts(cli->collection, NULL);
    for (const bson_t *index; appshard_cursor_next(cursor, &index);) {
        bson_t key;
        report_child(index, "key", &key);
        append_retention(index, &key, opts);
        if (!report_has(index, "partialFilterExpression")) {
            (void)add_document(&keys, &key);
        }
    }
    BSON_APPEND_ARRAY(opts, "indexes", &keys.array);
    bson_destroy(&keys.array);
    return end_cursor(cli, cursor);
}

static exit_code_t gather(cli_t *cli, documents_t *queries)
{
    const char *path = cli->options[OPTION_QUERIES];
    if (path) {
        const exit_code_t code = input_read_each(cli, path, false, add_from_file, queries);
        if (code != EXIT_OK) {
            return code;
        }
        if (queries->count == 0) {
            return cli_fail(cli, EXIT_INPUT, "%s has no queries", path);
        }
    }
    if (!cli->options[OPTION_PROFILE]) {
        return EXIT_OK;
    }
    return read_profile(cli, queries);
}

exit_code_t queries_append_options(cli_t *cli, bson_t *opts)
{
    documents_t queries = {.array = BSON_INITIALIZER};
    exit_code_t code = gather(cli, &queries);
    BSON_APPEND_ARRAY(opts, "queries", &queries.array);
    bson_destroy(&queries.array);
    if (cli->options[OPTION_RETAIN]) {
        BSON_APPEND_UTF8(opts, "retain", cli->options[OPTION_RETAIN]);
    }
    if (cli->options[OPTION_TIME_FIELD]) {
        BSON_APPEND_UTF8(opts, "timeField", cli->options[OPTION_TIME_FIELD]);
    }
    if (code != EXIT_OK || !cli->options[OPTION_PROFILE]) {
        return code;
    }
    code = append_inserts(cli, opts);
    return code == EXIT_OK ? append_indexes(cli, opts) : code;
}
