/* appshard balance: moves physical collections to the shards that they belong on. */
#include "appshard/cli.h"

#include "appshard/shards.h"
#include "terminal/report.h"

static void print_balanced(const bson_t *reply)
{
    if (report_has(reply, "moved")) {
        printf("%s: moved %s.\n", report_text(reply, "namespace"),
               figure_of(report_int(reply, "moved"), "collection").text);
    } else {
        printf("%s%s\n", report_text(reply, "namespace"),
               report_has(reply, "out_of_place.0") ? "" : ": every collection is in its place.");
    }
    print_shards(reply);
}

static exit_code_t balance_one(cli_t *cli)
{
    return cli_run_job(cli, appshard_admin_balance, print_balanced);
}

static exit_code_t balance(cli_t *cli)
{
    return cli_each_collection(cli, balance_one);
}

const verb_t VERB_BALANCE = {
    .name = "balance",
    .arguments = "[COLLECTION]",
    .summary = "move collections to the shards that they belong on",
    .help = "On a MongoDB cluster, applies a changed [zone], a new shard or a new period through "
            "the server's\n"
            "own migrations, while programs read and write.\n\n"
            "  --dry-run  only list what is out of place\n\n"
            "Example:\n  appshard balance clicks\n",
    .options = TAKES(OPTION_DRY_RUN),
    .min_arguments = 0,
    .max_arguments = 1,
    .run = balance,
};
