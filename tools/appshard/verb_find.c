/* appshard find and appshard export, which differ only in the form of JSON that they print. */
#include "appshard/cli.h"

typedef char *(*as_json_fn)(const bson_t *doc, size_t *length);

/* A failure of standard output only ends the loop; main() reports it. */
static exit_code_t print_all(cli_t *cli, appshard_cursor_t *cursor, as_json_fn as_json)
{
    const bson_t *doc;
    bson_error_t error;
    while (!ferror(stdout) && appshard_cursor_next(cursor, &doc)) {
        char *json = as_json(doc, NULL);
        if (!json) {
            return cli_fail(cli, EXIT_SERVER,
                            "a stored document is not valid UTF-8, so it has no JSON form");
        }
        puts(json);
        bson_free(json);
    }
    if (appshard_cursor_error(cursor, &error)) {
        return cli_fail_with(cli, &error);
    }
    return EXIT_OK;
}

static exit_code_t print_matches(cli_t *cli, as_json_fn as_json)
{
    const char *given = cli->arguments[1];
    const bool looks_like_file_name = given && !strchr(given, '{') && strchr(given, '.');
    if (looks_like_file_name) {
        return cli_fail(cli, EXIT_USAGE,
                        "\"%s\" is no filter; to write a file, put > before its name", given);
    }
    bson_t holder = BSON_INITIALIZER;
    bson_t opts = BSON_INITIALIZER;
    exit_code_t code = cli_append_json(cli, &holder, "filter", "the filter", given);
    if (code == EXIT_OK) {
        code = cli_append_find_options(cli, &opts);
    }
    if (code == EXIT_OK) {
        code = cli_open(cli);
    }
    if (code == EXIT_OK) {
        bson_t filter;
        report_child(&holder, "filter", &filter);
        appshard_cursor_t *cursor =
            appshard_collection_find_with_opts(cli->collection, &filter, &opts, NULL);
        code = print_all(cli, cursor, as_json);
        appshard_cursor_destroy(cursor);
    }
    bson_destroy(&opts);
    bson_destroy(&holder);
    return code;
}

static exit_code_t find(cli_t *cli)
{
    return print_matches(cli, bson_as_relaxed_extended_json);
}

static exit_code_t export(cli_t *cli)
{
    return print_matches(cli, bson_as_canonical_extended_json);
}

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
