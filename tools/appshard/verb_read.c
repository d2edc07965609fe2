/* The verbs that read: find, export, aggregate and count. */
#include "appshard/cli.h"

#include "terminal/json.h"

typedef bool (*print_json_fn)(const bson_t *doc);

/* A failure of standard output only ends the loop; main() reports it. */
static exit_code_t print_all(cli_t *cli, appshard_cursor_t *cursor, print_json_fn print)
{
    const bson_t *doc;
    bson_error_t error;
    while (!ferror(stdout) && appshard_cursor_next(cursor, &doc)) {
        if (!print(doc)) {
            return cli_fail(cli, EXIT_SERVER,
                            "a stored document is not valid UTF-8, so it has no JSON form");
        }
    }
    if (appshard_cursor_error(cursor, &error)) {
        return cli_fail_with(cli, &error);
    }
    return EXIT_OK;
}

static exit_code_t print_matches(cli_t *cli, print_json_fn print)
{
    bson_t opts = BSON_INITIALIZER;
    bson_t filter = BSON_INITIALIZER;
    exit_code_t code = cli_append_find_options(cli, &opts);
    if (code == EXIT_OK) {
        code = cli_open_with_filter(cli, &filter);
    }
    if (code == EXIT_OK) {
        appshard_cursor_t *cursor =
            appshard_collection_find_with_opts(cli->collection, &filter, &opts, NULL);
        code = print_all(cli, cursor, print);
        appshard_cursor_destroy(cursor);
    }
    bson_destroy(&filter);
    bson_destroy(&opts);
    return code;
}

static exit_code_t find(cli_t *cli)
{
    return print_matches(cli, json_print_relaxed);
}

static exit_code_t export(cli_t *cli)
{
    return print_matches(cli, json_print_canonical);
}

static exit_code_t aggregate(cli_t *cli)
{
    bson_t pipeline = BSON_INITIALIZER;
    exit_code_t code =
        cli_append_json_array(cli, &pipeline, "pipeline", "the pipeline", cli->arguments[1]);
    if (code == EXIT_OK) {
        code = cli_open(cli);
    }
    if (code == EXIT_OK) {
        appshard_cursor_t *cursor = appshard_collection_aggregate(
            cli->collection, MONGOC_QUERY_NONE, &pipeline, NULL, NULL);
        code = print_all(cli, cursor, json_print_relaxed);
        appshard_cursor_destroy(cursor);
    }
    bson_destroy(&pipeline);
    return code;
}

static void print_count(const bson_t *reply)
{
    printf("%" PRId64 "\n", report_int(reply, "count"));
}

static exit_code_t count(cli_t *cli)
{
    bson_t filter;
    exit_code_t code = cli_open_with_filter(cli, &filter);
    if (code == EXIT_OK) {
        bson_error_t error;
        const int64_t matches =
            appshard_collection_count_documents(cli->collection, &filter, NULL, NULL, NULL, &error);
        bson_t reply = BSON_INITIALIZER;
        BSON_APPEND_INT64(&reply, "count", matches);
        code = cli_report(cli, matches >= 0, &reply, &error, print_count);
    }
    bson_destroy(&filter);
    return code;
}

const verb_t VERB_COUNT = {
    .name = "count",
    .arguments = "COLLECTION [FILTER]",
    .summary = "print the number of matching documents",
    .help =
        "Counts the matching documents exactly. \"appshard status\" estimates all at less cost.\n\n"
        "Example:\n  appshard count clicks '{\"uid\": \"abc\"}'\n",
    .min_arguments = 1,
    .max_arguments = 2,
    .run = count,
};

const verb_t VERB_AGGREGATE = {
    .name = "aggregate",
    .arguments = "COLLECTION PIPELINE",
    .summary = "run a pipeline, and print its documents as JSON Lines",
    .help =
        "Runs an array of stages, and prints each result as one line of relaxed Extended JSON.\n\n"
        "Example:\n  appshard aggregate clicks '[{\"$sortByCount\": \"$channel\"}]'\n",
    .min_arguments = 2,
    .max_arguments = 2,
    .run = aggregate,
};

const verb_t VERB_EXPORT = {
    .name = "export",
    .arguments = "COLLECTION [FILTER]",
    .summary = "print the documents so that an import keeps every type",
    .help = "Prints each matching document as one line of canonical Extended JSON, which "
            "mongoimport and\n"
            "\"appshard import\" read.\n\n"
            "  --projection JSON\n  --sort JSON\n  --skip N\n  --limit N\n\n"
            "Example:\n  appshard export clicks > clicks.jsonl\n",
    .options = FIND_OPTIONS,
    .min_arguments = 1,
    .max_arguments = 2,
    .run = export,
};

const verb_t VERB_FIND = {
    .name = "find",
    .arguments = "COLLECTION [FILTER]",
    .summary = "print the matching documents as JSON Lines",
    .help =
        "Prints each matching document as one line of relaxed Extended JSON.\n\n"
        "  --projection JSON\n  --sort JSON\n  --skip N\n  --limit N\n\n"
        "Example:\n  appshard find clicks '{\"uid\": \"abc\"}' --sort '{\"ts\": -1}' --limit 10\n",
    .options = FIND_OPTIONS,
    .min_arguments = 1,
    .max_arguments = 2,
    .run = find,
};
