/* appshard init: makes the physical collections and their indexes ahead of the first write. */
#include "appshard/cli.h"
#include "appshard/shards.h"

static void print_created(const bson_t *reply)
{
    const int64_t ready = report_int(reply, "collections");
    const int64_t created = report_int(reply, "created");
    printf("%s: %s %s ready; %s %s made now.\n", report_text(reply, "namespace"),
           figure_of(ready, "collection").text, ready == 1 ? "is" : "are",
           figure_count(created).text, created == 1 ? "was" : "were");
    print_shards(reply);
}

static exit_code_t init_one(cli_t *cli)
{
    return cli_run_job(cli, appshard_admin_init, print_created);
}

static exit_code_t init(cli_t *cli)
{
    return cli_each_collection(cli, init_one);
}

const verb_t VERB_INIT = {
    .name = "init",
    .arguments = "[COLLECTION]",
    .summary = "make all physical collections and indexes ahead of time",
    .help = "Records the layout, and makes every physical collection with its indexes. Without it, "
            "each is\n"
            "made by the first write to it. Run it again after adding an index to shard.ini.\n\n"
            "  --ahead N  also make the next N periods of each table that has them\n\n"
            "Example:\n  appshard init clicks --ahead 2\n",
    .options = TAKES(OPTION_AHEAD),
    .min_arguments = 0,
    .max_arguments = 1,
    .run = init,
};
