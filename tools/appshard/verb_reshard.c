/* appshard adopt, reshard and unsplit, whose reports have the same fields. */
#include "appshard/cli.h"

#include "terminal/report.h"

static void print_names(const bson_t *reply, const char *path, const char *label)
{
    const char *name;
    for (size_t i = 0; (name = report_text_item(reply, path, i)); i++) {
        printf("  %-10s %s\n", label, name);
    }
}

static void print_unindexed_keys(const bson_t *reply)
{
    const char *key;
    for (size_t i = 0; (key = report_text_item(reply, "unindexed_keys", i)); i++) {
        printf("Warning: no index of the program's starts with %s. Create one, or a find by it "
               "reads every document.\n",
               key);
    }
}

static void print_retention(const bson_t *reply)
{
    if (report_has(reply, "ttl_index")) {
        printf("The TTL index \"%s\" %s over from the purge, and removes documents after %s "
               "seconds.\n",
               report_text(reply, "ttl_index.name"),
               report_int(reply, "dry_run") ? "would take" : "takes",
               figure_count(report_int(reply, "ttl_index.expireAfterSeconds")).text);
    }
}

static void print_notices(const bson_t *reply)
{
    const char *notice;
    for (size_t i = 0; (notice = report_text_item(reply, "notices", i)); i++) {
        printf("%s  - %s\n", i == 0 ? "Who will notice:\n" : "", notice);
    }
}

static void print_resources_needed(const bson_t *reply)
{
    printf("  %-10s about %s before compression\n", "disk",
           figure_bytes(report_int(reply, "disk_bytes")).text);
    printf("  %-10s %s more", "open files", figure_count(report_int(reply, "open_files")).text);
    if (report_has(reply, "open_files_free")) {
        printf(", of %s that are free", figure_count(report_int(reply, "open_files_free")).text);
    }
    putchar('\n');
    if (report_int(reply, "holds_writes")) {
        puts("On this standalone server, writes would wait while the copy is verified.");
    }
    if (report_has(reply, "min_seconds")) {
        printf("It would take %" PRId64
               " seconds at least, so that every program has noticed it.\n",
               report_int(reply, "min_seconds"));
    }
}

/* Prints what a switch to the new layout did, or in a dry run what it would do. */
static void print_switch(const bson_t *reply)
{
    const char *namespace = report_text(reply, "namespace");
    const bool dry_run = report_int(reply, "dry_run");
    const bool is_unsplit = report_has(reply, "unindexed_keys");
    const int64_t documents = report_int(reply, "documents");
    const char *are = documents == 1 ? "is" : "are";
    printf("%s: %s %s %s.\n", namespace, figure_of(documents, "document").text,
           dry_run ? "would come" : are,
           is_unsplit ? "in one plain collection" : "under the new layout");
    print_names(reply, "built", dry_run ? "build" : "built");
    print_names(reply, "retired", dry_run ? "retire" : "retired");
    if (report_has(reply, "log_renamed_to")) {
        printf("  %-10s the log, to %s\n", dry_run ? "rename" : "renamed",
               report_text(reply, "log_renamed_to"));
    }
    if (report_int(reply, "misplaced") > 0) {
        printf("  %-10s %s\n", dry_run ? "move" : "moved",
               figure_of(report_int(reply, "misplaced"), "misplaced document").text);
    }
    if (report_int(reply, "present_rows") > 0) {
        printf("  %-10s %s made by hand, removing any without a log document\n",
               dry_run ? "mend" : "mended",
               figure_of(report_int(reply, "present_rows"), "row").text);
    }
    print_unindexed_keys(reply);
    if (dry_run) {
        print_resources_needed(reply);
        print_notices(reply);
        return;
    }
    printf("The switch took %s.\n", figure_seconds(report_double(reply, "switch_seconds")).text);
    if (report_has(reply, "retired.0")) {
        printf("The old data stays until you run: appshard %s %s --clean-up\n",
               is_unsplit ? "unsplit" : "reshard", namespace);
    }
}

static void print_outcome(const bson_t *reply)
{
    const char *namespace = report_text(reply, "namespace");
    const char *outcome = report_text(reply, "outcome");
    const bool dry_run = report_int(reply, "dry_run");
    if (strcmp(outcome, "unchanged") == 0) {
        printf("%s is under this layout already, or has nothing stored.\n", namespace);
    } else if (strcmp(outcome, "abandoned") == 0) {
        printf("%s: the run %s abandoned.\n", namespace, dry_run ? "would be" : "is");
    } else if (strcmp(outcome, "cleaned up") == 0) {
        printf("%s: %s %s, with %s.\n", namespace, dry_run ? "would drop" : "dropped",
               figure_of(report_int(reply, "collections"), "old collection").text,
               figure_bytes(report_int(reply, "disk_bytes")).text);
    } else {
        print_switch(reply);
    }
    print_retention(reply);
}

