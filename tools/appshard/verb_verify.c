#include "appshard/cli.h"

#include "terminal/report.h"

static const struct {
    const char *path;
    const char *meaning;
} FAULTS[] = {
    {"found.missing_rows", "missing rows: a crash, or a write that went around the library"},
    {"found.stale_rows", "stale rows, which differ from their documents"},
    {"found.orphaned_rows", "orphaned rows, which have no document"},
    {"found.misplaced_rows", "misplaced rows"},
    {"found.misplaced_documents", "misplaced documents"},
    {"found.unplaced_documents",
     "documents that went around the library, into the plain collection"},
    {"found.missing_indexes", "missing indexes"},
    {"found.unrecorded_collections", "collections of a period that the layout's record lacks"},
    {"found.unplaceable_documents",
     "documents with an array in a placing field; change them by hand"},
    {"found.repeated_ids", "repeated ids; delete one of each pair by hand"},
};

static bool print_found(const bson_t *reply)
{
    bool any = false;
    const int64_t rows = report_count(reply, "rows");
    printf(rows > 0 ? "%s: compared %s documents" : "%s: checked %s documents",
           report_text(reply, "namespace"), figure_count(report_count(reply, "documents")).text);
    if (rows > 0) {
        printf(" with %s rows", figure_count(rows).text);
    }
    puts(".");
    for (size_t i = 0; i < sizeof FAULTS / sizeof FAULTS[0]; i++) {
        if (report_count(reply, FAULTS[i].path) > 0) {
            printf("  %11s %s\n", figure_count(report_count(reply, FAULTS[i].path)).text,
                   FAULTS[i].meaning);
            any = true;
        }
    }
    bson_t example;
    for (size_t i = 0; report_item(reply, "examples", i, &example); i++) {
        fputs(i == 0 ? "For example:\n  " : "  ", stdout);
        report_print_json(&example);
    }
    if (!any) {
        puts("No faults.");
    }
    return any;
}

static void print_verified(const bson_t *reply)
{
    if (print_found(reply)) {
        printf("To mend them, run: appshard repair %s\n", report_text(reply, "namespace"));
    }
}

static void print_repaired(const bson_t *reply)
{
    if (print_found(reply)) {
        puts(report_count(reply, "clean")
                 ? "All are mended."
                 : "Mended, but for those that need a log document changed or deleted.");
    }
}

static exit_code_t verify_one(cli_t *cli)
{
    return cli_run_job(cli, appshard_admin_verify, print_verified);
}

static exit_code_t verify(cli_t *cli)
{
    return cli_each_collection(cli, verify_one);
}

static exit_code_t repair(cli_t *cli)
{
    const exit_code_t code = cli_open(cli);
    return code == EXIT_OK ? cli_run_job(cli, appshard_admin_repair, print_repaired) : code;
}

#define SINCE_HELP                                                                                 \
    "  --since TIME  only documents from then on: 90m, 36h, 2d or 2026-12-25T08:00Z\n"

const verb_t VERB_VERIFY = {
    "verify",
    "[COLLECTION]",
    "compare every table with the log",
    "Streams every table, and reports rows that are missing, stale, orphaned or misplaced, "
    "repeated\n"
    "ids, missing indexes and documents that went around the library. It exits with 7 on "
    "any.\n\n" SINCE_HELP "\n"
    "Example:\n  appshard verify clicks --since 2h\n",
    TAKES(OPTION_SINCE),
    0,
    1,
    verify,
};

const verb_t VERB_REPAIR = {
    "repair",
    "COLLECTION",
    "mend what verify finds",
    "Brings the query tables up to the log, beside live writers. It may move a log document to "
    "its\n"
    "right collection, and never edits or deletes one. It exits with 7 if it had to leave a "
    "fault.\n\n" SINCE_HELP "  --rate N      mend at most N documents a second\n\n"
    "Example:\n  appshard repair clicks\n",
    TAKES(OPTION_SINCE) | TAKES(OPTION_RATE),
    1,
    1,
    repair,
};
