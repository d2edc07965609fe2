#include "appshard/queries.h"

#include "appshard/input_file.h"

enum { MAX_QUERY_BYTES = 16 << 20, MAX_PROFILED_QUERIES = 10000 };

typedef struct {
    bson_t array;
    uint32_t count;
} queries_t;

/* Returns false once there are as many as an analysis should hold. */
static bool add_query(queries_t *queries, const bson_t *query)
{
    char index[16];
    bson_snprintf(index, sizeof index, "%" PRIu32, queries->count);
    queries->count++;
    if (!BSON_APPEND_DOCUMENT(&queries->array, index, query)) {
        return false;
    }
    return queries->array.len <= MAX_QUERY_BYTES;
}

static exit_code_t add_from_file(cli_t *cli, input_file_t *input, input_record_t *record,
                                 void *queries)
{
    if (!reader_parse(&input->reader, record)) {
        return input_fail(cli, input, record->number, record->problem);
    }
    if (!add_query(queries, record->doc)) {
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

static exit_code_t read_profile(cli_t *cli, queries_t *queries)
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
        has_room = add_query(queries, entry);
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

static exit_code_t gather(cli_t *cli, queries_t *queries)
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
    queries_t queries = {.array = BSON_INITIALIZER};
    const exit_code_t code = gather(cli, &queries);
    BSON_APPEND_ARRAY(opts, "queries", &queries.array);
    bson_destroy(&queries.array);
    if (cli->options[OPTION_RETAIN]) {
        BSON_APPEND_UTF8(opts, "retain", cli->options[OPTION_RETAIN]);
    }
    if (cli->options[OPTION_TIME_FIELD]) {
        BSON_APPEND_UTF8(opts, "timeField", cli->options[OPTION_TIME_FIELD]);
    }
    return code;
}