static bool will_copy(const cli_t *cli)
{
    return !cli->options[OPTION_DRY_RUN] && !cli->options[OPTION_ABANDON] &&
           !cli->options[OPTION_CLEAN_UP];
}

static bool is_standalone(const cli_t *cli)
{
    mongoc_server_description_t *server =
        mongoc_client_select_server(cli->client, true, NULL, NULL);
    const bool standalone =
        server && strcmp(mongoc_server_description_type(server), "Standalone") == 0;
    mongoc_server_description_destroy(server);
    return standalone;
}

static exit_code_t migrate(cli_t *cli, job_fn job)
{
    const exit_code_t code = cli_open(cli);
    if (code != EXIT_OK) {
        return code;
    }
    if (will_copy(cli) && is_standalone(cli)) {
        cli_notice(cli,
                   "this is a standalone server, so writes will wait while the copy is verified; "
                   "reads go on");
    }
    return cli_run_job(cli, job, print_outcome);
}

static exit_code_t reshard(cli_t *cli)
{
    return migrate(cli, appshard_admin_reshard);
}

static exit_code_t adopt(cli_t *cli)
{
    if (!cli->options[OPTION_ABANDON] && !cli->options[OPTION_CLEAN_UP]) {
        cli_notice(cli, "programs that use the library can go on; stop every writer that does not");
    }
    return migrate(cli, appshard_admin_adopt);
}

static exit_code_t unsplit(cli_t *cli)
{
    return migrate(cli, appshard_admin_unsplit);
}

#define SHARED_HELP                                                                                \
    "  --dry-run     only tell what stands in the way, and the disk and open files needed\n"       \
    "  --rate N      copy at most N documents a second\n"                                          \
    "  --abandon     give up a run that has not switched, and drop what it built\n"                \
    "  --clean-up    drop the old data of the runs that are done\n"
#define SHARED_OPTIONS                                                                             \
    (TAKES(OPTION_DRY_RUN) | TAKES(OPTION_RATE) | TAKES(OPTION_ABANDON) | TAKES(OPTION_CLEAN_UP))

const verb_t VERB_ADOPT = {
    .name = "adopt",
    .arguments = "COLLECTION",
    .summary = "put an existing collection under its layout",
    .help = "Takes over a plain collection, or buckets that were split by hand, with their "
            "indexes, validator\n"
            "and collation. Programs that use the library go on meanwhile. After a kill, run it "
            "again.\n\n" SHARED_HELP
            "  --move        move documents that lie in the wrong bucket, in place of refusing\n\n"
            "Example:\n  appshard adopt clicks --dry-run\n",
    .options = SHARED_OPTIONS | TAKES(OPTION_MOVE),
    .min_arguments = 1,
    .max_arguments = 1,
    .run = adopt,
};

const verb_t VERB_RESHARD = {
    .name = "reshard",
    .arguments = "COLLECTION",
    .summary = "take the stored layout to the one in shard.ini",
    .help = "Builds the tables that differ, verifies them and switches, while programs read and "
            "write.\n"
            "Those that still have the earlier shard.ini follow by themselves. After a kill, run "
            "it again.\n\n" SHARED_HELP
            "  --rename-log  give the log another name when a query table is added\n\n"
            "Example:\n  appshard reshard clicks --rate 20000\n",
    .options = SHARED_OPTIONS | TAKES(OPTION_RENAME_LOG),
    .min_arguments = 1,
    .max_arguments = 1,
    .run = reshard,
};

const verb_t VERB_UNSPLIT = {
    .name = "unsplit",
    .arguments = "COLLECTION",
    .summary = "go back to one plain collection",
    .help =
        "Leaves one collection under the logical name, with the program's indexes, validator and\n"
        "collation. Programs go on meanwhile, and afterwards work with or without the library.\n"
        "A TTL index takes over from the purge. After a kill, run it again.\n\n" SHARED_HELP
        "  --end-retention  make no TTL index, so that documents stay for ever\n"
        "\nExample:\n  appshard unsplit clicks --dry-run\n",
    .options = SHARED_OPTIONS | TAKES(OPTION_END_RETENTION),
    .min_arguments = 1,
    .max_arguments = 1,
    .run = unsplit,
};
