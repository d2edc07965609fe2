/* appshard explain: builds a command from the arguments, and prints its plan. */
#include "appshard/cli.h"

enum { MAX_NAMES_SHOWN = 8 };

/* Of a long list it prints only the first name, the last and the count. */
static void print_collections(const bson_t *plan)
{
    bson_t names;
    bson_iter_t name;
    report_child(plan, "collections", &names);
    const uint32_t count = bson_count_keys(&names);
    printf("collections  ");
    bson_iter_init(&name, &names);
    for (uint32_t i = 0; bson_iter_next(&name); i++) {
        if (count <= MAX_NAMES_SHOWN || i == 0 || i + 1 == count) {
            const char *separator = count <= MAX_NAMES_SHOWN ? ", " : " ... ";
            printf("%s%s", i > 0 ? separator : "", bson_iter_utf8(&name, NULL));
        }
    }
    if (count > MAX_NAMES_SHOWN) {
        printf(" (%s)", figure_count(count).text);
    }
    putchar('\n');
}

static void print_plan(const bson_t *plan)
{
    printf("table        %s%s\n", report_text(plan, "table"),
           report_int(plan, "covered") ? ", covered" : "");
    printf("routing      %s\n", report_text(plan, "routing"));
    print_collections(plan);
    if (report_has(plan, "then")) {
        printf("then         %s, by _id\n", report_text(plan, "then"));
    }
    static const char *const WORDS[] = {"reason", "groups", "warning", "advice"};
    for (size_t i = 0; i < sizeof WORDS / sizeof WORDS[0]; i++) {
        if (report_has(plan, WORDS[i])) {
            printf("%-12s %s\n", WORDS[i], report_text(plan, WORDS[i]));
        }
    }
    if (report_has(plan, "milliseconds")) {
        printf("examined     %s and %s, in %s\n",
               figure_of(report_int(plan, "documents_examined"), "document").text,
               figure_of(report_int(plan, "keys_examined"), "index key").text,
               figure_seconds(report_double(plan, "milliseconds") / 1000).text);
    }
}

/* Plans without a server where it can, unless --run or --uri asks for one. */
static exit_code_t explain_command(cli_t *cli, const bson_t *command)
{
    const bool runs = cli->options[OPTION_RUN] != NULL;
    bson_t plan;
    bson_error_t error;
    if (!runs && !cli->options[OPTION_URI]) {
        const bool ok =
            appshard_explain(cli->router, NULL, cli->database, command, NULL, &plan, &error);
        /* Without a client, this code means that the plan depends on which periods exist. */
        const bool needs_server = !ok && error.code == APPSHARD_ERROR_LAYOUT;
        if (!needs_server) {
            return cli_report(cli, ok, &plan, &error, print_plan);
        }
        bson_destroy(&plan);
    }
    const exit_code_t code = cli_connect(cli);
    if (code != EXIT_OK) {
        return code;
    }
    bson_t *opts = BCON_NEW("run", BCON_BOOL(runs));
    const bool ok =
        appshard_explain(cli->router, cli->client, cli->database, command, opts, &plan, &error);
    bson_destroy(opts);
    return cli_report(cli, ok, &plan, &error, print_plan);
}

/* An update is either a pipeline or a document. */
static exit_code_t append_update_body(cli_t *cli, bson_t *statement)
{
    const char *update = cli->options[OPTION_UPDATE];
    if (update[strspn(update, " ")] == '[') {
        return cli_append_json_array(cli, statement, "u", "--update", update);
    }
    return cli_append_json(cli, statement, "u", "--update", update);
}

static exit_code_t append_update(cli_t *cli, const char *filter, bson_t *command)
{
    bson_t *statement = BCON_NEW("multi", BCON_BOOL(true));
    exit_code_t code = cli_append_json(cli, statement, "q", "the filter", filter ? filter : "{}");
    if (code == EXIT_OK) {
        code = append_update_body(cli, statement);
    }
    BCON_APPEND(command, "update", BCON_UTF8(cli->name), "updates", "[", BCON_DOCUMENT(statement),
                "]");
    bson_destroy(statement);
    return code;
}

static exit_code_t append_delete(cli_t *cli, const char *filter, bson_t *command)
{
    bson_t *statement = BCON_NEW("limit", BCON_INT32(0));
    const exit_code_t code =
        cli_append_json(cli, statement, "q", "the filter", filter ? filter : "{}");
    BCON_APPEND(command, "delete", BCON_UTF8(cli->name), "deletes", "[", BCON_DOCUMENT(statement),
                "]");
    bson_destroy(statement);
    return code;
}

/* How many of find, aggregate, update and delete the options ask for. */
static int count_requested_calls(const cli_t *cli)
{
    const char *const *options = cli->options;
    const bool finds = options[OPTION_PROJECTION] || options[OPTION_SORT] || options[OPTION_SKIP] ||
                       options[OPTION_LIMIT];
    return finds + (options[OPTION_PIPELINE] != NULL) + (options[OPTION_UPDATE] != NULL) +
           (options[OPTION_DELETE] != NULL);
}

static exit_code_t append_command(cli_t *cli, bson_t *command)
{
    const char *const *options = cli->options;
    const char *filter = cli->arguments[1];
    if (count_requested_calls(cli) > 1 || (options[OPTION_PIPELINE] && filter)) {
        return cli_fail(cli, EXIT_USAGE,
                        "explain one call: a find, an --update, a --delete, or a --pipeline with "
                        "its own $match");
    }
    if (options[OPTION_UPDATE]) {
        return append_update(cli, filter, command);
    }
    if (options[OPTION_DELETE]) {
        return append_delete(cli, filter, command);
    }
    if (options[OPTION_PIPELINE]) {
        BSON_APPEND_UTF8(command, "aggregate", cli->name);
        return cli_append_json_array(cli, command, "pipeline", "--pipeline",
                                     options[OPTION_PIPELINE]);
    }
    BSON_APPEND_UTF8(command, "find", cli->name);
    const exit_code_t code = cli_append_json(cli, command, "filter", "the filter", filter);
    if (code != EXIT_OK) {
        return code;
    }
    return cli_append_find_options(cli, command);
}

static exit_code_t explain(cli_t *cli)
{
    bson_t command = BSON_INITIALIZER;
    exit_code_t code = cli_resolve(cli, cli->arguments[0]);
    if (code == EXIT_OK) {
        code = append_command(cli, &command);
    }
    if (code == EXIT_OK) {
        code = explain_command(cli, &command);
    }
    bson_destroy(&command);
    return code;
}

const verb_t VERB_EXPLAIN = {
    .name = "explain",
    .arguments = "COLLECTION [FILTER]",
    .summary = "show which collections a call would read, and why",
    .help = "Shows the plan of a find, a pipeline or a write, and never writes. It asks a server "
            "only for a\n"
            "table with periods, with --run, or with --uri, which shows a resharded table's true "
            "names.\n\n"
            "  --projection JSON\n  --sort JSON\n  --skip N\n  --limit N\n"
            "  --pipeline JSON  an array of stages, in place of the filter\n"
            "  --update JSON    an update of all that match\n"
            "  --delete         a delete of all that match\n"
            "  --run            have the server search, and add what it examined and the time\n\n"
            "Example:\n  appshard explain clicks '{\"uid\": \"abc\"}' --projection '{\"ts\": 1}'\n",
    .options = FIND_OPTIONS | TAKES(OPTION_PIPELINE) | TAKES(OPTION_UPDATE) | TAKES(OPTION_DELETE) |
               TAKES(OPTION_RUN),
    .min_arguments = 1,
    .max_arguments = 2,
    .run = explain,
};
