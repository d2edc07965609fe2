#include "appshard/cli.h"

static exit_code_t print_all(cli_t *cli, appshard_cursor_t *cursor,
                             char *(*as_json)(const bson_t *doc, size_t *length))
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
    return appshard_cursor_error(cursor, &error) ? cli_fail_with(cli, &error) : EXIT_OK;
}

static exit_code_t print_matches(cli_t *cli, char *(*as_json)(const bson_t *doc, size_t *length))
{
    const char *given = cli->arguments[1];
    if (given && !strchr(given, '{') && strchr(given, '.')) {
        return cli_fail(cli, EXIT_USAGE,
                        "\"%s\" is no filter; to write a file, put > before its name", given);
    }
    bson_t holder = BSON_INITIALIZER;
    bson_t opts = BSON_INITIALIZER;
    exit_code_t code = cli_append_json(cli, &holder, "filter", "the filter", given);
    code = code == EXIT_OK ? cli_append_find_options(cli, &opts) : code;
    code = code == EXIT_OK ? cli_open(cli) : code;
    if (code == EXIT_OK) {
        bson_t filter;
        report_part(&holder, "filter", &filter);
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
    "export",
    "COLLECTION [FILTER]",
    "print the documents so that an import keeps every type",
    "Prints each matching document as one line of canonical Extended JSON, which mongoimport and\n"
    "\"appshard import\" read.\n\n"
    "  --projection JSON\n  --sort JSON\n  --skip N\n  --limit N\n\n"
    "Example:\n  appshard export clicks > clicks.jsonl\n",
    FIND_OPTIONS,
    1,
    2,
    export,
};

const verb_t VERB_FIND = {
    "find",
    "COLLECTION [FILTER]",
    "print the matching documents as JSON Lines",
    "Prints each matching document as one line of relaxed Extended JSON.\n\n"
    "  --projection JSON\n  --sort JSON\n  --skip N\n  --limit N\n\n"
    "Example:\n  appshard find clicks '{\"uid\": \"abc\"}' --sort '{\"ts\": -1}' --limit 10\n",
    FIND_OPTIONS,
    1,
    2,
    find,
};
