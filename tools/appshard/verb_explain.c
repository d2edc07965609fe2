#include "appshard/cli.h"

enum { NAMES_IN_FULL = 8 };

static void print_collections(const bson_t *plan)
{
    bson_t names;
    bson_iter_t name;
    report_part(plan, "collections", &names);
    const uint32_t count = bson_count_keys(&names);
    printf("collections  ");
    bson_iter_init(&name, &names);
    for (uint32_t i = 0; bson_iter_next(&name); i++) {
        if (count <= NAMES_IN_FULL || i == 0 || i + 1 == count) {
            const char *separator = count <= NAMES_IN_FULL ? ", " : " ... ";
            printf("%s%s", i > 0 ? separator : "", bson_iter_utf8(&name, NULL));
        }
    }
    if (count > NAMES_IN_FULL) {
        printf(" (%s)", figure_count(count).text);
    }
    putchar('\n');
}

static void print_plan(const bson_t *plan)
{
    printf("table        %s%s\n", report_text(plan, "table"),
           report_count(plan, "covered") ? ", covered" : "");
    printf("routing      %s\n", report_text(plan, "routing"));
    print_collections(plan);
    if (report_has(plan, "then")) {
        printf("then         %s, by _id\n", report_text(plan, "then"));
    }
    printf("reason       %s\n", report_text(plan, "reason"));
    if (report_has(plan, "advice")) {
        printf("advice       %s\n", report_text(plan, "advice"));
    }
}

static exit_code_t explain_command(cli_t *cli, const bson_t *command)
{
    bson_t plan;
    bson_error_t error;
    bool ok = appshard_explain(cli->shard, NULL, cli->database, command, &plan, &error);
    if (!ok && error.code == APPSHARD_ERROR_LAYOUT) { /* it depends on the periods */
        bson_destroy(&plan);
        const exit_code_t code = cli_connect(cli);
        if (code != EXIT_OK) {
            return code;
        }
        ok = appshard_explain(cli->shard, cli->client, cli->database, command, &plan, &error);
    }
    return cli_report(cli, ok, &plan, &error, print_plan);
}

static exit_code_t explain(cli_t *cli)
{
    exit_code_t code = cli_resolve(cli, cli->arguments[0]);
    if (code != EXIT_OK) {
        return code;
    }
    bson_t *command = BCON_NEW("find", BCON_UTF8(cli->name));
    code = cli_append_json(cli, command, "filter", "the filter", cli->arguments[1]);
    code = code == EXIT_OK ? cli_append_find_options(cli, command) : code;
    code = code == EXIT_OK ? explain_command(cli, command) : code;
    bson_destroy(command);
    return code;
}

const verb_t VERB_EXPLAIN = {
    "explain",
    "COLLECTION [FILTER]",
    "show which collections a find would read, and why",
    "Shows the plan of a find. It needs a server only for a table with periods.\n\n"
    "  --projection JSON\n  --sort JSON\n  --skip N\n  --limit N\n\n"
    "Example:\n  appshard explain clicks '{\"uid\": \"abc\"}' --projection '{\"ts\": 1}'\n",
    TAKES(OPTION_PROJECTION) | TAKES(OPTION_SORT) | TAKES(OPTION_SKIP) | TAKES(OPTION_LIMIT),
    1,
    2,
    explain,
};
