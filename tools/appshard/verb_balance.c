#include "appshard/cli.h"

#include "appshard/shards.h"
#include "terminal/report.h"

enum { MOST_NAMED = 8 };

void print_shards(const bson_t *reply)
{
    bson_t item;
    for (size_t i = 0; report_item(reply, "shards", i, &item); i++) {
        if (i == 0) {
            printf("\n  %-28s %13s %13s\n", "shard", "documents", "query rows");
        }
        printf("  %-28s %13s %13s\n", report_text(&item, "name"),
               figure_count(report_count(&item, "documents")).text,
               figure_count(report_count(&item, "rows")).text);
    }
    for (size_t i = 0; report_item(reply, "unspread", i, &item); i++) {
        printf("%s stays on the primary shard, because %s.\n", report_text(&item, "table"),
               report_text(&item, "reason"));
    }
    report_part(reply, "out_of_place", &item);
    if (!bson_empty(&item)) {
        printf("\n%s collections are out of place; \"appshard balance\" moves them:\n",
               figure_count(bson_count_keys(&item)).text);
    }
    for (size_t i = 0; i < MOST_NAMED && report_item(reply, "out_of_place", i, &item); i++) {
        printf("  %s belongs on %s\n", report_text(&item, "collection"),
               report_text(&item, "belongs_on"));
    }
}

static void print_balanced(const bson_t *reply)
{
    if (report_has(reply, "moved")) {
        printf("%s: moved %s collections.\n", report_text(reply, "namespace"),
               figure_count(report_count(reply, "moved")).text);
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
    "balance",
    "[COLLECTION]",
    "move collections to the shards that they belong on",
    "On a MongoDB cluster, applies a changed [zone], a new shard or a new period through the "
    "server's\n"
    "own migrations, while programs read and write.\n\n"
    "  --dry-run  only list what is out of place\n\n"
    "Example:\n  appshard balance clicks\n",
    TAKES(OPTION_DRY_RUN),
    0,
    1,
    balance,
};
