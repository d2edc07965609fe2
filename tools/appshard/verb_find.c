#include "appshard/cli.h"

static exit_code_t print_all(cli_t *cli, appshard_cursor_t *cursor)
{
    const bson_t *doc;
    bson_error_t error;
    while (!ferror(stdout) && appshard_cursor_next(cursor, &doc)) {
        if (!report_print_json(doc)) {
            return cli_fail(cli, EXIT_SERVER,
                            "a stored document is not valid UTF-8, so it has no JSON form");
        }
    }
    return appshard_cursor_error(cursor, &error) ? cli_fail_with(cli, &error) : EXIT_OK;
}

static exit_code_t find(cli_t *cli)
{
    bson_t holder = BSON_INITIALIZER;
    bson_t opts = BSON_INITIALIZER;
    exit_code_t code = cli_append_json(cli, &holder, "filter", "the filter", cli->arguments[1]);
    code = code == EXIT_OK ? cli_append_find_options(cli, &opts) : code;
    code = code == EXIT_OK ? cli_open(cli) : code;
    if (code == EXIT_OK) {
        bson_t filter;
        report_part(&holder, "filter", &filter);
        appshard_cursor_t *cursor =
            appshard_collection_find_with_opts(cli->collection, &filter, &opts, NULL);
        code = print_all(cli, cursor);
        appshard_cursor_destroy(cursor);
    }
    bson_destroy(&opts);
    bson_destroy(&holder);
    return code;
}

const verb_t VERB_FIND = {
    "find",
    "COLLECTION [FILTER]",
    "print the matching documents as JSON Lines",
    "Prints each matching document as one line of relaxed Extended JSON.\n\n"
    "  --projection JSON\n  --sort JSON\n  --skip N\n  --limit N\n\n"
    "Example:\n  appshard find clicks '{\"uid\": \"abc\"}' --sort '{\"ts\": -1}' --limit 10\n",
    TAKES(OPTION_PROJECTION) | TAKES(OPTION_SORT) | TAKES(OPTION_SKIP) | TAKES(OPTION_LIMIT),
    1,
    2,
    find,
};
