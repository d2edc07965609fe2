/* The verbs that destroy: delete and drop. */
#include "appshard/cli.h"

#include <strings.h>

enum { SERVER_NAMESPACE_NOT_FOUND = 26 };

/* ---- delete ---- */

static void print_deleted(const bson_t *reply)
{
    printf("%s: %s %s.\n", report_text(reply, "namespace"),
           report_int(reply, "dry_run") ? "would delete" : "deleted",
           figure_of(report_int(reply, "documents"), "document").text);
    print_retired(reply);
}

/* Returns the number of documents, or -1 after a failure. */
static int64_t delete_or_count(const cli_t *cli, const bson_t *filter, bson_error_t *error)
{
    if (cli->options[OPTION_DRY_RUN]) {
        return appshard_collection_count_documents(cli->collection, filter, NULL, NULL, NULL,
                                                   error);
    }
    bson_t reply;
    const bool ok = appshard_collection_delete_many(cli->collection, filter, NULL, &reply, error);
    const int64_t deleted = report_int(&reply, "deletedCount");
    bson_destroy(&reply);
    return ok ? deleted : -1;
}

static bool delete_from_retired(const cli_t *cli, const bson_t *filter, bson_t *reply,
                                bson_error_t *error)
{
    bson_t *opts = BCON_NEW("filter", BCON_DOCUMENT(filter), "delete",
                            BCON_BOOL(!cli->options[OPTION_DRY_RUN]));
    bson_t retired;
    const bool ok = appshard_admin_retired(cli->collection, opts, NULL, &retired, error);
    BSON_APPEND_INT64(reply, "retired_holding", report_int(&retired, "holding"));
    BSON_APPEND_INT64(reply, "retired_documents", report_int(&retired, "deleted"));
    bson_destroy(&retired);
    bson_destroy(opts);
    return ok;
}

/* The retired collections come last, because a switch may retire more of them meanwhile. */
static exit_code_t delete_and_report(cli_t *cli, const bson_t *filter)
{
    bson_t reply = BSON_INITIALIZER;
    bson_error_t error;
    BSON_APPEND_UTF8(&reply, "namespace", cli->namespace);
    if (cli->options[OPTION_DRY_RUN]) {
        BSON_APPEND_BOOL(&reply, "dry_run", true);
    }
    const int64_t documents = delete_or_count(cli, filter, &error);
    const bool ok = documents >= 0 && delete_from_retired(cli, filter, &reply, &error);
    BSON_APPEND_INT64(&reply, "documents", documents);
    return cli_report(cli, ok, &reply, &error, print_deleted);
}

static exit_code_t delete_matches(cli_t *cli)
{
    if (cli->argument_count < 2) {
        return cli_fail(cli, EXIT_USAGE, "delete needs a filter; to delete all, give '{}'");
    }
    bson_t filter;
    exit_code_t code = cli_open_with_filter(cli, &filter);
    if (code == EXIT_OK) {
        code = delete_and_report(cli, &filter);
    }
    bson_destroy(&filter);
    return code;
}

const verb_t VERB_DELETE = {
    .name = "delete",
    .arguments = "COLLECTION FILTER",
    .summary = "delete the matching documents, with their rows",
    .help = "Deletes every match from every table, and from retired collections too.\n\n"
            "  --dry-run  only count\n\n"
            "Example:\n  appshard delete clicks '{\"uid\": \"abc\"}' --dry-run\n",
    .options = TAKES(OPTION_DRY_RUN),
    .min_arguments = 1,
    .max_arguments = 2,
    .run = delete_matches,
};

/* ---- drop ---- */

static bool user_agrees(const cli_t *cli)
{
    fprintf(stderr,
            "Drop %s.%s, with all of its documents, tables and indexes? Type yes: ", cli->database,
            cli->name);
    char answer[8];
    if (!fgets(answer, sizeof answer, stdin)) {
        fputc('\n', stderr);
        return false;
    }
    answer[strcspn(answer, "\r\n")] = '\0';
    return strcasecmp(answer, "yes") == 0 || strcasecmp(answer, "y") == 0;
}

static void print_dropped(const bson_t *reply)
{
    printf("%s is dropped.\n", report_text(reply, "namespace"));
}

static exit_code_t drop(cli_t *cli)
{
    const exit_code_t code = cli_open(cli);
    if (code != EXIT_OK) {
        return code;
    }
    if (!cli->options[OPTION_YES] && !user_agrees(cli)) {
        return cli_fail(cli, EXIT_REFUSED, "nothing was dropped; a script can give --yes");
    }
    bson_error_t error;
    const bool is_dropped = appshard_collection_drop(cli->collection, &error);
    /* Before MongoDB 7.0, the server fails the drop of a collection that is absent. */
    const bool ok = is_dropped || (error.domain != APPSHARD_ERROR_DOMAIN &&
                                   error.code == SERVER_NAMESPACE_NOT_FOUND);
    bson_t reply = BSON_INITIALIZER;
    BSON_APPEND_UTF8(&reply, "namespace", cli->namespace);
    return cli_report(cli, ok, &reply, &error, print_dropped);
}

const verb_t VERB_DROP = {
    .name = "drop",
    .arguments = "COLLECTION",
    .summary = "drop a collection with all of its tables",
    .help = "Asks first, and then drops the log, the query tables, the view and any retired "
            "collections.\n\n"
            "  --yes  do not ask\n\n"
            "Example:\n  appshard drop clicks\n",
    .options = TAKES(OPTION_YES),
    .min_arguments = 1,
    .max_arguments = 1,
    .run = drop,
};
