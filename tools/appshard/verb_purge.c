#include "appshard/cli.h"

#include "terminal/report.h"

static void print_purged(const bson_t *reply)
{
    printf("%s: %s %s documents from before %s", report_text(reply, "namespace"),
           report_count(reply, "dry_run") ? "would remove" : "removed",
           figure_count(report_count(reply, "documents")).text, report_date(reply, "cutoff").text);
    if (report_count(reply, "collections") > 0) {
        printf(", with %s whole collections",
               figure_count(report_count(reply, "collections")).text);
    }
    puts(".");
}

static exit_code_t purge(cli_t *cli)
{
    const exit_code_t code = cli_open(cli);
    return code == EXIT_OK ? cli_run_job(cli, appshard_admin_purge, print_purged) : code;
}

const verb_t VERB_PURGE = {
    "purge",
    "COLLECTION",
    "remove the documents that are older than retain",
    "Removes what is older than retain from every table: whole collections where a table has\n"
    "periods, and otherwise in paced batches. It is safe to interrupt and to run again.\n\n"
    "  --dry-run  only count\n"
    "  --rate N   delete at most N documents a second\n\n"
    "Example:\n  appshard purge clicks --dry-run\n",
    TAKES(OPTION_DRY_RUN) | TAKES(OPTION_RATE),
    1,
    1,
    purge,
};
