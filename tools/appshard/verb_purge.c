/* appshard purge: removes the documents that are older than the layout's `retain`. */
#include "appshard/cli.h"

#include "terminal/report.h"

static void print_readers(const bson_t *reply)
{
    if (report_int(reply, "left_collections") > 0) {
        printf(
            "A cursor or a dump may still be reading, so the next purge will drop %s. No new read "
            "sees the expired documents.\n",
            figure_of(report_int(reply, "left_collections"), "collection").text);
    }
    if (report_has(reply, "missing_right")) {
        printf("This user lacks the right %s, which the role clusterMonitor has. So the purge "
               "could not "
               "wait for the cursors and dumps of other users.\n",
               report_text(reply, "missing_right"));
    }
}

static void print_purged(const bson_t *reply)
{
    if (report_int(reply, "plain")) {
        printf("%s is one plain collection, so a purge reaches only its retired collections.\n",
               report_text(reply, "namespace"));
        print_retired(reply);
        return;
    }
    printf("%s: %s %s from before %s", report_text(reply, "namespace"),
           report_int(reply, "dry_run") ? "would remove" : "removed",
           figure_of(report_int(reply, "documents"), "document").text,
           report_date(reply, "cutoff").text);
    if (report_int(reply, "collections") > 0) {
        printf(", with %s", figure_of(report_int(reply, "collections"), "whole collection").text);
    }
    puts(".");
    print_readers(reply);
    if (report_int(reply, "empty_periods") > 0) {
        printf("Far-off periods without documents: %s.\n",
               figure_count(report_int(reply, "empty_periods")).text);
    }
    if (report_int(reply, "created") > 0) {
        printf("Collections made for the coming periods: %s.\n",
               figure_count(report_int(reply, "created")).text);
    }
    print_retired(reply);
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
        "periods, and otherwise in paced batches. It also makes the coming periods, and removes\n"
        "far-off ones that have no documents. It is safe to interrupt and to run again.\n\n"
        "  --dry-run  only count\n"
        "  --rate N   delete at most N documents a second\n"
        "  --wait N   wait at most N seconds for readers of an expired period, and then leave its\n"
        "             drop to the next purge; the default is 30\n\n"
        "Example:\n  appshard purge clicks --dry-run\n",
    .options = TAKES(OPTION_DRY_RUN) | TAKES(OPTION_RATE) | TAKES(OPTION_WAIT),
    .min_arguments = 1,
    .max_arguments = 1,
    .run = purge,
};
