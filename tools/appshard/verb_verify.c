/* appshard verify and appshard repair, which print the same list of faults. */
#include "appshard/cli.h"

#include "terminal/json.h"
#include "terminal/report.h"

/* The kinds of fault, each with the field of the report that counts it. */
static const struct {
    const char *path;
    const char *meaning;
} FAULTS[] = {
    {"found.missing_rows", "missing rows, from a crash or a write that went around the library"},
    {"found.stale_rows", "stale rows, which differ from their documents"},
    {"found.orphaned_rows", "orphaned rows, which have no document"},
    {"found.misplaced_rows", "misplaced rows"},
    {"found.misplaced_documents", "misplaced documents"},
    {"found.unplaced_documents",
     "documents that went around the library, into the plain collection"},
    {"found.missing_indexes", "missing indexes"},
    {"found.surplus_indexes", "surplus indexes"},
    {"found.unrecorded_collections",
     "filled collections of a period that the layout does not know, which repair sets aside"},
    {"found.unplaceable_documents",
     "documents with an array in a placing field, which you must change by hand"},
    {"found.repeated_ids", "repeated ids, of which you must delete one of each pair by hand"},
};

/* Prints what was compared and what was found. Returns whether there was any fault. */
static bool print_faults(const bson_t *reply)
{
    bool has_faults = false;
    const int64_t rows = report_int(reply, "rows");
    const char *namespace = report_text(reply, "namespace");
    const figure_t documents = figure_of(report_int(reply, "documents"), "document");
    if (rows > 0) {
        printf("%s: compared %s with %s.\n", namespace, documents.text,
               figure_of(rows, "row").text);
    } else {
        printf("%s: checked %s.\n", namespace, documents.text);
    }
    for (size_t i = 0; i < sizeof FAULTS / sizeof FAULTS[0]; i++) {
        if (report_int(reply, FAULTS[i].path) > 0) {
            printf("  %s: %s\n", FAULTS[i].meaning,
                   figure_count(report_int(reply, FAULTS[i].path)).text);
            has_faults = true;
        }
    }
    bson_t example;
    for (size_t i = 0; report_item(reply, "examples", i, &example); i++) {
        fputs(i == 0 ? "For example:\n  " : "  ", stdout);
        json_print_relaxed(&example);
    }
    if (!has_faults) {
        puts("No faults.");
    }
    return has_faults;
}

static void print_verified(const bson_t *reply)
{
    if (print_faults(reply)) {
        printf("To mend them, run: appshard repair %s\n", report_text(reply, "namespace"));
    }
}

static void print_repaired(const bson_t *reply)
{
    if (print_faults(reply)) {
        puts(report_int(reply, "clean")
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
    if (code != EXIT_OK) {
        return code;
    }
    return cli_run_job(cli, appshard_admin_repair, print_repaired);
}

#define SINCE_HELP                                                                                 \
    "  --since TIME  only documents from then on: 90m, 36h, 2d or 2026-12-25T08:00Z\n"

const verb_t VERB_VERIFY = {
    .name = "verify",
    .arguments = "[COLLECTION]",
    .summary = "compare every table with the log",
    .help = "Streams every table, and reports rows that are missing, stale, orphaned or misplaced, "
            "repeated\n"
            "ids, missing indexes and documents that went around the library. It exits with 7 on "
            "any.\n\n" SINCE_HELP "\n"
            "Example:\n  appshard verify clicks --since 2h\n",
    .options = TAKES(OPTION_SINCE),
    .min_arguments = 0,
    .max_arguments = 1,
    .run = verify,
};

const verb_t VERB_REPAIR = {
    .name = "repair",
    .arguments = "COLLECTION",
    .summary = "mend what verify finds",
    .help = "Brings the query tables up to the log, beside live writers. It may move a log "
            "document to its\n"
            "right collection, and never edits or deletes one. It exits with 7 if it had to leave "
            "a fault.\n\n" SINCE_HELP "  --rate N      mend at most N documents a second\n"
            "  --take-back   put the documents that were set aside, as after a restore, into the "
            "log\n\n"
            "Example:\n  appshard repair clicks\n",
    .options = TAKES(OPTION_SINCE) | TAKES(OPTION_RATE) | TAKES(OPTION_TAKE_BACK),
    .min_arguments = 1,
    .max_arguments = 1,
    .run = repair,
};
