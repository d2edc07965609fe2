/* appshard purge: removes the documents that are older than the layout's `retain`. */
#include "appshard/cli.h"

#include "terminal/report.h"

static void print_purged(const bson_t *reply)
{
    printf("%s: %s %s documents from before %s", report_text(reply, "namespace"),
           report_int(reply, "dry_run") ? "would remove" : "removed",
           figure_count(report_int(reply, "documents")).text, report_date(reply, "cutoff").text);
    if (report_int(reply, "collections") > 0) {
        printf(", with %s whole collections", figure_count(report_int(reply, "collections")).text);
    }
    puts(".");
}

static exit_code_t purge(cli_t *cli)
{
    const exit_code_t code = cli_open(cli);
    if (code != EXIT_OK) {
        return code;
    }
    return cli_run_job(cli, appshard_admin_purge, print_purged);
}

const verb_t VERB_PURGE = {
    .name = "purge",
    .arguments = "COLLECTION",
    .summary = "remove the documents that are older than retain",
    .help =
        "Removes what is older than retain from every table: whole collections where a table has\n"
        "periods, and otherwise in paced batches. It is safe to interrupt and to run again.\n\n"
        "  --dry-run  only count\n"
        "  --rate N   delete at most N documents a second\n\n"
        "Example:\n  appshard purge clicks --dry-run\n",
    .options = TAKES(OPTION_DRY_RUN) | TAKES(OPTION_RATE),
    .min_arguments = 1,
    .max_arguments = 1,
    .run = purge,
};
